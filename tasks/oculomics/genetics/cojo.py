"""Conditional and joint selection (Yang et al. 2012) for many traits on one chromosome."""

import logging
from collections.abc import Iterator, Sequence
from contextlib import suppress
from dataclasses import dataclass
from typing import NamedTuple

import numpy as np
import pandas as pd
from scipy.special import ndtri

from oculomics.errors import BadInputError
from oculomics.genetics import matching
from oculomics.genetics.consistency import MIN_SOUND_SHARE
from oculomics.genetics.genotypes import Genotypes
from oculomics.genetics.ld_columns import LdColumns
from oculomics.genetics.locus_options import Cojo
from oculomics.genetics.score import mean_dosages
from oculomics.genetics.significance import log10_p
from oculomics.genetics.stepwise import MIN_DF, Stepwise
from oculomics.genetics.stored import Sumstats

MIN_REFERENCE_PEOPLE = 100
SCAN_CELLS, BATCH_VARIANTS = 2**21, 2**22
"""Results that are screened at once, and the summed size of the regions fitted side by side."""
VARIANCE_SAMPLE = 10_000
"""About this many of a trait's results give its variance."""
VARIANT_COLUMNS = ["chromosome", "position", "rsid", "effect_allele", "other_allele"]
EFFECT_COLUMNS = ["n", "beta", "standard_error", "joint_beta", "joint_standard_error"]

log = logging.getLogger(__name__)


@dataclass(frozen=True)
class Selection:
    """What was found on one chromosome. docs/loci.md lists the columns."""

    signals: pd.DataFrame
    """A row for each trait's each signal. Variants are as the reference writes them."""
    traits: pd.DataFrame
    """A row for each trait, which counts what was used and what was left out."""
    account: str
    """How the variants matched."""


def select_signals(
    variants: pd.DataFrame,
    sumstats: Sumstats,
    traits: Sequence[str],
    reference: Genotypes,
    options: Cojo = Cojo(),  # noqa: B008
    *,
    frequency: np.ndarray | None = None,
    covariates: np.ndarray | None = None,
    is_in_sample: bool = False,
) -> Selection:
    """Find each trait's independent signals on the reference's one chromosome.

    `variants` names the rows of `sumstats`, which may be mapped from disk. `frequency` is that of
    their effect alleles in the GWAS, as `variants x traits` or one column for all. `covariates`
    are the reference's people's, and are taken out of the LD. `is_in_sample` says that the
    reference is some or all of the GWAS's own people and genotypes.
    """
    if sumstats.beta.shape != (len(variants), len(traits)):
        raise ValueError("The statistics need a row for each variant and a column for each trait.")
    reference = reference[np.argsort(reference.variants["position"].to_numpy(), kind="stable")]
    matches = _match(variants, reference, is_in_sample=is_in_sample)
    reference = reference[matches.ours]
    results = _Results(variants, sumstats, frequency, matches, reference, options)
    hits, counts = results.screen()
    ld = LdColumns(reference, 1_000 * options.window_kb, covariates)
    regions = sorted(region for own in enumerate(hits) for region in _regions(*own, ld))
    found, limited = [np.empty((0, 4 + len(EFFECT_COLUMNS)))], np.zeros(len(traits), int)
    for batch in _batches(regions):
        models = [results.model(region, ld, is_in_sample=is_in_sample) for region in batch]
        _run_together(batch, models, ld)
        for region, model in zip(batch, models, strict=True):
            found.append(results.signals(region, model))
            limited[region.trait] += model.is_limited
    counts = counts.assign(limited_regions=limited).set_axis(pd.Index(traits, name="trait"))
    _warn(counts)
    signals = _table(np.concatenate(found), traits, reference.variants)
    return Selection(signals, counts.reset_index(), str(matches))


class _Region(NamedTuple):
    start: int
    stop: int
    trait: int


