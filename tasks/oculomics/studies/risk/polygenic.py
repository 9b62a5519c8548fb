"""The study's GWAS: the disease in ten training folds, then every IDP in five.

A table of traits has a row for each development person: `participant_id`, `fold`, `is_case`, the
IDPs under `idp:` names and the GWAS covariates under `covariate:` names.
"""

from collections.abc import Iterator, Sequence
from dataclasses import dataclass
from pathlib import Path

import numpy as np
import pandas as pd

from oculomics.cohort.folds import FOLDS, PAIRED, TEST, Roles, cross_fitted, roles
from oculomics.errors import BadInputError
from oculomics.evaluation.discrimination import Placements
from oculomics.genetics.adjustment import Adjustment
from oculomics.genetics.traits import Traits
from oculomics.genetics.tuning import adjusted, correlations
from oculomics.studies.risk.features import IDS_PROXY

DISEASE = "is_case"
MIN_WITHIN_BATCH = 0.1
"""The least share of the outcome's variance that must remain within genotyping batches."""


@dataclass(frozen=True)
class Batch:
    """The tests that one fold's people train."""

    model: int
    models: int
    tests: slice

    @property
    def is_disease(self) -> bool:
        """As against the IDPs."""
        return self.models == FOLDS

    def roles(self, people: pd.DataFrame) -> Roles:
        """Who fits these tests, who chooses their p, and who is scored."""
        return roles(people["fold"].to_numpy(), self.model, self.models)


def batches(tests: int) -> Iterator[Batch]:
    """The layout of the tests, which is that of every array of results."""
    for model in range(FOLDS):
        yield Batch(model, FOLDS, slice(model, model + 1))
    idps = (tests - FOLDS) // PAIRED
    for model in range(PAIRED if idps else 0):
        yield Batch(model, PAIRED, slice(FOLDS + model * idps, FOLDS + (model + 1) * idps))


def name_tests(idps: Sequence[str]) -> pd.DataFrame:
    """Each test's `trait` and `model`."""
    rows = [(DISEASE, model) for model in range(FOLDS)]
    rows += [(name, model) for model in range(PAIRED) for name in idps]
    return pd.DataFrame(rows, columns=["trait", "model"])


def gather(
    cohort: pd.DataFrame, idps: pd.DataFrame, participants: pd.DataFrame, components: pd.DataFrame
) -> pd.DataFrame:
    """The table of traits. Test people are left out here, so nothing downstream can see them."""
    people = cohort.loc[cohort["fold"] != TEST, ["participant_id", "fold", DISEASE]]
    people = people.set_index("participant_id")
    known = participants.set_index("participant_id").loc[people.index]
    by_batch = people[DISEASE].groupby(known["batch"], dropna=False).transform("mean")
    if (people[DISEASE] - by_batch).var() < MIN_WITHIN_BATCH * people[DISEASE].var():
        raise BadInputError(
            "Cases and controls were genotyped in different batches, so a GWAS cannot tell the "
            "disease from the batch. Set `genetics: null`, or add people who bridge the batches."
        )
    covariates = pd.concat(
        [
            known["age"],
            known["sex"].map({"female": 0.0, "male": 1.0}),
            pd.get_dummies(known["batch"], prefix="batch", dtype=bool),
            components.set_index("participant_id").loc[people.index],
        ],
        axis=1,
    )
    measures = idps.set_index("participant_id").add_prefix("idp:")
    return people.join(measures).join(covariates.add_prefix("covariate:")).reset_index()


def by_test(traits: pd.DataFrame) -> Traits:
    """A trait for every test, which is blank for all but that test's training people."""
    disease, idps = traits[[DISEASE]].to_numpy(float), _columns(traits, "idp:")
    values = np.full((len(traits), FOLDS + PAIRED * idps.shape[1]), np.nan, np.float32)
    for batch in batches(values.shape[1]):
        fit = batch.roles(traits).fit
        values[fit, batch.tests] = (disease if batch.is_disease else idps)[fit]
    return Traits(values, np.arange(values.shape[1]) < FOLDS, _columns(traits, "covariate:"))


def merit(traits: pd.DataFrame, batch: Batch, scores: np.ndarray) -> np.ndarray:
    """`tests x p` from the tuning people's `people x tests x p` scores, adjusted for covariates.

    It is the AUC for the disease, and the correlation for an IDP.
    """
    people = traits[batch.roles(traits).tune]
    covariates = _columns(people, "covariate:")
    if batch.is_disease:
        is_case = people[DISEASE].to_numpy()
        columns = adjusted(scores[:, 0], covariates).T
        return np.array([[Placements.of(column, is_case).cases.mean() for column in columns]])
    return correlations(scores, _columns(people, "idp:"), covariates)


def without_ancestry(
    scores: np.ndarray, people: pd.DataFrame, components: pd.DataFrame | None, keep_in: Path
) -> np.ndarray:
    """Everyone's scores, adjusted by models of the development people, if components are given."""
    if components is None:
        return scores
    ancestry = components.set_index("participant_id").loc[people["participant_id"]].to_numpy(float)
    is_typical = (people["fold"] != TEST).to_numpy()
    adjustment = Adjustment.fit(scores[is_typical], ancestry[is_typical])
    adjustment.save(keep_in)
    return adjustment.apply(scores, ancestry)


def as_predictors(
    people: pd.DataFrame,
    sums: np.ndarray,
    idps: Sequence[str],
    has_ids: bool,
    scalers: pd.DataFrame | None = None,
) -> tuple[dict[str, pd.DataFrame], pd.DataFrame]:
    """The predictors' tables from `people x tests` sums, and their scalers, unless given them."""
    of_ids = [IDS_PROXY] * has_ids
    names = [*idps, *of_ids]
    given = (None, None) if scalers is None else (scalers.iloc[:FOLDS], scalers.iloc[FOLDS:])
    disease, disease_scalers = cross_fitted(people, sums[:, :FOLDS, None], ["prs"], given[0])
    by_model = sums[:, FOLDS:].reshape(len(people), PAIRED, len(names))
    proxies, proxy_scalers = cross_fitted(people, by_model, names, given[1])
    tables = {
        "prs": disease,
        "igs": proxies.drop(columns=of_ids),
        IDS_PROXY: proxies.drop(columns=list(idps)),
    }
    return tables, pd.concat([disease_scalers, proxy_scalers])


def as_outside_predictor(
    people: pd.DataFrame, sums: np.ndarray, name: str, scalers: pd.DataFrame | None = None
) -> tuple[pd.DataFrame, pd.DataFrame]:
    """The same for one outside score, which is standardised on the development people."""
    if scalers is None:
        typical = sums[people["fold"] != TEST, 0].astype(float)
        scalers = pd.DataFrame({"mean": [typical.mean()], "sd": [typical.std() or 1.0]})
    standardised = (sums[:, 0].astype(float) - scalers["mean"].item()) / scalers["sd"].item()
    return people[["participant_id"]].assign(**{name: standardised}), scalers


def _columns(traits: pd.DataFrame, prefix: str) -> np.ndarray:
    return traits.filter(regex=f"^{prefix}").to_numpy(float)
