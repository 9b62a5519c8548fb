"""The files that the analyses write. None appears under its own name until it is whole."""

import re
from collections.abc import Collection, Iterable, Iterator, Mapping, Sequence
from contextlib import contextmanager, suppress
from itertools import chain, groupby
from pathlib import Path
from tempfile import TemporaryDirectory

import numpy as np
import pandas as pd
import pyarrow as pa
import pyarrow.compute as pc
import pyarrow.csv
import pyarrow.parquet

from oculomics import threads
from oculomics.errors import BadInputError
from oculomics.files import FORMULA
from oculomics.genetics.gwas import Associations
from oculomics.genetics.plink2 import Source

CELLS_AT_ONCE = 2**18
TABLE_SUFFIXES = ".tsv", ".csv", ".parquet"
ANALYSIS = b"oculomics.analysis"
VARIANT_COLUMNS = ["chromosome", "position", "rsid", "effect_allele", "other_allele"]
PARQUET_FIELDS = {
    "beta": "beta",
    "se": "standard_error",
    "log10_p": "neg_log_10_p_value",
    "frequency": "effect_allele_frequency",
    "n": "n",
}


@contextmanager
def staged(folder: Path) -> Iterator[tuple[Path, Path]]:
    """Yield a folder whose files move into this one on success, and another for scratch."""
    try:
        folder.mkdir(parents=True, exist_ok=True)
        temporary = TemporaryDirectory(prefix=".partial", dir=folder)
    except OSError as error:
        raise BadInputError(f"Cannot write in {folder}: {error.strerror}.") from None
    with temporary as name:
        results, scratch = Path(name, "results").absolute(), Path(name).absolute()
        results.mkdir()
        yield results, scratch
        for path in results.iterdir():
            path.replace(folder / path.name)


def check_targets(
    targets: Iterable[Path], genotypes: Iterable[Path], others: Iterable[Path | None]
) -> None:
    """Refuse to write a file over a folder, or over one of the inputs."""
    inputs = [*(file for path in genotypes for file in Source.at(path).files()), *others]
    read = {path.resolve() for path in inputs if path}
    for out in targets:
        if out.is_dir() or out.resolve() in read:
            raise BadInputError(f"{out} is a folder, or is one of the inputs. Write elsewhere.")


def check_leftovers(targets: Collection[Path], folder: Path, analysis: str) -> None:
    """Results that are not replaced must be other chromosomes of the same analysis."""
    for path in sorted({*folder.glob("chr*.parquet")} - {*targets}):
        with suppress(pa.ArrowException):
            if (pyarrow.parquet.read_schema(path).metadata or {}).get(
                ANALYSIS
            ) == analysis.encode():
                continue
        raise BadInputError(
            f"{path} is from other traits, covariates or options, and would be read as part of "
            "these results. Remove it, or write elsewhere."
        )


def file_names(traits: Sequence[str], suffix: str) -> list[str]:
    """Each trait's name, with anything that a file's name should not hold replaced."""
    names = [re.sub(r"^\.|[^\w.+ -]", "_", trait)[:200] + suffix for trait in traits]
    if len({name.lower() for name in names}) < len(names):
        raise BadInputError("Two traits' names differ only in punctuation or case. Rename one.")
    return names


def write_parquet(
    results: Iterable[Associations], traits: Sequence[str], folder: Path, analysis: str
) -> None:
    """`chrN.parquet`: the variants' columns once, then `TRAIT:FIELD` as float32."""
    names = [f"{trait}:{field}" for field in PARQUET_FIELDS.values() for trait in traits]

    def as_table(block: Associations) -> pa.Table:
        variants = [pa.array(block.variants[name]) for name in VARIANT_COLUMNS]
        rows = (row for field in PARQUET_FIELDS for row in getattr(block, field).T.copy())
        return pa.table(
            [*variants, *map(pa.array, rows)],
            [*VARIANT_COLUMNS, *names],
            metadata={ANALYSIS: analysis},
        )

    for chromosome, tables in groupby(map(as_table, results), lambda t: t["chromosome"][0].as_py()):
        first, path = next(tables), folder / f"chr{chromosome}.parquet"
        # Only the counts repeat enough to be worth encoding.
        repetitive = [*VARIANT_COLUMNS[3:], *names[-len(traits) :]]
        with pyarrow.parquet.ParquetWriter(
            path, first.schema, compression=None, use_dictionary=repetitive, write_statistics=False
        ) as writer:
            for table in chain([first], tables):
                writer.write_table(table)


