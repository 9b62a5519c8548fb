import numpy as np
import pandas as pd
import pytest
from scipy import stats

from oculomics.association.clusters import group_traits
from oculomics.association.groups import compare_groups
from oculomics.association.normality import describe


def test_groups_are_compared_by_each_columns_kind():
    rng = np.random.default_rng(0)
    is_member = pd.Series(np.arange(400) < 100)
    table = pd.DataFrame({"age": rng.normal(size=400) + is_member, "flat": 1})
    table["site"] = pd.Categorical([*"aab" * 33, None, *"abc" * 100], [*"abcd"])
    table["smokes"], table["only"] = rng.random(400) < 0.3, table["age"].where(is_member)
    found = compare_groups(table, is_member[::-1]).set_index("variable")
    u = stats.mannwhitneyu(table["age"][:100], table["age"][100:], use_continuity=False)
    assert found["p_value"]["age"] == pytest.approx(u.pvalue, rel=1e-6, abs=0)
    expected = stats.chi2_contingency([[66, 33, 0], [100, 100, 100]])
    assert found.loc["site"].tolist() == ["chi_squared", *map(pytest.approx, expected[:2]), 399]
    assert found["test"][["age", "smokes"]].tolist() == ["kruskal_wallis", "chi_squared"]
    assert found["p_value"][["flat", "only"]].isna().all()


def themed(n=600):
    rng = np.random.default_rng(0)
    values = np.repeat(rng.normal(size=(n, 3)), 4, axis=1) + 0.4 * rng.normal(size=(n, 12))
    return pd.DataFrame(values * np.geomspace(1, 1e4, 12)).add_prefix("t")


def test_traits_cluster_by_theme_whatever_their_units_and_blanks():
    traits = themed()
    traits = traits.mask(np.random.default_rng(1).random(traits.shape) < 0.1)
    traits = traits.reindex(range(3_000)).assign(rare=traits["t0"][:40], flat=1.0)
    traits.loc[600:, "others"] = np.arange(2_400)
    labels = group_traits(traits, 3)
    assert labels.index.equals(traits.columns)
    assert labels[:12].tolist() == labels[:12:4].repeat(4).tolist()
    assert set(labels[:12]) == {0, 1, 2}
    assert set(labels[12:]) == {-1}


@pytest.mark.parametrize("part", [np.s_[:, :2], np.s_[:, :3], np.s_[:10], np.s_[:0], np.s_[:, :0]])
def test_too_few_traits_or_people_leave_all_unclustered(part):
    traits = themed().iloc[part]
    assert group_traits(traits, 3).tolist() == [-1] * traits.shape[1]


def test_features_are_described_and_a_skewed_one_stands_out():
    rng = np.random.default_rng(0)
    x = pd.DataFrame(rng.normal(size=(1_000, 200))).add_prefix("z")
    x["z0"], x["z1"], x["z2"] = np.exp(x["z0"]), x["z1"][100:] - x["z3"], 0.1
    found = describe(x).set_index("feature")
    assert found["normality_p"]["z0"] < 1e-20
    assert stats.kstest(found["normality_p"][3:], "uniform").pvalue > 0.01
    z = (x["z0"] - x["z0"].mean()) / x["z0"].std(ddof=0)
    expected = [x["z0"].mean(), x["z0"].std(), (z**3).mean(), (z**4).mean() - 3]
    assert found.loc["z0"][:4].tolist() == pytest.approx(expected)
    assert found.loc["z1"][5:].tolist() == ["z3", pytest.approx(x["z1"].corr(x["z3"])), 900]
    assert found.loc["z2"][2:7].isna().all()
    assert describe(x[["z0"]][:2])["closest"].isna().all()
