"""A frozen version's polygenic scores, on this release's genotypes."""

from typing import TYPE_CHECKING

from oculomics.errors import BadInputError
from oculomics.runtime.artifacts import AggregateOut, Folder, In, Out, Record, Table
from oculomics.runtime.step import Size, step
from oculomics.studies.intake.steps.genotypes import fileset
from oculomics.studies.risk import bundles
from oculomics.studies.risk.versions import layout
from oculomics.studies.risk.versions.choice import Choice
from oculomics.studies.risk.versions.shelf import Version, Versions

if TYPE_CHECKING:
    from pathlib import Path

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

    wanted, tables = Choice.read(chosen), dict[str, "pd.DataFrame"]()
    if wanted.name:
        version = versions.shelf.open(wanted.name)
        people = routed(cohort.read(), len(version.manifest.ledger))
        outside = version.manifest.definition["genetics.scores"]
        folders = {"prs": version.fetch(layout.GENETICS)}
        folders |= {name: version.fetch(f"{layout.OUTSIDE}/{name}") for name in outside}
        loadings = Table(version.fetch(layout.LOADINGS))
        try:
            tables, accounts = _score(version, folders, loadings, people, genotypes)
            wanted = wanted.noting(*accounts)
        except BadInputError as error:
            wanted = wanted.refused(str(error))
    bundles.write(predictors.path, tables)
    wanted.write(choice)


def _score(
    version: Version,
    folders: "dict[str, Path]",
    loadings: Table,
    people: "pd.DataFrame",
    genotypes: dict[str, Folder],
) -> "tuple[dict[str, pd.DataFrame], list[str]]":
    from oculomics.cohort.folds import FOLDS
    from oculomics.genetics.adjustment import Adjustment
    from oculomics.genetics.ancestry import project_again
    from oculomics.genetics.frozen import Weights, apply_weights
    from oculomics.genetics.genotypes import Genotypes
    from oculomics.studies.risk.polygenic import as_outside_predictor, as_predictors

    views = [Genotypes.open(fileset(f), people["participant_id"]) for f in genotypes.values()]
    tables: dict[str, pd.DataFrame] = {}
    settings, accounts, components = version.manifest.settings, [], None
    if settings["genetics"]["adjust_ancestry"]:
        components = project_again(views, loadings.read(), "the frozen principal components")
    for name, folder in folders.items():
        title = "the frozen PRS" if name == "prs" else f"the frozen score {name}"
        weights = Weights.load_all(folder / layout.WEIGHTS)
        sums, account = apply_weights(weights, views, title, main=slice(FOLDS))
        accounts += [account] if account else []
        if components is not None:
            sums = Adjustment.load(folder / layout.ADJUSTMENT).apply(sums, components)
        scalers = Table(folder / layout.SCALERS).read()
        if name == "prs":
            has_ids = settings["genetics"]["ids_igs"]
            own, _ = as_predictors(people, sums, settings["idps"], has_ids, scalers)
            tables |= {n: table for n, table in own.items() if table.columns[2:].size}
        else:
            tables[name], _ = as_outside_predictor(people, sums, name, scalers)
    return tables, accounts
