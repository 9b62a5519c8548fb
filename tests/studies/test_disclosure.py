import re
from html.parser import HTMLParser
from typing import get_args

import numpy as np
import pandas as pd
import pytest

from oculomics.fusion.options import Learner
from oculomics.report.page import is_screened, render_template
from oculomics.studies.risk import differences
from oculomics.studies.risk.disclosure import screen
from oculomics.studies.risk.report.networks import architectures
from oculomics.studies.risk.report.summary import compose
from tests.cohorts import aggregates, draw_people, two_releases

HOSTILE = "\"><script>alert(1)</script>'; DROP TABLE x; --{{ 7 * 7 }}"


def page_of(people, earlier, text="plain"):
    tables = aggregates(people, earlier, get_args(Learner))
    none = tables["model_metrics"].iloc[:0]
    tables["cohort_changes"]["previous_release"] = text
    tables["cohort_characteristics"]["variable"] = text
    tables["cohort_flow"].loc[0, "stage"] = text
    tables |= {
        "warnings": pd.DataFrame({"position": [1], "message": ["3 people were set aside."]}),
        "model_versions": pd.DataFrame(
            {"version": [text], "training_release": text, "status": "published"}
        ),
        "shap_shares": pd.DataFrame(columns=["population", "features", "modality", "share"]),
        "architecture_metrics": none.assign(architecture="", is_chosen=False, validation_auc=0.0),
        "score_shifts": pd.DataFrame(
            columns=[*differences.COLUMNS["score_shifts"], "previous_release"]
        ),
    }
    page = compose(tables, text, None)
    return render_template("page.html", page=page, study=text, release_id=text, simulated=False)


def test_a_table_or_a_column_without_a_rule_is_dropped():
    then, now = two_releases(0)
    exact = {name: table.assign(secret=3) for name, table in aggregates(now, then).items()}
    told = screen(exact | {"new_table": pd.DataFrame({"n": [3]})})
    assert told.keys() == exact.keys()
    assert [name for name, table in told.items() if "secret" in table] == []


def test_a_large_cohorts_figures_are_hardly_changed():
    exact = aggregates(draw_people(np.random.default_rng(0), 20_000))
    told = screen(exact)
    for name, columns, tolerance in (
        ("model_metrics", ["value", "ci_low", "ci_high"], 0.0051),
        ("model_metrics", ["n", "n_cases"], 5),
        ("calibration", ["predicted", "observed"], 0.015),
        ("thresholds", ["threshold", "test_sensitivity", "test_specificity"], 0.005),
        ("cohort_characteristics", ["cases", "cases_sd", "controls", "controls_sd"], 0.0051),
    ):
        ours, theirs = (tables[name][columns].astype(float) for tables in (told, exact))
        np.testing.assert_allclose(ours, theirs, atol=tolerance)
    curve = told["roc"].merge(exact["roc"].round({"false_positive_rate": 2}), on=[*told["roc"]][:5])
    assert len(curve) == len(told["roc"]) > 120
    assert (curve["sensitivity_x"] - curve["sensitivity_y"]).abs().max() < 0.005


def test_a_few_controls_hide_the_cases_and_the_estimate():
    metrics = aggregates(two_releases(0)[0])["model_metrics"]
    told = screen({"model_metrics": metrics.assign(n=103, n_cases=100)})["model_metrics"]
    assert (told["n"] == 100).all()
    assert told[["n_cases", "value", "ci_low", "ci_high"]].isna().all(axis=None)


def test_the_mean_of_a_flag_is_withheld():
    exact = aggregates(two_releases(0)[0])
    flag = pd.Series([1, 1] + [0] * (exact["cohort_splits"]["n_cases"].sum() - 2))
    exact["cohort_characteristics"].loc[0, ["cases", "cases_sd"]] = [flag.mean(), flag.std()]
    told = screen(exact)["cohort_characteristics"].iloc[0]
    assert told[["cases", "cases_sd", "controls"]].isna().tolist() == [True, True, False]


@pytest.mark.parametrize(("metric", "value"), [("observed_to_expected", 1.1), ("auc", 1.0)])
def test_an_interval_that_is_a_formula_of_the_counts_does_not_give_them(metric, value):
    row = aggregates(two_releases(0)[0])["model_metrics"].iloc[[0, 0]]
    two = row.assign(metric=metric, value=value, n=100, n_cases=[16, 24], ci_low=[0.7, 0.8])
    assert len(screen({"model_metrics": two})["model_metrics"].drop_duplicates()) == 1


def test_a_report_on_a_test_set_with_three_cases_gives_none_of_its_figures():
    then, now = two_releases(1)
    tested = now.query("split == 'test' and is_case and left_at == 3 and population == 'imaged'")
    html = page_of(now.drop(tested.index[3:]), then)
    assert "the test set has too few cases or controls" in html
    assert "Cross-validated AUC" in html
    assert not re.search(r"Test AUC|\bnan\b|NA&gt;", re.sub('"data:.*?"', "", html))


def test_hostile_text_stays_text_in_the_report():
    class Reader(HTMLParser):
        def read(self, html):
            self.tags, self.text = [], ""
            self.feed(html)
            return self

        def handle_starttag(self, tag, attributes):
            self.tags.append((tag, [name for name, _ in attributes]))

        def handle_data(self, data):
            self.text += data

    then, now = two_releases(2)
    html = page_of(now, then, HOSTILE)
    hostile, plain = Reader().read(html), Reader().read(page_of(now, then))
    assert hostile.tags == plain.tags
    assert hostile.text == plain.text.replace("plain", HOSTILE)
    assert "Fewer than 5 people were set aside." in plain.text
    assert is_screened(html.encode())


def test_the_comparison_of_architectures_is_drawn_from_screened_figures():
    metrics = aggregates(two_releases(0)[0], learners=get_args(Learner))["model_metrics"]
    exact = pd.concat(
        metrics.assign(architecture=name, is_chosen=auc > 0.7, validation_auc=auc)
        for name, auc in (("small", 0.61234), ("large", 0.71234))
    )
    section = architectures(screen({"architecture_metrics": exact})["architecture_metrics"])
    assert section.text.startswith("large had the best")
    assert section.grids[0].rows == [["large", "0.712"], ["small", "0.612"]]
    auc = metrics.query("split == 'test' and metric == 'auc'")["value"].iloc[0]
    assert float(section.grids[1].rows[0][2].split()[0]) == pytest.approx(auc, abs=0.005)
