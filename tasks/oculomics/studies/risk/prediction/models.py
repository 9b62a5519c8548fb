"""A version's boosted models: which can score whom, and what it makes of them."""

from collections.abc import Iterator, Mapping
from dataclasses import dataclass
from typing import Any

import numpy as np
import pandas as pd
from scipy.special import expit, logit

from oculomics.errors import BadInputError
from oculomics.fusion.attribution import contributions
from oculomics.fusion.boosting import BoostedModel
from oculomics.fusion.crossfit import cross_apply
from oculomics.fusion.encoding import Encoding
from oculomics.runtime.artifacts import Record, Table
from oculomics.studies.risk import passes as lining
from oculomics.studies.risk.features import EMBEDDINGS, FULL, HEADLINE_LEARNER, fullest
from oculomics.studies.risk.prediction.notes import Notes
from oculomics.studies.risk.versions import layout
from oculomics.studies.risk.versions.percentiles import percentile
from oculomics.studies.risk.versions.shelf import Version

ID = "participant_id"
FAR_SD = 6
MODALITIES = frozenset("+".join(FULL.values()).split("+"))


@dataclass(frozen=True)
class Model:
    """One combination of predictors in one population, as its five folds fitted it."""

    population: str
    features: str
    described: list[dict[str, Any]]
    quantiles: pd.DataFrame

    @property
    def predictors(self) -> list[str]:
        """Their names."""
        return self.features.split("+")

    def inputs(self, passes: pd.DataFrame, tables: Mapping[str, pd.DataFrame]) -> pd.DataFrame:
        """A row for each pass, with categories in the letter case that training had."""
        frames = lining.lined_up(passes, {name: tables[name] for name in self.predictors})
        frame = pd.concat(frames.values(), axis=1)
        for column, levels in self._levels().items():
            own = frame[column]
            spelt = own.str.lower().map({level.lower(): level for level in levels})
            frame[column] = own.where(own.isin(levels) | spelt.isna(), spelt)
        return frame

    def obstacles(self, frame: pd.DataFrame) -> Iterator[tuple[str, pd.Series]]:
        """Each reason why a pass cannot be scored, as training showed the model nothing like it."""
        learnt = set.intersection(*(set(each.blanks) for each in self._encodings()))
        is_blank = frame.isna()
        for name in self.predictors:
            own = is_blank.filter(regex=f"^{name}:")
            unlearnt = own.drop(columns=learnt, errors="ignore")
            is_lacking = own.all(axis=1) & (unlearnt.columns.size > 0 or is_blank.all(axis=1))
            yield f"no {name}", is_lacking
            for column, rows in unlearnt.items():
                yield f"{_name(column)} is blank, as it hardly was in training", rows & ~is_lacking
        for column, levels in self._levels().items():
            is_unseen = ~frame[column].isin(levels) & ~is_blank[column]
            yield f"{_name(column)} has a category that training hardly had", is_unseen

    def score(
        self, people: pd.DataFrame, tables: Mapping[str, pd.DataFrame], notes: Notes
    ) -> pd.DataFrame:
        """Their rows of the output, by id."""
        passes = lining.passes_of(people)
        frame = self.inputs(passes, tables)
        fitted = cross_apply(BoostedModel.restore, self.described, frame, passes)
        risk = lining.per_person(passes, expit(fitted.margin))
        modality_of = {column: column.partition(":")[0] for column in frame.columns}
        baseline, parts = contributions(fitted, frame, passes, modality_of)
        ranks = np.empty(len(people))
        is_held_out = (people["split"] == "development").to_numpy()
        for split, rows in ("development", is_held_out), ("test", ~is_held_out):
            reference = self.quantiles["score"][self.quantiles["split"] == split].to_numpy()
            ranks[rows] = percentile(risk.to_numpy()[rows], reference)
        for column, (mean, sd) in self._encodings()[0].numbers.items():
            is_far = (frame[column] - mean).abs() > FAR_SD * sd
            suspect = "the image" if column.startswith(f"{EMBEDDINGS}:") else "its unit"
            note = f"{_name(column)} is far from training's; check {suspect}"
            notes.add(passes[ID][is_far], note)
        is_blank = frame.isna().groupby(passes[ID], sort=False).any()
        names = np.array([*map(_name, frame.columns)])
        return pd.DataFrame(
            {
                "score": risk,
                "percentile": ranks,
                "population": self.population,
                "features": self.features,
                "log_odds": logit(risk),
                "baseline": baseline,
                "blank_inputs": [
                    " ".join(dict.fromkeys(names[row])) or None for row in is_blank.to_numpy()
                ],
            }
        ).join(parts.add_prefix("contribution_"))

    def _encodings(self) -> list[Encoding]:
        return [Encoding(**each["encoding"]) for each in self.described]

    def _levels(self) -> dict[str, set[str]]:
        first, *_ = encodings = self._encodings()
        return {c: {level for each in encodings for level in each.levels[c]} for c in first.levels}


