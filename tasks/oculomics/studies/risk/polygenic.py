"""The study's GWAS: the disease in ten training folds, then every IDP in five.

A table of traits has a row for each development person: `participant_id`, `fold`, `is_case`, the
IDPs under `idp:` names and the GWAS covariates under `covariate:` names.
"""

from collections.abc import Iterator, Sequence
from dataclasses import dataclass

import numpy as np
import pandas as pd

from oculomics.cohort.folds import FOLDS, PAIRED, TEST, Roles, roles
from oculomics.errors import BadInputError
from oculomics.evaluation.discrimination import Placements
from oculomics.genetics.null_models import Panel, linear_panel, logistic_panel, orthonormal_basis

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


def panels(traits: pd.DataFrame) -> list[Panel]:
    """The null models of every test, each on its own training people."""
    covariates, idps = _columns(traits, "covariate:"), _columns(traits, "idp:")
    disease = traits[[DISEASE]].to_numpy(np.float32)
    every = list(batches(FOLDS + PAIRED * idps.shape[1]))
    masked = [np.where(b.roles(traits).fit[:, None], disease, np.nan) for b in every[:FOLDS]]
    result = [logistic_panel(np.hstack(masked), covariates)]
    if idps.size:
        masked = [np.where(b.roles(traits).fit[:, None], idps, np.nan) for b in every[FOLDS:]]
        result.append(linear_panel(np.hstack(masked), covariates))
    return result


def merit(traits: pd.DataFrame, batch: Batch, scores: np.ndarray) -> np.ndarray:
    """`tests x p` from the tuning people's `people x tests x p` scores, adjusted for covariates.

    It is the AUC for the disease, and the correlation for an IDP.
    """
    people = traits[batch.roles(traits).tune]
    covariates = _columns(people, "covariate:")
    if batch.is_disease:
        is_case = people[DISEASE].to_numpy()
        adjusted = _residuals(scores[:, 0], covariates)
        return np.array([[Placements.of(column, is_case).cases.mean() for column in adjusted.T]])
    result = np.zeros(scores.shape[1:])
    for test, trait in enumerate(_columns(people, "idp:").T):
        if (known := ~np.isnan(trait)).any():
            both = _residuals(
                np.column_stack([trait[known], scores[known, test]]), covariates[known]
            )
            both /= np.maximum(np.linalg.norm(both, axis=0), 1e-30)
            result[test] = both[:, 0] @ both[:, 1:]
    return result


def _columns(traits: pd.DataFrame, prefix: str) -> np.ndarray:
    return traits.filter(regex=f"^{prefix}").to_numpy(float)


def _residuals(values: np.ndarray, covariates: np.ndarray) -> np.ndarray:
    basis = orthonormal_basis(covariates)
    if 2 * basis.shape[1] > len(basis):  # Too few people to adjust; just centre.
        basis = basis[:, :0]
        values = values - values.mean(axis=0)
    residuals: np.ndarray = values - basis @ (basis.T @ values)
    return residuals
