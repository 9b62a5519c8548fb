"""Tables of variants, in plink's text files and in memory."""

import csv
import io
from pathlib import Path

import pandas as pd
import pyarrow as pa

from oculomics.cohort.chromosomes import autosome_numbers
from oculomics.errors import BadInputError

BIM = ["#CHROM", "ID", "CM", "POS", "ALT", "REF"]
NAMES = {"#CHROM": "chromosome", "POS": "position", "ID": "rsid"}
NAMES |= {"REF": "other_allele", "ALT": "effect_allele", "CM": "cm"}


def read_plink_table(path: Path) -> pd.DataFrame:
    """A table that plink2 wrote, as strings. Its header begins with `#`."""
    table = pd.read_csv(path, sep="\t", dtype=str, na_filter=False, quoting=csv.QUOTE_NONE)
    return table.rename(columns=lambda name: name.lstrip("#"))


def read_variants(path: Path) -> pd.DataFrame:
    """A `.bim` or `.pvar`, compressed or not, with `NAMES` as its columns.

    The effect allele is ALT. `rsid` is whatever the file calls the variant. `chromosome` is 0 for
    any but an autosome, and `cm` is 0 without a genetic map.
    """
    try:
        with io.BufferedReader(pa.input_stream(path)) as file:
            names = None
            while file.peek(1).startswith(b"#"):
                names = file.readline().decode().split()
            table = pd.read_csv(
                file,
                sep=r"\s+",
                names=names if names and "#CHROM" in names else BIM,
                index_col=False,
                usecols=lambda name: name in NAMES,
                dtype={"POS": "int64", "CM": "float64"}
                | dict.fromkeys(("#CHROM", "ID", "REF", "ALT"), "str"),
                na_filter=False,
                quoting=csv.QUOTE_NONE,
            )
        table = table.assign(CM=table.get("CM", 0.0))[list(NAMES)].rename(columns=NAMES)
        if (table[["effect_allele", "other_allele"]] == "").any(axis=None):
            raise ValueError("A line has too few columns.")
    except (OSError, ValueError, KeyError) as error:
        raise BadInputError(
            f"{path.name} is missing, or is not a whole .bim or .pvar file. Restore it.",
            details=str(error),
        ) from None
    return table.assign(chromosome=autosome_numbers(table["chromosome"]))


def variant_ids(variants: pd.DataFrame) -> pd.Series:
    """`chromosome:position:other:effect`."""
    parts = variants[["chromosome", "position", "other_allele", "effect_allele"]].astype("str")
    return parts["chromosome"].str.cat(parts.iloc[:, 1:], sep=":")


def from_variant_ids(ids: pd.Series) -> pd.DataFrame:
    """The variants that `variant_ids` named. None has an `rsid`."""
    parts = ids.str.split(":", n=3, expand=True)
    parts = parts.set_axis(["chromosome", "position", "other_allele", "effect_allele"], axis=1)
    return parts.astype({"chromosome": "int64", "position": "int64"}).assign(rsid=".")


def write_variants(variants: pd.DataFrame, path: Path) -> None:
    """Write a `.pvar`."""
    table = variants[list(NAMES.values())].set_axis(list(NAMES), axis=1)
    table.to_csv(path, sep="\t", index=False, quoting=csv.QUOTE_NONE)
