"""`oculomics gwas`: from genotypes and a table of traits to summary statistics."""

import logging
import zlib
from collections.abc import Collection, Iterable, Iterator, Sequence
from pathlib import Path
from typing import Literal

import numpy as np
import pandas as pd

from oculomics.analyses import engines, outputs
from oculomics.analyses.people import shared_people
from oculomics.errors import BadInputError
from oculomics.genetics.gwas import Associations
from oculomics.genetics.null_models import MIN_RESIDUAL_DF
from oculomics.genetics.opening import open_chromosomes
from oculomics.genetics.options import Gwas
from oculomics.genetics.traits import Traits
from oculomics.release.traits import read_covariates, read_traits

MIN_CASES = 10

log = logging.getLogger(__name__)


def gwas(
    genotypes: Sequence[Path],
    phenotypes: Path,
    out: Path,
    *,
    covariates: Path | None = None,
    options: Gwas = Gwas(),  # noqa: B008
    array_genotypes: Sequence[Path] = (),
    file_format: Literal["parquet", "gwas-ssf"] = "parquet",
    categorical: Collection[str] = (),
    quantitative: bool = False,
) -> None:
    """Test every trait in a table against every autosomal variant, and write into a folder.

    The two-step model's first step uses `array_genotypes`, or else the variants that are tested.
    People with a blank covariate are left out.
    """
    values = read_traits(phenotypes, quantitative=quantitative)
    tables = {phenotypes.name: values}
    adjusting = values.iloc[:, :0]
    if covariates:
        adjusting = read_covariates(covariates, categorical)
        tables[f"the complete rows of {covariates.name}"] = adjusting.dropna()
    if array_genotypes and options.model != "two-step":
        raise BadInputError("Array genotypes are for the two-step model. Add --model two-step.")
    with outputs.staged(out) as (results, scratch):
        tested = open_chromosomes(genotypes, scratch)
        array = open_chromosomes(array_genotypes, scratch) if array_genotypes else tested
        people = shared_people([*tested, *array], tables)
        traits = _traits(_rows(values, people), _rows(adjusting, people), quantitative)
        names, analysis = list(values.columns), _fingerprint(traits, values.columns, options)
        files = [f"chr{each.chromosome}.parquet" for each in tested]
        files = files if file_format == "parquet" else outputs.file_names(names, ".tsv.gz")
        targets = [out / file for file in files]
        outputs.check_targets(targets, [*genotypes, *array_genotypes], [phenotypes, covariates])
        outputs.check_leftovers(targets, out, analysis)
        first_step = scratch / "first-step" if options.model == "two-step" else None
        if first_step:
            first_step.mkdir()
            array = [each.of_people(people) for each in array]
            engines.fit_first_step(array, traits, options, first_step)
        tested = [each.of_people(people) for each in tested]
        found = engines.associate(tested, traits, options, first_step, scratch)
        found = _followed(found, sum(each.n_variants for each in tested), names)
        if file_format == "parquet":
            outputs.write_parquet(found, names, results, analysis)
        else:
            outputs.write_gwas_ssf(found, names, results)


def _fingerprint(traits: Traits, names: pd.Index, options: Gwas) -> str:
    """Enough to tell one analysis from another by accident, and quick for hundreds of traits."""
    parts = (
        repr([*names, options]).encode(),
        traits.values.tobytes("A"),
        traits.covariates.tobytes(),
    )
    return "".join(f"{zlib.crc32(part):08x}" for part in parts)


def _rows(table: pd.DataFrame, people: pd.Series) -> pd.DataFrame:
    return table if table.index.array.equals(people.array) else table.loc[people]


def _traits(values: pd.DataFrame, covariates: pd.DataFrame, quantitative: bool) -> Traits:
    y = values.to_numpy(float)
    n, cases, controls = ((~np.isnan(y)).sum(axis=0), (y == 1).sum(axis=0), (y == 0).sum(axis=0))
    is_binary = (cases + controls == n) & (not quantitative)
    least = covariates.shape[1] + 1 + MIN_RESIDUAL_DF
    for is_bad, fault in (
        (n < least, f"values for fewer than {least} genotyped people"),
        (np.fmin.reduce(y) == np.fmax.reduce(y), "the same value for everyone"),
        (
            is_binary & (np.minimum(cases, controls) < MIN_CASES),
            f"under {MIN_CASES} cases or controls",
        ),
        (values.columns.isin(covariates.columns), "the name of a covariate"),
    ):
        if is_bad.any():
            names = ", ".join(values.columns[is_bad])
            raise BadInputError(f"These traits have {fault}: {names}. Remove them from the table.")
    log.info("Testing %d quantitative and %d binary traits", (~is_binary).sum(), is_binary.sum())
    return Traits(y, is_binary, covariates.to_numpy(float))


def _followed(
    results: Iterable[Associations], total: int, traits: list[str]
) -> Iterator[Associations]:
    done, skipped = 0, np.zeros(len(traits), int)
    for block in results:
        yield block
        before, done = done, done + len(block.variants)
        skipped += np.isnan(block.beta).sum(axis=0)
        if 10 * done // total > 10 * before // total:
            log.info("Tested %s of %s variants", f"{done:,}", f"{total:,}")
    if lost := ", ".join(np.array(traits)[skipped == total]):
        message = f"No variant could be tested for {lost}. Do the covariates explain all of it?"
        if (skipped == total).all():
            raise BadInputError(message)
        log.warning("%s", message)
    if count := skipped[skipped < total].sum():
        log.info("%s tests were skipped, for too few minor alleles or no variation", f"{count:,}")
