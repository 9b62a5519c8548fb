import numpy as np
import pandas as pd

from oculomics.cohort.exclusions import select_measures, select_scans


def test_scans_come_from_the_first_visit_with_a_good_one():
    scans = pd.DataFrame(
        [("a", 0, 45), ("a", 1, 50), ("a", 1, 60), ("b", 0, 46), ("b", 1, 90), ("c", 0, None)],
        columns=["participant_id", "visit", "quality"],
    )
    assert select_scans(scans, 45).index.tolist() == [1, 2, 3]
    assert select_scans(scans, None).index.tolist() == [0, 3, 5]


def test_measures_follow_the_scans_visit_and_each_eyes_quality():
    measures = pd.DataFrame(
        [("a", 0, 70, 70, 1.0, 2.0), ("a", 1, 70, 40, 3.0, 4.0), ("b", 0, 30, 30, 5.0, 6.0)],
        columns=["participant_id", "visit", "quality_left", "quality_right", "x_left", "x_right"],
    )
    chosen = select_measures(
        measures.assign(date=9), ["x_left", "x_right"], 45, pd.Series({"a": 1})
    )
    np.testing.assert_array_equal(chosen.set_index("participant_id"), [[9, 3, np.nan]])
