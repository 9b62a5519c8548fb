from dataclasses import replace

import numpy as np
import pandas as pd
import pytest
import statsmodels.api as sm

from oculomics.genetics.genotypes import Genotypes
from oculomics.genetics.gwas import Sumstats, run_gwas
from oculomics.genetics.heritability import estimate_heritability
from oculomics.genetics.ld import compute_ld
from oculomics.genetics.ldpred import fit_grid
from oculomics.genetics.null_models import linear_panel
from oculomics.genetics.options import LdpredGrid
from oculomics.genetics.plink2 import plink2
from oculomics.genetics.score import score

WINDOW = 1_500_000
TRAINING = 3000


@pytest.fixture(scope="module")
def ld(cohort):
    return compute_ld(cohort.genotypes, cohort.covariates.to_numpy(), WINDOW)


@pytest.fixture(scope="module")
def sumstats(cohort):
    traits = cohort.truth[["rnfl", "gcipl"]].to_numpy().copy()
    traits[TRAINING:] = np.nan
    return run_gwas(cohort.genotypes, [linear_panel(traits, cohort.covariates.to_numpy())])


def dense(ld):
    matrix = np.zeros((len(ld.first),) * 2)
    for j, row in enumerate(np.split(ld.values, ld.offsets[1:-1])):
        matrix[j, ld.first[j] : ld.first[j] + len(row)] = row
    return matrix


def fit(sumstats, ld, p, sweeps=100):
    h2, grid = np.full(len(sumstats.effective_n), 0.5), LdpredGrid(p=p, sweeps=sweeps)
    return fit_grid(sumstats, ld, h2, len(ld.first), grid, np.random.default_rng(0))


def test_ld_is_the_partial_correlation_inside_the_window(cohort, ld):
    filled = pd.DataFrame(cohort.calls.T).fillna(pd.DataFrame(cohort.calls.T).mean()).to_numpy()
    design = sm.add_constant(cohort.covariates).to_numpy()
    expected = np.corrcoef((filled - design @ np.linalg.lstsq(design, filled)[0]).T)
    position = cohort.genotypes.variants["position"].to_numpy()
    expected[np.abs(position - position[:, None]) > WINDOW] = 0
    np.testing.assert_allclose(dense(ld), expected, atol=1e-4)
    np.testing.assert_allclose(ld.scores, np.square(expected).sum(axis=1), atol=0.03)


def test_with_every_variant_causal_the_sampler_reaches_the_closed_form(ld, sumstats):
    scale = np.sqrt(TRAINING * sumstats.se[:, 0] ** 2 + sumstats.beta[:, 0] ** 2)
    ridge = len(scale) / (TRAINING * 0.5) * np.eye(len(scale))
    expected = scale * np.linalg.solve(dense(ld) + ridge, sumstats.beta[:, 0] / scale)
    ours = fit(sumstats, ld, (1.0,), sweeps=2000).weights[0, 0]
    assert np.corrcoef(ours, expected)[0, 1] > 0.995
    assert ours @ expected / (expected @ expected) == pytest.approx(1, abs=0.02)


def test_a_sparse_prior_gives_the_exact_posterior_mean_of_two_linked_variants(ld):
    n, p, variance, marginal = 1000, 0.2, 0.01, np.array([0.1, 0.08])
    r = np.array([[1, 0.6], [0.6, 1]])
    means, odds = [], []
    for causal in np.ndindex(2, 2):
        prior = np.diag(causal) * variance
        covariance = r @ prior @ r + r / n
        solved = np.linalg.solve(covariance, marginal)
        likelihood = np.exp(-marginal @ solved / 2) / np.sqrt(np.linalg.det(covariance))
        odds.append(likelihood * (p / (1 - p)) ** sum(causal))
        means.append(prior @ r @ solved)
    pair = replace(
        ld, values=r.ravel().astype("f4"), offsets=np.array([0, 2, 4]), first=np.zeros(2, int)
    )
    beta = marginal[:, None].astype("f4")
    stats = Sumstats(beta, np.sqrt((1 - beta**2) / n), np.array([float(n)]), np.zeros(2))
    grid = LdpredGrid(p=(p,), sweeps=20_000)
    ours = fit_grid(
        stats, pair, np.array([variance * p * 100]), 100, grid, np.random.default_rng(0)
    )
    np.testing.assert_allclose(
        ours.weights[0, 0], np.average(means, axis=0, weights=odds), atol=0.002
    )


