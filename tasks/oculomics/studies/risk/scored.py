"""One model version's scores of one release: all that the results are worked out from."""

from collections.abc import Mapping
from dataclasses import dataclass
from pathlib import Path
from typing import TYPE_CHECKING, Self

from oculomics.runtime import bundles
from oculomics.runtime.artifacts import Table

if TYPE_CHECKING:
    import pandas as pd

MEASURED = ("prs", "ids", "idps", "igs", "biobank_prs", "slice")
"""The predictors that are also measured alone."""


@dataclass(frozen=True)
class Scored:
    """The scores and SHAP shares have a table for each population and learner."""

    counted: "Table | pd.DataFrame"
    """The rows of the cohort that metrics may count."""
    scores: "Mapping[str, Table | pd.DataFrame]"
    shares: "Mapping[str, Table | pd.DataFrame]"
    predictors: "Mapping[str, Table | pd.DataFrame]"

    def save(self, folder: Path) -> None:
        """As one bundle."""
        measured = {name: table for name, table in self.predictors.items() if name in MEASURED}
        bundles.write(
            folder,
            {"counted": self.counted}
            | bundles.under("scores/", self.scores)
            | bundles.under("shares/", self.shares)
            | bundles.under("predictors/", measured),
        )

    @classmethod
    def load(cls, folder: Path) -> Self:
        """Without reading any table yet."""
        groups = (bundles.read(folder, f"{name}/") for name in ("scores", "shares", "predictors"))
        return cls(bundles.read(folder)["counted"], *groups)
