"""Filling the scan cache, and what is learnt about each scan on the way."""

import hashlib
import logging
import math
import multiprocessing
import os
import threading
from collections.abc import Callable, Mapping
from concurrent.futures import Executor, ProcessPoolExecutor, ThreadPoolExecutor
from functools import partial

import cv2
import numpy as np
import pandas as pd

from oculomics.imaging.cache import ScanCache, Summary
from oculomics.imaging.decode import decode_scan
from oculomics.imaging.options import Recipe
from oculomics.imaging.reading import UnusableScanError
from oculomics.storage import Location, Remote

THUMBNAIL_PX = 8
PROGRESS_EVERY = 5_000
PROCESSES_FROM = 5_000
"""Images."""

Decoder = Callable[[], tuple[np.ndarray, Summary]]
"""Of one scan. It may be sent to another process."""

log = logging.getLogger(__name__)


def digest_pixels(pixels: np.ndarray) -> str:
    """What finds the same image in different files."""
    return hashlib.sha256(pixels.data).hexdigest()


def summarise(pixels: np.ndarray, source: str) -> Summary:
    """All that a later release needs of a scan, short of training on it."""
    mean = pixels.mean(axis=0, dtype=np.float32)
    small = cv2.resize(mean, (THUMBNAIL_PX, THUMBNAIL_PX), interpolation=cv2.INTER_AREA)
    thumbnail = small.astype(float).round(3).ravel().tolist()
    return Summary(source, digest_pixels(pixels), thumbnail)


def ingest(
    scans: pd.DataFrame, root: Location, cache: ScanCache
) -> tuple[pd.DataFrame, pd.DataFrame]:
    """Decode the scans that the cache lacks. Return them all, and each person's mean thumbnail.

    `scans` has `participant_id`, `eye`, `file` and `digest`. It gains `pixels`, a digest that finds
    the same image in different files; its `source`; and `fault`, which says why it was set aside.
    """
    files = dict(zip(scans["digest"], scans["file"], strict=True))
    decoders = {d: partial(resize_scan, root / file, cache.recipe) for d, file in files.items()}
    known = fill(cache, decoders, root)
    found, scans = [known[digest] for digest in scans["digest"]], describe(scans, known)
    usable, shape = (
        scans[scans["fault"].isna()],
        (THUMBNAIL_PX, THUMBNAIL_PX, cache.recipe.shape[3]),
    )
    small = np.array([f.thumbnail for f in found if isinstance(f, Summary)], "f4").reshape(
        -1, *shape
    )
    is_right = (usable["eye"] == "right").to_numpy()
    small[is_right] = small[is_right, :, ::-1]
    values = pd.DataFrame(small.reshape(-1, math.prod(shape)), pd.Index(usable["participant_id"]))
    return scans, values.add_prefix("pixel_").groupby(level=0).mean().reset_index()


def fill(
    cache: ScanCache, decoders: Mapping[str, Decoder], root: Location
) -> dict[str, Summary | str]:
    """Call the decoders of the digests that the cache lacks. Return each summary, or its fault."""
    known: dict[str, Summary | str] = dict(cache.summaries(list(decoders)))
    new = {digest: decoder for digest, decoder in decoders.items() if digest not in known}
    with _workers(len(new) * cache.recipe.shape[0], root) as pool:
        chunk = -(-64 // cache.recipe.shape[0])
        results = pool.map(partial(_store, cache), new, new.values(), chunksize=chunk)
        for done, (digest, result) in enumerate(zip(new, results, strict=True), 1):
            known[digest] = result
            if done % PROGRESS_EVERY == 0:
                log.info("Decoded %d of %d scans", done, len(new))
    return known


def describe(scans: pd.DataFrame, known: Mapping[str, Summary | str]) -> pd.DataFrame:
    """Add each scan's `pixels`, `source` and `fault`."""
    found = (known[digest] for digest in scans["digest"])
    rows = [(None, None, f) if isinstance(f, str) else (f.pixels, f.source, None) for f in found]
    return scans.join(pd.DataFrame(rows, scans.index, ["pixels", "source", "fault"], "str"))


def resize_scan(file: Location, recipe: Recipe) -> tuple[np.ndarray, Summary]:
    """What the cache holds of a scan that needs nothing else done."""
    with file.borrow() as path:
        pixels, source = decode_scan(path, recipe)
    return pixels, summarise(pixels, source)


def _store(cache: ScanCache, digest: str, decoder: Decoder) -> Summary | str:
    try:
        pixels, summary = decoder()
    except UnusableScanError as fault:
        return str(fault)
    cache.put(digest, pixels, summary)
    return summary


def _workers(images: int, root: Location) -> Executor:
    """The PNG decoder holds the GIL, so a large job is worth starting processes for."""
    cores = len(os.sched_getaffinity(0)) if hasattr(os, "sched_getaffinity") else os.cpu_count()
    cores = int(os.environ.get("OMP_NUM_THREADS") or cores or 1)  # A pod sees all of its node's.
    workers = cores * (2 if isinstance(root, Remote) else 1)  # One decodes while another waits.
    if images < PROCESSES_FROM or cores == 1:
        return ThreadPoolExecutor(workers)
    return ProcessPoolExecutor(workers, multiprocessing.get_context("spawn"), _begin_worker)


def _begin_worker() -> None:
    """A pool's workers would otherwise outlive a parent that was killed."""

    def follow_parent() -> None:
        if parent := multiprocessing.parent_process():
            parent.join()
            os._exit(1)

    cv2.setNumThreads(1)
    threading.Thread(target=follow_parent, daemon=True).start()
