"""What files of summary statistics, scoring files and lists of variants have in common."""

import re
from collections.abc import Callable, Collection
from pathlib import Path

import numpy as np
import pandas as pd
import pyarrow as pa
import pyarrow.compute as pc

from oculomics.cohort.chromosomes import autosome_numbers
from oculomics.errors import BadInputError
from oculomics.release import tabular
from oculomics.release.values import NUMBER_REMEDY, Text, parse_numbers

CHROMOSOME = ("hm_chr", "chromosome", "chr_name", "#chrom", "chrom", "chr")
POSITION = ("hm_pos", "base_pair_location", "chr_position", "bp", "position", "pos", "genpos")
"""In order of preference. BOLT-LMM has BP, and its GENPOS is in morgans."""
RSID = ("rsid", "rs_id", "hm_rsid", "rsids", "snp", "id", "markername", "variant_id")
PLACE_IN_ID = r"^(?:chr)?(?P<chromosome>\d{1,2})[:_](?P<position>\d{1,9})(?:$|[:_])"
UNKNOWN = pa.array(["#na", "-nan", "inf", "-inf", "nr"])
MAX_POSITION = 2**31


class VariantFile:
    """Columns of text, found under any of the names that programs give them."""

    def __init__(self, header: tabular.Header, wanted: Callable[[str], object]) -> None:
        self.header, self.name = header, header.path.name
        self.columns = tabular.read_columns(
            header, lambda name: name in (*CHROMOSOME, *POSITION, *RSID) or wanted(name)
        )
        self.rows = len(self.columns[header.id_column])

    def first(self, names: Collection[str]) -> str | None:
        """The first of these columns that the file has."""
        return next((name for name in names if name in self.columns), None)

    def cells(self, *names: str) -> Text:
        """The first of these columns, or blanks."""
        return self.columns.get(self.first(names) or "", pa.nulls(self.rows, pa.string()))

    def text(self, *names: str) -> pd.Series:
        """The same, as a series."""
        return pd.Series(self.cells(*names), dtype="str")

    def numbers(self, *names: str) -> np.ndarray:
        """The same as floats, with NaN for blanks."""
        cells = self.cells(*names)
        values = parse_numbers(cells, semicolons=self.header.delimiter == ";")
        if len(rows := np.flatnonzero(np.isnan(values))) > cells.null_count:
            odd = cells.take(rows).drop_null()
            if len(odd := odd.filter(pc.invert(pc.is_in(pc.utf8_lower(odd), UNKNOWN)))):
                raise BadInputError(
                    f"{self.name}, column {self.first(names)}: {len(odd):,} cells are not numbers, "
                    f"such as {odd[0].as_py()[:30]!r}. {NUMBER_REMEDY}"
                )
        return values

    def places(self) -> pd.DataFrame:
        """`chromosome`, `position` and `rsid`. A row with no known place has position 0."""
        if not (self.first(RSID) or (self.first(CHROMOSOME) and self.first(POSITION))):
            raise BadInputError(f"{self.name} needs columns of chromosomes and positions, or ids.")
        if not (self.first(CHROMOSOME) and self.first(POSITION)):
            return _named(self.cells(*RSID))
        chromosome, position = self.text(*CHROMOSOME), np.nan_to_num(self.numbers(*POSITION))
        if bad := ((position % 1 > 0) | (position < 0) | (position >= MAX_POSITION)).sum():
            raise BadInputError(
                f"{self.name}, column {self.first(POSITION)}: {bad:,} cells are not positions in "
                "base pairs. Correct them."
            )
        position = np.where(chromosome.isna(), 0, position).astype(np.int64)
        places = {"chromosome": autosome_numbers(chromosome), "position": position}
        return pd.DataFrame(places | {"rsid": self.text(*RSID)})


def read_variant_list(path: Path) -> pd.DataFrame:
    """A table with ids or positions, such as HapMap3's, or one id on each line with no header."""
    if header := tabular.find_header(path, (*RSID, *POSITION).__contains__):
        return VariantFile(header, lambda _: False).places()
    bare = tabular.Header(path, ["rsid"], "rsid", delimiter="\t")
    return _named(tabular.read_columns(bare, bool)["rsid"])


def normal_build(name: str | None) -> str | None:
    """`GRCh37` for `hg19`, `b37` or `37`, and so on. None if the name says nothing."""
    found = re.fullmatch(r"(?:grch|ncbi|hg|b|build ?)?(\d\d)", (name or "").strip().lower())
    number = found and {"18": "36", "19": "37"}.get(found[1], found[1])
    return number and f"{'NCBI' if number < '37' else 'GRCh'}{number}"


def _named(ids: Text) -> pd.DataFrame:
    """An id such as `1:12345:A:G` gives a place."""
    parts = pc.extract_regex(ids, PLACE_IN_ID)
    chromosome, position = (pc.struct_field(parts, [n]).fill_null("0") for n in range(2))
    return pd.DataFrame(
        {
            "chromosome": autosome_numbers(pd.Series(chromosome, dtype="str")),
            "position": position.cast(pa.int64()).to_numpy(),
            "rsid": pd.Series(ids, dtype="str"),
        }
    )
