"""Training a slice network, and scoring scans with it."""

import copy
import logging
import math

import numpy as np
import torch
from torch.nn import functional

from oculomics.errors import RunError
from oculomics.imaging.batches import Batch, Scans, augment, batches
from oculomics.imaging.network import SliceNetwork
from oculomics.imaging.options import Training

MIN_STEPS_PER_EPOCH = 16
MIN_BATCH = 16
STANDARDISING_SCANS = 512
CPU_BATCH_PIXELS = 2**21

log = logging.getLogger(__name__)


def pick_device() -> torch.device:
    """The machine's accelerator, or else its CPU."""
    return torch.accelerator.current_accelerator(check_available=True) or torch.device("cpu")


def focal_loss(
    logits: torch.Tensor, is_case: torch.Tensor, case_weight: float, gamma: float
) -> torch.Tensor:
    """The mean focal loss (Lin et al. 2017), with cases weighed against controls."""
    margin = torch.where(is_case, logits, -logits)
    log_right, log_wrong = functional.logsigmoid(margin), functional.logsigmoid(-margin)
    weight = torch.where(is_case, case_weight, 1.0)
    return -(weight * torch.exp(gamma * log_wrong) * log_right).mean()


def train(
    network: SliceNetwork,
    fit: tuple[Scans, np.ndarray],
    tune: tuple[Scans, np.ndarray],
    options: Training,
    rng: np.random.Generator,
    device: torch.device,
) -> list[dict[str, float]]:
    """Train in place on (scans, is_case), ending at the best epoch on `tune`. Return the curve."""
    scans, is_case = fit
    count = scans.cache.recipe.shape[0]
    per_scan = min(options.slices_per_scan, count)
    batch_size = min(
        options.batch_size, max(MIN_BATCH, len(scans) * per_scan // MIN_STEPS_PER_EPOCH)
    )
    spaced = (2 * np.arange(per_scan) + 1) * count // (2 * per_scan)
    _place(network, device)
    _fit_pixel_scale(network, scans, rng, device)
    optimiser = torch.optim.AdamW(
        network.parameters(), options.learning_rate, weight_decay=options.weight_decay, fused=True
    )
    schedule = torch.optim.lr_scheduler.ReduceLROnPlateau(
        optimiser, factor=0.1, patience=options.plateau_epochs - 1
    )

    def loss_of(logits: torch.Tensor, labels: np.ndarray) -> torch.Tensor:
        targets = torch.as_tensor(labels, device=logits.device)
        return focal_loss(logits, targets, options.case_weight, options.focal_gamma)

    curve: list[dict[str, float]] = []
    best_loss, best_epoch, best_weights = math.inf, 0, {}
    for epoch in range(1, options.epochs + 1):
        network.train()
        order = rng.permutation(len(scans))
        slices = rng.random((len(scans), count)).argsort(axis=1)[:, :per_scan]
        losses = []
        for batch in batches(scans, order, slices, batch_size, device):
            images = augment(batch.images, options.rotation_degrees, options.shift, rng)
            loss = loss_of(
                _logits(network, Batch(images, batch.position, batch.scan)), is_case[batch.scan]
            )
            optimiser.zero_grad()
            torch.autograd.backward(loss)
            optimiser.step()
            losses.append(loss.detach())
        logits = torch.from_numpy(predict(network, tune[0], device, spaced))
        tune_loss = float(loss_of(logits, tune[1][:, None]))
        if not math.isfinite(tune_loss):
            raise RunError("The loss is no longer finite. Lower `training.learning_rate`.")
        fit_loss = float(torch.stack(losses).mean())
        curve.append({"epoch": epoch, "fit_loss": fit_loss, "tune_loss": tune_loss})
        log.info("epoch %d: loss %.4f, validation %.4f", epoch, fit_loss, tune_loss)
        schedule.step(tune_loss)
        if tune_loss < best_loss:
            best_loss, best_epoch = tune_loss, epoch
            best_weights = copy.deepcopy(network.state_dict())
        elif epoch - best_epoch >= options.patience_epochs:
            break
    network.load_state_dict(best_weights)
    return curve


def predict(
    network: SliceNetwork, scans: Scans, device: torch.device, slices: np.ndarray | None = None
) -> np.ndarray:
    """`scans x slices` logits, for every cached slice unless some are named."""
    recipe = scans.cache.recipe
    slices = np.arange(recipe.shape[0]) if slices is None else slices
    wanted = np.broadcast_to(slices, (len(scans), len(slices)))
    size = max(1, CPU_BATCH_PIXELS // recipe.size_px**2) if device.type == "cpu" else 1024
    _place(network, device)
    network.eval()
    with torch.inference_mode():
        every = batches(scans, np.arange(len(scans)), wanted, size, device)
        logits = torch.cat([_logits(network, batch) for batch in every])
    return logits.cpu().numpy().reshape(wanted.shape)


def _place(network: SliceNetwork, device: torch.device) -> None:
    network.to(device=device, memory_format=torch.channels_last)  # type: ignore[call-overload]


def _logits(network: SliceNetwork, batch: Batch) -> torch.Tensor:
    mixed = batch.images.is_cuda and torch.cuda.is_bf16_supported(including_emulation=False)
    with torch.autocast(batch.images.device.type, torch.bfloat16, enabled=mixed):
        logits: torch.Tensor = network(batch.images, batch.position)
    return logits.float()


def _fit_pixel_scale(
    network: SliceNetwork, scans: Scans, rng: np.random.Generator, device: torch.device
) -> None:
    order = rng.permutation(len(scans))[:STANDARDISING_SCANS]
    slices = rng.integers(scans.cache.recipe.shape[0], size=(len(order), 1))
    (sample,) = batches(scans, order, slices, len(order), device)
    sd, mean = torch.std_mean(sample.images, dim=(0, 2, 3), keepdim=True)
    network.pixel_mean.copy_(mean)
    network.pixel_sd.copy_(sd.clamp(min=1))
