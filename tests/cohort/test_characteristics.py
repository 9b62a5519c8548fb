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