def open_models(
    version: Version, populations: tuple[str, ...], features: str | None
) -> list[Model]:
    """The models to try, best first: a population's headline, then by AUC in development."""
    if layout.QUANTILES not in version.manifest.files:
        raise BadInputError(
            f"The model version {version.name} has no reference for percentiles. Run its study "
            "again with `refresh: retrain`."
        )
    quantiles, metrics = (
        Table(version.fetch(part)).read() for part in (layout.QUANTILES, layout.METRICS)
    )
    metrics = metrics[metrics["learner"] == HEADLINE_LEARNER]
    aucs = metrics.query("metric == 'auc' and split == 'development'")
    models, known = [], dict[str, None]()
    for population in populations:
        described = Record(version.fetch(layout.fusion(population, HEADLINE_LEARNER))).read()
        known |= dict.fromkeys(described)
        if not described:
            continue
        ranked = aucs[aucs["population"] == population].sort_values("value", ascending=False)
        smaller = [name for name in ranked["features"] if {*name.split("+")} <= MODALITIES]
        names = [features] if features else [fullest(population, described), *smaller]
        own = quantiles[quantiles["population"] == population]
        models += [
            Model(population, name, described[name], own[own["features"] == name])
            for name in dict.fromkeys(names)
            if name in described
        ]
    if not models:
        raise BadInputError(
            f"The model version {version.name} has no model {features}. It has {', '.join(known)}."
        )
    return models


def score_people(
    models: list[Model], people: pd.DataFrame, tables: Mapping[str, pd.DataFrame], notes: Notes
) -> pd.DataFrame:
    """Score each person with the first model that can, trying their own `population`'s first."""
    parts = []
    for population, waiting in people.groupby("population"):
        tried = sorted(models, key=lambda model: model.population != population)
        for model in tried:
            lacking = [name for name in model.predictors if name not in tables]
            stopped = {f"no {name}": waiting[ID] for name in lacking}
            if not lacking:
                passes = lining.passes_of(waiting)
                found = model.obstacles(model.inputs(passes, tables))
                stopped = {cause: passes[ID][rows] for cause, rows in found}
            for cause, ids in stopped.items() if model is tried[0] else ():
                notes.add(ids, f"{cause}, so not scored by {model.features}")
            is_stopped = waiting[ID].isin(pd.concat(stopped.values()))
            if not is_stopped.all():
                parts.append(model.score(waiting[~is_stopped], tables, notes))
            if (waiting := waiting[is_stopped]).empty:
                break
        notes.add(waiting[ID], "no score, as no model suits their data")
    if not parts:
        raise BadInputError(
            "\n  ".join(["None of the version's models can score anyone here:", *notes.summary()])
        )
    return pd.concat(parts)


def _name(column: object) -> str:
    """As the user knows it, except that an IDP's genetic proxy is not the IDP."""
    predictor, _, name = str(column).partition(":")
    if predictor == EMBEDDINGS:  # A modality's hundreds of columns come and go together.
        return f"{name.rpartition('_')[0]}_embedding"
    return f"{name} (igs)" if predictor == "igs" else name
