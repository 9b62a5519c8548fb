"""Genotypes in any format, opened as one view for each autosome."""

import logging
import re
from collections.abc import Sequence
from dataclasses import replace
from pathlib import Path

import numpy as np
import pandas as pd

from oculomics.errors import BadInputError
from oculomics.genetics.genotypes import Genotypes
from oculomics.genetics.plink2 import Source, plink2

log = logging.getLogger(__name__)


def open_chromosomes(paths: Sequence[Path], scratch: Path) -> list[Genotypes]:
    """Biallelic variants in order of position, from files or prefixes with distinct chromosomes.

    `.bed` and `.pgen` files are read in place. plink2 converts the rest into `scratch`.
    """
    views: dict[int, Genotypes] = {}
    for path in paths:
        whole = _open(Source.at(path), scratch)
        chromosome, position = (whole.variants[n].to_numpy() for n in ("chromosome", "position"))
        order = np.lexsort((position, chromosome))
        for rows in np.split(order, 1 + np.flatnonzero(np.diff(chromosome[order]))):
            if not (len(rows) and (number := int(chromosome[rows[0]]))):
                log.info("%s: %s variants off the autosomes are left out", path.name, len(rows))
            elif number in views:
                raise BadInputError(f"Two genotype files hold chromosome {number}. Give one.")
            else:
                views[number] = whole[rows]
    if not views:
        raise BadInputError("The genotypes have no biallelic variant on chromosomes 1 to 22.")
    return [views[number] for number in sorted(views)]


def _open(source: Source, scratch: Path) -> Genotypes:
    path = source.path
    if source.variants and source.sample:
        genotypes = Genotypes.from_files(path, source.variants, source.sample)
        if not genotypes.variants["effect_allele"].str.contains(",", regex=False).any():
            return genotypes
    log.info("Converting %s, without any multi-allelic sites", path.name)
    prefix = scratch / f"converted{len(list(scratch.glob('*.pgen')))}"
    plink2(
        *(*source.flags(), "--max-alleles", 2, "--make-pgen", "erase-phase", "pvar-cols=maybecm"),
        out=prefix,
        doing=f"converting {path.name}",
    )
    genotypes = Genotypes.open(prefix)
    if source.format == "bgen" and not source.sample:
        return replace(genotypes, participant_ids=_without_family(genotypes.participant_ids))
    return genotypes


def _without_family(ids: pd.Series) -> pd.Series:
    """Plink writes `FID_IID` into a BGEN file. That can be undone if each FID is 0 or the IID."""
    own = [re.fullmatch(r"(.+)_\1|0_(.+)", each) for each in ids]
    plain = [found[1] or found[2] for found in own if found]
    return pd.Series(plain, dtype="str") if len(plain) == len(ids) else ids
