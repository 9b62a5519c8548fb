import numpy as np
import pandas as pd
import pytest
import statsmodels.api as sm

from oculomics.errors import BadInputError
from oculomics.genetics.ldsc import regress_traits
from oculomics.genetics.ldsc_alignment import Aligned, align, each_trait, shared
from oculomics.genetics.ldsc_options import Ldsc
from oculomics.genetics.ldsc_regression import Design, fit_heritability
from oculomics.genetics.ldsc_scores import LdScores, compute_ld_scores
from oculomics.genetics.opening import open_chromosomes
from oculomics.genetics.options import LdWindow
from oculomics.genetics.stored import Sumstats
from tests.genotypes import draw_calls, variant_table, write_genotypes

COMPLEMENT = str.maketrans("ACGT", "TGCA")


def scores_of(variants, values=1.0):
    table = variants[["chromosome", "position", "rsid"]]
    return LdScores(table.assign(score=values, weight_score=values), len(table))


def aligned(variants, z, scores, n=1000, **options):
    z = np.reshape(z, (len(variants), -1))
    statistics = Sumstats(z, np.ones_like(z), np.full((1, z.shape[1]), n))
    return align(variants, statistics, scores, Ldsc(**options), "file")


def named(*parts):
    return [(f"t{number}", trait) for number, trait in enumerate(each_trait(parts))]


def test_planted_heritability_correlation_and_overlap_are_recovered_with_honest_errors():
    rng, n, pairs = np.random.default_rng(0), 5_000, 40
    sizes = rng.integers(1, 25, 1_600)
    block, m = np.repeat(np.arange(len(sizes)), sizes), sizes.sum()

    def correlated(r, count):
        return np.linalg.cholesky([[1, r], [r, 1]]) @ rng.normal(size=(count, 2, pairs))

    # Within a block, every two variants have a correlation of 0.8.
    effects = correlated(0.5, m) * np.sqrt([[0.4], [0.2]]) / np.sqrt(m)
    marginal = 0.2 * effects + 0.8 * np.add.reduceat(effects, sizes.cumsum() - sizes)[block]
    noise = np.sqrt(0.2) * correlated(0.3, m) + np.sqrt(0.8) * correlated(0.3, len(sizes))[block]
    z, variants = np.sqrt(n) * marginal + np.sqrt(1.1) * noise, variant_table(m)
    scores = scores_of(variants, 1 + 0.64 * (sizes[block] - 1))
    first, second = (named(aligned(variants, z[:, k], scores, n)[0]) for k in range(2))
    fits = [
        regress_traits([a], scores, Ldsc(), dict([b])) for a, b in zip(first, second, strict=True)
    ]
    h2, rg = (pd.concat(tables) for tables in zip(*fits, strict=True))
    for table, name, truth in (
        (h2, "h2", 0.4), (h2, "intercept", 1.1), (rg, "rg", 0.5), (rg, "intercept", 0.33),
    ):  # fmt: skip
        assert table[name].mean() == pytest.approx(truth, abs=0.03)
        assert table[f"{name}_se"].mean() == pytest.approx(table[name].std(), rel=0.3)


@pytest.mark.parametrize("intercept", [None, 1.0])
def test_the_line_and_its_jackknife_match_statsmodels(intercept):
    rng, m = np.random.default_rng(1), 600
    scores, weights, n = rng.gamma(2, 3, m), rng.gamma(2, 2, m), rng.uniform(200, 900, m)
    x, floored = n * scores / m, n * np.maximum(scores, 1) / m
    chi2 = rng.chisquare(1, m) * (1.1 + 0.3 * x)
    line = fit_heritability(chi2, Design.of(n, scores, weights, m), intercept=intercept)
    terms, y = (x[:, None], chi2 - 1) if intercept else (np.c_[x, np.ones(m)], chi2)
    h2, a = (chi2.mean() - 1) / x.mean(), 1
    for _ in range(3):
        w = 1 / np.maximum(weights, 1) / (a + h2 * floored) ** 2
        h2, a = [*sm.WLS(y, terms, w).fit().params, 1][:2]
    assert (line.slope[0], line.intercept[0]) == pytest.approx((h2, a))
    assert line.slope[1] == pytest.approx(sm.WLS(y[3:], terms[3:], w[3:]).fit().params[0])


def test_ld_scores_are_unbiased_sums_of_r2_outside_the_mhc(tmp_path):
    rng, variants = np.random.default_rng(2), variant_table(120).assign(chromosome=6)
    variants["position"] += 24_900_000
    calls = draw_calls(rng, 120, 300, frequencies=(0.02, 0.4))
    calls[1::2, :200], calls[7] = calls[::2, :200], np.arange(300) < 2
    genotypes = write_genotypes(tmp_path / "g", calls, variants=variants)
    found = compute_ld_scores(genotypes, tmp_path, window=LdWindow(window_kb=10))
    kept = (calls.mean(axis=1) > 0.02) & (variants["position"] < 25_000_000).to_numpy()
    r2, place = np.corrcoef(calls[kept]) ** 2, np.flatnonzero(kept)
    expected = ((r2 - (1 - r2) / 298) * (np.abs(place - place[:, None]) <= 10)).sum(axis=1)
    assert found.variants["rsid"].tolist() == variants["rsid"][kept].tolist()
    assert found.variants["score"].to_numpy() == pytest.approx(expected, abs=1e-3)
    assert found.m == (calls[kept].mean(axis=1) > 0.1).sum() < kept.sum() < 99
    assert compute_ld_scores(genotypes[100:], tmp_path).variants.empty


