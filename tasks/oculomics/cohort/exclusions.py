"""Who stays in the cohort, counted at each stage, and which of their images are used."""

from collections.abc import Collection, Mapping
from typing import Any

import pandas as pd

GENETIC_FLAGS = ["has_aneuploidy", "is_genetic_outlier", "has_unknown_relatives"]


def count_stage(stage: str, is_case: pd.Series) -> dict[str, object]:
    """One row of the flow of participants."""
    return {"stage": stage, "n": len(is_case), "n_cases": int(is_case.sum())}


def apply_in_turn(
    is_case: pd.Series, rules: Mapping[str, pd.Series]
) -> tuple[pd.Series, list[dict[str, object]]]:
    """Who meets every rule, and how many were left after each."""
    kept = pd.Series(True, index=is_case.index)
    flow = []
    for stage, passes in rules.items():
        kept = kept & passes
        flow.append(count_stage(stage, is_case[kept]))
    return kept, flow


def from_release(flow: list[dict[str, Any]], withdrawn: int) -> list[dict[str, Any]]:
    """The flow with a first row, in which the cases among the withdrawn are unknown."""
    first = {"stage": "in the release", "n": flow[0]["n"] + withdrawn}
    return [first | {"n_cases": None if withdrawn else flow[0]["n_cases"]}, *flow]


def entry_rules(
    people: pd.DataFrame,
    ancestries: Collection[str],
    call_rate: pd.Series | None,
    min_call_rate: float | None,
) -> dict[str, pd.Series]:
    """Who passes each stage on the way into the cohort. Both tables are indexed by person."""
    rules = {
        "not withdrawn": pd.Series(True, index=people.index),
        "with a known outcome": people["is_case"].notna(),
    }
    if ancestries:
        rules["of the chosen ancestries"] = people["ancestry"].isin([a.lower() for a in ancestries])
    if call_rate is not None and min_call_rate is not None:
        call_rate = call_rate.reindex(people.index)
        rules["genotyped"] = call_rate.notna()
        rules["passing the biobank's genetic checks"] = _passes_biobank_checks(people)
        rules["with a good call rate"] = call_rate >= min_call_rate
    return rules


def _passes_biobank_checks(participants: pd.DataFrame) -> pd.Series:
    """No flag from the biobank's own genetic QC, and no conflict between the two sexes on file."""
    sexes = participants[["sex", "genetic_sex"]]
    conflict = sexes.notna().all(axis=1) & (sexes["sex"] != sexes["genetic_sex"])
    return ~conflict & ~participants[GENETIC_FLAGS].eq(1).any(axis=1)


def select_scans(scans: pd.DataFrame, quality_above: float | None) -> pd.DataFrame:
    """Each person's good scans, from the first visit that has any."""
    if quality_above is not None:
        scans = scans[scans["quality"] > quality_above]
    return scans[scans["visit"] == scans.groupby("participant_id")["visit"].transform("min")]


def select_measures(
    measures: pd.DataFrame, idps: list[str], quality_above: float | None, scan_visit: pd.Series
) -> pd.DataFrame:
    """Each person's IDPs and their `date`, from their scans' visit or else the first with any.

    An eye's measures are blanked where the scan behind them was poor.
    """
    measures = measures.copy()
    for eye in ("left", "right"):
        quality = measures[f"quality_{eye}"]
        if quality_above is not None and quality.notna().any():
            of_eye = [name for name in idps if name.endswith(f"_{eye}")]
            measures.loc[~(quality > quality_above), of_eye] = float("nan")
    measures = measures.dropna(subset=idps, how="all")
    measures["elsewhere"] = measures["visit"] != measures["participant_id"].map(scan_visit)
    ordered = measures.sort_values(["participant_id", "elsewhere", "visit"])
    return ordered.drop_duplicates("participant_id")[["participant_id", "date", *idps]]
