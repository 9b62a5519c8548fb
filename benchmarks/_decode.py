"""Life-size zips of 512 x 650 PNGs to 224 pixels, in images per core-second."""

import io
import time
import zipfile
from collections import defaultdict
from pathlib import Path

import cv2
import numpy as np
from PIL import Image

from oculomics.imaging.decode import decode_scan
from oculomics.imaging.options import Recipe
from oculomics.simulation.containers import as_zip
from oculomics.simulation.pictures import draw_volume

RECIPE, ROUNDS = Recipe(slices=128), 7
SIZE = RECIPE.size_px, RECIPE.size_px


def by_pillow(encoded: bytes) -> np.ndarray:
    """Bicubic."""
    return np.asarray(Image.open(io.BytesIO(encoded)).resize(SIZE, Image.Resampling.BICUBIC))


def by_opencv(encoded: bytes) -> np.ndarray:
    """Area."""
    image = cv2.imdecode(np.frombuffer(encoded, np.uint8), cv2.IMREAD_GRAYSCALE)
    return cv2.resize(image, SIZE, interpolation=cv2.INTER_AREA)


def race(folder: Path) -> float:
    """Against the quicker baseline."""
    cv2.setNumThreads(1)
    volume = draw_volume(defaultdict(float), 60, RECIPE.slices, 512, np.random.default_rng(0))
    (path := folder / "scan.zip").write_bytes(as_zip(volume, 1))
    archive = zipfile.ZipFile(path)
    names = sorted(archive.namelist(), key=lambda name: (len(name), name))
    runners = {
        "ours": lambda: decode_scan(path, RECIPE)[0][..., 0],
        "Pillow": lambda: np.stack([by_pillow(archive.read(name)) for name in names]),
        "OpenCV": lambda: np.stack([by_opencv(archive.read(name)) for name in names]),
    }
    seconds, results = defaultdict(list), {}
    for _ in range(ROUNDS):
        for name, run in runners.items():
            started, results[name] = time.process_time(), run()
            seconds[name].append(time.process_time() - started)
    if np.abs(results["ours"].astype(int) - results["OpenCV"]).max() > 1:
        raise SystemExit("decode disagrees with OpenCV.")
    rates = {name: RECIPE.slices / np.median(each) for name, each in seconds.items()}
    print(", ".join(f"{name} {rate:.0f}" for name, rate in rates.items()), "images per core-second")
    return float(rates["ours"] / max(rates["Pillow"], rates["OpenCV"]))
