import numpy as np
import pandas as pd
import pytest
import timm
import torch
from safetensors.torch import save_file
from sklearn.metrics import roc_auc_score
from torchvision.ops import sigmoid_focal_loss

from oculomics.errors import BadInputError
from oculomics.imaging.batches import as_images, draw_moves, move
from oculomics.imaging.classifying import LabelledScans, fit_network, focal_loss, predict
from oculomics.imaging.decode import decode_scan
from oculomics.imaging.network import pretrained_weights
from oculomics.imaging.options import Network, Recipe, Training
from oculomics.imaging.scorer import Scorer
from oculomics.studies.risk.propose import QUICK_NETWORK
from oculomics.training.checkpoints import save_weights
from oculomics.training.processes import Share
from tests.scans import CPU, cached, fresh, labelled, noise


def test_the_focal_loss_agrees_with_torchvisions_and_weighs_cases_three_to_one():
    logits, is_case = torch.linspace(-6, 6, 50), torch.arange(50) % 3 == 0
    expected = 4 * sigmoid_focal_loss(logits, is_case.float(), alpha=0.75, gamma=2)
    torch.testing.assert_close(focal_loss(logits, is_case, 3, 2), expected)


def test_each_image_comes_with_its_own_position_label_and_side(tmp_path):
    volumes = noise(40, 10)
    volumes[:, :, 0, :, 0] = np.arange(40)[:, None, None]
    scans = cached(tmp_path, volumes, np.arange(40) % 2 == 1)
    examples, seen = labelled(scans, np.arange(40) % 3 == 0, slices_per_scan=4), set()
    for read in (read for epoch in (1, 2, 3) for read in examples.fit_batches(epoch, Share())):
        pixels, mirrored, position, is_case, _ = read()
        images = as_images(pixels, mirrored)[:, 0].numpy()
        for image, place, label in zip(images, position, is_case, strict=True):
            scan, number = int(image[0, 0]), round(float(place) * 10 - 0.5)
            assert label == (scan % 3 == 0)
            np.testing.assert_array_equal(image, volumes[scan, number, :, :: (-1) ** scan, 0])
            seen.add((scan, number))
    assert seen == {(scan, number) for scan in examples.fit for number in range(10)}


def test_shifts_reach_their_limit_and_no_further():
    images = torch.zeros(200, 1, 41, 41)
    images[..., 20, 20] = 1
    moved = move(images, torch.from_numpy(draw_moves(200, 20, 0.1, np.random.default_rng(0))))
    distance = (moved.flatten(1).argmax(dim=1) % 41 - 20).abs()
    assert 4 <= distance.max() <= 6


@pytest.mark.parametrize("per_slice", [False, True])
def test_signs_that_differ_by_slice_position_are_learnt(tmp_path, per_slice):
    """A bright band means disease in the first slice, nothing next, and health in the last."""
    is_case, volumes = np.random.default_rng(1).random(300) < 0.4, noise(300, 3, 100)
    volumes[is_case, 0, 10:14] += 60
    volumes[~is_case, 2, 10:14] += 60
    scans, is_test = cached(tmp_path, volumes), np.arange(300) % 5 == 0
    scorer = Scorer(tmp_path / "weights", QUICK_NETWORK, scans.cache.recipe, per_slice)
    scorer.fit(labelled(scans, is_case, epochs=5), None, tmp_path)
    (logits,) = scorer.predict(scans, [is_test], 64, tmp_path)
    first, middle, last = (roc_auc_score(is_case[is_test], column) for column in logits.T)
    assert min(first, last) > 0.95 > 0.75 > middle
    assert len(list(scorer.folder.glob("*.safetensors"))) == (3 if per_slice else 1)


def test_training_slows_then_stops_and_keeps_its_best_epoch(tmp_path):
    """The validation images are the training ones, with their labels turned."""
    scans, labels = cached(tmp_path, np.tile(noise(64, 1), (2, 1, 1, 1, 1))), np.arange(64) % 4 == 0
    options = Training(40, 2e-3, plateau_epochs=2, patience_epochs=3, rotation_degrees=0, shift=0)
    rows = np.arange(128).reshape(2, -1)
    examples = LabelledScans(scans, np.concatenate([labels, ~labels]), *rows, options, 0)
    curve = pd.DataFrame(fit_network(network := fresh(scans), examples, CPU))
    assert len(curve) == curve["tune_loss"].argmin() + 1 + 3 < 40
    assert curve["learning_rate"][-2:].tolist() == pytest.approx([2e-3, 2e-4])
    logits = torch.tensor(predict(network, scans, CPU)[64:, 0])
    kept = focal_loss(logits, torch.tensor(~labels), 3, 2).mean()
    assert float(kept) == pytest.approx(curve["tune_loss"].min())


def test_pretrained_weights_can_come_from_a_folder_if_they_fit(tmp_path):
    donor, file = timm.create_model("convnext_atto"), tmp_path / "model.safetensors"
    save_file(donor.state_dict(), file)
    loaded = pretrained_weights(Network(), Recipe(colour=True), file)
    assert torch.equal(loaded["stem.0.weight"], donor.stem[0].weight)
    with pytest.raises(BadInputError, match="resnet18 does not work with these `weights`"):
        pretrained_weights(Network("resnet18"), Recipe(colour=True), file)


def test_real_b_scans_are_learnt_from_pretrained_weights(reference, tmp_path):
    folder, recipe = reference / "images/kermany", Recipe(96)
    table = pd.read_csv(folder / "labels.csv")
    scans = cached(tmp_path, np.array([decode_scan(folder / f, recipe)[0] for f in table["file"]]))
    is_case = (table["label"] != "NORMAL").to_numpy()
    patients = table.assign(is_case=is_case).groupby("patient")["is_case"].max().sort_values()
    fold = table["patient"].map({name: n % 4 for n, name in enumerate(patients.index)}).to_numpy()
    start = tmp_path / "start"
    save_weights(pretrained_weights(Network(), recipe), start)
    aucs = []
    for held_out in range(4):
        is_test, is_tune = fold == held_out, fold == (held_out + 1) % 4
        rows = map(np.flatnonzero, (~is_test & ~is_tune, is_tune))
        examples = LabelledScans(scans, is_case, *rows, Training(6, case_weight=0.3), held_out)
        scorer = Scorer(tmp_path / str(held_out), Network(), recipe, per_slice=False)
        scorer.fit(examples, start, scorer.folder / "progress")
        aucs.append(
            roc_auc_score(is_case[is_test], scorer.predict(scans, [is_test], 64, tmp_path)[0])
        )
    assert np.mean(aucs) > 0.85
