import copy
import time
from dataclasses import dataclass, replace

import numpy as np
import pandas as pd
import pytest
import timm
import torch
from torch import nn

from oculomics.errors import BadInputError, RunError
from oculomics.imaging.classifying import prepare
from oculomics.studies.risk.propose import QUICK_NETWORK
from oculomics.training import devices, trainer
from oculomics.training.checkpoints import load_checkpoint
from oculomics.training.options import Schedule
from oculomics.training.trainer import train
from tests.scans import CPU, cached, fresh, labelled, noise


@pytest.fixture(scope="module")
def examples(tmp_path_factory):
    is_case, volumes = np.arange(100) % 3 == 0, noise(100, 4, 200)
    volumes[is_case, :, 10:14] += 5
    scans = cached(tmp_path_factory.mktemp("scans"), volumes, np.arange(100) % 2 == 0)
    options = {"slices_per_scan": 2, "batch_size": 10, "rotation_degrees": 10, "plateau_epochs": 1}
    return labelled(scans, is_case, epochs=6, **options)


def trained(examples, network=QUICK_NETWORK, **options):
    model = prepare(fresh(examples.scans, network), examples)
    curve = train(model, examples, examples.options, seed=0, device=CPU, **options)
    return pd.DataFrame(curve), model.state_dict()


@pytest.fixture(scope="module")
def uninterrupted(examples):
    with pytest.MonkeyPatch.context() as patch:
        patch.setattr(trainer, "STRETCH", 5)
        return trained(examples)


