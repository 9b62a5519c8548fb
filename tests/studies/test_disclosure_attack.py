"""An attacker who holds two releases' exports, and knows how every table adds up.

It shares no code with the rules. Each attack is also shown to work on tables that are less guarded.
"""

from functools import cache
from itertools import product

import numpy as np
import pandas as pd
import pytest
from scipy.optimize import LinearConstraint, milp

from oculomics.studies.risk.disclosure import screen
from tests.cohorts import SEXES, STAGES, aggregates, members_of, two_releases

SEEDS = range(20)
KEYS = ["release", "is_case", "left_at", "population", "split", "sex", "change"]
PLACES = [
    *((left_at, "", "", "") for left_at in (1, 2)),
    *product([3], ["imaged", "not_imaged"], ["test", "development"], SEXES),
]
CHANGES = [*product([True, False], ["lost", "added"]), (True, "became cases")]
CELLS = pd.DataFrame(
    [(r, is_case, *place, "") for r in (0, 1) for is_case in (True, False) for place in PLACES]
    + [(-1, is_case, 0, "", "", "", change) for is_case, change in CHANGES],
    columns=KEYS,
)
"""The unknowns: every published count is a sum of these."""


@cache
def where(condition):
    return CELLS.eval(condition).to_numpy(float)


@cache
def world(seed):
    then, now = two_releases(seed)
    rows = []
    for release, people in enumerate((then, now)):
        people = people.assign(release=release, change="")
        people.loc[people["left_at"] < 3, ["population", "split", "sex"]] = ""
        rows += people[KEYS].to_numpy().tolist()
    old, new = (dict(members_of(p)[["participant_id", "is_case"]].to_numpy()) for p in (then, now))
    moves = [(old[who], "lost") for who in old.keys() - new.keys()]
    moves += [(new[who], "added") for who in new.keys() - old.keys()]
    moves += [(True, "became cases") for who in old.keys() & new.keys() if new[who] > old[who]]
    rows += [[-1, is_case, 0, "", "", "", change] for is_case, change in moves]
    truth = np.array([rows.count(cell) for cell in CELLS.to_numpy().tolist()])
    return [aggregates(then), aggregates(now, then)], truth


def counts_in(tables, release):
    """Each row that counts people, with the cells that it sums."""
    own = f"release == {release}"
    for row in tables["cohort_flow"].to_dict("records"):
        yield row, f"{own} and left_at > {STAGES.index(row['stage'])}"
    for name in "cohort_splits", "model_metrics", "predictor_metrics", "subgroup_metrics":
        for row in tables[name].to_dict("records"):
            group = f"{own} and population == '{row['population']}' and split == '{row['split']}'"
            yield (
                row,
                group
                + (
                    f" and sex == '{row['subgroup']}'" * (row["grouping"] == "sex")
                    if "grouping" in row
                    else ""
                ),
            )
    for row in tables.get("cohort_changes", pd.DataFrame()).to_dict("records"):
        if row["change"] in ("lost", "added", "became cases"):
            yield row, f"change == '{row['change']}'"


def facts(exports, slack):
    """Sums with their bounds. `slack` is how far below and above a shown count the truth can be."""
    cases = where("is_case")
    for release, tables in enumerate(exports):
        for row, condition in counts_in(tables, release):
            people = where(condition)
            for cells, shown in (people, row["n"]), (people * cases, row["n_cases"]):
                if pd.notna(shown):
                    yield cells, shown - slack[0], shown + slack[1]
            if pd.isna(row["n"]):
                yield people, 0, 4
            elif pd.notna(row["n_cases"]) and any(slack):
                yield people * cases, 5, np.inf
                yield people * (1 - cases), 5, np.inf
        totals = tables["cohort_flow"].iloc[-1]
        for row in tables["cohort_characteristics"].query("variable == 'sex'").to_dict("records"):
            level = where(f"release == {release} and sex == '{row['level']}'")
            if pd.notna(row["cases"]):
                shown = round(row["cases"] * totals["n_cases"])
                yield level * cases, shown - slack[0], shown + slack[1]
    net = where("release == 0 and left_at == 3") - where("release == 1 and left_at == 3")
    net = net + where("change == 'added'") - where("change == 'lost'")
    yield net, 0, 0
    yield net * cases + where("change == 'became cases'"), 0, 0


