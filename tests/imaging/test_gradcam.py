import numpy as np
import pytest
import torch
from torch.nn import functional

from oculomics.imaging.gradcam import Watch, explain, find_stage, grad_cam
from oculomics.imaging.network import build_network
from oculomics.imaging.options import Network, Recipe
from oculomics.imaging.scorer import Scorer
from oculomics.studies.risk.propose import QUICK_NETWORK
from tests.scans import PAPERS_NINE, cached, labelled, noise


def test_with_a_linear_head_the_map_is_the_class_activation_map():
    torch.manual_seed(0)
    network = build_network(Network("resnet18"), Recipe(128), per_slice=True).eval()
    torch.nn.init.normal_(network.head.weight)
    images = torch.randn(2, 1, 128, 128)
    ours = grad_cam(network, find_stage(network.backbone, images), images, torch.zeros(2))
    cells = functional.conv2d(
        network.backbone.forward_features(images), network.head.weight[..., None, None]
    )
    expected = functional.interpolate(cells.relu() / 16, 128, mode="bilinear")[:, 0]
    assert expected.any()
    torch.testing.assert_close(ours, expected)


def test_the_map_peaks_on_a_planted_spot_in_either_eye(tmp_path):
    rng, volumes = np.random.default_rng(0), noise(300, 2, 100, size=64)
    is_case, spots = rng.random(300) < 0.5, rng.integers(8, 56, (300, 2))
    for scan in np.flatnonzero(is_case):
        row, column = spots[scan]
        volumes[scan, 1, row - 4 : row + 4, column - 4 : column + 4] = 255
    scans = cached(tmp_path, volumes, np.arange(300) % 2 == 0)
    scorer = Scorer(tmp_path / "weights", QUICK_NETWORK, scans.cache.recipe, per_slice=False)
    scorer.fit(labelled(scans, is_case, epochs=4), None, tmp_path)
    shown = is_case & (np.arange(300) % 5 == 0)
    images, heat = explain([scorer], scans.subset(shown), np.ones(shown.sum(), int))
    peaks = np.transpose(np.divmod(heat.reshape(len(heat), -1).argmax(axis=1), 64))
    np.testing.assert_array_equal(images, volumes[shown, 1])
    # The map has cells of 16 pixels. A peak at random would be this near one time in five.
    assert (np.abs(peaks - spots[shown]).max(axis=1) <= 16).mean() > 0.8


@pytest.mark.parametrize("network", PAPERS_NINE, ids=lambda network: network["architecture"])
def test_every_architectures_map_is_laid_out_as_the_image_is(network):
    torch.manual_seed(0)
    backbone = build_network(Network(**network), Recipe(128)).eval().backbone
    images = torch.randn(1, 1, 128, 128).repeat(2, 1, 1, 1)
    images[1, :, :48, 80:] *= -1
    with Watch(backbone, find_stage(backbone, images)) as watch:
        features = backbone(images)
    cells, gradient = watch.against(features[:, :3])
    change = functional.adaptive_avg_pool2d((cells[1] - cells[0]).abs(), 2).sum(dim=0)
    assert cells.shape[2] == cells.shape[3] >= 4
    assert change.flatten().argmax() == 1
    assert gradient.any()


@pytest.mark.parametrize("name", ["selecsls42", "coat_lite_tiny"])
def test_an_unusual_architecture_gets_a_map_or_none(name):
    network, images = build_network(Network(name), Recipe(64)).eval(), torch.randn(1, 1, 64, 64)
    stage = find_stage(network.backbone, images)
    assert stage is None or grad_cam(network, stage, images, torch.zeros(1)).shape == (1, 64, 64)
