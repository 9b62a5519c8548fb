"""What a study may set about any network's training."""

from dataclasses import dataclass
from typing import Annotated

from oculomics.limits import Limits, Positive


@dataclass(frozen=True)
class Schedule:
    """AdamW, with a plateau schedule and early stopping."""

    epochs: Positive = 50
    """At most."""
    learning_rate: Annotated[float, Limits(gt=0)] = 1e-4
    """At the start."""
    weight_decay: Annotated[float, Limits(ge=0)] = 1e-4
    """AdamW's decoupled decay."""
    plateau_epochs: Positive = 3
    """The learning rate falls tenfold after this many epochs without a better validation loss."""
    patience_epochs: Positive = 5
    """Training stops after this many, and keeps the best epoch's weights."""

    @property
    def warm_from(self) -> int:
        """The epoch by whose end the learning rate is at its full."""
        return 0

    def rate_of(self, parameter: str) -> float:
        """The full learning rate of a parameter, by its name in the model."""
        return self.learning_rate

    def pace(self, epoch: int, step: int, steps: int) -> float:
        """The share of that rate for one of an epoch's steps. Epochs count from 1, steps from 0."""
        return 1.0


@dataclass(frozen=True)
class AdversarialSchedule(Schedule):
    """With a warm-up, for a model whose `discriminator` learns at a rate of its own."""

    discriminator_learning_rate: Annotated[float, Limits(gt=0)] = 5e-5
    """After the warm-up."""
    warmup_epochs: Annotated[int, Limits(ge=0)] = 15
    """Both rates rise steadily from nothing over these, in which training never stops early."""
    cooldown_epochs: Annotated[int, Limits(ge=0)] = 0
    """Both fall steadily to nothing over this many last epochs, which helps a short run."""

    @property
    def warm_from(self) -> int:
        """The last epoch of the warm-up."""
        return self.warmup_epochs

    def rate_of(self, parameter: str) -> float:
        """One of the two rates."""
        is_own = parameter.startswith("discriminator.")
        return self.discriminator_learning_rate if is_own else self.learning_rate

    def pace(self, epoch: int, step: int, steps: int) -> float:
        """Up, level, and down."""
        done = (epoch - 1) * steps + step
        rising = (done + 1) / max(self.warmup_epochs * steps, 1)
        falling = (self.epochs * steps - done) / max(self.cooldown_epochs * steps, 1)
        return min(rising, 1.0, falling)
