from dataclasses import replace

import numpy as np
import pandas as pd
import pytest
import torch
from safetensors.torch import save_file
from skimage.metrics import peak_signal_noise_ratio, structural_similarity
from sklearn.decomposition import PCA
from timm.models.vgg import VGG, cfgs
from torch.nn import functional
from torchvision.transforms import functional as vision

from oculomics.errors import BadInputError
from oculomics.imaging.autoencoder import fidelity
from oculomics.imaging.autoencoder.explaining import explain
from oculomics.imaging.autoencoder.fitting import Adversaries, encode, fit_autoencoder, prepare
from oculomics.imaging.autoencoder.images import batches, recolour
from oculomics.imaging.autoencoder.network import Autoencoder, MultiScaleAttention
from oculomics.imaging.autoencoder.options import AutoencoderTraining
from oculomics.imaging.autoencoder.pca import fit_components
from oculomics.imaging.autoencoder.perceptual import Perceptual, vgg16_weights
from oculomics.imaging.autoencoder.stored import first_left
from oculomics.studies.retina.autoencoders import FundusModel, OctModel
from oculomics.training import trainer
from oculomics.training.checkpoints import load_checkpoint
from oculomics.training.processes import Share
from tests.autoencoders import TINY, lesson_of, listing, scans_of, spots
from tests.scans import CPU

PLAIN = {"flips": False, "rotation_degrees": 0, "jitter": 0}


@pytest.fixture(autouse=True)
def seeded():
    torch.manual_seed(0)


@pytest.fixture(scope="module")
def scans(tmp_path_factory):
    return scans_of(tmp_path_factory.mktemp("scans"), spots(40, channels=4)[0])


@pytest.fixture(scope="module")
def vgg():
    """timm's own, without the classifier's hundred million weights."""
    torch.manual_seed(0)
    return VGG(cfgs["vgg16"][:7], num_classes=0, mlp_ratio=1 / 1024)


@pytest.fixture
def vgg16(vgg, tmp_path):
    save_file(vgg.state_dict(), tmp_path / "vgg")
    return vgg16_weights(tmp_path / "vgg")


@pytest.mark.parametrize(
    ("model", "channels", "millions", "flat"),
    [(OctModel(), 1, 130, 512 * 14 * 14), (FundusModel(), 4, 92, 512 * 7 * 7)],
    ids=["oct", "fundus"],
)
def test_a_full_size_network_takes_a_step(tmp_path, vgg16, model, channels, millions, flat):
    one = scans_of(tmp_path / "scans", spots(1, channels, 224)[0])
    lesson = replace(lesson_of(one, model.autoencoder, vgg16), fit=one, options=model.training)
    both = prepare(lesson)
    assert round(sum(p.numel() for p in both.network.parameters()) / 1e6) == millions
    assert both.network.to_latent.weight.shape == (256, flat)
    before = both.network.stages[0][0].weight.clone()
    loss = trainer.Trainer(both, lesson, model.training, 0, CPU)._fit(1)
    assert 0 < loss < 10
    assert not both.network.stages[0][0].weight.equal(before)
    assert all(p.grad.isfinite().all() for p in both.parameters())


@pytest.mark.parametrize(("size", "layers"), [(33, 3), (50, 4), (32, 7)])
def test_any_size_of_image_comes_back_the_same_size(size, layers):
    images = torch.rand(2, 3, size, size)
    assert Autoencoder(replace(TINY, layers=layers), size, 3)(images).shape == images.shape


def test_attention_follows_its_papers_equations():
    attention, given = MultiScaleAttention(12, 4), torch.randn(2, 12, 5, 7)
    for image, result in zip(given, attention(given), strict=True):
        for x, ours in zip(image.split(3), result.split(3), strict=True):
            pooled = attention.along(torch.cat([x.mean(2), x.mean(1)], 1)[None, ..., None])
            rows, columns = pooled[0, ..., 0].sigmoid().split([5, 7], 1)
            a = attention.norm((x * rows[:, :, None] * columns[:, None])[None])[0].flatten(1)
            b = attention.around(x).flatten(1)
            gate = a.mean(1).softmax(0) @ b + b.mean(1).softmax(0) @ a
            torch.testing.assert_close(ours, x * gate.view(5, 7).sigmoid())


