"""The PGS Catalog's scoring files, harmonised or not."""

import io
import itertools
import re
from concurrent.futures import ThreadPoolExecutor
from dataclasses import dataclass
from pathlib import Path

import numpy as np
import pandas as pd
import pyarrow as pa

from oculomics.errors import BadInputError
from oculomics.release.tabular import require_header
from oculomics.release.variant_files import VariantFile, normal_build

WEIGHT = "effect_weight"
BY_DOSAGE = [f"dosage_{count}_weight" for count in range(3)]
COMPLEX = ("is_haplotype", "is_diplotype", "is_interaction")
WANTED = {"other_allele", "reference_allele", "is_dominant", "is_recessive", "effect_type"}
RATIOS = re.compile(r"\b(or|hr|rr)\b|odds|hazard|ratio", re.IGNORECASE)
WANTED |= {"accession", "hm_inferotherallele", *BY_DOSAGE, *COMPLEX}


@dataclass(frozen=True)
class Scoring:
    """Scores over one list of variants. The arrays are `variants x scores`.

    With g copies of its effect allele, a variant adds `constant + weights g + dominance (1-|g-1|)`.
    """

    source: str
    names: list[str]
    variants: pd.DataFrame
    """Their places and alleles. A haplotype or an interaction has no effect allele."""
    weights: np.ndarray
    dominance: np.ndarray
    constant: np.ndarray
    declared: int
    """Variants that the score has, which is more than there are rows if the file was cut short."""
    build: str | None


def read_scoring_file(path: Path) -> list[Scoring]:
    """One entry, or one for each `accession`. Columns `effect_weight_NAME` are further scores."""
    header = require_header(path, "effect_allele".__eq__, "effect_allele")
    file = VariantFile(header, lambda name: name in WANTED or name.startswith(WEIGHT))
    about = _metadata(path, header.lines)
    stem = (
        about.get("pgs_id") or about.get("pgs_name") or re.sub(r"(\.\w{2,7}){1,2}$", "", path.name)
    )
    columns = [name for name in file.columns if name.startswith(WEIGHT)]
    names = [header.as_written(name)[len(WEIGHT) + 1 :] or stem for name in columns] or [stem]
    weights, dominance, constant = _terms(file, columns)
    if RATIOS.search(about.get("weight_type", "")) and np.median(weights) > 0.7:
        raise BadInputError(
            f"{path.name} gives its weights as ratios, which cannot be summed. Take their "
            "logarithms, or remove the weight_type line if that has been done."
        )
    other = file.text("other_allele", "reference_allele")
    if "hm_inferotherallele" in file.columns:  # It lists every candidate, between slashes.
        inferred = file.text("hm_inferotherallele")
        other = other.fillna(inferred.mask(inferred.str.contains("/")))
    variants = file.places().assign(
        effect_allele=file.text("effect_allele").mask(_is_true(file, *COMPLEX)),
        other_allele=other,
    )
    build = normal_build(about.get("hmpos_build" if "hm_pos" in file.columns else "genome_build"))
    if "accession" in file.columns and (accessions := file.text("accession")).nunique() > 1:
        if len(names) > 1 or accessions.isna().any():
            raise BadInputError(f"{path.name} needs an accession and one weight in every row.")
        groups = [([name], np.flatnonzero(accessions == name)) for name in accessions.unique()]
        return [
            Scoring(
                path.name, own, variants.iloc[rows], weights[rows], dominance[rows],
                constant[rows], len(rows), build,
            )
            for own, rows in groups
        ]  # fmt: skip
    stated = about.get("variants_number", "")
    declared = max(file.rows, int(stated) if stated.isdecimal() else 0)
    return [Scoring(path.name, names, variants, weights, dominance, constant, declared, build)]


def _terms(file: VariantFile, columns: list[str]) -> tuple[np.ndarray, np.ndarray, np.ndarray]:
    if not (file.rows and (columns or file.columns.keys() >= {*BY_DOSAGE})):
        raise BadInputError(f"{file.name} has no rows with an {WEIGHT}. Is it a scoring file?")
    with ThreadPoolExecutor(pa.cpu_count()) as pool:
        weights = np.array(list(pool.map(file.numbers, columns or [WEIGHT]))).T
    dominance, constant = np.zeros(weights.shape), np.zeros(weights.shape)
    bend = _is_true(file, "is_dominant") * 0.5 - _is_true(file, "is_recessive") * 0.5
    if "effect_type" in file.columns:
        kind = file.text("effect_type").str.lower().str.removeprefix("is_")
        bend = kind.map({"additive": 0, "dominant": 0.5, "recessive": -0.5}).to_numpy(float)
    if bend.any():
        weights, dominance = weights * (1 - np.abs(bend[:, None])), weights * bend[:, None]
    if file.first(BY_DOSAGE):
        none, one, two = (file.numbers(name)[:, None] for name in BY_DOSAGE)
        terms = (two - none) / 2, one - (none + two) / 2, none
        for term, whole in zip(terms, (weights, dominance, constant), strict=True):
            np.copyto(whole, term, where=~np.isnan(none + one + two))
    if blank := np.isnan(weights).any(axis=1).sum():
        raise BadInputError(
            f"{file.name} has {blank:,} rows with a blank weight or an unknown effect_type. "
            "Correct or remove them."
        )
    return weights, dominance, constant


def _is_true(file: VariantFile, *names: str) -> np.ndarray:
    flags = np.zeros(file.rows, bool)
    for name in file.columns.keys() & {*names}:
        flags |= file.text(name).str.lower().isin(["true", "t", "1", "yes"]).to_numpy()
    return flags


def _metadata(path: Path, lines: int) -> dict[str, str]:
    """The `#key=value` lines above the header. A spreadsheet may have quoted and padded them."""
    with io.TextIOWrapper(pa.input_stream(path), "utf-8-sig", "replace") as file:
        above = [line.strip('" \t,;\r\n') for line in itertools.islice(file, lines)]
    pairs = (line[1:].partition("=") for line in above if line.startswith("#"))
    return {key.lower(): value for key, _, value in pairs}
