"""Lining up genotypes with tables about people, by id."""

import logging
from collections.abc import Mapping, Sequence

import pandas as pd

from oculomics.cohort.ids import among, match_samples
from oculomics.errors import BadInputError
from oculomics.genetics.genotypes import Genotypes

log = logging.getLogger(__name__)


def shared_people(views: Sequence[Genotypes], tables: Mapping[str, pd.DataFrame]) -> pd.Series:
    """Those in every genotype file and every named table, in the first file's order."""
    people = views[0].participant_ids
    for name, table in tables.items():
        listed = pd.Series(table.index, dtype="str")
        people = people[match_samples(people, listed, views[0].path.name, name)]
    for view in {view.path: view for view in views}.values():
        if view.participant_ids is not views[0].participant_ids or not tables:
            kept = view.participant_ids[among(view.participant_ids, people)]
            if len(twice := kept[kept.duplicated()]):
                raise BadInputError(
                    f"{view.path.name} has {len(twice):,} duplicate ids. Keep one sample for each "
                    "person.",
                    details="\n".join(twice),
                )
            people = people[among(people, kept)]
    if people.empty:
        raise BadInputError("Nobody is in every genotype file. Check that they belong together.")
    log.info("Using %s of %s genotyped people", f"{len(people):,}", f"{views[0].n_people:,}")
    return people
