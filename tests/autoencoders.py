"""Images to train small autoencoders on, and a way to run their steps."""

from dataclasses import dataclass
from pathlib import Path

import cv2
import numpy as np
import pandas as pd

from oculomics.imaging.autoencoder.fitting import Lesson
from oculomics.imaging.autoencoder.options import Architecture, AutoencoderTraining
from oculomics.imaging.batches import Scans
from oculomics.imaging.cache import ScanCache, Summary
from oculomics.imaging.options import Recipe
from oculomics.runtime import local
from oculomics.runtime.artifacts import Out, Table
from oculomics.runtime.plan import Plan
from oculomics.runtime.step import Run, Source, step
from oculomics.runtime.workspace import Workspace
from oculomics.storage import Local
from oculomics.studies.intake.steps.scans import DecodedScans
from oculomics.studies.retina.autoencoders import add_autoencoder, add_inspection

TINY = Architecture(dimensions=4, layers=2, width=4, attention_groups=2)


@dataclass(frozen=True)
class AnyRecipe(Recipe):
    channels: int = 1

    @property
    def shape(self):
        return 1, self.size_px, self.size_px, self.channels


def spots(count, channels=1, size=16, seed=0):
    """Images of one bright spot, and its place across and down."""
    place = np.random.default_rng(seed).uniform(0.3, 0.7, (count, 2, 1, 1))
    y, x = np.mgrid[:size, :size] / size
    spot = np.exp(-((x - place[:, 0]) ** 2 + (y - place[:, 1]) ** 2) / 0.03)
    return (40 + 180 * spot[..., None].repeat(channels, 3)).astype(np.uint8), place[..., 0, 0]


def resized(images, size):
    return np.stack([cv2.resize(i, (size, size), interpolation=cv2.INTER_AREA) for i in images])


def recipe_of(images):
    return AnyRecipe(images.shape[1], channels=images.shape[3])


def fill(cache, images):
    names = np.array([f"{number:04d}" for number in range(len(images))])
    for name, image in zip(names, images, strict=True):
        cache.put(name, image[None], Summary("drawn", name, []))
    return Scans(cache, names, np.zeros(len(names), bool))


def scans_of(folder, images):
    return fill(ScanCache(Local(folder), recipe_of(images)), images)


def lesson_of(scans, architecture=TINY, vgg16=None, **options):
    """Every fifth image validates."""
    tune = np.arange(len(scans)) % 5 == 0
    brief = {"epochs": 2, "warmup_epochs": 1, "batch_size": 8, "learning_rate": 5e-3}
    options = AutoencoderTraining(**brief | options)
    return Lesson(scans.subset(~tune), scans.subset(tune), architecture, options, 0, vgg16)


def listing(people, eye="left", visit=0):
    table = pd.DataFrame({"participant_id": [f"p{n:04d}" for n in people], "eye": eye})
    digests = [f"{number:04d}" for number in table.index]
    return table.assign(visit=visit, date=pd.Timestamp("2010-01-01"), digest=digests)


@dataclass
class Given(Source):
    frame: pd.DataFrame

    def fingerprint(self):
        return self.frame.to_json(date_format="iso")


@step(image="analysis")
def give(given: Given, table: Out[Table]):
    table.write(given.frame)


class Study:
    """One modality's steps, run in a workspace of their own."""

    def __init__(self, folder, model, images, scans, dealt, name="oct", inspect=True):
        folder.mkdir(parents=True, exist_ok=True)
        (file := folder / "study.yaml").touch()
        self.run = Run("run", Workspace(Local(folder / "workspace")).open(), file, Local(file))
        plan, cache = Plan(), DecodedScans(recipe_of(images))
        self.cache = fill(cache.during(self.run).open(), images).cache
        data = {"cache": cache, "seed": 0}
        for key, frame in {"scans": scans, "dealt": dealt}.items():
            data[key] = plan.add(give, at=key, given=Given(frame))["table"]
        fitted = add_autoencoder(plan, name, model, **data)
        self.refs = vars(fitted).copy()
        if inspect:
            node = add_inspection(plan, name, fitted, **data)
            self.refs |= {output: node[output] for output in node.step.outputs}
        self.receipts = {node.id: receipt for node, receipt in local.walk(plan, self.run)}

    def stored(self, name):
        ref = self.refs[name]
        return self.receipts[ref.node].outputs[ref.output]

    def path(self, name):
        return Path(str(self.run.workspace.store / self.stored(name).path))

    def table(self, name):
        return pd.read_parquet(self.path(name))
