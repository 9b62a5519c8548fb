"""`oculomics score`: from genotypes and scoring files to each person's sums."""

import logging
from collections import Counter
from collections.abc import Sequence
from pathlib import Path

import numpy as np
import pandas as pd
import pyarrow as pa
import pyarrow.parquet

from oculomics import threads
from oculomics.analyses import outputs
from oculomics.analyses.people import shared_people
from oculomics.errors import BadInputError
from oculomics.genetics import matching
from oculomics.genetics.adjustment import adjust_for_ancestry
from oculomics.genetics.frozen import Weights
from oculomics.genetics.genotypes import Genotypes, among_views
from oculomics.genetics.opening import open_chromosomes
from oculomics.genetics.score import mean_dosages, never_called, score_heterozygosity
from oculomics.genetics.score import score as score_dosages
from oculomics.release.scoring_files import Scoring, read_scoring_file
from oculomics.release.traits import read_covariates
from oculomics.release.variant_files import normal_build

log = logging.getLogger(__name__)


def score(
    genotypes: Sequence[Path],
    weights: Sequence[Path],
    out: Path,
    *,
    build: str | None = None,
    components: Path | None = None,
    drop_ambiguous: bool = False,
) -> pd.DataFrame:
    """Write and return `participant_id` and a sum for each score, in the order of the files.

    With a table of principal components, the sums become z-scores that are adjusted for ancestry.
    """
    outputs.check_targets([out], genotypes, [*weights, components])
    scorings = [each for own in threads.in_order(read_scoring_file, weights) for each in own]
    check_builds(scorings, build)
    ancestry = {components.name: read_covariates(components).dropna()} if components else {}
    with outputs.staged(out.parent) as (results, scratch):
        views = open_chromosomes(genotypes, scratch)
        people = shared_people(views, ancestry)
        views = [view.of_people(people) for view in views]
        sums, _ = apply_scores(views, scorings, drop_ambiguous=drop_ambiguous)
        for table in ancestry.values():
            sums = adjust_for_ancestry(sums, table.loc[people].to_numpy())
        names, seen = [], Counter(["participant_id"])
        for name in (name for scoring in scorings for name in scoring.names):
            seen[name] += 1
            names.append(name if seen[name] == 1 else f"{name}_{seen[name]}")
        columns = [pa.array(people), *map(pa.array, sums.T.copy())]
        write = pyarrow.parquet.write_table if out.suffix == ".parquet" else outputs.append_tsv
        write(pa.table(columns, ["participant_id", *names]), results / out.name)
    return pd.concat(
        [pd.Series(people.array, name="participant_id"), pd.DataFrame(sums, columns=names)], axis=1
    )


def check_builds(scorings: Sequence[Scoring], build: str | None) -> None:
    """Refuse a file that declares another genome build than the genotypes are said to have."""
    if build and not normal_build(build):
        raise BadInputError(f"{build} is not a genome build. Write GRCh37 or GRCh38.")
    for scoring in scorings:
        if build and scoring.build not in (None, normal_build(build)):
            raise BadInputError(
                f"{scoring.source} is on {scoring.build}, and the genotypes are on {build}. Use "
                "the file that is harmonised to the genotypes' build."
            )


def apply_scores(
    views: Sequence[Genotypes],
    scorings: Sequence[Scoring],
    *,
    drop_ambiguous: bool = False,
) -> tuple[np.ndarray, list[str]]:
    """`people x scores`, and an account of each file's matching. A missing call is the mean."""
    variants = pd.concat([view.variants for view in views])
    found = list(threads.in_order(lambda each: _find(each, variants, drop_ambiguous), scorings))
    used = np.flatnonzero(np.bincount(np.concatenate([matches.ours for matches in found])))
    weights, dominance, constant = _per_alt_allele(scorings, found, used)
    sums, uncalled = np.tile(constant, (views[0].n_people, 1)), []
    for view, own in among_views(views, used):
        sums += score_dosages(view, weights[own], mean := mean_dosages(view))
        uncalled += list(used[own][mean == 0][never_called(view[mean == 0])])
        if len(bent := np.flatnonzero(dominance[own].any(axis=1))):
            sums += score_heterozygosity(view[bent], dominance[own][bent])
    if (
        uncalled
    ):  # With no mean to stand in for them, they were taken as REF. They must add nothing.
        found = [matches.without(np.array(uncalled), "with no calls") for matches in found]
        sums += _per_alt_allele(scorings, found, used)[2] - constant
    for scoring, matches in zip(scorings, found, strict=True):
        matches.require(scoring.declared, scoring.source, scoring.build)
    accounts = [f"{s.source}: {m}." for s, m in zip(scorings, found, strict=True)]
    for account in accounts:
        log.info("%s", account)
    return sums, accounts


def freeze_scoring(views: Sequence[Genotypes], scoring: Scoring) -> tuple[list[Weights], str]:
    """One score's weights on each view's variants, with its people's means, and an account.

    The sums that they give differ from those of `apply_scores` by a constant.
    """
    matches = _find(scoring, pd.concat([view.variants for view in views]), drop_ambiguous=False)
    weights, dominance, _ = _per_alt_allele([scoring], [matches], matches.ours)
    parts, uncalled = [], []
    for view, own in among_views(views, matches.ours):
        parts.append(Weights.of(view, weights[own], mean := mean_dosages(view), dominance[own]))
        uncalled += list(matches.ours[own][mean == 0][never_called(view[mean == 0])])
    if uncalled:
        matches = matches.without(np.array(uncalled), "with no calls")
        matches.require(scoring.declared, scoring.source, scoring.build)
    return parts, f"{scoring.source}: {matches}."


def _find(scoring: Scoring, variants: pd.DataFrame, drop_ambiguous: bool) -> matching.Matches:
    matches = matching.match(scoring.variants, variants, drop_ambiguous=drop_ambiguous)
    matches.counts["declared but not in the file"] = scoring.declared - len(scoring.variants)
    matches.require(scoring.declared, scoring.source, scoring.build)
    return matches


def _per_alt_allele(
    scorings: Sequence[Scoring], found: Sequence[matching.Matches], used: np.ndarray
) -> tuple[np.ndarray, np.ndarray, np.ndarray]:
    """Counting the other allele turns w g into 2 w - w g, and leaves dominance as it is."""
    ends = np.cumsum([len(scoring.names) for scoring in scorings])
    (weights, dominance), constants = np.zeros((2, len(used), ends[-1]), np.float32), []
    for scoring, matches, end in zip(scorings, found, ends, strict=True):
        place = np.searchsorted(used, matches.ours), slice(end - len(scoring.names), end)
        swapped = scoring.weights[matches.theirs[matches.is_swapped]]
        weights[place] = np.ascontiguousarray(scoring.weights, np.float32)[matches.theirs]
        weights[place[0][matches.is_swapped], place[1]] = -swapped
        constants.append(2.0 * swapped.sum(axis=0))
        if scoring.dominance.any() or scoring.constant.any():
            dominance[place] = scoring.dominance[matches.theirs]
            constants[-1] += scoring.constant[matches.theirs].sum(axis=0)
    return weights, dominance, np.concatenate(constants)
