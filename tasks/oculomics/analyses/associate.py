"""`oculomics associate`: from tables of features and outcomes to a test of every pair."""

import logging
import re
from collections.abc import Collection
from pathlib import Path
from typing import Literal

import pandas as pd
import pyarrow as pa

from oculomics.analyses import outputs
from oculomics.association.cox import cox_scan
from oculomics.association.multiplicity import correct
from oculomics.association.pearson import pearson_scan
from oculomics.association.welch import welch_scan
from oculomics.cohort.ids import among, near_misses
from oculomics.errors import BadInputError
from oculomics.release.traits import read_covariates, read_traits

MIN_PER_GROUP = 3
FOLLOW_UP = re.compile("(.+)_(time|event)", re.IGNORECASE)

log = logging.getLogger(__name__)


def associate(
    test: Literal["cox", "welch", "pearson"],
    features: Path,
    outcomes: Path,
    out: Path,
    *,
    covariates: Path | None = None,
    categorical: Collection[str] = (),
    outlier_sd: float | None = None,
    min_per_group: int | None = None,
) -> pd.DataFrame:
    """Test every feature against every outcome, among the people in every table, and write it."""
    if covariates and test == "welch":
        raise BadInputError(
            "Welch's test compares two means, and cannot adjust for covariates. "
            "Remove --covariates, or use --test pearson, which can."
        )
    if outlier_sd is not None and test != "pearson":
        raise BadInputError("Only Pearson's test drops outliers. Remove --outlier-sd.")
    if categorical and not covariates:
        raise BadInputError("--categorical names a covariate. Add --covariates.")
    outputs.check_targets([out], [], [features, outcomes, covariates])
    x = read_traits(features, quantitative=True)
    y = read_traits(outcomes, quantitative=test != "welch")
    c = read_covariates(covariates, categorical).dropna() if covariates else None
    others = [(outcomes.name, y)]
    if covariates and c is not None:
        others.append((f"the complete rows of {covariates.name}", c))
    _check_people(features.name, x, others)
    least = min_per_group or MIN_PER_GROUP
    with outputs.staged(out.parent) as (folder, _):
        if test == "cox":
            times, events = _follow_up(y, outcomes.name)
            censored = min_per_group or 0
            results = cox_scan(x, times, events, c, min_per_group=least, min_censored=censored)
        elif test == "welch":
            results = welch_scan(x, y, min_per_group=least)
        else:
            results = pearson_scan(x, y, c, outlier_sd=outlier_sd, min_people=least)
        results = correct(results)
        outputs.write_table(pa.Table.from_pandas(results, preserve_index=False), folder / out.name)
    return results


def _check_people(
    name: str, features: pd.DataFrame, others: list[tuple[str, pd.DataFrame]]
) -> None:
    people = listed = pd.Series(features.index, dtype="str")
    for other, table in others:
        ids = pd.Series(table.index, dtype="str")
        if len(alike := near_misses(listed, ids)):
            raise BadInputError(
                f"{name} has {len(alike):,} ids that match {other} except for letter case or "
                "leading zeros. Write both alike.",
                details="\n".join(alike),
            )
        people = people[among(people, ids)]
        if people.empty:
            raise BadInputError(
                f"Nobody is left from {name} after joining {other}. Use tables of the same "
                "people, with ids written alike."
            )
    log.info("Using %s of the %s people in %s", f"{len(people):,}", f"{len(listed):,}", name)


def _follow_up(table: pd.DataFrame, name: str) -> tuple[pd.DataFrame, pd.DataFrame]:
    """The times and the events, each under its outcome's name."""
    found: dict[str, dict[str, pd.Series]] = {"time": {}, "event": {}}
    for column in table.columns:
        if match := FOLLOW_UP.fullmatch(column):
            found[match[2].lower()][match[1]] = table[column]
        else:
            log.info("Ignoring %s in %s, which is neither a time nor an event", column, name)
    if (unpaired := found["time"].keys() ^ found["event"].keys()) or not found["time"]:
        fault = f"half a pair for {', '.join(sorted(unpaired))}" if unpaired else "no outcome"
        raise BadInputError(
            f"{name} has {fault}. Give each outcome two columns, NAME_time and NAME_event."
        )
    return pd.DataFrame(found["time"]), pd.DataFrame(found["event"])
