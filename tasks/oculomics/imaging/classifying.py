"""Teaching a slice network to tell cases from controls, and scoring scans with it."""

from dataclasses import dataclass
from functools import partial
from pathlib import Path

import numpy as np
import torch
from torch import nn
from torch.nn import functional

from oculomics.imaging.batches import Scans, as_images, draw_moves, in_parts, move
from oculomics.imaging.network import SliceNetwork
from oculomics.imaging.options import Training
from oculomics.training import devices
from oculomics.training.devices import Batch, Reading
from oculomics.training.processes import Share
from oculomics.training.trainer import Curve, train

MIN_STEPS_PER_EPOCH = 16
MIN_BATCH = 16
MIN_BATCH_PER_CARD = 32
STANDARDISING_SCANS = 512
CPU_BATCH_PIXELS = 2**21


def focal_loss(
    logits: torch.Tensor, is_case: torch.Tensor, case_weight: float, gamma: float
) -> torch.Tensor:
    """Each item's focal loss (Lin et al. 2017), with cases weighed against controls."""
    margin = torch.where(is_case, logits, -logits)
    log_right, log_wrong = functional.logsigmoid(margin), functional.logsigmoid(-margin)
    return -torch.where(is_case, case_weight, 1.0) * torch.exp(gamma * log_wrong) * log_right


class Classifier(nn.Module):
    """A network with its augmentation and its loss, so that all three compile as one."""

    def __init__(self, network: SliceNetwork, options: Training) -> None:
        super().__init__()
        self.network, self.options = network, options

    def forward(
        self,
        pixels: torch.Tensor,
        mirrored: torch.Tensor,
        position: torch.Tensor,
        is_case: torch.Tensor,
        moves: torch.Tensor | None = None,
    ) -> torch.Tensor:
        """Each image's loss."""
        images = as_images(pixels, mirrored)
        logits = self.network(images if moves is None else move(images, moves), position)
        return focal_loss(logits, is_case, self.options.case_weight, self.options.focal_gamma)


@dataclass(frozen=True)
class LabelledScans:
    """Training examples. Each epoch takes another run of slices from every scan."""

    scans: Scans
    is_case: np.ndarray
    fit: np.ndarray
    """Indices of the scans to train on."""
    tune: np.ndarray
    """Indices of those to validate on."""
    options: Training
    seed: int

    @property
    def run(self) -> int:
        """Slices taken from a scan at once."""
        return min(self.options.slices_per_scan, len(self.scans.places), self.options.batch_size)

    @property
    def batch_size(self) -> int:
        """Images, in whole runs."""
        wanted = max(MIN_BATCH, len(self.fit) * self.run // MIN_STEPS_PER_EPOCH)
        scans = min(wanted, self.options.batch_size) // self.run
        return self.run * min(max(scans, 1), len(self.fit))

    @property
    def epochs_per_pass(self) -> int:
        """One for each run of a scan."""
        return len(self.scans.starts(self.run))

    def fit_batches(self, epoch: int, share: Share) -> list[Reading]:
        """All of one size. The few scans that are left over differ from epoch to epoch."""
        rng, width = np.random.default_rng([self.seed, epoch]), self.batch_size // self.run
        order = rng.permutation(self.fit)[: len(self.fit) // width * width].reshape(-1, width)
        seeds = rng.integers(2**63, size=len(order))
        return [
            partial(self._augmented, chosen, epoch, seed, share)
            for chosen, seed in zip(order, seeds, strict=True)
        ]

    def tune_batches(self, share: Share) -> list[Reading]:
        """The same slices every time."""
        own, width = share.of(self.tune), _images_at_once(self.scans, self.batch_size) // self.run
        return [partial(self._read, part, 0) for part in in_parts(own, width)]

    def _read(self, chosen: np.ndarray, epoch: int) -> Batch:
        starts = self.scans.starts(self.run)
        images = self.scans.read(chosen, starts[(chosen + epoch) % len(starts)], self.run)
        return *images, torch.from_numpy(self.is_case[chosen].repeat(self.run))

    def _augmented(self, chosen: np.ndarray, epoch: int, seed: int, share: Share) -> Batch:
        batch, limits = self._read(share.of(chosen), epoch), self.options
        if not (limits.rotation_degrees or limits.shift):
            return batch
        rng = np.random.default_rng(seed)
        moves = draw_moves(self.batch_size, limits.rotation_degrees, limits.shift, rng)
        own = share.of(moves.reshape(len(chosen), -1)).reshape(-1, 2, 3)
        return *batch, torch.from_numpy(own)


def prepare(network: SliceNetwork, examples: LabelledScans) -> Classifier:
    """Set a network's pixel scale from some training images, and give it its loss."""
    rng = np.random.default_rng(examples.seed)
    chosen = rng.permutation(examples.fit)[:STANDARDISING_SCANS]
    pixels, *_ = examples.scans.read(chosen, rng.choice(examples.scans.places, len(chosen)), 1)
    sd, mean = torch.std_mean(pixels.float(), dim=(0, 1, 2))
    network.pixel_mean.copy_(mean[:, None, None])
    network.pixel_sd.copy_(sd.clamp(min=1)[:, None, None])
    return Classifier(network, examples.options)


def fit_network(
    network: SliceNetwork,
    examples: LabelledScans,
    device: torch.device,
    checkpoint: Path | None = None,
) -> Curve:
    """Train in place, on as many of the machine's cards as the batch can keep busy."""
    cards = torch.cuda.device_count() if device.type == "cuda" else 1
    busy = examples.batch_size // max(MIN_BATCH_PER_CARD, examples.run)
    return train(
        prepare(network, examples),
        examples,
        examples.options,
        seed=examples.seed,
        device=device,
        processes=max(min(cards, busy), 1),
        checkpoint=checkpoint,
    )


def predict(
    network: SliceNetwork, scans: Scans, device: torch.device, batch_size: int = 512
) -> np.ndarray:
    """`scans x slices` logits, with the slices in their natural order."""
    count, first = len(scans.places), scans.places.start
    parts = in_parts(np.arange(len(scans)), _images_at_once(scans, batch_size) // count)
    readings = [partial(scans.read, part, np.full(len(part), first), count) for part in parts]
    logits = torch.empty(len(scans) * count, device=device)
    with devices.advising_on_memory():
        devices.place(network.eval(), device)
        quick, done = devices.compiled(network, device, len(logits)), 0
        with torch.inference_mode(), devices.mixed_precision(device):
            for pixels, mirrored, position in devices.loaded(readings, device):
                # The last batch has a size of its own, which is not worth compiling.
                run = quick if done + len(pixels) < len(logits) else network
                logits[done : (done := done + len(pixels))] = run(
                    as_images(pixels, mirrored), position
                )
    return logits.cpu().numpy().reshape(len(scans), count)[:, scans.slices.argsort()]


def _images_at_once(scans: Scans, batch_size: int) -> int:
    """Without gradients, a batch can be larger. That matters only for small images."""
    return max(batch_size, CPU_BATCH_PIXELS // scans.cache.recipe.size_px**2)
