import numpy as np
import pandas as pd
import pytest
import statsmodels.api as sm
from scipy import stats
from statsmodels.stats.multitest import multipletests

from oculomics.association.multiplicity import correct
from oculomics.association.pearson import pearson_scan
from oculomics.association.welch import welch_scan


def draw(rng, n, columns, blanks=0.0):
    frame = pd.DataFrame(rng.normal(size=(n, columns))).add_prefix("v")
    return frame.mask(rng.random(frame.shape) < blanks)


def test_welch_matches_scipy_with_blanks_and_unequal_variances():
    rng = np.random.default_rng(0)
    groups = np.sign(draw(rng, 500, 3, 0.2) - 0.8).clip(lower=0)
    x = 1e6 + draw(rng, 500, 4, [0, 0, 0.1, 0.3]).mul(1 + 3 * groups["v0"].fillna(0), axis=0)
    found = welch_scan(x[::-1], groups)
    assert len(found) == 12
    for row in found.itertuples():
        a, b = (x[row.feature][groups[row.outcome] == g].dropna() for g in (1, 0))
        test = stats.ttest_ind(a, b, equal_var=False)
        assert (row.n, row.n_cases) == (len(a) + len(b), len(a))
        assert row.estimate == pytest.approx(a.mean() - b.mean(), abs=1e-8)
        assert row.estimate / row.standard_error == pytest.approx(test.statistic, abs=1e-7)
        assert row.p_value == pytest.approx(test.pvalue, rel=1e-6)


def test_welch_flags_small_groups_and_features_that_do_not_vary_within_them():
    x = draw(np.random.default_rng(0), 100, 1)
    groups = pd.DataFrame({"few": x.index < 29, "enough": x.index < 30, "most": x.index > 5})
    found = welch_scan(x.assign(flat=0.1, copy=0.3 * groups["enough"]), groups)
    assert found["status"][1::3].tolist() == ["ok", "constant", "constant"]
    assert set(found["status"][found["outcome"] != "enough"]) == {"too_few"}
    assert found["p_value"].count() == found["estimate"].count() == 1
    assert set(welch_scan(x[:0], groups)["status"]) == {"too_few"}


@pytest.mark.parametrize("outlier_sd", [None, 2.5])
def test_pearson_is_exact_within_each_pairs_own_people(outlier_sd, monkeypatch):
    monkeypatch.setattr("oculomics.association.pearson.TRAITS_AT_ONCE", 2)
    rng = np.random.default_rng(0)
    c = pd.DataFrame({"year": rng.uniform(1940, 1970, 900), "sex": rng.integers(0, 2, 900)})
    x = draw(rng, 900, 4, [0, 0, 0.1, 0.7]).add(c["year"] / 10, axis=0)
    y = (draw(rng, 900, 5, [0, 0.1, 0.5, 0.6, 0]) ** 3).add(c["year"] / 5 + c["sex"], axis=0)
    y.loc[c["sex"] == 0, "v4"] = c.loc[:20, "year"] = np.nan
    found = pearson_scan(x, y[::-1], c.assign(again=c["year"]), outlier_sd=outlier_sd)
    assert found["n_cases"].isna().all()
    for row in found.itertuples():
        trait = y[row.outcome][21:]
        trait = trait.mask((trait - trait.mean()).abs() > (outlier_sd or np.inf) * trait.std())
        table = c.assign(x=x[row.feature], y=trait).dropna()
        given = sm.add_constant(table[["year"] if row.outcome == "v4" else ["year", "sex"]])
        residuals = [sm.OLS(table[name], given).fit().resid for name in "xy"]
        fit = sm.OLS(table["y"], given.assign(x=table["x"])).fit()
        assert row.n == len(table)
        assert row.estimate == pytest.approx(stats.pearsonr(*residuals).statistic, abs=1e-10)
        assert row.estimate / row.standard_error == pytest.approx(fit.tvalues["x"], abs=1e-7)
        assert row.p_value == pytest.approx(fit.pvalues["x"], rel=1e-6)
        assert row.unadjusted == pytest.approx(table["x"].corr(table["y"]), abs=1e-10)


def test_pearson_flags_what_it_cannot_correlate():
    rng = np.random.default_rng(0)
    x, c = draw(rng, 100, 1), draw(rng, 100, 1)
    y = x.assign(flat=0.1, covariate=3 * c["v0"], few=x["v0"][:29], blank=np.nan)
    found = pearson_scan(x, y, c, outlier_sd=None)
    assert found["status"].tolist() == ["ok", "constant", "constant", "too_few", "too_few"]
    assert found.loc[0, ["estimate", "p_value"]].tolist() == pytest.approx([1, 0])
    assert found[["estimate", "standard_error", "p_value", "unadjusted"]][1:].isna().all(axis=None)
    assert set(pearson_scan(x[:0], y, c)["status"]) == {"too_few"}
    assert pearson_scan(x, y.iloc[:, :0], c).empty


@pytest.mark.parametrize("test", ["welch", "pearson"])
def test_a_planted_link_is_the_only_hit_and_the_rest_are_uniform(test):
    rng = np.random.default_rng(1)
    x, y, age = draw(rng, 2_000, 30), draw(rng, 2_000, 30, 0.2), draw(rng, 2_000, 1)
    y["v0"] += 0.3 * x["v0"]
    if test == "welch":
        found = correct(welch_scan(x, np.sign(y - 1).clip(lower=0)))
    else:
        found = correct(pearson_scan(x + age.to_numpy(), y + age.to_numpy(), age))
    assert found.index[found["is_hit"]].tolist() == [0]
    assert stats.kstest(found["p_value"][1:], "uniform").pvalue > 0.01


def test_corrections_match_statsmodels_and_count_only_sound_fits():
    rng = np.random.default_rng(0)
    results = pd.DataFrame({"feature": rng.integers(0, 40, 300), "p_value": rng.random(300) ** 1.3})
    results["status"] = rng.choice(["ok", "not_converged"], 300, p=[0.8, 0.2])
    results.loc[:9, "p_value"] = 1e-9
    found = correct(results.set_axis([0] * 300)).reset_index(drop=True)
    ok = found[found["status"] == "ok"]
    np.testing.assert_allclose(ok["q_value"], multipletests(ok["p_value"], method="fdr_bh")[1])
    for _, rows in ok.groupby("feature"):
        expected = multipletests(rows["p_value"], method="bonferroni")[1]
        np.testing.assert_allclose(rows["p_bonferroni"], expected)
    passes = ok[["p_bonferroni", "q_value"]] < 0.05
    assert passes.any(axis=1).sum() > passes.all(axis=1).sum() > 0
    assert found.index[found["is_hit"]].equals(ok.index[passes.all(axis=1)])
    assert not correct(results.assign(status="too_few"))["is_hit"].any()
    assert correct(results[:0]).empty
