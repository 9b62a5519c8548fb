"""Filling the scan cache, and what is learnt about each scan on the way."""

import hashlib
import logging
import math
import multiprocessing
import os
import threading
from concurrent.futures import Executor, ProcessPoolExecutor, ThreadPoolExecutor
from functools import partial

import cv2
import numpy as np
import pandas as pd

from oculomics.imaging.cache import ScanCache, Summary
from oculomics.imaging.decode import decode_scan
from oculomics.imaging.reading import UnusableScanError
from oculomics.storage import Location, Remote

THUMBNAIL_PX = 8
PROGRESS_EVERY = 5_000
PROCESSES_FROM = 5_000
"""Images."""

log = logging.getLogger(__name__)


def summarise(pixels: np.ndarray, source: str) -> Summary:
    """All that a later release needs of a scan, short of training on it."""
    mean = pixels.mean(axis=0, dtype=np.float32)
    small = cv2.resize(mean, (THUMBNAIL_PX, THUMBNAIL_PX), interpolation=cv2.INTER_AREA)
    thumbnail = small.astype(float).round(3).ravel().tolist()
    return Summary(source, hashlib.sha256(pixels.data).hexdigest(), thumbnail)


def ingest(
    scans: pd.DataFrame, root: Location, cache: ScanCache
) -> tuple[pd.DataFrame, pd.DataFrame]:
    """Decode the scans that the cache lacks. Return them all, and each person's mean thumbnail.

    `scans` has `participant_id`, `eye`, `file` and `digest`. It gains `pixels`, a digest that finds
    the same image in different files; its `source`; and `fault`, which says why it was set aside.
    """
    files = dict(zip(scans["digest"], scans["file"], strict=True))
    known: dict[str, Summary | str] = dict(cache.summaries(list(files)))
    new = [digest for digest in files if digest not in known]
    with _workers(len(new) * cache.recipe.shape[0], root) as pool:
        paths, chunk = [root / files[digest] for digest in new], -(-64 // cache.recipe.shape[0])
        results = pool.map(partial(_decode, cache), paths, new, chunksize=chunk)
        for done, (digest, result) in enumerate(zip(new, results, strict=True), 1):
            known[digest] = result
            if done % PROGRESS_EVERY == 0:
                log.info("Decoded %d of %d scans", done, len(new))
    found = [known[digest] for digest in scans["digest"]]
    rows = [(None, None, f) if isinstance(f, str) else (f.pixels, f.source, None) for f in found]
    scans = scans.join(pd.DataFrame(rows, scans.index, ["pixels", "source", "fault"], "str"))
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


def _decode(cache: ScanCache, file: Location, digest: str) -> Summary | str:
    try:
        with file.borrow() as path:
            pixels, source = decode_scan(path, cache.recipe)
    except UnusableScanError as fault:
        return str(fault)
    cache.put(digest, pixels, summary := summarise(pixels, source))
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
