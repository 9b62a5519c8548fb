import numpy as np
import pytest
import timm
import torch
from safetensors.torch import save_file
from sklearn.metrics import roc_auc_score
from torchvision.ops import sigmoid_focal_loss

from oculomics.imaging.batches import Scans, augment, batches
from oculomics.imaging.cache import ScanCache
from oculomics.imaging.network import build_network
from oculomics.imaging.options import Network, Recipe, Training
from oculomics.imaging.training import focal_loss, predict, train
from oculomics.studies.risk.propose import QUICK_NETWORK

CPU = torch.device("cpu")


def cached(folder, volumes, mirrored=False):
    cache = ScanCache(folder, Recipe(32, slices=volumes.shape[1]))
    names = np.array([f"{number:04d}" for number in range(len(volumes))])
    for name, volume in zip(names, volumes, strict=True):
        cache.put(name, volume, "drawn")
    return Scans(cache, names, np.broadcast_to(mirrored, len(names)))


def test_the_focal_loss_agrees_with_torchvisions_and_weighs_cases_three_to_one():
    logits, is_case = torch.linspace(-6, 6, 50), torch.arange(50) % 3 == 0
    expected = 4 * sigmoid_focal_loss(
        logits, is_case.float(), alpha=0.75, gamma=2, reduction="mean"
    )
    assert float(focal_loss(logits, is_case, 3, 2)) == pytest.approx(float(expected), rel=1e-5)


def test_batches_hold_the_slices_asked_for_with_right_eyes_mirrored(tmp_path):
    volumes = np.random.default_rng(0).integers(256, size=(3, 4, 32, 32, 1), dtype=np.uint8)
    scans = cached(tmp_path, volumes, np.array([False, False, True]))
    (batch,) = batches(scans, np.array([2, 0]), np.array([[3, 1], [0, 2]]), 8, CPU)
    expected = [*volumes[2, [3, 1], :, ::-1], *volumes[0, [0, 2]]]
    np.testing.assert_array_equal(batch.images.permute(0, 2, 3, 1), expected)
    assert (batch.position * 4).tolist() == [3.5, 1.5, 0.5, 2.5]


def test_shifts_reach_their_limit_and_no_further():
    images = torch.zeros(200, 1, 41, 41)
    images[..., 20, 20] = 1
    moved = augment(images, 20, 0.1, np.random.default_rng(0))
    distance = (moved.flatten(1).argmax(dim=1) % 41 - 20).abs()
    assert 4 <= distance.max() <= 6


def test_one_network_learns_signs_that_differ_by_slice_position(tmp_path):
    """A bright band means disease in the first slice and health in the last."""
    rng = np.random.default_rng(0)
    is_case = rng.random(300) < 0.4
    volumes = rng.integers(100, size=(300, 2, 32, 32, 1), dtype=np.uint8)
    volumes[is_case, 0, 10:14] += 60
    volumes[~is_case, 1, 10:14] += 60
    scans, part = cached(tmp_path, volumes), np.arange(300) % 5
    fit, tune, test = ((scans.subset(m), is_case[m]) for m in (part > 1, part == 1, part == 0))
    torch.manual_seed(0)
    network = build_network(QUICK_NETWORK, 1, pretrained=False)
    curve = train(
        network, fit, tune, Training(epochs=5, learning_rate=2e-3, rotation_degrees=0), rng, CPU
    )
    assert min(roc_auc_score(test[1], column) for column in predict(network, test[0], CPU).T) > 0.95
    kept = focal_loss(
        torch.tensor(predict(network, tune[0], CPU)), torch.tensor(tune[1][:, None]), 3, 2
    )
    assert float(kept) == pytest.approx(min(epoch["tune_loss"] for epoch in curve))


def test_training_stops_when_validation_stops_improving(tmp_path):
    rng = np.random.default_rng(0)
    scans = cached(tmp_path, rng.integers(256, size=(64, 1, 32, 32, 1), dtype=np.uint8))
    labels = np.arange(64) % 4 == 0
    network = build_network(QUICK_NETWORK, 1, pretrained=False)
    options = Training(
        epochs=40, learning_rate=2e-3, patience_epochs=3, rotation_degrees=0, shift=0
    )
    losses = [
        e["tune_loss"] for e in train(network, (scans, labels), (scans, ~labels), options, rng, CPU)
    ]
    assert len(losses) == np.argmin(losses) + 1 + 3 < 40


def test_pretrained_weights_can_come_from_a_folder(tmp_path):
    donor = timm.create_model("convnext_atto")
    save_file(donor.state_dict(), tmp_path / "model.safetensors")
    network = build_network(
        Network(), 3, pretrained=True, weights_file=tmp_path / "model.safetensors"
    )
    assert torch.equal(network.backbone.stem[0].weight, donor.stem[0].weight)
