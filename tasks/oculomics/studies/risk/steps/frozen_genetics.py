"""A frozen version's polygenic scores, on this release's genotypes."""

from typing import TYPE_CHECKING

from oculomics.errors import BadInputError
from oculomics.runtime import bundles
from oculomics.runtime.artifacts import AggregateOut, Folder, In, Out, Record, Table
from oculomics.runtime.step import Size, step
from oculomics.studies.intake.steps.genotypes import fileset
from oculomics.studies.risk.versions.choice import Choice
from oculomics.studies.risk.versions.shelf import Versions

if TYPE_CHECKING:
    import pandas as pd


@step(image="genetics", size=Size.LARGE)
def apply_genetics(
    chosen: In[Record],
    cohort: In[Table],
    genotypes: dict[str, In[Folder]],
    versions: Versions,
    predictors: Out[Folder],
    choice: AggregateOut[Record],
) -> None:
    """Match the version's variants to the genotypes, and give every polygenic score."""
    from oculomics.cohort.folds import routed
    from oculomics.studies.risk.frozen_scores import FrozenScores

    wanted, tables = Choice.read(chosen), dict[str, "pd.DataFrame"]()
    if wanted.name:
        version = versions.shelf.open(wanted.name)
        people = routed(cohort.read(), len(version.manifest.ledger))
        frozen = FrozenScores.open(version, version.manifest.definition["genetics.scores"])
        try:
            tables, accounts = frozen.apply(people, map(fileset, genotypes.values()))
            wanted = wanted.noting(*accounts)
        except BadInputError as error:
            wanted = wanted.refused(str(error))
    bundles.write(predictors.path, tables)
    wanted.write(choice)