def test_only_common_well_imputed_unambiguous_single_snps_are_kept():
    variants = variant_table(12).assign(frequency=0.3, info=np.nan)
    scores, z = scores_of(variants[:11]), np.r_[np.nan, np.ones(11)]
    variants.loc[[1, 2], "frequency"], variants.loc[[3, 4], "info"] = (0.01, 0.995), (0.9, 0.91)
    variants.loc[[5, 6], ["effect_allele", "other_allele"]] = [["G", "C"], ["A", "AG"]]
    variants.loc[7] = variants.loc[8]
    found, account = aligned(variants, z, scores)
    assert found.rows.tolist() == [4, 9, 10]
    assert account.endswith(
        "1 without an LD score, 1 without a result, 2 strand-ambiguous or not SNPs, 2 rare, "
        "1 poorly imputed, 2 duplicated."
    )


def test_alleles_align_whatever_their_order_strand_or_case_and_other_alleles_do_not():
    rng, variants = np.random.default_rng(3), variant_table(200)
    z, scores, alleles = (
        rng.normal(size=200),
        scores_of(variants),
        ["effect_allele", "other_allele"],
    )
    other, (is_swapped, is_turned) = variants.copy(), rng.random((2, 200)) < 0.5
    other.loc[is_swapped, alleles] = other.loc[is_swapped, alleles[::-1]].to_numpy()
    other.loc[is_turned, alleles] = other[alleles].map(lambda a: a.translate(COMPLEMENT).lower())
    other.loc[0, alleles] = "C", "A"
    other.loc[50:99, "rsid"] = "."
    theirs, _ = aligned(other[::-1], np.where(is_swapped, -z, z)[::-1], scores)
    a, b = shared(aligned(variants, z, scores)[0], theirs)
    assert a.rows.tolist() == b.rows.tolist() == list(range(1, 200))
    np.testing.assert_array_equal(a.z, b.z)


def test_another_build_or_kind_of_id_is_an_error():
    variants = variant_table(100)
    moved, scores, z = (
        variants.assign(position=variants["position"] + 7),
        scores_of(variants),
        [1] * 100,
    )
    with pytest.raises(BadInputError, match="genome builds differ"):
        aligned(moved, z, scores)
    assert len(aligned(moved, z, scores, ignore_positions=True)[0].rows) == 100
    for renamed in moved.assign(rsid="."), variants.assign(rsid="x", chromosome=0, position=0):
        with pytest.raises(BadInputError, match=r"Only 0 of .* kind of id.* genome build"):
            aligned(renamed, z, scores)


def test_stored_chromosomes_of_many_traits_give_what_each_trait_gives_alone(tmp_path):
    rng, variants = np.random.default_rng(4), variant_table(3_000, chromosomes=2)
    values, halves = 1 + rng.gamma(2, 5, 3_000), (slice(1_500, None), slice(1_500))
    z = rng.normal(size=(3_000, 5)) * np.sqrt(1 + np.outer(values, [0.1, 0.2, 0, 0.1, -0.005]))
    z[::7, 1], z[400:, 3] = np.nan, np.nan
    z[:, 2:] *= 0.9, 1, 1.3
    z[values > 15, 4] *= 0.5
    LdScores.concat([scores_of(variants[half], values[half]) for half in halves]).save(tmp_path)
    scores, parts = LdScores.load(tmp_path), []
    for half in halves:
        (folder := tmp_path / str(len(parts))).mkdir()
        aligned(variants[half], z[half], scores)[0].save(folder)
        parts.append(Aligned.load(folder))
    traits = named(*parts)
    h2, rg = regress_traits(traits, scores, Ldsc(), dict(traits[:1]))
    assert h2["status"].tolist() == ["ok", "ok", "not_polygenic", "too_few", "ok"]
    assert rg["status"].tolist() == ["ok", "ok", "not_polygenic", "too_few", "no_heritability"]
    assert rg["rg"].notna().tolist() == [True, True, False, False, False]
    assert rg["rg"][0] == pytest.approx(1, abs=1e-3)
    whole = scores_of(variants, values)
    alone, _ = regress_traits(named(aligned(variants, z[:, 1], whole)[0]), whole, Ldsc())
    assert alone.iloc[0, 1:].tolist() == h2.iloc[1, 1:].tolist()
    with pytest.raises(ValueError, match="overlap"):
        named(parts[0], parts[0])


def test_effects_planted_on_real_ld_are_recovered(reference, tmp_path):
    (panel,) = open_chromosomes([reference / "genetics/magenpy/1000G_eur_chr22"], tmp_path)
    rng, scores, n, pairs = (
        np.random.default_rng(5),
        compute_ld_scores(panel, tmp_path),
        20_000,
        150,
    )
    x = panel.read().centred()
    x /= np.linalg.norm(x, axis=1, keepdims=True)
    effects = rng.normal(size=(2, len(x), pairs)) * np.sqrt(0.02 / scores.m)
    effects[1] = -0.6 * effects[0] + 0.8 * effects[1]
    z = x @ (np.sqrt(n) * x.T @ effects + rng.normal(size=(2, panel.n_people, pairs)))
    first, second = (named(aligned(panel.variants, own, scores, n)[0]) for own in z)
    options = Ldsc(two_step=False)
    fits = [
        regress_traits([a], scores, options, dict([b])) for a, b in zip(first, second, strict=True)
    ]
    h2, rg = (pd.concat(tables) for tables in zip(*fits, strict=True))
    assert h2["h2"].mean() == pytest.approx(0.02, rel=0.15)
    assert rg["rg"].mean() == pytest.approx(-0.6, abs=0.07)