@pytest.mark.parametrize("every", [7, 17, 30])
def test_a_run_that_keeps_being_killed_ends_with_the_same_weights(
    examples, uninterrupted, tmp_path, monkeypatch, every
):
    step, steps = trainer.Trainer._step, []

    def dying(self, batch):
        steps.append(1)
        if len(steps) % every == 0:
            raise KeyboardInterrupt
        return step(self, batch)

    monkeypatch.setattr(trainer.Trainer, "_step", dying)
    monkeypatch.setattr(trainer, "STRETCH", 5)
    monkeypatch.setattr(trainer, "CHECKPOINT_SECONDS", 0)
    for _ in range(20):
        try:
            curve, weights = trained(examples, checkpoint=tmp_path / "checkpoint")
        except KeyboardInterrupt:
            continue
    assert curve["learning_rate"].nunique() > 1
    assert 72 < len(steps) <= 72 + 5 * (len(steps) // every)
    pd.testing.assert_frame_equal(curve, uninterrupted[0], check_exact=True)
    torch.testing.assert_close(weights, uninterrupted[1], rtol=0, atol=0)


@pytest.mark.parametrize(
    "damage", [lambda b: b[:-9], lambda b: b[:-9] + b"\xff" * 9, lambda _: b""]
)
def test_a_damaged_checkpoint_is_ignored(examples, tmp_path, damage):
    short, path = replace(examples, options=replace(examples.options, epochs=1)), tmp_path / "c"
    _, first = trained(short, checkpoint=path)
    path.write_bytes(damage(path.read_bytes()))
    assert load_checkpoint(path) is None
    torch.testing.assert_close(trained(short, checkpoint=path)[1], first, rtol=0, atol=0)


def test_two_processes_match_one_at_the_same_total_batch(examples):
    """A batch has five scans, so the shares are uneven. Only dropout would be drawn differently."""
    overrides = {"depths": (1, 1, 1, 1), "dims": (16, 32, 48, 64), "ls_init_value": 1}
    network = replace(QUICK_NETWORK, overrides=overrides, dropout=0)
    examples = replace(examples, options=replace(examples.options, learning_rate=3e-4))
    one, two = (trained(examples, network, processes=n) for n in (1, 2))
    pd.testing.assert_frame_equal(one[0], two[0], rtol=1e-4)
    before = prepare(fresh(examples.scans, network), examples).state_dict()
    moved, apart = (
        max((one[1][n] - other[n]).abs().max() for n in before) for other in (before, two[1])
    )
    assert apart < moved / 100


@pytest.mark.parametrize("processes", [1, 2])
def test_a_loss_that_is_not_finite_ends_with_advice(examples, processes):
    examples = replace(examples, options=replace(examples.options, learning_rate=1e30))
    with pytest.raises(BadInputError, match=r"Lower `training\.learning_rate`"):
        trained(examples, processes=processes)


class Autoencoder(nn.Module):
    def __init__(self):
        super().__init__()
        self.layers = nn.Sequential(nn.Linear(6, 2), nn.Linear(2, 6))

    def forward(self, rows):
        return (self.layers(rows) - rows).float().square().mean(dim=1)


@dataclass
class Rows:
    rows: torch.Tensor
    batch_size: int = 20
    epochs_per_pass: int = 1

    def fit_batches(self, epoch, share):
        return [lambda part=part: (share.of(part),) for part in self.rows.split(20)]

    def tune_batches(self, share):
        return self.fit_batches(0, share)


@pytest.fixture
def rows():
    torch.manual_seed(0)
    return Rows(torch.randn(400, 6) * torch.tensor([3, 2, 0.3, 0.3, 0.3, 0.3]))


def test_any_model_is_trained_as_a_plain_loop_would(rows):
    ours = Autoencoder()
    theirs = copy.deepcopy(ours)
    train(ours, rows, Schedule(3, 0.01), seed=0, device=CPU)
    optimiser = torch.optim.AdamW(theirs.parameters(), 0.01, weight_decay=1e-4)
    for part in rows.rows.repeat(3, 1).split(20):
        optimiser.zero_grad()
        theirs(part).mean().backward()
        optimiser.step()
    torch.testing.assert_close(ours.state_dict(), theirs.state_dict())


@pytest.mark.parametrize("dtype", [torch.bfloat16, torch.float16])
def test_mixed_precision_finds_the_principal_components(rows, dtype, monkeypatch):
    monkeypatch.setattr(devices, "precision", lambda _: dtype)
    model, kinds = Autoencoder(), set()
    model.layers.register_forward_hook(lambda *call: kinds.add(call[2].dtype))
    curve = train(model, rows, Schedule(20, 0.02), seed=0, device=CPU)
    least = torch.linalg.svdvals(rows.rows - rows.rows.mean(0))[2:].square().sum() / 2400
    assert curve[-1]["tune_loss"] == pytest.approx(float(least), rel=0.1)
    assert kinds == {dtype}


def test_training_neither_slows_nor_stops_before_it_has_seen_everything(rows):
    never_improving = Schedule(
        learning_rate=1e-6, weight_decay=0, plateau_epochs=1, patience_epochs=2
    )
    model = Autoencoder()
    model.register_forward_hook(lambda *call: 0 * call[2] + 1)
    curve = train(model, replace(rows, epochs_per_pass=6), never_improving, seed=0, device=CPU)
    assert [epoch["learning_rate"] for epoch in curve] == pytest.approx([1e-6] * 7 + [1e-7])


def test_sharing_batch_statistics_leaves_a_network_as_it_was():
    network, images = timm.create_model("densenet121").eval(), torch.randn(2, 3, 32, 32)
    before = network(images)
    shared = devices.with_shared_statistics(network).eval()
    assert any(isinstance(layer, nn.SyncBatchNorm) for layer in shared.modules())
    torch.testing.assert_close(shared(images), before)


def test_running_out_of_memory_ends_with_advice(rows):
    model = Autoencoder()
    model.register_forward_hook(lambda *_: torch.empty(2**50))
    with pytest.raises(RunError, match=r"Lower `training\.batch_size`"):
        train(model, rows, Schedule(), seed=0, device=CPU)


def test_reading_ahead_keeps_the_order_and_stays_only_a_little_ahead():
    started = []

    def read(number):
        started.append(number)
        time.sleep(0.002 * (number % 3))
        return (torch.tensor(number),)

    batches = devices.read_ahead((lambda n=n: read(n) for n in range(40)), pin=False)
    for number, (batch,) in enumerate(batches):
        assert batch == number >= max(started) - devices.READ_AHEAD
    assert number == 39
