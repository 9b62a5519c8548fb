"""Time the preparing of photographs of UK Biobank's size, from a PNG file to the cache's array."""

import sys

# The folder has a file with the name of a standard module, which it must not hide.
if __name__ == "__main__":
    sys.path[:1] = [f"{sys.path[0]}/..", f"{sys.path[0]}/../tasks"]

import tempfile
import time
import timeit
from functools import partial
from pathlib import Path

import cv2
import numpy as np

from oculomics.imaging.fundus.options import PhotographRecipe
from oculomics.imaging.fundus.prepare import AutomorphMask, prepare_photograph
from oculomics.storage import Local
from tests.photographs import as_automorph_crops, draw, save

FRAME, CENTRE, RADIUS, REPEATS = (1536, 2048), (768, 1024), 700, 20


def main() -> None:
    """With the built-in grader and segmenter, and with a mask of AutoMorph's."""
    cv2.setNumThreads(1)
    image, vessels = draw(0, FRAME, CENTRE, RADIUS)
    with tempfile.TemporaryDirectory() as folder:
        save(file := Path(folder, "photograph.png"), image)
        save(mask := Path(folder, "mask.png"), as_automorph_crops(vessels, CENTRE, RADIUS))
        given = {"built in": None, "AutoMorph": AutomorphMask(Local(mask), *CENTRE, RADIUS)}
        for name, each in given.items():
            work = partial(prepare_photograph, Local(file), PhotographRecipe(), each)
            seconds = timeit.repeat(work, timer=time.process_time, repeat=REPEATS, number=1)
            print(f"{name}: {1 / np.median(seconds):.1f} photographs per core-second")


if __name__ == "__main__":
    main()
