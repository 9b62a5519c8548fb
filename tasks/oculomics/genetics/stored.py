"""Results too large for memory, kept as one array file per field."""

from dataclasses import dataclass, fields
from pathlib import Path
from typing import Self

import numpy as np


@dataclass(frozen=True)
class StoredArrays:
    """A dataclass whose fields are all arrays."""

    def save(self, folder: Path) -> None:
        """Write every field."""
        for field in fields(self):
            np.save(folder / field.name, getattr(self, field.name))

    @classmethod
    def load(cls, folder: Path) -> Self:
        """Map what `save` wrote, without reading it all."""
        paths = [folder / f"{field.name}.npy" for field in fields(cls)]
        return cls(*(np.asarray(np.load(path, mmap_mode="r")) for path in paths))
