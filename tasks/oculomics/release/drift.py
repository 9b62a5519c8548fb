"""A release's aggregate profile, and how it differs from the previous release's."""

import math
from collections.abc import Collection, Iterable, Iterator, Mapping
from typing import Any

import pandas as pd

from oculomics.release.options import DriftLimits
from oculomics.release.problems import Verdict

COLUMNS = ["subject", "statistic", "value", "n"]
MIN_PEOPLE = 5
NOISE_Z = 4
UNPROFILED = {"participant_id", "family_id", "is_case", "visit", "visit_date", "date"}
OPEN_ENDED = {"batch"}
"""Categories in which every release brings new levels."""

Row = tuple[str, str, float, int]


def profile(
    tables: Mapping[str, pd.DataFrame],
    outcome: str,
    fields: Collection[str],
    more: Iterable[Row] = (),
) -> pd.DataFrame:
    """Counts, prevalence, and each column's blanks and distribution.

    `tables` has `participants`, `cases`, `measures` and `scans`. `more` are ready-made rows.
    """
    is_case = tables["cases"]["is_case"].dropna()
    rows: list[Row] = [(outcome, "prevalence", is_case.mean(), len(is_case))] if outcome else []
    described = {name: tables[name] for name in ("participants", "measures") if len(tables[name])}
    for modality, scans in tables["scans"].groupby("modality"):
        described[f"{modality} scans"] = scans[["quality"]].add_prefix(f"{modality} ")
    rows += [(name, "count", len(table), len(table)) for name, table in described.items()]
    for table in described.values():
        for name in (name for name in table.columns if name not in UNPROFILED):
            rows += _describe(name, table[name])
    rows += [*more, *((field, "present", 1, 0) for field in fields)]
    return pd.DataFrame(rows, columns=COLUMNS).astype({"value": float})


def profile_phenome(tables: Mapping[str, pd.DataFrame], diseases: Iterable[str]) -> list[Row]:
    """Further rows of a profile: each person's first value of each trait, and who has a record."""
    people = tables["follow_up"]["participant_id"]
    if people.empty:
        return []
    rows: list[Row] = []
    for kind in ("trait", "metabolite"):
        # By person, since more rows for one visit would otherwise read as blanks in the others.
        values = tables[f"{kind}s"].drop(columns="visit", errors="ignore")
        for name, column in values.groupby("participant_id").first().reindex(people).items():
            rows += _describe(f"{kind} {name}", column)
    known = tables["diagnoses"].query("is_known == 1")
    cases = known.groupby("disease")["participant_id"].nunique()
    counts = {f"disease {key}": cases.get(key, 0) for key in diseases}
    counts["deaths"] = tables["follow_up"]["death_date"].count()
    return rows + [(name, "recorded", n / len(people), len(people)) for name, n in counts.items()]


def _describe(name: str, column: pd.Series) -> Iterator[Row]:
    known = column.dropna()
    yield name, "missing", 1 - len(known) / len(column), len(column)
    if len(known) < MIN_PEOPLE or name in OPEN_ENDED:
        return
    if not pd.api.types.is_numeric_dtype(known):
        counts = known.value_counts().sort_index()
        for level, count in counts[counts >= MIN_PEOPLE].items():
            yield name, f"share of {level}", count / len(known), len(known)
    elif known.isin([0, 1]).all():
        yield name, "share of 1", known.mean(), len(known)
    else:
        yield name, "mean", known.mean(), len(known)
        yield name, "sd", known.std(), len(known)


def compare(
    previous: pd.DataFrame, current: pd.DataFrame, limits: DriftLimits, needed: Collection[str]
) -> list[Verdict]:
    """A verdict on each statistic that both have, and on each field that came or went.

    Losing one of the `needed` fields fails. Nothing is compared if there is no previous release.
    """
    if previous.empty:
        return []
    both = previous.merge(current, how="outer", on=COLUMNS[:2], suffixes=("_then", "_now"))
    is_level = both["statistic"].str.startswith("share of")
    for when in ("then", "now"):
        # A level that one release lacks has a share of 0 there.
        n = both[f"n_{when}"].where(is_level).groupby(both["subject"]).transform("max")
        absent = is_level & both[f"value_{when}"].isna() & n.notna()
        both.loc[absent, f"value_{when}"], both.loc[absent, f"n_{when}"] = 0, n[absent]
    sd = both[both["statistic"] == "sd"].set_index("subject")["value_then"]
    verdicts = []
    for row in both.to_dict("records"):
        subject, statistic, then, now = (row[k] for k in (*COLUMNS[:2], "value_then", "value_now"))
        if statistic == "present":
            if math.isnan(then) or math.isnan(now):
                change = "new" if math.isnan(then) else "lost"
                passed = change == "new" or subject not in needed
                verdicts.append(
                    Verdict("drift", subject, change, passed, None, f"{subject}: {change}.")
                )
        elif rule := _rule(row, limits, sd.get(subject, math.nan)):
            setting, exceeded = rule
            message = f"{subject}: {statistic} went from {then:,.6g} to {now:,.6g}"
            message += f", past `drift.{setting}`." if exceeded else "."
            verdicts.append(Verdict("drift", subject, statistic, not exceeded, None, message))
    return verdicts


def _rule(row: Mapping[Any, Any], limits: DriftLimits, sd: float) -> tuple[str, bool] | None:
    """The limit that applies to a statistic, and whether the change is past it and past noise."""
    statistic, then, now = row["statistic"], row["value_then"], row["value_now"]
    if math.isnan(then) or math.isnan(now):
        return None
    noise = NOISE_Z * math.sqrt(1 / row["n_then"] + 1 / row["n_now"])
    change = now - then
    if statistic == "count":
        setting, limit = ("loss", limits.loss) if change < 0 else ("growth", limits.growth)
        return setting, abs(change) > limit * then
    if statistic == "mean":
        return "mean_shift", abs(change) > max(limits.mean_shift, noise) * sd
    if statistic == "sd":
        factor = max(limits.spread_ratio, math.exp(noise / math.sqrt(2)))
        return "spread_ratio", now > factor * then or then > factor * now
    share = (then + now) / 2
    noise *= math.sqrt(share * (1 - share))
    if statistic == "prevalence":
        return "prevalence", abs(change) > max(limits.prevalence * then, noise)
    if statistic == "recorded":
        # Diagnoses and deaths accumulate, so only a fall is a sign of trouble.
        return "prevalence", -change > max(limits.prevalence * then, noise)
    if statistic == "missing":
        return "missingness", change > max(limits.missingness, noise)
    if statistic.startswith("share of"):
        return "level_shift", abs(change) > max(limits.level_shift, noise)
    return None
