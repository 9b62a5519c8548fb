import numpy as np
import pandas as pd
import pytest
import statsmodels.api as sm
from scipy import optimize, special, stats

from oculomics.cohort.folds import FOLDS, roles
from oculomics.genetics.gwas import run_gwas
from oculomics.genetics.options import Gwas
from oculomics.genetics.plink2 import plink2
from oculomics.genetics.significance import log10_p
from oculomics.genetics.traits import Traits
from tests.genotypes import draw_calls, gathered, write_genotypes


def associated(genotypes, values, covariates, binary=False, **options):
    traits = Traits(values, np.full(values.shape[1], binary), np.asarray(covariates))
    return gathered(run_gwas([genotypes], traits, Gwas(**options)))


def plink2_z(cohort, traits, folder):
    """plink2's z-scores for the ALT allele."""
    for name, values in (
        ("traits", pd.DataFrame(traits).add_prefix("t")),
        ("cov", cohort.covariates),
    ):
        values.set_axis(pd.Index(cohort.ids, name="#IID")).to_csv(
            folder / name, sep="\t", na_rep="NA"
        )
    plink2(
        *("--pfile", cohort.prefix, "--pheno", folder / "traits", "--1", "--covar", folder / "cov"),
        *("--covar-variance-standardize", "--glm", "hide-covar", "omit-ref"),
        out=folder / "out",
        doing="testing",
    )
    tables = [pd.read_table(next(folder.glob(f"out.t{n}.glm.*"))) for n in range(traits.shape[1])]
    return np.column_stack([table.filter(like="_STAT") for table in tables])


def test_linear_z_scores_are_within_a_hundredth_of_plink2s(cohort, tmp_path):
    traits = cohort.truth[["rnfl", "gcipl", "cup", "liability", "lesion"]].to_numpy().copy()
    traits[:, 2:] = np.where(
        np.random.default_rng(0).random((len(traits), 3)) < 0.3, np.nan, traits[:, 2:]
    )
    ours = associated(cohort.genotypes, traits, cohort.covariates)
    assert np.isnan(cohort.calls).any()
    assert np.abs(ours.z).max() > 8
    assert np.abs(ours.z - plink2_z(cohort, traits, tmp_path)).max() < 0.01


def test_fold_wise_logistic_z_scores_correlate_with_plink2s(cohort, tmp_path):
    fold = np.arange(len(cohort.ids)) % FOLDS
    fits = [roles(fold, model, FOLDS).fit for model in range(FOLDS)]
    traits = np.column_stack([np.where(fit, cohort.truth["is_case"], np.nan) for fit in fits])
    ours = associated(cohort.genotypes, traits, cohort.covariates, binary=True).z
    theirs = plink2_z(cohort, traits, tmp_path)
    assert min(np.corrcoef(a, b)[0, 1] for a, b in zip(ours.T, theirs.T, strict=True)) > 0.999


def test_a_planted_effect_has_the_right_size_allele_and_error(cohort):
    variant = np.nanvar(cohort.calls, axis=1).argmax()
    count = cohort.calls[variant]
    rng = np.random.default_rng(1)
    trait = (
        0.5 * np.nan_to_num(count) + 0.1 * cohort.covariates["age"] + rng.normal(size=len(count))
    )
    ours = associated(cohort.genotypes, trait.to_numpy()[:, None], cohort.covariates)
    theirs = sm.OLS(trait, sm.add_constant(cohort.covariates.assign(g=count)), missing="drop").fit()
    assert ours.z.argmax() == variant
    assert ours.beta[variant, 0] == pytest.approx(0.5, abs=0.08)
    assert ours.beta[variant, 0] == pytest.approx(theirs.params["g"], rel=1e-3)
    assert ours.se[variant, 0] == pytest.approx(theirs.bse["g"], rel=1e-3)


def test_degenerate_tests_give_nan_and_spare_the_rest(cohort):
    rare = np.nanmean(cohort.calls, axis=1).argmin()
    good = cohort.truth["rnfl"].to_numpy()
    traits = np.column_stack(
        [good, np.where(cohort.calls[rare] == 0, good, np.nan), good * np.nan, good * 0 + 7]
    )
    age = cohort.covariates[["age"]].to_numpy()
    result = associated(cohort.genotypes, traits, np.hstack([age, age, age * np.nan]))
    alone = associated(cohort.genotypes, traits[:, :1], age)
    np.testing.assert_allclose(result.z[:, 0], alone.z[:, 0], atol=1e-3)
    assert np.isnan(result.z[rare, 1])
    assert np.isnan(result.z[:, 2:]).all()


