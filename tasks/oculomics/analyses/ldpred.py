"""`oculomics ldpred`: from summary statistics and an LD reference to scoring files."""

import logging
from collections.abc import Collection, Sequence
from pathlib import Path

import numpy as np
import pandas as pd

from oculomics.analyses import outputs
from oculomics.analyses.people import shared_people
from oculomics.analyses.references import MIN_PEOPLE, open_reference, restricted
from oculomics.analyses.score import check_builds
from oculomics.analyses.statistics import align, files_in, read_statistics
from oculomics.errors import BadInputError
from oculomics.genetics.banded import BandedLd
from oculomics.genetics.genotypes import Genotypes
from oculomics.genetics.heritability import estimate_heritability
from oculomics.genetics.ld import compute_ld
from oculomics.genetics.ldpred import fit_ldpred
from oculomics.genetics.options import Ldpred, LdWindow
from oculomics.genetics.score import score
from oculomics.genetics.stored import Sumstats
from oculomics.genetics.tuning import choose, correlations
from oculomics.release.traits import read_covariates, read_traits

log = logging.getLogger(__name__)


def ldpred(
    sumstats: Sequence[Path],
    reference: Sequence[Path],
    out: Path,
    *,
    options: Ldpred = Ldpred(model="auto"),  # noqa: B008
    window: LdWindow = LdWindow(),  # noqa: B008
    variant_list: Path | None = None,
    traits: Collection[str] = (),
    n: float | None = None,
    tuning: Path | None = None,
    covariates: Path | None = None,
    build: str | None = None,
    drop_ambiguous: bool = False,
    seed: int = 1,
) -> None:
    """Write a scoring file, or for several traits a folder of them.

    The grid model chooses its p on the people of the reference who have values in `tuning`. They
    must not have been in the GWAS. `covariates` adjust that choice.
    """
    statistics = read_statistics(sumstats, traits, n)
    if needs_tuning := options.model == "grid" and len(options.p) > 1:
        known = _tuning_traits(tuning, statistics.traits)
    elif tuning or covariates:
        raise BadInputError("Only a grid of several values of p is tuned. Add --model grid.")
    check_builds([], build)
    is_single = len(statistics.traits) == 1
    folder = out.parent if is_single else out
    names = [out.name] if is_single else outputs.file_names(statistics.traits, ".txt")
    inputs = [*files_in(sumstats), variant_list, tuning, covariates]
    outputs.check_targets([folder / name for name in names], reference, inputs)
    with outputs.staged(folder) as (results, scratch):
        views = restricted(open_reference(reference, scratch), variant_list)
        aligned, _ = align(statistics, views, drop_ambiguous=drop_ambiguous)
        views, chromosomes = _with_ld(views, aligned, window, scratch)
        prior = estimate_heritability(chromosomes)
        fitted = fit_ldpred(chromosomes, prior.h2, prior.variants, options, seed)
        require_convergence(fitted[0].diverged, statistics.traits)
        weights = np.concatenate([each.weights for each in fitted], axis=2)
        merit = _merit(views, weights, known, covariates) if needs_tuning else 0
        best = choose(merit, fitted[0].diverged)
        variants = pd.concat([view.variants for view in views])
        for test, (trait, name) in enumerate(zip(statistics.traits, names, strict=True)):
            method = f"LDpred2 {options.model}, p = {fitted[0].p[test, best[test]]:.3g}"
            log.info("%s: h2 = %.3g (SE %.2g); %s", trait, prior.h2[test], prior.se[test], method)
            if prior.h2[test] > 1 + 2 * prior.se[test]:
                log.warning("%s: an h2 above 1 suggests that the sample size is too low", trait)
            about = {"pgs_name": trait, "genome_build": build or "NR", "method": method}
            outputs.write_scoring_file(variants, weights[test, best[test]], about, results / name)


def require_convergence(diverged: np.ndarray, traits: list[str]) -> None:
    """Refuse to go on if every candidate of some trait diverged."""
    if lost := [trait for trait, own in zip(traits, diverged, strict=True) if own.all()]:
        raise BadInputError(
            f"LDpred diverged for {', '.join(lost)}, since the statistics and the LD disagree. Use "
            "a larger reference of the GWAS's ancestry. The auto model is the most tolerant."
        )


def _with_ld(
    views: list[Genotypes], aligned: list[Sumstats], window: LdWindow, scratch: Path
) -> tuple[list[Genotypes], list[tuple[Sumstats, BandedLd]]]:
    """Each chromosome's variants that have a result, and their LD."""
    kept, chromosomes = [], []
    for view, sumstats in zip(views, aligned, strict=True):
        if len(rows := np.flatnonzero(~np.isnan(sumstats.beta).all(axis=1))):
            log.info("LD on chromosome %d, for %s variants", view.chromosome, f"{len(rows):,}")
            (folder := scratch / f"ld{view.chromosome}").mkdir()
            kept.append(view[rows])
            chromosomes.append((sumstats[rows], compute_ld(kept[-1], window, folder)))
    return kept, chromosomes


def _tuning_traits(path: Path | None, traits: list[str]) -> pd.DataFrame:
    if not path:
        raise BadInputError(
            "The grid model needs people to choose p on. Give --tuning, or a single --p, or use "
            "the auto model."
        )
    table = read_traits(path)
    if table.shape[1] == len(traits) == 1:
        return table
    if absent := [trait for trait in traits if trait not in table]:
        raise BadInputError(f"{path.name} has no column {', '.join(absent)}.")
    return table[traits]


def _merit(
    views: list[Genotypes], weights: np.ndarray, known: pd.DataFrame, covariates: Path | None
) -> np.ndarray:
    adjusting = read_covariates(covariates).dropna() if covariates else known.iloc[:, :0]
    people = shared_people(views, {"the tuning table": known, "the covariates": adjusting})
    if known.loc[people].count().min() < MIN_PEOPLE:
        raise BadInputError(f"Each trait needs {MIN_PEOPLE} people to tune on.")
    ends = np.cumsum([view.n_variants for view in views])[:-1]
    parts = np.split(weights.reshape(-1, weights.shape[2]).T, ends)
    scores = np.sum(
        [score(v.of_people(people), w) for v, w in zip(views, parts, strict=True)], axis=0
    )
    by_test = scores.reshape(len(people), *weights.shape[:2])
    return correlations(by_test, *(t.loc[people].to_numpy(float) for t in (known, adjusting)))
