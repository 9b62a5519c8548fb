import numpy as np
import pandas as pd
import pytest

from oculomics.release.drift import compare, profile
from oculomics.release.options import DriftLimits


def drawn(seed, n=3000, change=lambda people: people, fields=("field 1", "field 2")):
    rng = np.random.default_rng(seed)
    people = pd.DataFrame(
        {
            "is_case": (rng.random(n) < 0.2).astype(float),
            "bmi": rng.normal(27, 4, n),
            "sex": rng.choice(["female", "male"], n),
        }
    ).pipe(change)
    nothing = pd.DataFrame({"modality": [], "quality": []})
    tables = {"participants": people, "cases": people, "measures": nothing, "scans": nothing}
    return profile(tables, "disease", fields)


def failures(previous, current):
    verdicts = compare(previous, current, DriftLimits(), needed=["field 1"])
    return {(verdict.subject, verdict.rule) for verdict in verdicts if not verdict.passed}


@pytest.mark.parametrize("n", [60, 3000])
def test_fresh_samples_of_one_population_pass(n):
    assert [seed for seed in range(1, 30) if failures(drawn(0, n), drawn(seed, n))] == []


CHANGES = {
    ("participants", "count"): lambda p: p.head(2800),
    ("disease", "prevalence"): lambda p: p.assign(is_case=p["is_case"] * (p.index % 2)),
    ("bmi", "missing"): lambda p: p.assign(bmi=p["bmi"].mask(p.index < 600)),
    ("bmi", "mean"): lambda p: p.assign(bmi=p["bmi"] + 3),
    ("bmi", "sd"): lambda p: p.assign(bmi=2 * p["bmi"] - 27),
}


@pytest.mark.parametrize("expected", CHANGES, ids=" ".join)
def test_a_planted_change_fails_its_own_check_alone(expected):
    assert failures(drawn(0), drawn(1, change=CHANGES[expected])) == {expected}


def test_a_recoded_level_is_lost_and_new():
    recoded = drawn(1, change=lambda p: p.replace({"male": "m"}))
    assert failures(drawn(0), recoded) == {("sex", "share of male"), ("sex", "share of m")}


def test_only_the_loss_of_a_needed_field_fails():
    verdicts = compare(drawn(0), drawn(0, fields=["field 3"]), DriftLimits(), needed=["field 1"])
    assert {(v.subject, v.rule, v.passed) for v in verdicts if v.subject.startswith("field")} == {
        ("field 1", "lost", False),
        ("field 2", "lost", True),
        ("field 3", "new", True),
    }