def write_gwas_ssf(results: Iterable[Associations], traits: Sequence[str], folder: Path) -> None:
    """`TRAIT.tsv.gz` in the GWAS Catalog's format, without the variants that were not tested."""
    paths = [folder / name for name in file_names(traits, ".tsv.gz")]
    for number, block in enumerate(results):
        variants = pa.table(block.variants[VARIANT_COLUMNS].reset_index(drop=True))

        def append(
            t: int, b: Associations = block, v: pa.Table = variants, n: int = number
        ) -> None:
            columns = {
                "chromosome": v["chromosome"],
                "base_pair_location": v["position"],
                "effect_allele": v["effect_allele"],
                "other_allele": v["other_allele"],
                "beta": b.beta[:, t],
                "standard_error": b.se[:, t],
                "effect_allele_frequency": b.frequency[:, t],
                "p_value": _p_values(b.log10_p[:, t]),
                "rsid": v["rsid"],
                "n": b.n[:, t],
                "neg_log_10_p_value": b.log10_p[:, t],
            }
            append_tsv(pa.table(columns).filter(~np.isnan(b.beta[:, t])), paths[t], header=not n)

        list(threads.in_order(append, range(len(paths))))


def _p_values(log10_p: np.ndarray) -> pa.Array:
    """As text with float32's digits and no limit on the exponent."""
    exponent = np.where(log10_p > 30, np.ceil(log10_p), 0).astype(np.int64)
    digits = pa.array(10 ** (exponent - log10_p.astype(float)), pa.float32()).cast(pa.string())
    tiny = pc.binary_join_element_wise(digits, pa.array(-exponent).cast(pa.string()), "e")
    return pc.if_else(exponent > 0, tiny, digits)


def write_scoring_file(
    variants: pd.DataFrame, weights: np.ndarray, about: Mapping[str, object], path: Path
) -> None:
    """The PGS Catalog's format 2.0, without the variants that have no weight."""
    table = variants.rename(columns={"chromosome": "chr_name", "position": "chr_position"})
    table = table.rename(columns={"rsid": "rsID"}).assign(effect_weight=weights)[weights != 0]
    about = {"format_version": "2.0", **about, "variants_number": len(table), "weight_type": "beta"}
    lines = [
        "###PGS CATALOG SCORING FILE",
        *(f"#{k}={' '.join(str(v).split())}" for k, v in about.items()),
    ]
    _append("\n".join([*lines, ""]).encode(), path)
    columns = ["rsID", "chr_name", "chr_position", "effect_allele", "other_allele", "effect_weight"]
    append_tsv(pa.table(table[columns].reset_index(drop=True)), path)


def append_tsv(table: pa.Table, path: Path, *, header: bool = True) -> None:
    """Add rows to a file, which is compressed if its name ends `.gz`.

    Text that a spreadsheet would run as a formula is written after an apostrophe.
    """
    table = _as_text(table)
    names = table.column_names
    plain = pyarrow.csv.WriteOptions(include_header=False, delimiter="\t", quoting_style="none")

    def as_text(first: int) -> pa.Buffer:
        sink = pa.BufferOutputStream()
        sink.write(("\t".join(names) + "\n").encode() * (header and not first))
        pyarrow.csv.write_csv(table.slice(first, rows), sink, plain)
        return sink.getvalue()

    starts = range(0, max(len(table), 1), rows := 1 + CELLS_AT_ONCE // table.num_columns)
    for text in threads.in_order(as_text, starts) if len(starts) > 1 else [as_text(0)]:
        _append(text, path)


def write_table(table: pa.Table, path: Path) -> None:
    """A new file in the format of its suffix, which is one of `TABLE_SUFFIXES`."""
    if path.suffix == ".parquet":
        pyarrow.parquet.write_table(table, path)
    elif path.suffix == ".csv":
        pyarrow.csv.write_csv(_as_text(table), path)
    else:
        append_tsv(table, path)


def _as_text(table: pa.Table) -> pa.Table:
    for number, (name, cells) in enumerate(zip(table.column_names, table.columns, strict=True)):
        if cells.type in (pa.string(), pa.large_string()):
            table = table.set_column(number, name, _inert(cells))
    return table.rename_columns(_inert(pa.array(table.column_names)).to_pylist())


def _inert(cells: pa.Array) -> pa.Array:
    cells = pc.replace_substring_regex(cells, '[\t\r\n"]', "'")
    return pc.replace_substring_regex(cells, f"^({FORMULA})", r"'\1")


def _append(content: bytes, path: Path) -> None:
    with path.open("ab") as file:
        file.write(pa.Codec("gzip", 1).compress(content) if path.suffix == ".gz" else content)
