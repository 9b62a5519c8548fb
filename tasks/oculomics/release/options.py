"""What a study may set about change between releases."""

from dataclasses import dataclass
from typing import Annotated

from oculomics.limits import Limits

Limit = Annotated[float, Limits(ge=0)]


@dataclass(frozen=True)
class DriftLimits:
    """How far a release may differ from the one before. Changes within sampling error pass."""

    stop: bool = True
    """Refuse a release that goes past a limit. False only warns."""
    loss: Limit = 0.05
    """Share by which the count of people, or of scans, may fall."""
    growth: Limit = 1.0
    """Share by which it may rise."""
    prevalence: Limit = 0.25
    """Change in the outcome's prevalence, as a share of what it was."""
    missingness: Limit = 0.1
    """Rise in the share of a column that is blank."""
    mean_shift: Limit = 0.5
    """Change in a number's mean, in standard deviations."""
    spread_ratio: Annotated[float, Limits(ge=1)] = 1.5
    """Factor by which its standard deviation may grow or shrink."""
    level_shift: Limit = 0.15
    """Change in the share of any level of a category."""