def test_shrinkage_recovers_planted_genetic_values_in_new_people(cohort, ld, sumstats):
    weights = fit(sumstats, ld, (1.0, 0.01)).weights[0]
    new = Genotypes(cohort.prefix, cohort.ids[TRAINING:])
    scores = score(new, np.column_stack([sumstats.beta[:, 0], *weights]), sumstats.mean_dosage)
    truth = cohort.truth["genetic_rnfl"][TRAINING:]
    marginal, infinitesimal, sparse = (np.corrcoef(column, truth)[0, 1] for column in scores.T)
    assert marginal < infinitesimal < sparse
    assert sparse > 0.9


def test_a_chain_does_not_depend_on_its_neighbours(ld, sumstats):
    alone = Sumstats(
        sumstats.beta[:, 1:], sumstats.se[:, 1:], sumstats.effective_n[1:], sumstats.mean_dosage
    )
    together = fit(sumstats, ld, (1.0, 0.1, 0.01)).weights[1, 2]
    np.testing.assert_array_equal(fit(alone, ld, (0.01,)).weights[0, 0], together)


def test_a_diverging_chain_is_flagged_and_emptied(ld, sumstats):
    impossible = replace(ld, values=np.where(ld.values < 1, -0.9, 1).astype("f4"))
    result = fit(sumstats, impossible, (1.0,))
    assert result.diverged.all()
    assert not result.weights.any()
    assert not fit(sumstats, ld, (1.0, 0.001)).diverged.any()


def test_heritability_is_recovered_and_matches_weighted_least_squares(cohort, ld):
    rng = np.random.default_rng(2)
    centred = cohort.genotypes.centred(slice(0, len(ld.first)))
    genetic = (centred / centred.std(axis=1, keepdims=True)).T @ rng.normal(size=(len(centred), 20))
    planted = np.repeat([0, 0.4], 10)
    traits = (
        genetic / genetic.std(axis=0) * planted**0.5
        + rng.normal(size=genetic.shape) * (1 - planted) ** 0.5
    )
    stats = run_gwas(cohort.genotypes, [linear_panel(traits, cohort.covariates.to_numpy())])
    h2, se = estimate_heritability(stats.z, ld.scores, stats.effective_n)
    assert h2.reshape(2, 10).mean(axis=1) == pytest.approx([0, 0.4], abs=0.04)
    assert se[10:].mean() == pytest.approx(h2[10:].std(), rel=0.6)
    x = len(traits) * ld.scores / len(ld.scores)
    weights = 1 / (ld.scores * (1 + h2[-1] * x) ** 2)
    assert h2[-1] == pytest.approx(
        sm.WLS(stats.z[:, -1] ** 2 - 1, x, weights).fit().params[0], abs=1e-3
    )


def test_scores_equal_plink2s_with_missing_calls(cohort, tmp_path):
    weights = np.random.default_rng(3).normal(size=cohort.genotypes.n_variants)
    table = cohort.genotypes.variants[["variant_id", "effect_allele"]].assign(weight=weights)
    table.to_csv(tmp_path / "w", sep="\t", index=False, header=False)
    flags = "--score", tmp_path / "w", "cols=scoresums"
    plink2("--pfile", cohort.prefix, *flags, out=tmp_path / "out", doing="testing")
    theirs = (
        pd.read_table(tmp_path / "out.sscore", dtype={"#IID": str})
        .set_index("#IID")
        .loc[cohort.ids]
    )
    mean = np.nanmean(cohort.calls, axis=1)
    ours = score(cohort.genotypes, weights[:, None], mean)[:, 0] + weights @ mean
    assert np.abs(ours - theirs["SCORE1_SUM"]).max() < 1e-4 * ours.std()