@pytest.mark.parametrize("channels", [1, 3])
def test_ssim_and_psnr_match_scikit_image(channels):
    images = torch.tensor(spots(3, channels, 32)[0]).permute(0, 3, 1, 2) / 255
    made = (0.9 * images + 0.05 * torch.randn(images.shape)).clamp(0, 1)
    pairs = list(zip(images.double().numpy(), made.double().numpy(), strict=True))
    wang = {"gaussian_weights": True, "use_sample_covariance": False, "channel_axis": 0}
    ssim = [structural_similarity(*pair, data_range=1, **wang) for pair in pairs]
    psnr = [peak_signal_noise_ratio(*pair, data_range=1) for pair in pairs]
    assert fidelity.ssim(made, images).tolist() == pytest.approx(ssim, abs=1e-9)
    assert fidelity.psnr(made, images).tolist() == pytest.approx(psnr, abs=1e-4)


def test_streamed_components_reconstruct_as_scikit_learns_do(tmp_path):
    pixels = spots(200, 3, 32)[0] + np.random.default_rng(0).integers(30, size=(200, 32, 32, 3))
    scans = scans_of(tmp_path, pixels.astype(np.uint8))
    images = torch.cat(list(batches(scans, CPU)))
    exact = PCA(6, svd_solver="full").fit(flat := images.flatten(1).numpy())
    ours = fit_components(scans, 6, 0, CPU)(images).flatten(1)
    theirs = exact.inverse_transform(exact.transform(flat)).clip(0, 1)
    np.testing.assert_allclose(ours, theirs, atol=1e-3)


@pytest.mark.parametrize("channels", [1, 3])
def test_colours_are_jittered_as_torchvision_does(channels):
    images, factors = torch.rand(4, channels, 8, 8), 0.5 + torch.rand(4, 3)
    for image, (b, c, s), ours in zip(images, factors, recolour(images, factors), strict=True):
        theirs = vision.adjust_contrast(vision.adjust_brightness(image, b), c)
        torch.testing.assert_close(ours, vision.adjust_saturation(theirs, s))


def test_the_perceptual_loss_is_taken_at_vgg16s_fourth_relu(vgg, vgg16):
    made, images = torch.rand(2, 2, 3, 16, 16)
    fourth = [n for n, layer in enumerate(vgg.features) if isinstance(layer, torch.nn.ReLU)][3]
    imagenet = [0.485, 0.456, 0.406], [0.229, 0.224, 0.225]
    a, b = (vgg.features[: fourth + 1](vision.normalize(x, *imagenet)) for x in (made, images))
    torch.testing.assert_close(Perceptual(vgg16)(made, images).mean(), functional.mse_loss(a, b))


def test_other_weights_than_vgg16s_are_refused(tmp_path):
    save_file({"features.0.weight": torch.zeros(3)}, tmp_path / "other")
    (tmp_path / "text").write_text("not weights")
    for name in "other", "text":
        with pytest.raises(BadInputError, match=r"`training\.vgg16` must hold"):
            vgg16_weights(tmp_path / name)


def test_vessels_count_by_their_weight_and_move_with_their_image(tmp_path):
    """Only vessels are bright, so against a black reconstruction all the error is on them."""
    pixels = np.zeros((10, 64, 64, 4), np.uint8)
    pixels[:, 8:24, 8:28] = 255
    scans, losses = scans_of(tmp_path, pixels), []
    for weight in 1, 12.29:
        lesson = lesson_of(scans, vessel_weight=weight, rotation_degrees=90, jitter=0)
        both, batch = prepare(lesson), lesson.fit_batches(1, Share())[0]()
        both.network.decode = lambda _: torch.zeros(())
        losses.append(both(*batch).detach())
    assert batch[1].unique().tolist() == [False, True]
    assert (losses[1] / losses[0]).tolist() == pytest.approx([12.29] * 8, rel=0.05)
    assert both(*batch[:2])[0].item() == pytest.approx(12.29 * 16 * 20 / 64**2)


