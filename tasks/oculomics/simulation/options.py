"""The size and kind of a made-up release."""

from dataclasses import dataclass

from oculomics.errors import BadInputError

FIRST_ID = 9_000_000
"""Outside the range of real participants' ids."""


@dataclass(frozen=True)
class Simulation:
    """The same values always give the same release."""

    participants: int
    variants: int
    scans: int
    """People who have an OCT volume and a photograph of each eye."""
    seed: int
    chromosomes: int = 4
    case_share: float = 0.3
    slices: int = 8
    width_px: int = 64

    def __post_init__(self) -> None:
        limits = {
            "participants": (50, 999_999),
            "chromosomes": (1, 22),
            "variants": (20 * self.chromosomes if self.variants else 0, 10_000_000),
            "scans": (0, self.participants),
            "seed": (0, 2**32),
            "case_share": (0.001, 0.9),
            "slices": (1, 256),
            "width_px": (32, 1024),
        }
        for name, (low, high) in limits.items():
            if not low <= getattr(self, name) <= high:
                raise BadInputError(f"--{name.replace('_', '-')} must be from {low:,} to {high:,}.")
