"""The compute that the shared network needs to reach the published recipe's test AUC.

A volume is a simulated retina, in which a faint spot follows a hidden severity. The spot's place
and sign change from slice to slice, and the disease follows severity only loosely. Both recipes
have the same settings and people, and XGBoost aggregates each on held-out people, as in the study.
"""

import multiprocessing
import sys
import time
from collections import defaultdict
from concurrent.futures import ProcessPoolExecutor
from dataclasses import replace
from pathlib import Path

import numpy as np
import pandas as pd
import torch
from sklearn.metrics import roc_auc_score

from oculomics.fusion import crossfit
from oculomics.fusion.boosting import fit_boosted_mean
from oculomics.imaging.batches import Scans
from oculomics.imaging.cache import ScanCache, Summary
from oculomics.imaging.classifying import LabelledScans, predict, prepare
from oculomics.imaging.network import build_network
from oculomics.imaging.options import Recipe, Training
from oculomics.simulation.biology import LAYERS_UM
from oculomics.simulation.pictures import draw_volume
from oculomics.storage import Local
from oculomics.studies.risk.propose import QUICK_NETWORK
from oculomics.studies.risk.settings import PUBLISHED_AGGREGATION
from oculomics.training.trainer import Trainer

SEEDS, RECIPE = (1, 2, 3), Recipe(32, slices=128)
PEOPLE = {"fit": 700, "tune": 200, "held_out": 400, "test": 1000}
TRAINING = Training(learning_rate=2e-3, batch_size=64, rotation_degrees=0, shift=0.06)
GREY_LEVELS_PER_SD = 12


def simulate(folder: Path, rng: np.random.Generator) -> tuple[Scans, np.ndarray, np.ndarray]:
    """Scans, who is a case, and each person's severity."""
    severity, (count, size) = rng.normal(size=sum(PEOPLE.values())), RECIPE.shape[:2]
    position = (np.arange(count)[:, None, None] + 0.5) / count
    y, x = np.mgrid[0 : 1 : size * 1j, 0 : 1 : size * 1j]
    distance = np.hypot(x - 0.2 - 0.6 * position, y - 0.5 - 0.2 * np.sin(6 * position))
    spot = GREY_LEVELS_PER_SD * np.cos(2 * np.pi * position) * np.exp(-((distance / 0.1) ** 2))
    cache, names = ScanCache(Local(folder), RECIPE), np.arange(len(severity)).astype(str)
    for name, own in zip(names, severity, strict=True):
        person = defaultdict(float, {layer: rng.normal() for layer in LAYERS_UM})
        volume = draw_volume(person, 60, count, size, rng)[:, :size] + own * spot
        cache.put(name, volume.clip(0, 255).astype(np.uint8)[..., None], Summary("", "", []))
    is_case = severity + 0.8 * rng.normal(size=len(severity)) > 0.67
    return Scans(cache, names, np.zeros(len(names), bool)), is_case, severity


def curve(scans: Scans, is_case: np.ndarray, seed: int, per_slice: bool) -> pd.DataFrame:
    """After each epoch: the cost so far, and the test AUC if training were to stop there."""
    fit, tune, held_out, test = np.split(np.arange(len(scans)), np.cumsum([*PEOPLE.values()])[:-1])
    scored, trainers = np.concatenate([held_out, test]), []
    for number, view in enumerate(
        scans.single_slices(scans.cache.storage.path) if per_slice else [scans]
    ):
        examples = LabelledScans(view, is_case, fit, tune, TRAINING, 1000 * seed + number)
        torch.manual_seed(examples.seed)
        model = prepare(build_network(QUICK_NETWORK, RECIPE, per_slice=per_slice), examples)
        trainers.append(Trainer(model, examples, TRAINING, examples.seed, torch.device("cpu")))
    logits, rows, images, seconds = np.zeros((len(scored), RECIPE.slices)), [], 0, 0.0
    while running := [trainer for trainer in trainers if not trainer.is_finished]:
        for trainer in running:
            started, view, best = time.process_time(), trainer.examples.scans, trainer.best
            trainer.run_epoch()
            seconds += time.process_time() - started
            images += len(fit) * trainer.examples.run
            if trainer.best is not best:
                own = predict(trainer.model.network, view.subset(scored), trainer.device)
                logits[:, np.sort(view.slices)] = own
        auc = aggregated_auc(logits, is_case[scored], len(held_out))
        rows.append({"epoch": len(rows) + 1, "images": images, "seconds": seconds, "auc": auc})
    return pd.DataFrame(rows)


def aggregated_auc(logits: np.ndarray, is_case: np.ndarray, held_out: int) -> float:
    """Fitted on the first rows, and measured on the rest."""
    x, part = (logits - logits.mean(axis=0)) / logits.std(axis=0), np.arange(held_out) % 4
    inner = [(np.flatnonzero(part != n), np.flatnonzero(part == n)) for n in range(4)]
    training = crossfit.Training(x[:held_out], is_case[:held_out], [""] * x.shape[1], inner)
    model = fit_boosted_mean(training, replace(PUBLISHED_AGGREGATION, learning_rate=0.05), 1)
    return float(roc_auc_score(is_case[held_out:], model.margin(x[held_out:])))


def race_seed(folder: Path, seed: int) -> float:
    """The ratio of CPU seconds on one thread, to where each first reaches per_slice's last AUC."""
    torch.set_num_threads(1)
    scans, is_case, severity = simulate(folder / str(seed), np.random.default_rng(seed))
    ours, theirs = (curve(scans, is_case, seed, per_slice) for per_slice in (False, True))
    target, test = theirs["auc"].iloc[-1], slice(-PEOPLE["test"], None)
    needed = [rows["seconds"][rows["auc"] >= target].min() for rows in (theirs, ours)]
    both = pd.concat({"per_slice": theirs, "shared": ours}, axis=1).round(3).to_string(index=False)
    print(
        f"{both}\nSeed {seed}: of a possible {roc_auc_score(is_case[test], severity[test]):.3f}, "
        f"per_slice ends at {target:.3f}. It gets there in {needed[0]:.0f} s, and shared in "
        f"{needed[1]:.1f} s.",
        file=sys.stderr,
    )
    return float(np.nan_to_num(needed[0] / needed[1]))


def race(folder: Path) -> float:
    """The median over the seeds."""
    with ProcessPoolExecutor(len(SEEDS), multiprocessing.get_context("spawn")) as pool:
        return float(np.median(list(pool.map(race_seed, [folder] * len(SEEDS), SEEDS))))