def test_each_side_gets_the_gradient_of_its_own_loss_alone():
    options = AutoencoderTraining(adversarial_weight=0.3, **PLAIN)
    both, normal = Adversaries(Autoencoder(TINY, 16, 1), options), torch.randn(6, 4)
    pixels = torch.tensor(spots(6)[0])
    both(pixels, torch.zeros(6, dtype=bool), None, None, normal).mean().backward()

    def judged(points, target):
        logits = both.discriminator(points)
        return functional.binary_cross_entropy_with_logits(logits, torch.full((6,), target))

    latent = both.network.encode(images := pixels.permute(0, 3, 1, 2) / 255)
    losses = {
        both.network: functional.l1_loss(both.network(images), images) + 0.3 * judged(latent, 1.0),
        both.discriminator: (judged(normal, 0.9) + judged(latent.detach(), 0.0)) / 2,
    }
    for side, loss in losses.items():
        expected = torch.autograd.grad(loss, list(side.parameters()))
        torch.testing.assert_close([p.grad for p in side.parameters()], list(expected))


def test_both_rates_warm_up_and_cool_down_and_nothing_stops_the_warm_up(scans, monkeypatch):
    rates = []
    monkeypatch.setattr(trainer.Trainer, "_validate", lambda _: 1.0)
    monkeypatch.setattr(
        trainer.Trainer,
        "_step",
        lambda self, _: (
            rates.append([g["lr"] for g in self.optimiser.param_groups]) or torch.ones(())
        ),
    )
    paced = {"epochs": 5, "warmup_epochs": 3, "cooldown_epochs": 1, "patience_epochs": 2}
    fit_autoencoder(lesson_of(scans, batch_size=16, plateau_epochs=2, **paced), CPU)
    shares = [1 / 6, 2 / 6, 3 / 6, 4 / 6, 5 / 6, 1, 1, 1, 1, 1 / 2]
    np.testing.assert_allclose(rates, np.outer(shares, [5e-3, 5e-5]))


def test_a_killed_run_resumes_to_the_same_weights_without_saving_vgg16(
    scans, vgg16, tmp_path, monkeypatch
):
    monkeypatch.setattr(trainer, "STRETCH", 2)
    monkeypatch.setattr(trainer, "CHECKPOINT_SECONDS", 0)
    lesson = lesson_of(scans, vgg16=vgg16, perceptual_weight=0.2, epochs=3, warmup_epochs=2)
    clean, step, steps = fit_autoencoder(lesson, CPU), trainer.Trainer._step, []

    def dying(self, batch):
        steps.append(1)
        if len(steps) == 8:
            raise KeyboardInterrupt
        return step(self, batch)

    monkeypatch.setattr(trainer.Trainer, "_step", dying)
    with pytest.raises(KeyboardInterrupt):
        fit_autoencoder(lesson, CPU, tmp_path / "c")
    saved = load_checkpoint(tmp_path / "c")[0]["model"]
    assert {name.partition(".")[0] for name in saved} == {"network", "discriminator"}
    network, curve = fit_autoencoder(lesson, CPU, tmp_path / "c")
    assert (curve, len(steps)) == (clean[1], 12 + 2)
    torch.testing.assert_close(network.state_dict(), clean[0].state_dict(), rtol=0, atol=0)


def test_two_processes_match_one(scans):
    """Without batch normalisation, which only cards share."""
    lesson, curves = lesson_of(scans, adversarial_weight=0.1, discriminator_learning_rate=1e-3), []
    for processes in 1, 2:
        both = prepare(lesson)
        for stage in *both.network.stages, *both.network.decoder[1:-1]:
            stage[1] = torch.nn.Identity()
        curve = trainer.train(both, lesson, lesson.options, seed=0, device=CPU, processes=processes)
        curves.append(pd.DataFrame(curve))
    pd.testing.assert_frame_equal(*curves, rtol=1e-3)


