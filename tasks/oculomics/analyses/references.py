"""Narrowing genotypes to a list of variants, or to those of an LD panel."""

import logging
from collections.abc import Sequence
from dataclasses import replace
from pathlib import Path

import numpy as np
import pandas as pd

from oculomics.errors import BadInputError
from oculomics.genetics import matching
from oculomics.genetics.consistency import MAX_FREQUENCY_GAP, MIN_SOUND_SHARE
from oculomics.genetics.genotypes import Genotypes
from oculomics.genetics.opening import open_chromosomes
from oculomics.genetics.score import mean_dosages
from oculomics.release.variant_files import read_variant_list

MIN_PEOPLE = 50
MIN_LISTED_SHARE = 0.1
"""An array has about a fifth of its variants in HapMap3. Another build has almost none."""

log = logging.getLogger(__name__)


def open_reference(paths: Sequence[Path], scratch: Path) -> list[Genotypes]:
    """Genotypes that are to give LD."""
    views = open_chromosomes(paths, scratch)
    if (people := min(view.n_people for view in views)) < MIN_PEOPLE:
        raise BadInputError(f"LD needs at least {MIN_PEOPLE} people. The reference has {people}.")
    return views


def restricted(views: list[Genotypes], variant_list: Path | None) -> list[Genotypes]:
    """The listed variants, on the chromosomes that have any."""
    if not variant_list:
        return views
    wanted = read_variant_list(variant_list)
    kept = [view[matching.listed(view.variants, wanted)] for view in views]
    found, held = (sum(view.n_variants for view in each) for each in (kept, views))
    if found < max(MIN_LISTED_SHARE * min(held, len(wanted) * len(views) / 44), 2):
        raise BadInputError(
            f"{variant_list.name} names only {found:,} of the genotypes' {held:,} variants. Check "
            "that it has the same ids, or positions on the same genome build."
        )
    log.info("%s keeps %s of %s variants", variant_list.name, f"{found:,}", f"{held:,}")
    return [view for view in kept if view.n_variants]


def match_panel(
    views: Sequence[Genotypes], paths: Sequence[Path], scratch: Path
) -> tuple[list[tuple[Genotypes, Genotypes, np.ndarray]], str]:
    """By chromosome: our variants that the panel has, the panel's own, and -1 where they swap."""
    panel = {view.chromosome: view for view in open_reference(paths, scratch)}
    theirs = pd.concat([view.variants for view in panel.values()])
    theirs = theirs[theirs["chromosome"].isin([view.chromosome for view in views])]
    ours = pd.concat([view.variants for view in views])
    matches = matching.match(theirs, ours)
    matches.require(min(len(theirs), len(ours)), "the LD panel")
    signs = np.where(matches.is_swapped, -1, 1).astype(np.float32)
    ours, theirs, pairs = ours.iloc[matches.ours], theirs.iloc[matches.theirs], []
    for view in views:
        if (here := (ours["chromosome"] == view.chromosome).to_numpy()).any():
            a = replace(view, variants=ours[here])
            b = replace(panel[view.chromosome], variants=theirs[here])
            gap = np.abs(mean_dosages(a) - 1 - signs[here] * (mean_dosages(b) - 1)) / 2
            if len(alike := np.flatnonzero(gap <= MAX_FREQUENCY_GAP)):
                pairs.append((a[alike], b[alike], signs[here][alike]))
    unlike = len(ours) - sum(a.n_variants for a, _, _ in pairs)
    if unlike >= MIN_SOUND_SHARE * len(ours):
        raise BadInputError(
            f"{unlike:,} of {len(ours):,} variants have another frequency in the LD panel. Use a "
            "panel of the cohort's ancestry, or none."
        )
    return pairs, f"The LD panel's variants: {matches}; {unlike:,} dropped for their frequency."
