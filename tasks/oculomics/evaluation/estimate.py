"""A figure with its uncertainty."""

from typing import NamedTuple

Z95 = 1.959963984540054


class Estimate(NamedTuple):
    """A value and its 95% interval."""

    value: float
    ci_low: float
    ci_high: float

    @classmethod
    def normal(cls, value: float, error: float) -> "Estimate":
        """From a standard error."""
        return cls(float(value), float(value - Z95 * error), float(value + Z95 * error))
