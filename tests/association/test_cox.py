import numpy as np
import pandas as pd
import pytest
from lifelines import CoxPHFitter
from lifelines.statistics import proportional_hazard_test
from scipy import stats
from statsmodels.duration.hazard_regression import PHReg

from oculomics.association.cox import check_hazards, cox_scan
from oculomics.association.multiplicity import correct
from oculomics.errors import BadInputError

FIGURES = ["estimate", "standard_error"]


def cohort(n=600, features=3, seed=0):
    """The first feature's log hazard ratio is 0.7, and the others' 0."""
    rng = np.random.default_rng(seed)
    x = pd.DataFrame(rng.normal(size=(n, features))).add_prefix("z")
    c = pd.DataFrame({"age": rng.uniform(40, 70, n), "sex": rng.integers(0, 2, n)})
    onset = rng.exponential(100, n) / np.exp(0.7 * x["z0"] + 0.05 * c["age"] + 0.4 * c["sex"])
    end = rng.uniform(0, 6, n)
    return x, np.minimum(onset, end).to_frame("d"), (onset <= end).to_frame("d").astype(float), c


def by_lifelines(feature, times, events, covariates):
    table = pd.concat([feature.rename("x"), covariates], axis=1)
    table = table.assign(time=times["d"], event=events["d"]).dropna()
    tight = {"precision": 1e-12, "r_precision": 1e-16}
    return CoxPHFitter().fit(table, "time", "event", fit_options=tight), table


def assert_agrees(row, *arguments):
    fit, table = by_lifelines(*arguments)
    assert (row["status"], row["n"], row["n_cases"]) == ("ok", len(table), table["event"].sum())
    expected = fit.summary.loc["x", ["coef", "se(coef)", "p"]].to_numpy(float)
    np.testing.assert_allclose(row[[*FIGURES, "p_value"]].to_numpy(float), expected, rtol=1e-5)


@pytest.mark.parametrize("rounding", [None, 0.1, 2, 100])
@pytest.mark.parametrize("adjusted", [True, False])
def test_fits_match_lifelines_and_statsmodels_however_heavy_the_ties(rounding, adjusted):
    x, times, events, c = cohort()
    x["z1"], x["z2"] = 1e4 + x["z1"] / 50, np.exp(2 * x["z2"])
    times, c = np.ceil(times / rounding) if rounding else times, c if adjusted else None
    for _, row in cox_scan(x, times, events, c).iterrows():
        feature = x[row["feature"]]
        assert_agrees(row, feature, times, events, c)
        design = pd.concat([feature - feature.mean(), c], axis=1).to_numpy(float)
        fit = PHReg(times["d"], design, events["d"], ties="efron").fit()
        expected = [fit.params[0], fit.bse[0]]
        np.testing.assert_allclose(row[FIGURES].to_numpy(float), expected, atol=1e-6, rtol=0)


def test_tables_are_joined_by_id_and_each_fit_has_its_own_people():
    x, times, events, c = cohort()
    x.loc[:40, "z1"] = times.loc[30:90, "d"] = events.loc[85:99, "d"] = np.nan
    c.loc[200:220, "age"] = np.nan
    times["other"], events = 1.0, events.assign(other=0.0)[["other", "d"]]
    found = cox_scan(x.sample(frac=1, random_state=0), times[::-1], events, c[:-10])
    assert found["status"].tolist() == ["ok", "too_few"] * 3
    for _, row in found[::2].iterrows():
        assert_agrees(row, x[row["feature"]], times, events, c[:-10])


def test_a_planted_effect_is_the_only_hit_and_the_rest_are_uniform():
    found = correct(cox_scan(*cohort(2_000, 400)))
    assert found["estimate"][0] == pytest.approx(0.7, abs=0.1)
    assert found.index[found["is_hit"]].tolist() == [0]
    assert stats.kstest(found["p_value"][1:], "uniform").pvalue > 0.01


def test_separation_and_constants_are_flagged_and_never_hits():
    x, times, events, c = cohort()
    x = x.assign(
        order=-times["d"],
        is_case=events["d"],
        never_ill=(events["d"] == 0) & (x["z1"] > 1),
        with_age=events["d"] + c["age"],
        constant=0.1,
        age_again=c["age"] * 12,
        blank=np.nan,
    )
    found = correct(cox_scan(x, times, events, c))[3:]
    assert found["status"].tolist() == [*["not_converged"] * 4, "constant", "constant", "too_few"]
    assert found[[*FIGURES, "p_value", "q_value"]].isna().all(axis=None)
    assert not found["is_hit"].any()