def test_the_discriminator_draws_the_embeddings_to_a_standard_normal(tmp_path):
    """A linear encoder of noise starts off centre, too wide and correlated. Nothing decodes."""
    pixels = np.random.default_rng(0).integers(256, size=(640, 2, 2, 1), dtype=np.uint8)
    options = {"epochs": 100, "cooldown_epochs": 50, "batch_size": 64, "adversarial_weight": 1}
    rates = {"learning_rate": 0.01, "discriminator_learning_rate": 5e-4}
    scans = scans_of(tmp_path, pixels)
    lesson = lesson_of(scans, replace(TINY, dimensions=2, layers=1), **PLAIN | options | rates)
    both, line = prepare(lesson), torch.nn.Linear(4, 2)
    line.weight.data = torch.tensor([[4.0, 4, -2, 0], [4, 2, -2, -2]])
    both.network.stages, both.network.to_latent = torch.nn.Identity(), line
    both.network.decode = lambda _: torch.zeros(())

    def distance():
        latent = encode(both.network, lesson.fit, CPU)
        return max(*latent.mean(0).abs(), (latent.T.cov() - torch.eye(2)).abs().max())

    assert distance() > 2
    training = trainer.Trainer(both, lesson, lesson.options, 0, CPU)
    while not training.is_finished:
        training.run_epoch()
    assert distance() < 0.25


@pytest.mark.parametrize("centre", [False, True])
def test_whitening_standardises_the_embeddings_and_keeps_the_reconstructions(scans, centre):
    lesson = lesson_of(scans, replace(TINY, centre=centre))
    white = replace(lesson, architecture=replace(lesson.architecture, whiten=True))
    before, after = (fit_autoencoder(each, CPU)[0] for each in (lesson, white))
    latent, images = encode(after, lesson.fit, CPU), next(batches(lesson.tune, CPU))
    torch.testing.assert_close(latent.T.cov(), torch.eye(4), atol=1e-3, rtol=0)
    assert latent.mean(0).abs().max() < 1e-3
    torch.testing.assert_close(after(images), before(images))


def test_batched_maps_and_traversals_match_those_of_one_dimension_at_a_time(scans):
    network = Autoencoder(replace(TINY, layers=4, width=16), 16, 3).eval()
    latent, images = encode(network, scans, CPU), next(batches(scans, CPU))
    explained = list(explain(network, scans, latent.numpy(), CPU))
    for n, (found, values) in enumerate(zip(explained, latent.T, strict=True)):
        image = images[(values - values.mean()).abs().argmin()][None]
        third = network.stages[:3](image)
        z = network.to_latent(network.stages[3](third).flatten(1))
        (slope,) = torch.autograd.grad(z[0, n], third)
        weighed = {"grad_cam": slope.mean((2, 3), keepdim=True), "layer_cam": slope.relu()}
        for name, weights in weighed.items():
            heat = (weights * third).sum(1, keepdim=True).relu().detach()
            heat = functional.interpolate(heat, 16, mode="bilinear")[0, 0]
            np.testing.assert_allclose(getattr(found, name) * heat.max().item(), heat, atol=1e-6)
        z[0, n] += 4 * values.std(correction=0)
        np.testing.assert_allclose(found.raised, network.decode(z)[0].detach(), atol=1e-6)
    assert any(found.grad_cam.max() == found.layer_cam.max() == 1 for found in explained)


def test_the_first_left_eye_is_chosen_whatever_the_order():
    eyes = ["right", "left", "left", None, "left", "left", "right", "", "left"]
    table = listing([1, 1, 1, 2, 2, 2, 3, 4, 4], eyes, [0, 2, 1, 0, 0, 0, 0, 0, 1])
    for shuffled in table, table[::-1]:
        assert first_left(shuffled)["digest"].tolist() == ["0002", "0004", "0007"]
