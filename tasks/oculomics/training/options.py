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
