"""The embeddings demo, against the truth that the simulator planted."""

import re

import numpy as np
import pandas as pd
import pytest
from lifelines import CoxPHFitter
from scipy import stats

from tests.projects import Project

pytestmark = pytest.mark.xdist_group("embeddings")
DEMO = "demo", "--study", "embeddings"


@pytest.fixture(scope="module")
def demo(tmp_path_factory):
    project = Project(tmp_path_factory.mktemp("embeddings"))
    project.output = project.call(*DEMO, env={"HF_HUB_OFFLINE": "1"}).stdout
    return project


@pytest.fixture(scope="module")
def links(demo):
    return pd.read_parquet(demo.workspace / "demo/demo/truth/links.parquet")


@pytest.fixture(scope="module")
def tests(demo, links):
    """Each published test, with the link behind its outcome."""
    planted = links.rename(columns={"name": "outcome", "modality": "shown_by"})
    return demo.query("TABLE reporting.associations").merge(planted, validate="m:1")


@pytest.fixture(scope="module")
def embeddings(demo):
    rows = demo.query(
        "SELECT participant_id, format('%s_%s', modality, to_char(n - 1, 'FM000')) AS name, value "
        "FROM restricted.embeddings, unnest(vector) WITH ORDINALITY AS v (value, n)"
    )
    values = rows.pivot_table("value", "participant_id", "name")
    return (values - values.mean()) / values.std()


def test_each_planted_link_is_found_in_the_direction_of_its_cause(demo, tests, embeddings):
    truth = pd.read_parquet(demo.workspace / "demo/demo/truth/people.parquet")
    truth = truth.set_index("participant_id").reindex(embeddings.index)
    planted = tests[(tests["modality"] == tests["shown_by"]) & (tests["test"] != "welch")]
    best = planted.sort_values("p_value").drop_duplicates("outcome")
    assert best.groupby("test").size().to_dict() == {"cox": 7, "pearson": 41}
    assert best["outcome"][~best["is_hit"]].tolist() == []
    for row in best.dropna(subset="effect").itertuples():
        assert row.estimate * row.effect * embeddings[row.embedding].corr(truth[row.cause]) > 0


def test_null_outcomes_give_uniform_p_values_and_age_alone_makes_no_adjusted_hit(tests):
    tested = tests[tests["status"] == "ok"]
    null = tested[tested["effect"] == 0]
    for _, own in null[null["kind"] == "disease"].groupby("test"):
        assert stats.kstest(own["p_value"], "uniform").pvalue > 0.01
    # Traits come in correlated clusters, so their tests are too few to be independent draws.
    assert stats.kstest(null["p_value"][null["kind"] == "trait"], "uniform").statistic < 0.1
    assert null["is_hit"].mean() < 0.005
    by_age = tested[(tested["cause"] == "age") & (tested["test"] != "welch")]
    assert by_age["is_hit"].mean() < 0.01
    assert (by_age["unadjusted"].abs() > 0.1).any()


def test_a_rare_disease_is_listed_without_a_result(tests):
    rare = tests[tests["outcome"] == "G10"]
    assert set(rare["status"]) == {"too_few"}
    assert rare[["estimate", "p_value", "q_value"]].isna().all(axis=None)


def test_published_tests_agree_with_lifelines_and_scipy_on_published_embeddings(
    demo, tests, embeddings
):
    def known(output):
        return demo.table("associations.derive_phenotypes_oct", output).set_index("participant_id")

    hits = tests.query("outcome == 'H35' and modality == 'oct'").sort_values("p_value")
    cox, welch = (hits[hits["test"] == name].iloc[0] for name in ("cox", "welch"))
    people = known("covariates").assign(
        x=embeddings[cox["embedding"]], time=known("times")["H35"], event=known("events")["H35"]
    )
    fit = CoxPHFitter().fit(people.dropna(), "time", "event", fit_options={"precision": 1e-12})
    assert [cox["estimate"], cox["standard_error"]] == pytest.approx(
        fit.summary.loc["x", ["coef", "se(coef)"]].tolist(), abs=1e-5
    )
    groups = embeddings[welch["embedding"]].groupby(known("prevalent")["H35"])
    theirs = stats.ttest_ind(groups.get_group(1), groups.get_group(0), equal_var=False)
    assert welch["p_value"] == pytest.approx(theirs.pvalue, rel=1e-4)
    assert tests.query("is_hit and test == 'cox'")["hazards_p"].between(0, 1).all()
    tested = tests.dropna(subset="p_value")
    np.testing.assert_allclose(tested["q_value"], stats.false_discovery_control(tested["p_value"]))


def test_the_planted_metabolites_lead_each_modalitys_first_mode(demo, links):
    modes = demo.query("SELECT * FROM reporting.canonical_modes WHERE mode = 1")
    assert modes["is_kept"].tolist() == [True] * 4
    loadings = demo.query(
        "SELECT * FROM reporting.canonical_loadings WHERE mode = 1 AND side = 'metabolite' "
        "ORDER BY abs(loading) DESC"
    )
    for (modality, _), own in loadings.groupby(["modality", "method"]):
        assert set(own["variable"][:10]) <= set(links["name"][links["modality"] == modality])


def test_the_report_leads_from_a_disease_to_what_its_embeddings_encode(demo):
    report = demo.report()
    sections = dict(re.findall(r'<h3 id="(.+?)">(.*?)(?=<h[23] )', report, re.S))
    assert {*re.findall('href="#(?!section)(.+?)"', report)} <= sections.keys()
    (disease,) = {*re.findall(r'href="#([\w-]+)">other retinal disorders', report)}
    embedding = re.search(r'href="#(oct_\d+)"', sections[disease])[1]
    assert "<img" in sections[disease]
    assert "thickness" in sections[embedding]


def test_only_the_restricted_report_shows_anyone(demo, tmp_path):
    (restricted,) = demo.workspace.glob("restricted/embeddings/*/report.html")
    assert "data:image/jpeg" in restricted.read_text()
    assert "disclosure-rules" not in restricted.read_text()
    said = demo.call("export", tmp_path / "out").stdout
    assert re.findall(r"Left out: (\w+)", said) == ["release_profile"]
    files = {path.name: path.read_text() for path in (tmp_path / "out/embeddings").iterdir()}
    assert set(re.findall('src="data:(.+?);', files["report.html"])) == {"image/svg+xml"}
    text = re.sub('src="data:.+?"', "", "".join([*files.values(), said, demo.output]))
    assert not re.search(r"(?<![\d.])900\d{4}(?!\d)", text)
    for name in (name for name in files if name.endswith(".csv")):
        counts = pd.read_csv(tmp_path / "out/embeddings" / name).filter(
            regex="^n(_cases|_imaged)?$"
        )
        assert (counts.fillna(0) % 10 == 0).all(axis=None), name
    assert {"associations.csv", "imaging_bias.csv", "canonical_loadings.csv"} <= files.keys()


def test_a_rerun_does_no_work(demo):
    assert "\n0 steps ran" in demo.call(*DEMO).stdout
