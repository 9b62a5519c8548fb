"""What each person is to each fold's model, and how those models' scores are put together.

Everyone has a `fold`: 0 to 9 for development people, and `TEST` for the rest. A stage with five
models pairs the ten folds.
"""

from dataclasses import dataclass

import numpy as np
import pandas as pd

FOLDS = 10
PAIRED = 5
TEST = -1


@dataclass(frozen=True)
class Roles:
    """Masks over people, for one model. Test people have no role."""

    fit: np.ndarray
    tune: np.ndarray
    """Inner validation: early stopping and the choice of hyperparameters."""
    held_out: np.ndarray


def model_of(fold: np.ndarray, models: int) -> np.ndarray:
    """Which of a stage's models held each fold out. `TEST` stays negative."""
    model: np.ndarray = fold // (FOLDS // models)
    return model


def roles(fold: np.ndarray, model: int, models: int) -> Roles:
    """Hold out the model's own folds, tune on the next fold, and fit on the rest."""
    held_out = model_of(fold, models) == model
    tune = fold == (model + 1) * (FOLDS // models) % FOLDS
    return Roles(fit=(fold != TEST) & ~held_out & ~tune, tune=tune, held_out=held_out)


def passes(fold: np.ndarray) -> tuple[np.ndarray, np.ndarray]:
    """The person and the fold of each pass through the models.

    A development person makes one pass, through the models that held them out. A test person makes
    ten, one through each fold's models.
    """
    is_test = fold == TEST
    person = np.repeat(np.arange(len(fold)), np.where(is_test, FOLDS, 1))
    through = fold[person]
    through[is_test[person]] = np.tile(np.arange(FOLDS), int(is_test.sum()))
    return person, through


def cross_fitted(
    people: pd.DataFrame, scores: np.ndarray, names: list[str], scalers: pd.DataFrame | None = None
) -> tuple[pd.DataFrame, pd.DataFrame]:
    """Each pass's standardised scores, and the scalers, from `people x models x names` raw scores.

    Each model's scores are standardised, without labels, on the people it held out, which puts
    all the models on one scale. Given the scalers of an earlier call, it uses those instead.
    `people` has `participant_id` and `fold`.
    """
    fold, models = people["fold"].to_numpy(), scores.shape[1]
    scalers = _scalers(fold, scores, names) if scalers is None else scalers
    mean, sd = (scalers[name].to_numpy().reshape(scores.shape[1:]) for name in ("mean", "sd"))
    person, through = passes(fold)
    model = model_of(through, models)
    values = ((scores[person, model] - mean[model]) / sd[model]).astype(np.float32)
    keys = pd.DataFrame({"participant_id": people["participant_id"].array.take(person)})
    return keys.assign(fold=through).join(pd.DataFrame(values, columns=names)), scalers


def routed(cohort: pd.DataFrame, ledger_batches: int) -> pd.DataFrame:
    """The cohort as models trained on the ledger's first batches must see it.

    Whoever was dealt later `is_new`. No model saw them, so they pass through all, like test people.
    """
    is_new = cohort["ledger_batch"] > ledger_batches
    return cohort.assign(is_new=is_new, fold=cohort["fold"].mask(is_new, TEST))


def _scalers(fold: np.ndarray, scores: np.ndarray, names: list[str]) -> pd.DataFrame:
    models = scores.shape[1]
    held_out = [scores[model_of(fold, models) == model, model] for model in range(models)]
    mean = np.stack([own.mean(axis=0, dtype=np.float64) for own in held_out])
    sd = np.stack([own.std(axis=0, dtype=np.float64) for own in held_out])
    sd[sd == 0] = 1
    index = pd.MultiIndex.from_product([range(models), names], names=["model", "name"])
    return pd.DataFrame({"mean": mean.ravel(), "sd": sd.ravel()}, index=index).reset_index()
