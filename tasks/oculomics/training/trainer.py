"""Training to the best validation loss, resumably, on one device or several.

A model here is a network together with its loss: called on a batch, it gives each item's loss.
"""

import logging
import math
import time
from collections.abc import Sequence
from dataclasses import asdict, dataclass, field
from functools import partial
from itertools import groupby
from pathlib import Path
from tempfile import TemporaryDirectory
from typing import Protocol

import numpy as np
import torch
from torch import nn

from oculomics.errors import BadInputError
from oculomics.training import devices
from oculomics.training.checkpoints import Tensors, load_checkpoint, save_checkpoint
from oculomics.training.devices import Reading
from oculomics.training.options import Schedule
from oculomics.training.processes import Share, run_in_processes

STRETCH = 50
"""Steps between looks at the loss, each of which waits for the device."""
CHECKPOINT_SECONDS = 300

Curve = list[dict[str, float]]

log = logging.getLogger(__name__)


class Examples(Protocol):
    """What a model learns from. Any randomness must follow from the epoch's number."""

    @property
    def batch_size(self) -> int:
        """The items in every training batch, over all processes."""

    @property
    def epochs_per_pass(self) -> int:
        """Those that it takes to see every item. Training neither slows nor stops before then."""

    def fit_batches(self, epoch: int, share: Share) -> Sequence[Reading]:
        """One process's part of each of an epoch's batches."""

    def tune_batches(self, share: Share) -> Sequence[Reading]:
        """One process's part of the validation set."""


def train(
    model: nn.Module,
    examples: Examples,
    schedule: Schedule,
    *,
    seed: int,
    device: torch.device,
    processes: int = 1,
    checkpoint: Path | None = None,
) -> Curve:
    """Train in place, ending at the best epoch. An existing checkpoint is carried on from."""
    with TemporaryDirectory() as scratch:
        if processes > 1:  # This process then finds the finished checkpoint that they leave.
            checkpoint = checkpoint or Path(scratch, "checkpoint")
        work = partial(_finish, model, examples, schedule, seed, checkpoint)
        if processes > 1:
            run_in_processes(work, device, processes)
        return work(device, Share())


def _finish(
    model: nn.Module,
    examples: Examples,
    schedule: Schedule,
    seed: int,
    checkpoint: Path | None,
    device: torch.device,
    share: Share,
) -> Curve:
    with devices.advising_on_memory():
        trainer = Trainer(model, examples, schedule, seed, device, share, checkpoint)
        while not trainer.is_finished:
            trainer.run_epoch()
    model.load_state_dict(trainer.best)
    return trainer.progress.curve


@dataclass
class _Progress:
    curve: Curve = field(default_factory=list)
    step: int = 0
    """Within the epoch that is under way, whose losses so far sum to `loss`."""
    loss: float = 0


