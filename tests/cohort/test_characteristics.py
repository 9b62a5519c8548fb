import pandas as pd
import pytest

from oculomics.cohort.characteristics import characterise


def test_a_small_count_cannot_be_worked_out_from_the_other_levels():
    is_case = pd.Series([True] * 20 + [False] * 20)
    covariates = pd.DataFrame({"age": range(40), "sex": ["f"] * 2 + ["m"] * 28 + ["f"] * 10})
    evidence = pd.DataFrame({"participant_id": [*range(10), 0], "route": "drug"})
    table = characterise(is_case, covariates, evidence)
    assert table["cases"].fillna(-1).tolist() == pytest.approx([9.5, -1, -1, 0.5])
    assert table["controls"].dropna().tolist() == pytest.approx([29.5, 0.5, 0.5])


def test_a_mean_does_not_give_away_the_few_people_who_differ():
    is_case = pd.Series([True] * 20 + [False] * 20)
    flag, visits = [1.0] * 2 + [0.0] * 28 + [1.0] * 10, [1, 2] + [0] * 18 + [*range(20)]
    evidence = pd.DataFrame(columns=["participant_id", "route"])
    table = characterise(is_case, pd.DataFrame({"flag": flag, "visits": visits}), evidence)
    assert table["level"].dropna().tolist() == ["0", "1"]
    assert table[["cases", "cases_sd"]].isna().all(axis=None)
    assert table["controls"].tolist() == [0.5, 0.5, 9.5]
