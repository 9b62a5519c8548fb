"""Reading plink2's binary genotypes in blocks, for people chosen by id."""

import csv
from collections.abc import Iterator
from functools import cached_property
from pathlib import Path

import numba
import numpy as np
import pandas as pd
import pgenlib

BLOCK_CELLS = 2**22


def read_plink_table(path: Path) -> pd.DataFrame:
    """A table that plink2 wrote, as strings. Its header begins with `#`."""
    table = pd.read_csv(path, sep="\t", dtype=str, na_filter=False, quoting=csv.QUOTE_NONE)
    return table.rename(columns=lambda name: name.lstrip("#"))


class Genotypes:
    """A `.pgen` fileset. Values are dosages of the ALT allele, and negative where missing."""

    def __init__(self, prefix: Path, participant_ids: pd.Series | None = None) -> None:
        """Columns follow `participant_ids`, or the file's own order without them."""
        self.prefix = prefix
        stored = read_plink_table(Path(f"{prefix}.psam"))["IID"]
        self.participant_ids = stored if participant_ids is None else participant_ids
        rows = pd.Index(stored).get_indexer(pd.Index(self.participant_ids))
        if (rows < 0).any():
            raise KeyError(f"{(rows < 0).sum()} of the people asked for are not in {prefix}.")
        subset, self._order = np.unique(rows, return_inverse=True)
        self._reader = pgenlib.PgenReader(
            bytes(Path(f"{prefix}.pgen")),
            raw_sample_ct=len(stored),
            sample_subset=subset.astype(np.uint32),
        )
        self._stored_count = len(subset)
        self.n_people = len(rows)
        self.n_variants: int = self._reader.get_variant_ct()

    @cached_property
    def variants(self) -> pd.DataFrame:
        """`variant_id`, `chromosome`, `position`, `other_allele` and `effect_allele` (ALT)."""
        names = {"ID": "variant_id", "CHROM": "chromosome", "POS": "position"}
        names |= {"REF": "other_allele", "ALT": "effect_allele"}
        table = read_plink_table(Path(f"{self.prefix}.pvar"))[list(names)].rename(columns=names)
        return table.astype({"chromosome": "int8", "position": "int64"})

    def blocks(self) -> Iterator[slice]:
        """Ranges of variants that are wide enough for matrix products, and small in memory."""
        width = int(np.clip(BLOCK_CELLS // self.n_people, 128, 2048))
        for start in range(0, self.n_variants, width):
            yield slice(start, min(start + width, self.n_variants))

    def dosages(self, block: slice) -> np.ndarray:
        """`variants x people` in the file's order of people. `columns` indexes it."""
        out = np.empty((block.stop - block.start, self._stored_count), np.float32)
        self._reader.read_dosages_range(block.start, block.stop, out)
        return out

    def columns(self, people: np.ndarray | slice = slice(None)) -> np.ndarray:
        """Where some of our people are in `dosages`."""
        columns: np.ndarray = self._order[people]
        return columns

    def centred(self, block: slice, mean: np.ndarray | None = None) -> np.ndarray:
        """`variants x people`, less the given mean dosages or their own. Missing values are 0."""
        dosages = self.dosages(block)
        mean = mean_dosages(dosages, self._order) if mean is None else mean
        centred: np.ndarray = centre(dosages, self._order, mean.astype(np.float32))
        return centred

    def hard_calls(self, variants: np.ndarray) -> np.ndarray:
        """`variants x people` as int8, for the variants at these indices."""
        out = np.empty((len(variants), self._stored_count), np.int8)
        self._reader.read_list(variants.astype(np.uint32), out)
        return out.take(self._order, axis=1)


@numba.njit(cache=True, fastmath=True)
def mean_dosages(dosages: np.ndarray, columns: np.ndarray) -> np.ndarray:
    """Each variant's mean over the called ones of these columns."""
    means = np.zeros(len(dosages), np.float32)
    for v in range(len(dosages)):
        total, called = 0.0, 0
        for column in columns:
            value = dosages[v, column]
            total += max(value, 0)
            called += value >= 0
        means[v] = total / max(called, 1)
    return means


@numba.njit(cache=True, fastmath=True)
def centre(dosages: np.ndarray, columns: np.ndarray, means: np.ndarray) -> np.ndarray:
    """These columns less each variant's mean, with 0 where the call is missing."""
    out = np.empty((len(dosages), len(columns)), np.float32)
    for v in range(len(dosages)):
        for i, column in enumerate(columns):
            value = dosages[v, column]
            out[v, i] = value - means[v] if value >= 0 else 0
    return out
