"""Gene locations, and gene sets in GMT files."""

import csv
import io
import logging
import re
from pathlib import Path

import numpy as np
import pandas as pd
import pyarrow as pa

from oculomics.cohort.chromosomes import autosome_numbers
from oculomics.errors import BadInputError
from oculomics.release import tabular
from oculomics.release.variant_files import CHROMOSOME, MAX_POSITION, VariantFile, normal_build

COLUMNS = {
    "gene_id": ("gene_id", "entrez_id", "entrez", "gene"),
    "symbol": ("symbol", "gene_symbol", "gene_name"),
    "chromosome": ("gene_chromosome", *CHROMOSOME),
    "start": ("start", "gene_start"),
    "end": ("end", "gene_end", "stop"),
}
GENE_LOC = ["gene_id", "chromosome", "start", "end", "strand", "symbol"]
NOT_AUTOSOME = r"(?:chr)?(?:X|Y|XY|MT?|2[3-6])"
BUILD_IN_NAME = re.compile(r"(?<![a-z0-9])(?:hg(?:18|19|38)|(?:grch|ncbi|b)3[678])(?!\d)")

log = logging.getLogger(__name__)


def read_genes(path: Path, build: str | None = None) -> pd.DataFrame:
    """The autosomes' genes in order, as `gene_id`, `symbol`, `chromosome`, `start` and `end`.

    Positions count from 1 and include both ends. A file with one kind of name gives it as both.
    `build` is that of the genotypes, and a file whose name gives another is refused.
    """
    _check_build(path, build)
    wanted = {name for names in COLUMNS.values() for name in names}
    header = tabular.find_header(path, COLUMNS["start"].__contains__) or _gene_loc_header(path)
    file = VariantFile(header, wanted.__contains__)
    names = COLUMNS["gene_id"] + COLUMNS["symbol"]
    if not all(map(file.first, (names, COLUMNS["chromosome"], COLUMNS["end"]))):
        raise BadInputError(
            f"{path.name} needs the columns chromosome, start, end, and gene_id or symbol."
        )
    ids, symbols, chromosome = (file.text(*COLUMNS[name]) for name in [*COLUMNS][:3])
    start, end = (file.numbers(*COLUMNS[name]) for name in ("start", "end"))
    is_span = (start >= 0) & (start <= end) & (end < MAX_POSITION) & (start % 1 + end % 1 == 0)
    if bad := (~is_span | chromosome.isna() | (ids.isna() & symbols.isna())).sum():
        raise BadInputError(
            f"{path.name} has {bad:,} rows without a name, a chromosome, and a start and a later "
            "end in base pairs. Correct or remove them."
        )
    columns = ids.fillna(symbols), symbols.fillna(ids), autosome_numbers(chromosome), start, end
    genes = pd.DataFrame(dict(zip(COLUMNS, columns, strict=True)))
    others = chromosome[genes["chromosome"] == 0]
    if unknown := (~others.str.fullmatch(NOT_AUTOSOME, case=False)).sum():
        log.warning(
            "%s has %d genes on unknown chromosomes, which are left out.", path.name, unknown
        )
    genes = genes[genes["chromosome"] > 0].astype({"start": np.int64, "end": np.int64})
    if (genes := _one_row_each(genes, path.name)).empty:
        raise BadInputError(f"{path.name} has no gene on chromosomes 1 to 22. Check its columns.")
    return genes.sort_values(["chromosome", "start", "end", "gene_id"], ignore_index=True)


def read_gene_sets(path: Path) -> pd.DataFrame:
    """A GMT file as a row for each member: `source` (the file's name), `gene_set` and `gene`."""
    sets: dict[str, list[str]] = {}
    for number, line in enumerate(_lines(path), 1):
        cells = [cell.strip().strip('"') for cell in line.split("\t")]
        if not any(cells) or line.startswith("#"):
            continue
        if len(cells) < 2 or not cells[0]:
            raise BadInputError(
                f"{path.name}, line {number}, is not a gene set. A GMT file has a name, a "
                "description and then the genes on each line, parted by tabs."
            )
        genes = sorted({*cells[2:]} - {""})
        if sets.setdefault(cells[0], genes) != genes:
            raise BadInputError(
                f"{path.name}, line {number}: an earlier set with other genes is also named "
                f"{cells[0][:80]}. Rename one."
            )
    if not (rows := [(path.name, name, gene) for name, genes in sets.items() for gene in genes]):
        raise BadInputError(f"{path.name} has no gene set. List genes from each line's third cell.")
    return pd.DataFrame(rows, columns=["source", "gene_set", "gene"])


def _lines(path: Path) -> list[str]:
    try:
        with io.TextIOWrapper(pa.input_stream(path), encoding="utf-8-sig") as file:
            return [*file]
    except UnicodeError:
        raise BadInputError(f"{path.name} is not UTF-8 text. Save it as UTF-8.") from None
    except tabular.DAMAGE:
        raise BadInputError(f"{path} is missing, or cannot be read. Restore it.") from None


def _gene_loc_header(path: Path) -> tabular.Header:
    """MAGMA's files have none."""
    line = next((line for line in _lines(path) if line.strip()), "")
    delimiter = next((mark for mark in "\t;," if mark in line), " ")
    cells = next(
        csv.reader([line[:1_000].strip(" \n")], delimiter=delimiter, skipinitialspace=True)
    )
    if (
        len(cells) < 4
        or any(cells[len(GENE_LOC) :])
        or not all(c[:1].isdigit() for c in cells[2:4])
    ):
        raise BadInputError(
            f"{path.name} is neither a table with the columns chromosome, start, end, and gene_id "
            "or symbol, nor a .gene.loc file of ids, chromosomes, starts and ends. Add a header."
        )
    names = GENE_LOC[: len(cells)] + cells[len(GENE_LOC) :]
    if len(cells) == 5 and cells[4] not in ("+", "-", "."):
        names[4] = "symbol"
    return tabular.Header(path, names, "start", delimiter, written=names)


def _check_build(path: Path, build: str | None) -> None:
    if build and not normal_build(build):
        raise BadInputError(f"{build} is not a genome build. Write GRCh37 or GRCh38.")
    named = {normal_build(name) for name in BUILD_IN_NAME.findall(path.name.lower())}
    if build and len(named) == 1 and named != {normal_build(build)}:
        raise BadInputError(
            f"The genome builds differ: by its name {path.name} is on {named.pop()}, and the "
            f"genotypes are on {build}. Use gene locations on the genotypes' build."
        )


def _one_row_each(genes: pd.DataFrame, source: str) -> pd.DataFrame:
    """Join a gene's overlapping rows, and leave out any that is then still in two places."""
    keys = ["gene_id", "chromosome"]
    genes = genes.sort_values([*keys, "start", "symbol"])
    reached = genes.assign(end=genes.groupby(keys)["end"].cummax()).groupby(keys)["end"].shift()
    place = (~(genes["start"] <= reached)).cumsum()
    genes = genes.groupby(place).agg(dict.fromkeys(COLUMNS, "first") | {"end": "max"})
    if scattered := genes.loc[genes["gene_id"].duplicated(), "gene_id"].nunique():
        log.warning("%s puts %d genes in several places, so they are left out.", source, scattered)
    return genes.drop_duplicates("gene_id", keep=False)
