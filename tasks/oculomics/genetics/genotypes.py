"""A view of some people and variants in a `.bed` or `.pgen` file, read a block at a time."""

from collections.abc import Iterator, Sequence
from dataclasses import dataclass, replace
from pathlib import Path
from typing import Self

import numpy as np
import pandas as pd
import pgenlib

from oculomics import threads
from oculomics.cohort.ids import read_sample_ids
from oculomics.errors import BadInputError
from oculomics.genetics.blocks import Block
from oculomics.genetics.calls import Calls
from oculomics.genetics.dosages import Dosages
from oculomics.genetics.lookup import ITEMS
from oculomics.genetics.variants import read_variants, write_variants

PACKED_CELLS, DENSE_CELLS = 2**29, 2**22
"""What one thread holds of hard calls, and of dosages."""
UNPACKED_BYTES = 2**19


@dataclass(frozen=True, eq=False)
class Genotypes:
    """Values are dosages of the ALT allele. Views are cheap, and safe to read from many threads."""

    path: Path
    variants: pd.DataFrame
    """As `variants.read_variants` gives them. The index is each one's place in the file."""
    participant_ids: pd.Series
    """The index is each one's place in the file."""
    stored_people: int
    has_dosages: bool

    @classmethod
    def from_files(cls, path: Path, variants: Path, samples: Path) -> Self:
        """Everything in a fileset. Only biallelic sites can be read."""
        table, ids = read_variants(variants), read_sample_ids(samples)
        return cls(path, table, ids, len(ids), _check(path, len(table), len(ids)))

    @classmethod
    def open(cls, prefix: Path, participant_ids: pd.Series | None = None) -> Self:
        """The `.pgen` fileset with this prefix, for these people or for everyone."""
        whole = cls.from_files(*(Path(f"{prefix}.{end}") for end in ("pgen", "pvar", "psam")))
        return whole if participant_ids is None else whole.of_people(participant_ids)

    @property
    def n_people(self) -> int:
        """In this view."""
        return len(self.participant_ids)

    @property
    def n_variants(self) -> int:
        """In this view."""
        return len(self.variants)

    @property
    def chromosome(self) -> int:
        """That of the first variant."""
        return int(self.variants["chromosome"].iloc[0])

    def of_people(self, participant_ids: pd.Series) -> Self:
        """These people, in this order."""
        if participant_ids.array.equals(self.participant_ids.array):
            return self
        known = self.participant_ids.drop_duplicates(keep=False)
        rows = pd.Index(known).get_indexer(pd.Index(participant_ids))
        if absent := (rows < 0).sum():
            raise KeyError(f"{absent} of the people asked for are not once in {self.path}.")
        return replace(self, participant_ids=known.iloc[rows])

    def __getitem__(self, variants: np.ndarray | slice) -> Self:
        """These of its variants."""
        return replace(self, variants=self.variants.iloc[variants])

    def spans(self, width: int | None = None) -> Iterator[slice]:
        """Runs of variants: by default, equal ones that fit in memory and keep every core busy."""
        if not width:
            widest = int(np.clip(PACKED_CELLS // self.stored_people, 256, ITEMS))
            count = -(-self.n_variants // widest)
            count = max(count, min(threads.count(), self.n_variants // 2048), 1)
            width = max(-(-self.n_variants // count), 1)
        return (slice(start, start + width) for start in range(0, self.n_variants, width))

    def blocks(self, width: int | None = None) -> Iterator[tuple[slice, Block]]:
        """Read a span: by default in one block if it is packed, and otherwise in several."""
        rows, people = self.variants.index.to_numpy(), self.participant_ids.index.to_numpy()
        dense = max(DENSE_CELLS // self.n_people, 128)
        spans = self.spans(width or (dense if self.has_dosages else self.n_variants))
        if self.path.suffix == ".bed":
            bed = np.asarray(np.memmap(self.path, mode="r", offset=3))
            bed = bed.reshape(-1, -(-self.stored_people // 4))
            for span in spans:
                calls = Calls.blank(len(rows[span]), self.stored_people)
                calls.copy_bed(bed, rows[span].astype(np.int64))
                yield span, calls.of_people(people)
            return
        subset, order = np.unique(people, return_inverse=True)
        try:
            with pgenlib.PgenReader(
                bytes(self.path), self.stored_people, sample_subset=subset.astype(np.uint32)
            ) as reader:
                for span in spans:
                    block = self._read_pgen(reader, rows[span].astype(np.uint32), len(subset))
                    yield span, block.of_people(order)
        except RuntimeError as error:
            raise _damaged(self.path, str(error)) from None

    def read(self) -> Block:
        """Every variant of the view at once."""
        ((_, block),) = self.blocks(self.n_variants)
        return block

    def _read_pgen(self, reader: pgenlib.PgenReader, rows: np.ndarray, people: int) -> Block:
        if self.has_dosages:
            values = np.empty((len(rows), people), np.float32)
            reader.read_dosages_list(rows, values)
            return Dosages(values)
        calls = Calls.blank(len(rows), people)
        counts = np.empty((1 + UNPACKED_BYTES // people, people), np.int8)
        for first in range(0, len(rows), len(counts)):
            chunk = rows[first : first + len(counts)]
            reader.read_list(chunk, counts[: len(chunk)])
            calls.copy_counts(counts[: len(chunk)], first)
        return calls


def among_views(views: Sequence[Genotypes], rows: np.ndarray) -> Iterator[tuple[Genotypes, slice]]:
    """Share out rising indices into the views' variants, laid end to end.

    Each view that has any is narrowed to them, and comes with its run of `rows`.
    """
    start = 0
    for view in views:
        own = slice(*np.searchsorted(rows, [start, start + view.n_variants]))
        if own.start < own.stop:
            yield view[rows[own] - start], own
        start += view.n_variants


def write_pgen(views: Sequence[Genotypes], prefix: Path, *, hard_calls: bool = False) -> None:
    """Write views of the same people as one fileset. Uncertain hard calls become missing."""
    has_dosages = not hard_calls and any(view.has_dosages for view in views)
    with pgenlib.PgenWriter(
        bytes(Path(f"{prefix}.pgen")),
        views[0].n_people,
        variant_ct=sum(view.n_variants for view in views),
        nonref_flags=False,
        dosage_present=has_dosages,
    ) as writer:
        for view in views:
            for span in view.spans(1 + DENSE_CELLS // view.n_people):
                values = replace(view[span], has_dosages=has_dosages).read().dosages()
                if has_dosages:
                    writer.append_dosages_batch(np.ascontiguousarray(values))
                else:
                    writer.append_biallelic_batch(values.astype(np.int8, order="C"))
    write_variants(pd.concat(view.variants for view in views), Path(f"{prefix}.pvar"))
    write_ids(views[0].participant_ids, Path(f"{prefix}.psam"))


def write_ids(participant_ids: pd.Series, path: Path) -> None:
    """A list of people that plink2 reads as a `.psam` or with `--keep`."""
    path.write_text("\n".join(["#IID", *participant_ids, ""]), encoding="utf-8")


def _check(path: Path, variants: int, people: int) -> bool:
    """Refuse a file that does not fit its lists, and say whether it can hold dosages."""
    with path.open("rb") as file:
        head = file.read(12)
    if path.suffix == ".bed":
        if head[:3] != b"\x6c\x1b\x01" or path.stat().st_size != 3 + variants * -(-people // 4):
            raise _damaged(path)
        return False
    if head[3:11] != np.array([variants, people], "<u4").tobytes() or len(head) < 12:
        raise _damaged(path)
    # By the PGEN specification, dosages need mode 3 or 4, or variants' types of eight bits.
    return head[2] in (3, 4) or (head[2] >= 0x10 and head[11] & 0b1100 == 0b0100)


def _damaged(path: Path, details: str = "") -> BadInputError:
    return BadInputError(
        f"{path.name} is damaged, or does not fit its lists of variants and samples. Check that "
        "the three files are whole and belong together.",
        details=details,
    )
