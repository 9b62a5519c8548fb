"""Filling the scan cache, and what is learnt about each scan on the way."""

import hashlib
import logging
import os
from concurrent.futures import ThreadPoolExecutor
from pathlib import Path

import cv2
import numpy as np
import pandas as pd

from oculomics.imaging.cache import ScanCache, Summary
from oculomics.imaging.decode import decode_scan
from oculomics.imaging.reading import UnusableScanError

THUMBNAIL_PX = 8
PROGRESS_EVERY = 5_000

log = logging.getLogger(__name__)


def summarise(pixels: np.ndarray, source: str) -> Summary:
    """All that a later release needs of a scan, short of training on it."""
    mean = pixels.mean(axis=0, dtype=np.float32)
    small = cv2.resize(mean, (THUMBNAIL_PX, THUMBNAIL_PX), interpolation=cv2.INTER_AREA)
    thumbnail = small.astype(float).round(3).ravel().tolist()
    return Summary(source, hashlib.sha256(pixels.data).hexdigest(), thumbnail)


def ingest(scans: pd.DataFrame, root: Path, cache: ScanCache) -> tuple[pd.DataFrame, pd.DataFrame]:
    """Decode the scans that the cache lacks. Return them all, and each person's mean thumbnail.

    `scans` has `participant_id`, `eye`, `file` and `digest`. It gains `pixels`, a digest that finds
    the same image in different files; its `source`; and `fault`, which says why it was set aside.
    """
    blank = np.zeros(THUMBNAIL_PX**2 * cache.recipe.shape[3], np.float32)

    def inspect(
        file: str, digest: str, eye: str
    ) -> tuple[str | None, str | None, str | None, np.ndarray]:
        if (summary := cache.summary(digest)) is None:
            try:
                pixels, source = decode_scan(root / file, cache.recipe)
            except UnusableScanError as fault:
                return None, None, str(fault), blank
            cache.put(digest, pixels, summary := summarise(pixels, source))
        small = np.array(summary.thumbnail, np.float32).reshape(THUMBNAIL_PX, THUMBNAIL_PX, -1)
        small = small[:, ::-1] if eye == "right" else small
        return summary.pixels, summary.source, None, small.ravel()

    results = []
    with ThreadPoolExecutor(os.cpu_count()) as pool:
        for result in pool.map(inspect, scans["file"], scans["digest"], scans["eye"]):
            results.append(result)
            if len(results) % PROGRESS_EVERY == 0:
                log.info("%d of %d scans", len(results), len(scans))
    found = pd.DataFrame(
        results, index=scans.index, columns=["pixels", "source", "fault", "thumbnail"]
    )
    scans = scans.join(found[["pixels", "source", "fault"]].astype("str"))
    usable = scans["fault"].isna()
    values = np.array(found["thumbnail"][usable].tolist()).reshape(-1, len(blank))
    people = pd.Index(scans["participant_id"][usable])
    thumbnails = pd.DataFrame(values, index=people).add_prefix("pixel_").groupby(level=0).mean()
    return scans, thumbnails.reset_index()
