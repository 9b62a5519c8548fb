"""Results too large for memory, kept as one array file per field."""

import os
from dataclasses import dataclass, fields
from pathlib import Path
from typing import Self

import numpy as np


@dataclass(frozen=True)
class StoredArrays:
    """A dataclass whose fields are all arrays."""

    def save(self, folder: Path) -> None:
        """Write every field that `allocate` has not already put there."""
        for field in fields(self):
            if not (path := folder / f"{field.name}.npy").exists():
                np.save(path, getattr(self, field.name))

    @classmethod
    def load(cls, folder: Path) -> Self:
        """Map what `save` wrote, without reading it all."""
        paths = [folder / f"{field.name}.npy" for field in fields(cls)]
        return cls(*(np.asarray(np.load(path, mmap_mode="r")) for path in paths))


def allocate(folder: Path, field: str, *shape: int, dtype: type = np.float32) -> np.ndarray:
    """Zeros that live in a field's file, so that they need not fit in memory."""
    path = folder / f"{field}.npy"
    array = np.lib.format.open_memmap(path, "w+", dtype, tuple(map(int, shape)))
    # Writing to a mapped hole on a full disk would kill the process without a word.
    if hasattr(os, "posix_fallocate"):
        with path.open("r+b") as file:
            os.posix_fallocate(file.fileno(), 0, path.stat().st_size)
    return np.asarray(array)


@dataclass(frozen=True)
class Sumstats(StoredArrays):
    """Marginal effects on one chromosome, as `variants x tests`. NaN means no result."""

    beta: np.ndarray
    """Per ALT allele."""
    se: np.ndarray
    n: np.ndarray
    """People behind each result. One row serves for every variant."""

    @property
    def z(self) -> np.ndarray:
        """`variants x tests`."""
        z: np.ndarray = self.beta / self.se
        return z

    def __getitem__(self, variants: np.ndarray) -> Self:
        """These of its variants."""
        n = self.n if len(self.n) == 1 else self.n[variants]
        return type(self)(self.beta[variants], self.se[variants], n)


@dataclass(frozen=True)
class Background(StoredArrays):
    """Each trait as the array variants predict it, in its own units or as log odds."""

    chromosomes: np.ndarray
    predictions: np.ndarray
    """`(chromosomes + 1) x traits x people`: without each chromosome in turn, then with all."""

    def without(self, chromosome: int) -> np.ndarray:
        """`traits x people`."""
        (found,) = np.nonzero(self.chromosomes == chromosome)
        predictions: np.ndarray = self.predictions[found[0] if len(found) else -1]
        return predictions
