"""Training an adversarial autoencoder (Makhzani et al. 2015) with the one trainer."""

from dataclasses import dataclass
from functools import partial
from pathlib import Path

import numpy as np
import torch
from torch import nn
from torch.nn import functional

from oculomics.imaging.autoencoder import images as cached
from oculomics.imaging.autoencoder.images import COLOURS, recolour
from oculomics.imaging.autoencoder.network import Autoencoder, build_discriminator
from oculomics.imaging.autoencoder.options import Architecture, AutoencoderTraining
from oculomics.imaging.autoencoder.perceptual import Perceptual
from oculomics.imaging.batches import Scans, as_images, draw_moves, in_parts, move
from oculomics.training import devices
from oculomics.training.checkpoints import Tensors
from oculomics.training.devices import Batch, Reading
from oculomics.training.processes import Share
from oculomics.training.trainer import Curve, train

MIN_BATCH_PER_CARD = 8


class Adversaries(nn.Module):
    """An autoencoder and its discriminator, which both learn from one backward pass."""

    def __init__(
        self, network: Autoencoder, options: AutoencoderTraining, vgg16: Tensors | None = None
    ) -> None:
        super().__init__()
        if options.perceptual_weight and not vgg16:
            raise ValueError("The perceptual loss needs VGG16's weights.")
        self.network, self.options = network, options
        self.discriminator = build_discriminator(network.options.dimensions)
        self.perceptual = Perceptual(vgg16) if vgg16 and options.perceptual_weight else None

    def forward(
        self, pixels: torch.Tensor, mirrored: torch.Tensor, *drawn: torch.Tensor
    ) -> torch.Tensor:
        """Each image's loss of reconstruction. In training, moves, colours and normal draws follow.

        The adversarial losses add their gradients and not their values, which say how the contest
        stands and not which epoch is best.
        """
        both = as_images(pixels, mirrored) / 255
        if drawn and self.options.rotation_degrees:
            both = move(both, drawn[0])
        images, vessels = both[:, :COLOURS], both[:, COLOURS:]
        if drawn and self.options.jitter:
            images = recolour(images, drawn[1])
        latent = self.network.encode(images)
        loss = self._reconstruction(self.network.decode(latent), images, vessels)
        if not drawn:
            return loss
        contest = self._contest(latent, drawn[2])
        return loss + (contest - contest.detach())

    def _reconstruction(
        self, made: torch.Tensor, images: torch.Tensor, vessels: torch.Tensor
    ) -> torch.Tensor:
        error = (made - images).abs()
        if vessels.shape[1]:
            error = error * (1 + (self.options.vessel_weight - 1) * vessels)
        loss = error.mean(dim=(1, 2, 3))
        if self.perceptual:
            loss = loss + self.options.perceptual_weight * self.perceptual(made, images)
        return loss

    def _contest(self, latent: torch.Tensor, normal: torch.Tensor) -> torch.Tensor:
        """Each side's loss, with the other held still."""
        held = {name: each.detach() for name, each in self.discriminator.named_parameters()}
        fooling = _cross_entropy(torch.func.functional_call(self.discriminator, held, latent), 1)
        on_normal = _cross_entropy(self.discriminator(normal), 1 - self.options.label_smoothing)
        on_latent = _cross_entropy(self.discriminator(latent.detach()), 0)
        return self.options.adversarial_weight * fooling + (on_normal + on_latent) / 2


def _cross_entropy(logits: torch.Tensor, target: float) -> torch.Tensor:
    return functional.softplus(logits.float()) - target * logits.float()


@dataclass(frozen=True)
class Lesson:
    """What is to be trained, and on which images."""

    fit: Scans
    tune: Scans
    architecture: Architecture
    options: AutoencoderTraining
    seed: int
    vgg16: Tensors | None = None
    epochs_per_pass = 1

    @property
    def batch_size(self) -> int:
        """Images, over all processes."""
        return min(self.options.batch_size, len(self.fit))

    def fit_batches(self, epoch: int, share: Share) -> list[Reading]:
        """All of one size. The few images that are left over differ from epoch to epoch."""
        rng, width = np.random.default_rng([self.seed, epoch]), self.batch_size
        order = rng.permutation(len(self.fit))[: len(self.fit) // width * width].reshape(-1, width)
        seeds = rng.integers(2**63, size=len(order))
        return [partial(self._drawn, *each, share) for each in zip(order, seeds, strict=True)]

    def tune_batches(self, share: Share) -> list[Reading]:
        """Without augmentation."""
        width = cached.at_once(self.tune.cache.recipe.shape[1])
        parts = in_parts(share.of(np.arange(len(self.tune))), width)
        return [partial(cached.read, self.tune, part) for part in parts]

    def _drawn(self, chosen: np.ndarray, seed: int, share: Share) -> Batch:
        rng, count, limits = np.random.default_rng(seed), len(chosen), self.options
        drawn = (
            (rng.random(count) < 0.5) & limits.flips,
            draw_moves(count, limits.rotation_degrees, 0, rng),
            1 + rng.uniform(-limits.jitter, limits.jitter, (count, 3)).astype(np.float32),
            rng.standard_normal((count, self.architecture.dimensions), np.float32),
        )
        flipped, *rest = (torch.from_numpy(share.of(each)) for each in drawn)
        pixels, mirrored = cached.read(self.fit, share.of(chosen))
        return pixels, mirrored ^ flipped, *rest


def prepare(lesson: Lesson) -> Adversaries:
    """With the random weights of its seed."""
    torch.manual_seed(lesson.seed)
    _, size_px, _, channels = lesson.fit.cache.recipe.shape
    network = Autoencoder(lesson.architecture, size_px, min(channels, COLOURS))
    if network.mean is not None:
        network.mean.copy_(cached.mean_image(lesson.fit, torch.device("cpu")))
    return Adversaries(network, lesson.options, lesson.vgg16)


def fit_autoencoder(
    lesson: Lesson, device: torch.device, checkpoint: Path | None = None
) -> tuple[Autoencoder, Curve]:
    """On as many of the machine's cards as the batch can keep busy."""
    model, cards = prepare(lesson), torch.cuda.device_count() if device.type == "cuda" else 1
    curve = train(
        model,
        lesson,
        lesson.options,
        seed=lesson.seed,
        device=device,
        processes=max(min(cards, lesson.batch_size // MIN_BATCH_PER_CARD), 1),
        checkpoint=checkpoint,
    )
    if lesson.architecture.whiten:
        model.network.whiten(encode(model.network, lesson.fit, device))
    return model.network.eval(), curve


@torch.no_grad()
def encode(network: Autoencoder, scans: Scans, device: torch.device) -> torch.Tensor:
    """`scans x dimensions` on the CPU. Half precision would round each to under three digits."""
    with devices.advising_on_memory():
        devices.place(network.eval(), device)
        size, parts = cached.at_once(network.size_px), []
        for images in cached.batches(scans, device):
            # Every batch is filled to one size, so that no image's rounding depends on the others.
            filled = images[torch.arange(size) % len(images)]
            latent = network.encode(filled.contiguous(memory_format=torch.channels_last))
            parts.append(latent[: len(images)].cpu())
    return torch.cat([torch.empty(0, network.options.dimensions), *parts])
