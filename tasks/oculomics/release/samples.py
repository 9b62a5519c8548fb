"""Checking genotype files' lists of samples before anything is imported."""

import hashlib
from collections.abc import Collection
from pathlib import Path

import pandas as pd

from oculomics.cohort.ids import match_samples, read_sample_ids
from oculomics.errors import BadInputError
from oculomics.release.manifest import Release
from oculomics.release.problems import Problem


def check_samples(
    release: Release,
    chromosomes: Collection[int],
    participant_ids: pd.Series,
    problems: list[Problem],
) -> None:
    """Ids that lie inside a VCF or BGEN file are checked when it is imported."""
    paths = filter(Path.is_file, map(release.fetch, release.sample_files(chromosomes)))
    # The chromosomes usually have identical lists.
    for path in {hashlib.sha256(path.read_bytes()).digest(): path for path in paths}.values():
        try:
            match_samples(read_sample_ids(path), participant_ids, path.name)
        except BadInputError as error:
            rows = tuple(error.details.splitlines())
            problems.append(Problem("The genotypes", "faulty sample ids", str(error), rows))
