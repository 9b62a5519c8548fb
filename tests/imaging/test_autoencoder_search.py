import math

import numpy as np
import pytest

from oculomics.errors import BadInputError
from oculomics.imaging.autoencoder.options import Search
from oculomics.imaging.autoencoder.search import search, suggest
from oculomics.training import trainer
from tests.autoencoders import lesson_of, scans_of, spots
from tests.scans import CPU


@pytest.fixture(scope="module")
def scans(tmp_path_factory):
    return scans_of(tmp_path_factory.mktemp("scans"), spots(10)[0])


def test_a_killed_search_repeats_no_epoch_and_finds_the_same(scans, tmp_path, monkeypatch):
    lesson, options = lesson_of(scans), Search(trials=7, epochs=2)
    clean = search(lesson, options, CPU, tmp_path / "clean")
    run_epoch, epochs = trainer.Trainer.run_epoch, []

    def dying(self):
        epochs.append(1)
        if len(epochs) == 12:
            raise KeyboardInterrupt
        run_epoch(self)

    monkeypatch.setattr(trainer.Trainer, "run_epoch", dying)
    with pytest.raises(KeyboardInterrupt):
        search(lesson, options, CPU, tmp_path / "killed")
    resumed = search(lesson, options, CPU, tmp_path / "killed")
    assert list(map(tuple, resumed)) == clean
    assert len(epochs) == 14 + 1
    assert len({ssim for _, ssim in clean}) == 7
    assert clean[0][0]["learning_rate"] == lesson.options.learning_rate


def test_suggestions_close_in_on_a_planted_best_rate(scans):
    lesson, trials = lesson_of(scans, learning_rate=1e-3), []
    for _ in range(40):
        settings = suggest(lesson, Search(), trials)
        trials.append((settings, -abs(math.log10(settings["learning_rate"] / 4e-3)) / 2))
    assert np.median([s["learning_rate"] for s, _ in trials[20:]]) == pytest.approx(4e-3, rel=0.4)
    assert "perceptual_weight" not in settings
    assert {s["layers"] for s, _ in trials} == {1, 2, 3}


def test_a_search_in_which_every_trial_diverges_ends_with_advice(scans, tmp_path):
    with pytest.raises(BadInputError, match="No trial's loss stayed finite"):
        search(lesson_of(scans, learning_rate=1e30), Search(2, 2), CPU, tmp_path)