def test_a_batch_without_cases_does_not_derail_the_logistic_null(cohort):
    is_case = cohort.truth[["is_case"]].to_numpy(float)
    batch = (is_case == 0) & (np.arange(len(is_case))[:, None] < 40)
    options = {"binary": True, "firth_below_p": 1e-300}
    with_batch = associated(cohort.genotypes, is_case, batch * 1.0, **options)
    without = associated(
        cohort.genotypes, np.where(batch, np.nan, is_case), batch[:, :0], **options
    )
    np.testing.assert_allclose(with_batch.z, without.z, atol=0.01)
    refitted = associated(cohort.genotypes, is_case, batch * 1.0, binary=True)
    np.testing.assert_allclose(refitted.z, without.z, rtol=0.05, atol=0.01)


@pytest.mark.parametrize("kind", ["pgen", "dosage"])
def test_heavy_and_uneven_missingness_still_gives_least_squares(tmp_path, kind):
    rng = np.random.default_rng(0)
    ancestry, batch = rng.integers(2, size=(2, 2000))
    calls = rng.binomial(2, 0.4 + 0.55 * ancestry, (6, 2000)).astype(float)
    trait = 0.3 * calls.sum(axis=0) + ancestry + rng.normal(size=2000)
    shares = [0, 0.02, 0.2, 0.6, 0.7 * ancestry, 1.0 * batch]
    calls[rng.random(calls.shape) < [share + np.zeros(2000) for share in shares]] = np.nan
    covariates = np.column_stack([ancestry, batch]) * 1.0
    ours = associated(write_genotypes(tmp_path / "g", calls, kind=kind), trait[:, None], covariates)
    for j, g in enumerate(calls):
        design = sm.add_constant(np.column_stack([g, covariates[:, : 1 + (j < 5)]]))
        theirs = sm.OLS(trait, design, missing="drop").fit()
        assert ours.z[j, 0] == pytest.approx(theirs.tvalues[1], abs=0.02)
        assert (ours.n[j, 0], ours.frequency[j, 0]) == pytest.approx(
            (theirs.nobs, np.nanmean(g) / 2)
        )


def test_the_allele_count_floor_is_applied_to_each_traits_own_people(tmp_path):
    calls = np.array([np.arange(200) < 6, 2 - (np.arange(200) < 6)])
    traits = np.random.default_rng(0).normal(size=(200, 3))
    traits[:1, 1] = traits[:2, 2] = np.nan
    ours = associated(write_genotypes(tmp_path / "g", calls), traits, traits[:, :0])
    assert np.isnan(ours.beta).tolist() == [[False, False, True]] * 2


def test_firths_refit_is_the_penalised_likelihood_ratio(tmp_path):
    rng = np.random.default_rng(1)
    calls, age = draw_calls(rng, 8, 3000, frequencies=(0.002, 0.2)), rng.normal(size=3000)
    y = 1.0 * (rng.logistic(size=3000) < -4 + 0.5 * age + 1.5 * calls[0])
    calls[1] = (y == 1) & (np.cumsum(y) <= 6)  # Every carrier is a case.
    genotypes, design = write_genotypes(tmp_path / "g", calls), sm.add_constant(age)
    ours = associated(genotypes, y[:, None], age[:, None], binary=True, firth_below_p=1)

    def loss(effects, x, offset=0):
        p = special.expit(offset + x @ effects)
        penalty = np.linalg.slogdet(x.T * p * (1 - p) @ x)[1] / 2
        return -stats.bernoulli.logpmf(y, p).sum() - penalty

    offset = design @ optimize.minimize(loss, [-4, 0], (design,)).x
    p = sm.Logit(y, design).fit(disp=False).predict()
    for j, g in enumerate(calls):
        x = sm.WLS(g, design, p * (1 - p)).fit().resid[:, None]
        best = optimize.minimize(loss, [0], (x, offset))
        assert ours.beta[j, 0] == pytest.approx(best.x[0], abs=5e-3)
        assert ours.z[j, 0] ** 2 == pytest.approx(2 * (loss([0], x, offset) - best.fun), abs=0.01)
    assert ours.beta[0, 0] == pytest.approx(1.5, abs=3 * float(ours.se[0, 0]))


def test_rank_normalising_gives_bloms_scores_and_spares_binary_traits():
    values = np.array([[5, 1], [900, 0], [5, 1], [np.nan, 0], [-2, 1]])
    ours = Traits(values, np.array([False, True]), values[:, :0]).rank_normalised().values
    expected = stats.norm.ppf((np.array([2.5, 4, 2.5, np.nan, 1]) - 3 / 8) / 4.25)
    np.testing.assert_allclose(ours, np.column_stack([expected, values[:, 1]]))


@pytest.mark.parametrize("df", [20, 400, 1e6, np.inf])
def test_p_values_are_scipys_far_into_the_tail(df):
    t = np.array([0, 0.3, -2, 6, 12, 34, -37], "f4")
    expected = -(stats.t.logsf(np.abs(t).astype(float), df) + np.log(2)) / np.log(10)
    np.testing.assert_allclose(log10_p(t, np.full(7, df, "f4")), expected, rtol=1e-3, atol=1e-6)