def test_one_healthy_carrier_among_thousands_is_separation_too():
    x, times, events, c = cohort(30_000, 1)
    events.loc[200:] = 0
    carrier = (x.index == times["d"][200:].idxmax()).astype(float)
    assert cox_scan(x.assign(z0=carrier), times, events, c)["status"][0] == "not_converged"


@pytest.mark.parametrize("women", ["healthy", "left out"])
def test_a_disease_of_one_sex_gives_the_estimate_within_that_sex(women):
    x, times, events, c = cohort()
    events.loc[c["sex"] == 0] = 0 if women == "healthy" else np.nan
    men = c[c["sex"] == 1][["age"]]
    for _, row in cox_scan(x, times, events, c.assign(again=c["age"])).iterrows():
        fit, _ = by_lifelines(x[row["feature"]], times, events, men)
        expected = [fit.params_["x"], fit.standard_errors_["x"]]
        np.testing.assert_allclose(row[FIGURES].to_numpy(float), expected, atol=1e-6)


def test_a_covariate_that_orders_the_events_flags_every_fit():
    x, times, events, _ = cohort()
    assert set(cox_scan(x, times, events, times)["status"]) == {"not_converged"}


@pytest.mark.parametrize("role", ["feature", "covariate"])
def test_a_rare_and_strong_predictor_does_not_throw_newtons_method(role):
    x, times, events, c = cohort(2_000)
    rare = pd.Series(x.index < 6, name="rare").astype(float)
    times.loc[:5, "d"], events.loc[:5, "d"] = np.arange(1, 7) / 200, 1
    feature, c = (rare, c) if role == "feature" else (x["z0"], c.assign(rare=rare))
    row = cox_scan(feature.to_frame(), times, events, c).iloc[0]
    model = PHReg(times["d"], pd.concat([feature, c], axis=1).to_numpy(), events["d"], ties="efron")
    fit = model.fit(start_params=model.fit(method="bfgs", maxiter=500).params)
    np.testing.assert_allclose(row[FIGURES].to_numpy(float), [fit.params[0], fit.bse[0]], atol=1e-6)


def test_both_groups_must_reach_the_minimum():
    x, times, events, c = cohort()
    counts = {"few": 29, "enough": 30, "all": len(x)}
    events = pd.DataFrame({name: x.index < count for name, count in counts.items()})
    times = pd.DataFrame(dict.fromkeys(counts, times["d"]))
    assert cox_scan(x, times, events, c)["status"].tolist()[:3] == ["too_few", "ok", "too_few"]
    assert cox_scan(x, times, events, c, min_censored=0)["status"][2] == "ok"
    assert set(cox_scan(x[:0], times, events, c)["status"]) == {"too_few"}


def test_bad_follow_up_is_refused():
    x, times, events, c = cohort()
    for arguments, fault in (
        ((x, times - 1, events), "Negative times"),
        ((x, times, events + 1), "other than 0 and 1"),
        ((x / 0, times, events), "infinite"),
        ((pd.concat([x, x]), times, events), "duplicate ids"),
    ):
        with pytest.raises(BadInputError, match=fault):
            cox_scan(*arguments, c)


def test_the_hazards_check_matches_lifelines_in_the_order_asked():
    x, times, events, c = cohort()
    pairs = pd.DataFrame({"feature": ["z2", "z0", "flat", "z2"], "outcome": "d"})
    found = check_hazards(x.assign(flat=1), times, events, c, pairs)
    for name, p in zip(pairs["feature"], found, strict=True):
        if name == "flat":
            assert np.isnan(p)
        else:
            test = proportional_hazard_test(*by_lifelines(x[name], times, events, c))
            assert p == pytest.approx(test.summary["p"]["x"], abs=1e-5)
    assert check_hazards(x, times, events, c, pairs[:0]).shape == (0,)


def test_the_hazards_check_finds_an_effect_that_fades_and_is_otherwise_uniform():
    x, _, _, c = cohort(2_000, 300)
    rng = np.random.default_rng(1)
    early = rng.exponential(4, len(x)) / np.exp(x["z0"])
    onset = early.where(early < 1, 1 + rng.exponential(4, len(x)))
    times, events = np.ceil(5 * onset.clip(upper=4)).to_frame("d"), (onset < 4).to_frame("d")
    p = check_hazards(x, times, events, c, pd.DataFrame({"feature": x.columns, "outcome": "d"}))
    assert p[0] < 1e-10
    assert stats.kstest(p[1:], "uniform").pvalue > 0.01
