"""The size and kind of a made-up release."""

from dataclasses import dataclass

from oculomics.errors import BadInputError

FIRST_ID = 9_000_000
"""Outside the range of real participants' ids."""
OCT_FIELDS = {"zip": (21017, 21018), "fda": (21011, 21013), "fds": (21012, 21014)}
"""Left eye, then right."""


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
    scan_format: str = "zip"

    def __post_init__(self) -> None:
        if self.scan_format not in OCT_FIELDS:
            raise BadInputError(f"--scan-format must be one of {', '.join(OCT_FIELDS)}.")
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