def recovered(exports, truth, slack):
    """The groups of one to four people whose size is the only one that fits what was exported."""
    sums, low, high = map(np.array, zip(*facts(exports, slack), strict=True))
    assert ((low <= sums @ truth) & (sums @ truth <= high)).all(), "an exported count is wrong"
    groups = [f"change == '{change}'" for change in ("lost", "added", "became cases")]
    for release in 0, 1:
        own = f"release == {release}"
        groups += [f"{own} and left_at == {stage}" for stage in (1, 2)]
        groups += [f"{own} and population == 'not_imaged'"]
        groups += [f"{own} and sex == 'other' and split == 'test'"]
    groups += [f"{group} and {kind}" for group in groups for kind in ("is_case", "not is_case")]
    small = [group for group in groups if 1 <= where(group) @ truth <= 4]
    assert len(small) > 10

    def fits(group, lowest, highest):
        # The attacker is even told that the group has one to four people.
        known = [LinearConstraint(sums, low, high), LinearConstraint(where(group), lowest, highest)]
        return lowest <= highest and milp(0 * truth, constraints=known, integrality=1).success

    sizes = {group: where(group) @ truth for group in small}
    return [g for g, size in sizes.items() if not (fits(g, 1, size - 1) or fits(g, size + 1, 4))]


def only_blanked(tables):
    return {
        name: table.assign(
            **{c: table[c].mask(table[c] < 5) for c in ("n", "n_cases") if c in table}
        )
        for name, table in tables.items()
    }


@pytest.mark.parametrize("seed", SEEDS)
def test_no_small_count_follows_from_the_sums_of_two_exports(seed):
    exact, truth = world(seed)
    assert recovered(list(map(screen, exact)), truth, slack=(5, 4)) == []


def test_the_same_attack_defeats_blanking_alone():
    exact, truth = world(0)
    assert len(recovered(list(map(only_blanked, exact)), truth, slack=(0, 0))) > 5


def sizes_that_fit(auc, decimals, near):
    """An AUC without ties is a whole number of pairs, which may give away how many there are."""
    n, cases = near
    return {
        (a, b)
        for a, b in product(range(max(5, cases - 5), cases + 5), range(5, n + 5))
        if n - 5 <= a + b < n + 5 and round(round(auc * a * b) / (a * b), decimals) == auc
    }


def test_an_aucs_digits_rule_out_no_size_of_its_group():
    narrowed = 0
    for seed in SEEDS:
        exact = world(seed)[0][1]
        for name in "model_metrics", "subgroup_metrics":
            told = screen({name: exact[name]})[name].query("metric == 'auc'")
            for row in told.dropna(subset="value").to_dict("records"):
                near = row["n"], row["n_cases"]
                assert sizes_that_fit(row["value"], row["decimals"], near) == sizes_that_fit(
                    1.0, 0, near
                )
        true = exact["model_metrics"].query("metric == 'auc' and split == 'test'").iloc[0]
        near = true["n"], true["n_cases"]
        narrowed += len(sizes_that_fit(round(true["value"], 12), 12, near)) < 10
    assert narrowed > len(SEEDS) / 2, "the attack should work on unrounded figures"


@pytest.mark.parametrize("seed", SEEDS[:8])
def test_no_bin_step_or_rate_comes_to_a_few_people(seed):
    def smallest(tables):
        """Granting the attacker the exact size of the test set."""
        n, cases = exact["model_metrics"].query("split == 'test'")[["n", "n_cases"]].iloc[0]
        bins, roc = tables["calibration"], tables["roc"].query("split == 'test'")
        found = [bins["observed"] * bins["n"], (1 - bins["observed"]) * bins["n"]]
        found += [
            roc["sensitivity"].diff() * cases,
            roc["false_positive_rate"].diff() * (n - cases),
        ]
        for rate, whole in ("test_sensitivity", cases), ("test_specificity", n - cases):
            found += [tables["thresholds"][rate] * whole, (1 - tables["thresholds"][rate]) * whole]
        people = pd.concat(found).astype(float).round()
        return people[people > 0].min()

    exact = world(seed)[0][1]
    assert smallest(exact) < 5 <= smallest(screen(exact))
