"""A Bayesian search for the settings with the best SSIM on validation images."""

import json
import logging
import math
from collections.abc import Mapping
from dataclasses import replace
from pathlib import Path
from typing import Any

import numpy as np
import optuna
import torch
from optuna.distributions import BaseDistribution, FloatDistribution, IntDistribution

from oculomics.errors import BadInputError
from oculomics.files import written_aside
from oculomics.imaging.autoencoder.fidelity import measure
from oculomics.imaging.autoencoder.fitting import Lesson, fit_autoencoder
from oculomics.imaging.autoencoder.options import MAX_LAYERS, Search

SCALED = (
    "learning_rate",
    "discriminator_learning_rate",
    "weight_decay",
    "adversarial_weight",
    "perceptual_weight",
)
RANDOM_TRIALS = 5
WORST_SSIM = -1.0

Trial = tuple[dict[str, Any], float]
"""Its settings, and its SSIM, which is NaN if training diverged."""

log = logging.getLogger(__name__)


def with_settings(lesson: Lesson, settings: Mapping[str, Any]) -> Lesson:
    """The lesson under a trial's settings."""
    rates = {name: value for name, value in settings.items() if name in SCALED}
    architecture = replace(lesson.architecture, layers=settings["layers"])
    return replace(lesson, architecture=architecture, options=replace(lesson.options, **rates))


def search(lesson: Lesson, options: Search, device: torch.device, progress: Path) -> list[Trial]:
    """Every trial. Those that `progress` holds are kept, and one that was under way resumes."""
    lesson = replace(lesson, options=replace(lesson.options, epochs=options.epochs))
    record = progress / "trials.json"
    trials: list[Trial] = json.loads(record.read_bytes()) if record.exists() else []
    while (number := len(trials)) < options.trials:
        log.info("Trial %d of %d", number + 1, options.trials)
        settings, checkpoint = suggest(lesson, options, trials), progress / f"trial_{number}"
        try:
            network, _ = fit_autoencoder(with_settings(lesson, settings), device, checkpoint)
            trials.append((settings, float(measure(network, lesson.tune, device)["ssim"].mean())))
        except BadInputError:
            log.info("Its loss was not finite")
            trials.append((settings, math.nan))
        with written_aside(record) as aside:
            aside.write_text(json.dumps(trials))
        checkpoint.unlink(missing_ok=True)
    if all(math.isnan(ssim) for _, ssim in trials):
        raise BadInputError("No trial's loss stayed finite. Lower `training.learning_rate`.")
    return trials


def suggest(lesson: Lesson, options: Search, trials: list[Trial]) -> dict[str, Any]:
    """The next settings. They follow from the seed and the trials alone, so resuming is exact."""
    given = {name: value for name in SCALED if (value := getattr(lesson.options, name))}
    layers, factor = lesson.architecture.layers, options.factor
    if not trials:
        return given | {"layers": layers}
    space: dict[str, BaseDistribution] = {
        name: FloatDistribution(value / factor, value * factor, log=True)
        for name, value in given.items()
    }
    space["layers"] = IntDistribution(
        max(layers - options.layers, 1), min(layers + options.layers, MAX_LAYERS)
    )
    seed = int(np.random.default_rng([lesson.seed, len(trials)]).integers(2**31))
    optuna.logging.set_verbosity(optuna.logging.WARNING)
    sampler = optuna.samplers.TPESampler(n_startup_trials=RANDOM_TRIALS, seed=seed)
    study = optuna.create_study(direction="maximize", sampler=sampler)
    for settings, ssim in trials:
        value = WORST_SSIM if math.isnan(ssim) else ssim
        study.add_trial(optuna.create_trial(params=settings, distributions=space, value=value))
    return study.ask(space).params
