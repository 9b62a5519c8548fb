import numpy as np
import pytest
from scipy import stats
from sklearn import calibration as sk_calibration
from sklearn import metrics

from oculomics.evaluation.calibration import brier, calibration_bins, observed_to_expected
from oculomics.evaluation.discrimination import Placements, auc, roc_curve
from oculomics.evaluation.tails import tail_test


def sample(seed, n=400, decimals=12):
    rng = np.random.default_rng(seed)
    risk = rng.beta(2, 4, n)
    return risk.round(decimals), rng.random(n) < risk


@pytest.mark.parametrize("decimals", [1, 12])
def test_metrics_agree_with_scikit_learn(decimals):
    risk, is_case = sample(0, decimals=decimals)
    assert auc(risk, is_case).value == pytest.approx(metrics.roc_auc_score(is_case, risk))
    assert brier(risk, is_case).value == pytest.approx(metrics.brier_score_loss(is_case, risk))
    grid = np.linspace(0.0001, 0.9999, 97)
    expected = np.interp(grid, *metrics.roc_curve(is_case, risk)[:2])
    np.testing.assert_allclose(roc_curve(risk, is_case, grid), expected)


def test_calibration_bins_agree_with_scikit_learn():
    risk, is_case = sample(1)
    expected = sk_calibration.calibration_curve(is_case, risk, n_bins=10, strategy="quantile")
    np.testing.assert_allclose(
        calibration_bins(risk, is_case)[["observed", "predicted"]].T, expected
    )


def test_no_calibration_bin_holds_one_person():
    risk = np.array([0.2] * 199 + [0.6])
    assert calibration_bins(risk, risk > 0.5)["n"].tolist() == [200]


def test_delong_matches_its_definition_over_all_pairs():
    first, is_case = sample(2, decimals=1)
    second = first + np.random.default_rng(3).normal(0, 0.2, len(first))
    wins = np.array([(1 + np.sign(s[is_case, None] - s[~is_case])) / 2 for s in (first, second)])
    covariance = (
        np.cov(wins.mean(axis=2)) / is_case.sum() + np.cov(wins.mean(axis=1)) / (~is_case).sum()
    )
    contrast = np.array([1, -1])
    z = contrast @ wins.mean(axis=(1, 2)) / np.sqrt(contrast @ covariance @ contrast)
    ours = Placements.of(first, is_case)
    assert ours.error**2 == pytest.approx(covariance[0, 0])
    assert ours.versus(Placements.of(second, is_case))[1] == pytest.approx(
        2 * stats.norm.sf(abs(z))
    )
    assert ours.versus(ours)[1] == 1


@pytest.mark.parametrize("measure", [auc, brier])
def test_intervals_cover_the_truth_nineteen_times_in_twenty(measure):
    truth = measure(*sample(0, n=500_000)).value
    estimates = [measure(*sample(seed)) for seed in range(1, 601)]
    assert np.mean([e.ci_low < truth < e.ci_high for e in estimates]) == pytest.approx(
        0.95, abs=0.025
    )


def test_a_perfect_score_on_few_people_is_not_certain():
    assert auc(np.arange(10.0), np.arange(10) >= 5) == pytest.approx((1, 0.478, 1), abs=1e-3)


def test_halved_risks_give_twice_the_expected_cases():
    risk, is_case = sample(4, n=20_000)
    estimate = observed_to_expected(risk / 2, is_case)
    assert 1.9 < estimate.ci_low < 2 < estimate.ci_high < 2.1


def test_the_tail_test_agrees_with_scipy():
    risk, is_case = sample(5)
    groups = np.split(is_case[np.argsort(risk)], [40, 360])
    expected = stats.chi2_contingency([[group.sum(), (~group).sum()] for group in groups]).pvalue
    assert tail_test(risk, is_case) == pytest.approx(expected)
    assert expected < 1e-4
    assert tail_test(risk * 0, is_case) == 1
