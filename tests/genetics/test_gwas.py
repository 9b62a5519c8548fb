import numpy as np
import pandas as pd
import pytest
import statsmodels.api as sm

from oculomics.cohort.folds import FOLDS, roles
from oculomics.genetics.gwas import run_gwas
from oculomics.genetics.null_models import linear_panel, logistic_panel
from oculomics.genetics.plink2 import plink2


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
    ours = run_gwas(cohort.genotypes, [linear_panel(traits, cohort.covariates.to_numpy())])
    assert np.isnan(cohort.calls).any()
    assert np.abs(ours.z).max() > 8
    assert np.abs(ours.z - plink2_z(cohort, traits, tmp_path)).max() < 0.01


def test_fold_wise_logistic_z_scores_correlate_with_plink2s(cohort, tmp_path):
    fold = np.arange(len(cohort.ids)) % FOLDS
    fits = [roles(fold, model, FOLDS).fit for model in range(FOLDS)]
    traits = np.column_stack([np.where(fit, cohort.truth["is_case"], np.nan) for fit in fits])
    ours = run_gwas(cohort.genotypes, [logistic_panel(traits, cohort.covariates.to_numpy())]).z
    theirs = plink2_z(cohort, traits, tmp_path)
    assert min(np.corrcoef(a, b)[0, 1] for a, b in zip(ours.T, theirs.T, strict=True)) > 0.999


def test_a_planted_effect_has_the_right_size_allele_and_error(cohort):
    variant = np.nanvar(cohort.calls, axis=1).argmax()
    count = cohort.calls[variant]
    rng = np.random.default_rng(1)
    trait = (
        0.5 * np.nan_to_num(count) + 0.1 * cohort.covariates["age"] + rng.normal(size=len(count))
    )
    panel = linear_panel(trait.to_numpy()[:, None], cohort.covariates.to_numpy())
    ours = run_gwas(cohort.genotypes, [panel])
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
    result = run_gwas(cohort.genotypes, [linear_panel(traits, np.hstack([age, age, age * np.nan]))])
    alone = run_gwas(cohort.genotypes, [linear_panel(traits[:, :1], age)])
    np.testing.assert_allclose(result.z[:, 0], alone.z[:, 0], atol=1e-3)
    assert np.isnan(result.z[rare, 1])
    assert np.isnan(result.z[:, 2:]).all()


def test_a_batch_without_cases_does_not_derail_the_logistic_null(cohort):
    is_case = cohort.truth[["is_case"]].to_numpy(float)
    batch = (is_case == 0) & (np.arange(len(is_case))[:, None] < 40)
    with_batch = run_gwas(cohort.genotypes, [logistic_panel(is_case, batch.astype(float))])
    without = logistic_panel(np.where(batch, np.nan, is_case), np.empty((len(batch), 0)))
    np.testing.assert_allclose(with_batch.z, run_gwas(cohort.genotypes, [without]).z, atol=0.01)
