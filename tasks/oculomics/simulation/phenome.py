"""Traits, metabolites, diagnoses and deaths, as columns of an export."""

import numpy as np
import pandas as pd

from oculomics.release.ukb import fields
from oculomics.simulation.biology import AGE_SD, MEAN_AGE
from oculomics.simulation.links import CLUSTERS, HAZARDS, Cluster, Hazard

REPEAT_DAYS, YEAR_DAYS = 1461, 365.25
RECORDS_END = np.datetime64("2023-10-31")
"""Later than the censoring date, as real records run on past the day when they are complete."""
YEARS_BEFORE = 8
"""How long people were at risk before their first visit."""
DEATHS_PER_YEAR, LOSSES_PER_YEAR = 0.007, 0.002
ATTENDANCE = {"eye": (0.98, 0.05), "baseline": (0.97, 0.97), "imaging": (0.85, 0.05)}
ATTENDANCE |= {"nmr": (0.95, 0.05)}
"""Among people with retinal images, and among the others."""
SPECIAL_SHARE = 0.015
SPECIAL_DATES = np.array(
    ["1900-01-01", "1901-01-01", "1902-02-02", "1903-03-03", "2037-07-07"], "datetime64[D]"
)
ZERO_IF_FAILED = {22671, 22674, 22677, 6348, 6350}
TWO_READINGS = {4079, 4080, 5085, 5086}
NEVER = np.datetime64("NaT", "D")

Columns = dict[str, np.ndarray]


def draw_phenome(
    people: pd.DataFrame, first_visit: np.ndarray, rng: np.random.Generator
) -> tuple[Columns, Columns]:
    """The date of the imaging visit with the age at it, and then everything else."""
    count, is_scanned = len(people), people["is_scanned"].to_numpy()
    eye_visit = np.where(is_scanned, people["scan_visit"], 0)
    last_seen = first_visit + eye_visit * REPEAT_DAYS
    death = _wait(last_seen, DEATHS_PER_YEAR * 2 ** people["ageing"].to_numpy(), rng)
    loss = _wait(last_seen, np.full(count, LOSSES_PER_YEAR), rng)
    end = np.minimum(np.minimum(death, loss), RECORDS_END)
    columns = {
        f"p{fields.DEATH}_i0": np.where(death == end, death, NEVER),
        f"p{fields.LOSS}": np.where(loss == end, loss, NEVER),
    }
    for hazard in HAZARDS.values():
        columns[f"p{hazard.field}"] = _first_occurrence(people, hazard, first_visit, end, rng)

    imaged_on = np.datetime64("2014-08-01") + rng.integers(2000, size=count)
    attends = {
        session: rng.random(count) < np.where(is_scanned, *shares)
        for session, shares in ATTENDANCE.items()
    }
    attends["imaging"] &= imaged_on < end
    visits = {session: {2 if session == "imaging" else 0: who} for session, who in attends.items()}
    visits["eye"] = {visit: attends["eye"] & (eye_visit == visit) for visit in (0, 1)}
    for cluster in CLUSTERS:
        for visit, who in visits[cluster.session].items():
            for name, values in _readings(people, cluster, visit, who, rng).items():
                columns[name] = np.full(count, np.nan)
                columns[name][who] = values
    age = people["age"].to_numpy() + (imaged_on - first_visit).astype(int) // YEAR_DAYS
    return {
        f"p{fields.AGE}_i2": np.where(attends["imaging"], age, np.nan),
        f"p{fields.VISIT_DATE}_i2": np.where(attends["imaging"], imaged_on, NEVER),
    }, columns


def _cause(people: pd.DataFrame, name: str | None) -> np.ndarray:
    """Centred on 0."""
    return people[name].to_numpy() - MEAN_AGE * (name == "age") if name else np.zeros(len(people))


def _wait(start: np.ndarray, per_year: np.ndarray, rng: np.random.Generator) -> np.ndarray:
    days: np.ndarray = start + np.ceil(rng.exponential(YEAR_DAYS / per_year)).astype(int)
    return days


def _first_occurrence(
    people: pd.DataFrame,
    hazard: Hazard,
    first_visit: np.ndarray,
    end: np.ndarray,
    rng: np.random.Generator,
) -> np.ndarray:
    rate = hazard.per_year * hazard.ratio ** _cause(people, hazard.cause)
    onset = _wait(first_visit - round(YEARS_BEFORE * YEAR_DAYS), rate, rng)
    is_special = rng.random(len(people)) < SPECIAL_SHARE
    written = np.where(is_special, rng.choice(SPECIAL_DATES, len(people)), onset)
    return np.where(onset <= end, written, NEVER)


def _readings(
    people: pd.DataFrame, cluster: Cluster, visit: int, who: np.ndarray, rng: np.random.Generator
) -> Columns:
    """For the people who attended."""
    count = int(who.sum())
    planted = cluster.effect * _cause(people, cluster.cause)[who]
    rest = 1 - (cluster.effect * (AGE_SD if cluster.cause == "age" else 1)) ** 2
    common = planted + rng.normal(0, np.sqrt(rest * cluster.shared), count)
    columns: Columns = {}
    for field, (mean, sd) in cluster.scales.items():
        values = mean + sd * (common + rng.normal(0, np.sqrt(rest * (1 - cluster.shared)), count))
        if field in ZERO_IF_FAILED:
            values[rng.random(count) < 0.03] = 0
        if field in TWO_READINGS:
            error = rng.normal(0, sd / 4, count)
            readings = {"_a0": values + error, "_a1": values - error}
        else:
            readings = {"": values}
        columns |= {f"p{field}_i{visit}{array}": each.round(4) for array, each in readings.items()}
    return columns
