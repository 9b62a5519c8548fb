"""A frozen version's polygenic scores, on any genotypes."""

from collections.abc import Iterable
from dataclasses import dataclass
from pathlib import Path
from typing import Any, Self

import pandas as pd

from oculomics.cohort.folds import FOLDS
from oculomics.genetics.adjustment import Adjustment
from oculomics.genetics.ancestry import project_again
from oculomics.genetics.frozen import Weights, apply_weights
from oculomics.genetics.genotypes import Genotypes
from oculomics.genetics.variants import from_variant_ids
from oculomics.runtime.artifacts import Table
from oculomics.studies.risk.polygenic import as_outside_predictor, as_predictors
from oculomics.studies.risk.versions import layout
from oculomics.studies.risk.versions.shelf import Version


@dataclass(frozen=True)
class FrozenScores:
    """Their files, checked against the manifest."""

    folders: dict[str, Path]
    """Of `prs`, which has the IGSs too, and of each outside score."""
    loadings: Table | None
    """If the scores are adjusted for ancestry."""
    settings: dict[str, Any]

    @classmethod
    def open(cls, version: Version, outside: Iterable[str]) -> Self:
        """With these of its outside scores."""
        folders = {"prs": version.fetch(layout.GENETICS)}
        folders |= {name: version.fetch(f"{layout.OUTSIDE}/{name}") for name in outside}
        loadings, settings = Table(version.fetch(layout.LOADINGS)), version.manifest.settings
        return cls(folders, loadings if settings["genetics"]["adjust_ancestry"] else None, settings)

    def variants(self) -> pd.DataFrame:
        """All that scoring looks for. One may be listed several times."""
        parts = [Weights.load_all(folder / layout.WEIGHTS) for folder in self.folders.values()]
        tables = [part.variants for own in parts for part in own]
        if self.loadings:
            tables.append(from_variant_ids(self.loadings.read()["variant_id"]))
        return pd.concat(tables, ignore_index=True)

    def apply(
        self, people: pd.DataFrame, filesets: Iterable[Path]
    ) -> tuple[dict[str, pd.DataFrame], list[str]]:
        """The predictors' tables, and an account of any variants that are not as they were."""
        views = [Genotypes.open(prefix, people["participant_id"]) for prefix in filesets]
        tables: dict[str, pd.DataFrame] = {}
        accounts, components = [], None
        if self.loadings:
            title = "the frozen principal components"
            components = project_again(views, self.loadings.read(), title)
        for name, folder in self.folders.items():
            title = "the frozen PRS" if name == "prs" else f"the frozen score {name}"
            weights = Weights.load_all(folder / layout.WEIGHTS)
            sums, account = apply_weights(weights, views, title, main=slice(FOLDS))
            accounts += [account] if account else []
            if components is not None:
                sums = Adjustment.load(folder / layout.ADJUSTMENT).apply(sums, components)
            scalers = Table(folder / layout.SCALERS).read()
            if name == "prs":
                has_ids = self.settings["genetics"]["ids_igs"]
                own, _ = as_predictors(people, sums, self.settings["idps"], has_ids, scalers)
                tables |= {n: table for n, table in own.items() if table.columns[2:].size}
            else:
                tables[name], _ = as_outside_predictor(people, sums, name, scalers)
        return tables, accounts
