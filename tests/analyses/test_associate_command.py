import numpy as np
import pandas as pd
import pytest
from lifelines import CoxPHFitter
from scipy import stats

from oculomics.analyses.associate import associate
from oculomics.errors import BadInputError
from tests.genotypes import write_people

FIRST_COLUMNS = ["feature", "outcome", "estimate", "standard_error", "p_value", "n"]


@pytest.fixture
def people():
    rng = np.random.default_rng(0)
    table = pd.DataFrame({"Width um": 200 + 30 * rng.normal(size=80), "flat": 1})
    table["age"], table["site"] = rng.uniform(40, 70, 80), rng.choice(["a", "b", "c"], 80)
    table["AMD_time"] = np.ceil(rng.exponential(1_000 / table["Width um"]))
    table["AMD_event"], table["ill"] = (table.index > 0).astype(int), (table.index < 6).astype(int)
    table["trait"] = table["Width um"] / 30 + rng.standard_t(2, 80)
    return table


def test_the_command_matches_lifelines_on_shuffled_tables_of_any_format(project, people):
    folder, ids = project.folder, [f"P{n}" for n in people.index]
    write_people(folder / "f.tsv", people[["Width um", "flat"]])
    people[["AMD_event", "AMD_time"]].assign(participant_id=ids)[::-1].to_parquet(
        folder / "o.parquet"
    )
    people[["age", "site"]].assign(FID=0, IID=ids)[5:].to_csv(folder / "c.csv", index=False)
    inputs = "--features", "f.tsv", "--outcomes", "o.parquet", "--covariates", "c.csv"
    said = project.call("associate", "--test", "cox", *inputs, "--out", "new/out.tsv").stdout
    assert "Using 75 of the 80 people" in said
    assert "1 ok, 1 constant" in said
    found = pd.read_table(folder / "new/out.tsv")
    assert list(found)[:6] == FIRST_COLUMNS
    table = people[["Width um", "age", "site", "AMD_time", "AMD_event"]][5:]
    tight = {"precision": 1e-12, "r_precision": 1e-16}
    table = pd.get_dummies(table, drop_first=True)
    fit = CoxPHFitter().fit(table, "AMD_time", "AMD_event", fit_options=tight)
    expected = fit.summary.loc["Width um", ["coef", "se(coef)", "p"]]
    assert found.iloc[0, :2].tolist() == ["Width um", "AMD"]
    assert found.iloc[0, 2:6].tolist() == pytest.approx([*expected, 75], rel=1e-5)
    assert found.iloc[1, 2:5].isna().all()


def run(test, folder, features, outcomes, **options):
    paths = write_people(folder / "f.tsv", features), write_people(folder / "o.tsv", outcomes)
    associate(test, *paths, folder / "out.tsv", **options)
    return pd.read_table(folder / "out.tsv").iloc[0]


def test_pearson_is_scipys_unless_outliers_are_to_be_dropped(tmp_path, people):
    tables = people[["Width um"]], people[["trait"]]
    found, expected = run("pearson", tmp_path, *tables), stats.pearsonr(*tables)
    assert found[["estimate", "p_value"]].tolist() == pytest.approx(np.ravel(expected).tolist())
    inside = (np.abs(stats.zscore(people["trait"], ddof=1)) <= 2.5).sum()
    assert run("pearson", tmp_path, *tables, outlier_sd=2.5)["n"] == inside < found["n"] == 80


@pytest.mark.parametrize("codes", [(0, 1), (1, 2), ("no", "yes")])
def test_welch_is_scipys_for_a_small_group_unless_more_are_demanded(tmp_path, people, codes):
    tables = people[["Width um"]], {"ill": np.array(codes)[people["ill"]]}
    found = run("welch", tmp_path, *tables)
    test = stats.ttest_ind(people["Width um"][:6], people["Width um"][6:], equal_var=False)
    assert found["estimate"] / found["standard_error"] == pytest.approx(test.statistic)
    assert found["p_value"] == pytest.approx(test.pvalue)
    assert run("welch", tmp_path, *tables, min_per_group=7)["status"] == "too_few"


@pytest.mark.parametrize(
    ("test", "columns", "options", "fault"),
    [
        ("welch", ["ill"], {"covariates": "c.tsv"}, "cannot adjust for covariates"),
        ("welch", ["ill", "trait"], {}, "other than 0 and 1 are in trait"),
        ("welch", ["ill"], {"outlier_sd": 3}, "Only Pearson's"),
        ("pearson", ["ill"], {"categorical": ["site"]}, "Add --covariates"),
        ("cox", ["AMD_time", "ill"], {}, "half a pair for AMD"),
        ("cox", ["ill"], {}, "no outcome"),
    ],
)
def test_misuse_is_refused_and_writes_nothing(tmp_path, people, test, columns, options, fault):
    with pytest.raises(BadInputError, match=fault):
        run(test, tmp_path, people[["age"]], people[columns], **options)
    assert sorted(path.name for path in tmp_path.iterdir()) == ["f.tsv", "o.tsv"]


@pytest.mark.parametrize(("prefix", "fault"), [("p", "letter case"), ("Q", "Nobody is left")])
def test_tables_whose_ids_differ_are_refused(tmp_path, people, prefix, fault):
    features = write_people(tmp_path / "f.tsv", people[["age"]])
    other = write_people(tmp_path / "o.tsv", people[["ill"]], [f"{prefix}{n}" for n in range(80)])
    with pytest.raises(BadInputError, match=fault):
        associate("welch", features, other, tmp_path / "out.tsv")
    with pytest.raises(BadInputError, match="one of the inputs"):
        associate("welch", features, other, features)