class _Results:
    """The statistics in the reference's order and for its alleles, read a part at a time."""

    def __init__(
        self,
        variants: pd.DataFrame,
        sumstats: Sumstats,
        frequency: np.ndarray | None,
        matches: matching.Matches,
        reference: Genotypes,
        options: Cojo,
    ) -> None:
        given = sumstats.beta, sumstats.se, sumstats.n, np.nan if frequency is None else frequency
        self.fields = [np.broadcast_to(field, sumstats.beta.shape) for field in given]
        self.matches, self.options, self.people = matches, options, reference.n_people
        self.frequency = mean_dosages(reference) / 2
        alleles = 2 * self.people * np.minimum(self.frequency, 1 - self.frequency)
        self.is_rare = alleles < options.min_reference_mac - 1e-6
        self.variances: dict[int, float] = {}
        is_here = (variants["chromosome"] == reference.chromosome).to_numpy()
        self.unmatched = np.setdiff1d(np.flatnonzero(is_here), matches.theirs)

    def screen(self) -> tuple[list[np.ndarray], pd.DataFrame]:
        """Each trait's usable variants that are significant alone, and counts of its results."""
        traits, critical = self.fields[0].shape[1], -ndtri(self.options.p_value / 2)
        sums, hits, step = np.zeros((4, traits), int), [], 1 + SCAN_CELLS // traits
        for start in range(0, len(self.frequency), step):
            rows = slice(start, start + step)
            beta, se, n, frequency = self._read(rows, slice(None))
            is_tested = np.isfinite(beta) & (se > 0)
            if (is_tested & ~(n > 0)).any():
                raise BadInputError("Some results have no sample size. Give the GWAS's.")
            is_used = self._is_usable(rows, beta, se, frequency)
            is_rare = is_tested & self.is_rare[rows, None]
            is_hit = is_tested & (np.abs(beta) > critical * se)
            masks = is_used, is_rare, is_tested & ~is_used & ~is_rare, is_hit & ~is_used
            sums += [np.count_nonzero(mask, axis=0) for mask in masks]
            hits.append(np.argwhere(is_hit & is_used) + np.array([start, 0]))
        used, rare, apart, lost = sums
        if (used < MIN_SOUND_SHARE * (used + apart)).any():
            raise BadInputError(
                "Most of a trait's allele frequencies differ from the reference's. Use a reference "
                "of the GWAS's ancestry, and check which allele the frequencies refer to."
            )
        for start in range(0, len(self.unmatched), step):
            beta, se = (field[self.unmatched[start : start + step]] for field in self.fields[:2])
            lost += np.count_nonzero((se > 0) & (np.abs(beta) > critical * se), axis=0)
        row, trait = np.concatenate(hits).T
        counts = {"used": used, "rare_in_reference": rare, "other_frequency": apart}
        table = pd.DataFrame(counts | {"significant_left_out": lost})
        return [row[trait == own] for own in range(traits)], table

    def model(self, region: _Region, ld: LdColumns, *, is_in_sample: bool) -> Stepwise:
        """A region's regression, with nothing yet selected."""
        rows = slice(region.start, region.stop)
        beta, se, n, frequency = self._usable(rows, region.trait)
        ld_error = 1 / self.people
        if is_in_sample:
            ld_error = max(ld_error - 1 / np.nanmax(n), 0)
        else:
            spread = 2 * frequency * (1 - frequency)
            effective = (self._variance(region.trait) / spread - beta**2) / se**2 + 2
            n = np.where(effective > MIN_DF + 2, effective, n)
        windows = np.stack([ld.first[rows], ld.stop[rows]]) - region.start
        ld_error *= self.options.allow_for_ld_error
        return Stepwise(beta / se, n, windows, ld_error, self.options, is_in_sample=is_in_sample)

    def signals(self, region: _Region, model: Stepwise) -> np.ndarray:
        """A row for each: trait, variant, degrees of freedom, LD inflation and `EFFECT_COLUMNS`."""
        rows = region.start + model.chosen
        beta, se, n, _ = self._usable(rows, region.trait)
        effect, error, inflation = model.joint()
        trait, df = np.full(len(rows), region.trait), model.n[model.chosen] - 1 - len(rows)
        return np.column_stack([trait, rows, df, inflation, n, beta, se, effect * se, error * se])

    def _variance(self, trait: int) -> float:
        """The median of what each result implies. It is NaN without frequencies."""
        if trait not in self.variances:
            beta, se, n, frequency = self._usable(
                slice(None, None, 1 + len(self.frequency) // VARIANCE_SAMPLE), trait
            )
            implied = 2 * frequency * (1 - frequency) * (se**2 * (n - 2) + beta**2)
            self.variances[trait] = pd.Series(implied).median()
        return self.variances[trait]

    def _read(self, rows: slice | np.ndarray, traits: slice) -> list[np.ndarray]:
        theirs, is_swapped = self.matches.theirs[rows], self.matches.is_swapped[rows]
        beta, se, n, frequency = (field[theirs, traits] for field in self.fields)
        beta[is_swapped], frequency[is_swapped] = -beta[is_swapped], 1 - frequency[is_swapped]
        return [beta, se, n, frequency]

    def _is_usable(
        self, rows: slice | np.ndarray, beta: np.ndarray, se: np.ndarray, frequency: np.ndarray
    ) -> np.ndarray:
        is_apart = np.abs(frequency - self.frequency[rows, None]) > self.options.max_frequency_gap
        is_apart |= (frequency <= 0) | (frequency >= 1)
        return np.asarray(np.isfinite(beta) & (se > 0) & ~self.is_rare[rows, None] & ~is_apart)

    def _usable(self, rows: slice | np.ndarray, trait: int) -> list[np.ndarray]:
        """One trait's effects, errors, sizes and frequencies, with NaN for what is left out."""
        beta, se, _, frequency = fields = self._read(rows, slice(trait, trait + 1))
        is_usable = self._is_usable(rows, beta, se, frequency)
        return [np.where(is_usable, field.astype(float), np.nan)[:, 0] for field in fields]


def _match(variants: pd.DataFrame, reference: Genotypes, *, is_in_sample: bool) -> matching.Matches:
    if reference.variants["chromosome"].nunique() != 1:
        raise ValueError("The reference must be a view of one chromosome.")
    if reference.n_people < MIN_REFERENCE_PEOPLE:
        raise BadInputError(
            f"The LD reference needs {MIN_REFERENCE_PEOPLE} people for conditional analysis, and "
            "should have thousands. Use a larger one."
        )
    matches = (matching.match_again if is_in_sample else matching.match)(
        variants, reference.variants
    )
    here = (variants["chromosome"] == reference.chromosome).sum()
    matches.require(min(here or len(variants), reference.n_variants), "the statistics")
    return matches


def _regions(trait: int, hits: np.ndarray, ld: LdColumns) -> Iterator[_Region]:
    """The windows of a trait's hits, joined until no variant of one is in LD with another's."""
    if len(hits):
        first, stop = ld.first[hits], ld.stop[hits]
        is_apart = ld.first[first[1:]] >= stop[:-1]
        for ends in zip(first[np.r_[True, is_apart]], stop[np.r_[is_apart, True]], strict=True):
            yield _Region(int(ends[0]), int(ends[1]), trait)


def _batches(regions: list[_Region]) -> Iterator[list[_Region]]:
    """Neighbours go together, so that they share their reads of the reference."""
    number = np.cumsum([region.stop - region.start for region in regions]) // BATCH_VARIANTS
    for own in np.unique(number):
        yield [regions[k] for k in np.flatnonzero(number == own)]


def _run_together(regions: list[_Region], models: list[Stepwise], ld: LdColumns) -> None:
    """Take a step in every region, then fetch the LD that they all wait for in one pass."""
    runs = [model.select() for model in models]
    waiting = {k: j for k, run in enumerate(runs) if (j := next(run, None)) is not None}
    while waiting:
        asked, waiting = {k: regions[k].start + j for k, j in waiting.items()}, {}
        columns = ld.of(asked.values())
        for k, variant in asked.items():
            with suppress(StopIteration):
                waiting[k] = runs[k].send(columns[variant])


def _table(found: np.ndarray, traits: Sequence[str], variants: pd.DataFrame) -> pd.DataFrame:
    found = found[np.lexsort((found[:, 1], found[:, 0]))]
    trait, row, df, inflation = found[:, :4].T
    table = variants[VARIANT_COLUMNS].take(row.astype(int)).reset_index(drop=True)
    table.insert(0, "trait", pd.Series(np.array(traits)[trait.astype(int)], dtype="str"))
    table[EFFECT_COLUMNS] = found[:, 4:]
    for kind, own in (("", table["n"].to_numpy() - 2), ("joint_", df)):
        t = (table[f"{kind}beta"] / table[f"{kind}standard_error"]).to_numpy()
        table[f"{kind}neg_log_10_p_value"] = log10_p(t, own).astype(float)
    return table.assign(ld_inflation=inflation)


def _warn(counts: pd.DataFrame) -> None:
    if counts["significant_left_out"].any():
        log.warning(
            "Some significant variants cannot be signals, since the LD reference lacks them, or "
            "has them too rarely or at another frequency."
        )
    if counts["limited_regions"].any():
        log.warning(
            "The LD reference is too small to tell whether some regions hold further signals, so "
            "those are not reported. Use a larger reference to find out."
        )
