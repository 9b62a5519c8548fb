"""`oculomics heritability`: from summary statistics to heritabilities and genetic correlations."""

import logging
from collections.abc import Iterator, Sequence
from functools import partial
from itertools import chain
from pathlib import Path

import numpy as np
import pandas as pd
import pyarrow as pa

from oculomics import threads
from oculomics.analyses import outputs
from oculomics.analyses.references import open_reference, restricted
from oculomics.analyses.statistics import files_in, read_statistics
from oculomics.errors import BadInputError
from oculomics.genetics import matching
from oculomics.genetics.ldsc import MIN_VARIANTS, regress_traits
from oculomics.genetics.ldsc_alignment import MIN_FOUND_SHARE, Aligned, align, each_trait
from oculomics.genetics.ldsc_options import SCORE_WINDOW, Ldsc
from oculomics.genetics.ldsc_scores import LdScores, compute_ld_scores
from oculomics.genetics.options import LdWindow
from oculomics.genetics.stored import Sumstats
from oculomics.release.ldsc_files import read_ld_scores, read_variant_count, read_z_scores
from oculomics.release.variant_files import read_variant_list

ADVISED_VARIANTS = 200_000

log = logging.getLogger(__name__)


def heritability(
    sumstats: Sequence[Path],
    out: Path,
    *,
    options: Ldsc,
    ld_scores: Path | None = None,
    weights: Path | None = None,
    reference: Sequence[Path] = (),
    window: LdWindow = SCORE_WINDOW,
    variant_list: Path | None = None,
    against: Sequence[Path] = (),
    correlations_out: Path | None = None,
    n: float | None = None,
    against_n: float | None = None,
) -> tuple[pd.DataFrame, pd.DataFrame]:
    """Write each trait's heritability, and its genetic correlation with each of `against`."""
    if bool(ld_scores) == bool(reference) or (weights and reference):
        raise BadInputError("Give either --ld-scores, with any --weights, or --reference.")
    if bool(against) != bool(correlations_out):
        raise BadInputError("Genetic correlations need both --against and --correlations-out.")
    if correlations_out and correlations_out.resolve() == out.resolve():
        raise BadInputError("--out and --correlations-out are the same file. Rename one.")
    targets = [out, *filter(None, [correlations_out])]
    outputs.check_targets(
        targets, reference, [*sumstats, *against, variant_list, ld_scores, weights]
    )
    if ld_scores:
        scores = open_ld_scores(ld_scores, weights, variant_list)
    else:
        with outputs.staged(out.parent) as (_, scratch):
            views = restricted(open_reference(reference, scratch), variant_list)
            compute = partial(
                compute_ld_scores, scratch=scratch, window=window, min_maf=options.min_maf
            )
            scores = LdScores.concat([compute(view) for view in views])
    others = dict(_read_all(against, scores, options, against_n))
    tables = regress_traits(_read_all(sumstats, scores, options, n), scores, options, others)
    _check_overlap(*tables)
    for name in tables[0].query("h2 - 3 * h2_se > 1")["trait"]:
        log.warning("Warning: %s's h2 is well over 1. Check its sample size, and M.", name)
    for table, target in zip(tables, targets, strict=False):
        with outputs.staged(target.parent) as (folder, _):
            content = pa.Table.from_pandas(table, preserve_index=False)
            outputs.write_table(content, folder / target.name)
    return tables


def open_ld_scores(
    prefix: Path, weights: Path | None = None, variant_list: Path | None = None
) -> LdScores:
    """From LDSC's files, at the variants that also have any weights and are on any list."""
    table = read_ld_scores(prefix)
    scores = LdScores(table.assign(weight_score=table["score"]), read_variant_count(prefix))
    if weights and weights != prefix:
        theirs = read_ld_scores(weights)
        rows, values = scores.rows_named(theirs["rsid"]), np.full(len(table), np.nan)
        values[rows[rows >= 0]] = theirs["score"][rows >= 0]
        scores = LdScores(table.assign(weight_score=values), scores.m)
        scores = _narrowed(scores, np.flatnonzero(~np.isnan(values)), len(theirs), weights)
    if variant_list:
        wanted = read_variant_list(variant_list)
        rows = matching.listed(scores.variants, wanted)
        scores = _narrowed(scores, rows, len(wanted), variant_list)
    return scores


def read_traits(
    path: Path, scores: LdScores, options: Ldsc, n: float | None = None
) -> Iterator[tuple[str, Aligned]]:
    """A file's one trait, named by its path, or each of those in a folder that `gwas` wrote."""
    parts: list[Aligned] = []
    names = [str(path)]
    for file in files_in([path]) or [path]:
        if path.is_dir():
            found = read_statistics([file], n=n)
            if parts and names != found.traits:
                raise BadInputError(f"{path}'s files hold different traits. Keep one GWAS there.")
            names, statistics = found.traits, Sumstats(*found.values[:3])
            variants = found.variants.assign(frequency=np.nanmean(found.values[3], axis=1))
        else:
            variants = read_z_scores(file)
            z, sizes = (variants[name].to_numpy()[:, None] for name in ("z", "n"))
            statistics = Sumstats(z, np.ones_like(z), np.full((1, 1), n) if n else sizes)
        part, account = align(variants, statistics, scores, options, file.name)
        log.info("%s", account)
        parts.append(part)
    return zip(names, each_trait(parts), strict=True)


def _read_all(
    paths: Sequence[Path], scores: LdScores, options: Ldsc, n: float | None
) -> Iterator[tuple[str, Aligned]]:
    read, seen = partial(read_traits, scores=scores, options=options, n=n), set()
    for name, trait in chain.from_iterable(threads.in_order(read, paths)):
        if name in seen:
            raise BadInputError(f"The trait {name} is given twice. Give it once.")
        seen.add(name)
        yield name, trait


def _narrowed(scores: LdScores, rows: np.ndarray, listed: int, path: Path) -> LdScores:
    if len(rows) < max(MIN_FOUND_SHARE * min(len(scores.variants), listed), 1):
        raise BadInputError(
            f"{path.name} names only {len(rows):,} of the LD scores' {len(scores.variants):,} "
            "variants. Check that both use the same kind of id, and the same genome build."
        )
    return scores[rows]


def _check_overlap(heritabilities: pd.DataFrame, correlations: pd.DataFrame) -> None:
    for table in heritabilities, correlations:
        for row in table[table["status"] == "too_few"].to_dict("records"):
            fault = f"shares only {row['n_variants']:,} usable variants with"
            if row["n_variants"] >= MIN_VARIANTS:
                fault = "has too few chi-squareds under 30 among the variants of"
            raise BadInputError(
                f"{row['trait']} {fault} {row.get('other', 'the LD scores')}, and {MIN_VARIANTS} "
                "are needed. Give whole-genome statistics, and check their ids, alleles and build."
            )
    if (fewest := pd.concat([heritabilities, correlations])["n_variants"].min()) < ADVISED_VARIANTS:
        log.warning(
            "Warning: a regression has only %s variants. With under %s, estimates are rough.",
            *(f"{count:,}" for count in (fewest, ADVISED_VARIANTS)),
        )