class Trainer:
    """One process's training, an epoch at a time."""

    def __init__(
        self,
        model: nn.Module,
        examples: Examples,
        schedule: Schedule,
        seed: int,
        device: torch.device,
        share: Share = Share(),  # noqa: B008
        checkpoint: Path | None = None,
    ) -> None:
        is_shared = share.processes > 1
        if is_shared and device.type == "cuda":
            model = devices.with_shared_statistics(model)
        devices.place(model, device)
        self.model, self.examples, self.schedule, self.seed = model, examples, schedule, seed
        self.device, self.share, self.checkpoint = device, share, checkpoint
        self.parameters = list(model.parameters())
        by_rate = groupby(model.named_parameters(), lambda named: schedule.rate_of(named[0]))
        groups = [{"lr": rate, "params": [each for _, each in own]} for rate, own in by_rate]
        self.optimiser = torch.optim.AdamW(groups, weight_decay=schedule.weight_decay, fused=True)
        self.judged_from = max(examples.epochs_per_pass, schedule.warm_from)
        self.plateau = torch.optim.lr_scheduler.ReduceLROnPlateau(
            self.optimiser, factor=0.1, patience=schedule.plateau_epochs - 1
        )
        is_half = devices.precision(device) == torch.float16
        self.scaler = torch.amp.GradScaler(device.type, enabled=is_half)
        self.progress, self.saved_at = _Progress(), time.monotonic()
        self.best: Tensors = {}
        self._resume()
        joined = nn.parallel.DistributedDataParallel(model) if is_shared else model
        items = len(examples.fit_batches(1, share)) * examples.batch_size * schedule.epochs
        self.forward = devices.compiled(joined, device, items)

    @property
    def is_finished(self) -> bool:
        """Out of epochs, or out of patience."""
        epochs = len(self.progress.curve)
        waited = min(self._since_best, epochs - self.judged_from)
        return epochs >= self.schedule.epochs or waited >= self.schedule.patience_epochs

    @property
    def _since_best(self) -> int:
        losses = [epoch["tune_loss"] for epoch in self.progress.curve]
        return len(losses) - 1 - losses.index(min(losses)) if losses else 0

    def run_epoch(self) -> None:
        """Finish the epoch that is under way, validate, and save."""
        curve = self.progress.curve
        epoch, rate = len(curve) + 1, self.optimiser.param_groups[0]["lr"]
        fit_loss, tune_loss = self._fit(epoch), self._validate()
        curve.append(
            {"epoch": epoch, "fit_loss": fit_loss, "tune_loss": tune_loss, "learning_rate": rate}
        )
        log.info("epoch %d: loss %.4f, validation %.4f", epoch, fit_loss, tune_loss)
        if epoch >= self.judged_from:
            self.plateau.step(tune_loss)
        if self._since_best == 0:
            self.best = {name: t.clone() for name, t in self.model.state_dict().items()}
        self.progress = _Progress(curve)
        self._save()

    def _fit(self, epoch: int) -> float:
        readings, progress = self.examples.fit_batches(epoch, self.share), self.progress
        batches = devices.loaded(readings[progress.step :], self.device)
        self.model.train()
        while progress.step < len(readings):
            # Seeded afresh wherever a run can resume, so no generator's state needs saving.
            stream = [self.seed, epoch, progress.step, self.share.rank]
            torch.manual_seed(np.random.default_rng(stream).integers(2**63))
            steps = range(progress.step, min(progress.step + STRETCH, len(readings)))
            paces = [self.schedule.pace(epoch, step, len(readings)) for step in steps]
            total = torch.stack([self._paced_step(next(batches), pace) for pace in paces]).sum()
            progress.step = steps.stop
            progress.loss += _finite(float(self.share.total(total)))
            if time.monotonic() - self.saved_at > CHECKPOINT_SECONDS:
                log.info("epoch %d: step %d of %d", epoch, progress.step, len(readings))
                self._save()
        return progress.loss / len(readings)

    def _paced_step(self, batch: devices.Batch, pace: float) -> torch.Tensor:
        """The rates are put back afterwards, as the plateau schedule keeps its state in them."""
        rates = [(group, group["lr"]) for group in self.optimiser.param_groups]
        for group, rate in rates:
            group["lr"] = rate * pace
        loss = self._step(batch)
        for group, rate in rates:
            group["lr"] = rate
        return loss

    def _step(self, batch: devices.Batch) -> torch.Tensor:
        with devices.mixed_precision(self.device):
            loss = self.forward(*batch).sum() / self.examples.batch_size
        self.optimiser.zero_grad()
        # DDP takes the processes' mean, and their sum is wanted.
        torch.autograd.backward(self.scaler.scale(loss * self.share.processes))
        self.scaler.step(self.optimiser)
        self.scaler.update()
        return loss.detach()

    def _validate(self) -> float:
        self.model.eval()
        sums = torch.zeros(2, device=self.device)
        with torch.no_grad(), devices.mixed_precision(self.device):
            for batch in devices.loaded(self.examples.tune_batches(self.share), self.device):
                losses = self.model(*batch)
                sums[0] += losses.sum()
                sums[1] += len(losses)
        total, count = self.share.total(sums).tolist()
        return _finite(total / count)

    def _save(self) -> None:
        self.saved_at = time.monotonic()
        if not self.checkpoint or self.share.rank:
            return
        groups = {"best": self.best}
        if not self.is_finished:
            groups["model"] = self.model.state_dict()
            groups |= {str(n): own for n, own in self.optimiser.state_dict()["state"].items()}
        facts = {"progress": asdict(self.progress), "scaler": self.scaler.state_dict()}
        save_checkpoint(groups, facts, self.checkpoint)

    def _resume(self) -> None:
        if not (saved := self.checkpoint and load_checkpoint(self.checkpoint)):
            return
        groups, facts = saved
        self.progress, self.best = _Progress(**facts["progress"]), groups.pop("best", {})
        if self.is_finished:
            return
        log.info("Resuming at epoch %d, step %d", len(self.progress.curve) + 1, self.progress.step)
        self.model.load_state_dict(groups.pop("model"))
        state = {int(number): own for number, own in groups.items()}
        for number, own in state.items():
            # The fused kernel takes each moment to be laid out as its parameter is.
            for name in own.keys() - {"step"}:
                own[name] = torch.empty_like(self.parameters[number]).copy_(own[name])
            own["step"] = own["step"].clone()
        self.optimiser.load_state_dict(self.optimiser.state_dict() | {"state": state})
        self.scaler.load_state_dict(facts["scaler"])
        for epoch in self.progress.curve[self.judged_from - 1 :]:
            self.plateau.step(epoch["tune_loss"])


def _finite(loss: float) -> float:
    if not math.isfinite(loss):
        raise BadInputError(
            "The loss is no longer finite. Lower `training.learning_rate`, perhaps tenfold."
        )
    return loss
