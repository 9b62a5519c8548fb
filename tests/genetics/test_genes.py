import re
from dataclasses import fields, replace
from pathlib import Path
from types import SimpleNamespace

import numpy as np
import pandas as pd
import pytest
import statsmodels.api as sm
from scipy import integrate, linalg, special, stats

from oculomics.errors import BadInputError
from oculomics.genetics.builds import require_one_build
from oculomics.genetics.chi_squares import normal_scores
from oculomics.genetics.gene_options import GeneAnalysis, SetAnalysis
from oculomics.genetics.gene_sets import analyse_sets, match_sets
from oculomics.genetics.genes import GeneResults, analyse_genes
from oculomics.genetics.stored import Sumstats
from tests.genotypes import draw_calls, write_genotypes


def imhof(total, weights):
    def integrand(u):
        angle = np.arctan(weights * u).sum() / 2 - total * u / 2
        return np.sin(angle) / (u * np.prod((1 + (weights * u) ** 2) ** 0.25))

    return 0.5 + integrate.quad(integrand, 0, 200, limit=5000)[0] / np.pi


@pytest.mark.parametrize("df", [1, 2, 7, 300, 5000])
def test_equal_weights_give_a_chi_square_far_into_both_tails(df):
    upper, lower = 10.0 ** -np.array([0.31, 0.5, 2, 8, 50, 300]), np.array([0.4, 0.01, 1e-5])
    sums = 3 * np.r_[stats.chi2.isf(upper, df), stats.chi2.ppf(lower, df)]
    z = normal_scores(sums, np.full(df, 3.0))
    assert np.r_[stats.norm.sf(z[:6]), stats.norm.cdf(z[6:])] == pytest.approx(
        np.r_[upper, lower], rel=1e-5, abs=0
    )


def test_unequal_weights_match_a_closed_form_beyond_the_smallest_float():
    """Each weight twice makes a sum of exponentials."""
    weights, sums = np.array([9, 4, 1, 0.01]), np.array([1, 20, 30, 500, 1e4, 1e6])
    shares = [np.prod(w / (w - weights[weights != w])) for w in weights]
    expected = special.logsumexp(-sums[:, None] / (2 * weights), b=shares, axis=1)
    z = normal_scores(sums, np.repeat(weights, 2))
    assert special.log_ndtr(-z) == pytest.approx(expected, abs=1e-5)
    assert -np.inf < normal_scores(np.zeros(1), weights)[0] < -5


@pytest.fixture(scope="module")
def small(tmp_path_factory):
    """Forty variants 1 kb apart with LD, of which the 13th does not vary, and three traits."""
    rng = np.random.default_rng(0)
    calls = draw_calls(rng, 40, 300, frequencies=(0.2, 0.8))
    for row in range(1, 40):
        calls[row] = np.where(rng.random(300) < 0.7, calls[row - 1], calls[row])
    calls[12] = 0
    view = write_genotypes(tmp_path_factory.mktemp("genes") / "panel", calls)
    spans = {"A": (1, 10), "B": (6, 20), "C": (30, 40), "flat": (13, 13), "bare": (50, 60)}
    genes = pd.DataFrame(
        [(name, name.lower(), 1, 1000 * a, 1000 * b) for name, (a, b) in spans.items()],
        columns=["gene_id", "symbol", "chromosome", "start", "end"],
    )
    z = 1.4 * rng.normal(size=(40, 3))
    z[2, 1] = z[29:, 2] = np.nan
    sumstats = Sumstats(2 * z, np.full_like(z, 2), rng.uniform(900, 1000, z.shape))
    rows = {"A": np.arange(10), "B": np.r_[5:12, 13:20], "C": np.arange(29, 40)}
    return SimpleNamespace(calls=calls, view=view, genes=genes, z=z, sumstats=sumstats, rows=rows)


def run(small, *options, **more):
    variants = small.view.variants
    return analyse_genes(small.sumstats, variants, small.view, small.genes, *options, **more)


@pytest.mark.parametrize("adjusted", [False, True])
def test_each_trait_is_tested_on_its_own_variants_as_by_imhofs_method(small, adjusted):
    covariates = small.calls[[22]].T if adjusted else None
    table = run(small, covariates=covariates).table(small.genes, ["0", "1", "2"])
    assert (table["trait"].astype(str) + table["symbol"]).tolist() == [
        *("0a", "0b", "0c", "1a", "1b", "1c", "2a", "2b")
    ]
    x = (
        sm.OLS(small.calls.T, sm.add_constant(covariates)).fit().resid.T
        if adjusted
        else small.calls
    )
    for row in table.itertuples():
        trait, used = int(row.trait), small.rows[row.gene_id]
        used = used[~np.isnan(small.z[used, trait])]
        p = imhof(np.sum(small.z[used, trait] ** 2), np.linalg.eigvalsh(np.corrcoef(x[used])))
        assert 10**-row.neg_log_10_p_value == pytest.approx(p, rel=1e-4)
        assert row.n_variants == len(used)
        assert row.n == pytest.approx(small.sumstats.n[used, trait].mean())


@pytest.mark.parametrize("people", [300, 12])
def test_gene_correlations_are_sums_of_r2_within_reach(small, people, monkeypatch):
    monkeypatch.setattr("oculomics.genetics.genes.BATCH", 1)
    view = small.view.of_people(small.view.participant_ids[:people])
    found = run(SimpleNamespace(**vars(small) | {"view": view}), GeneAnalysis(correlation_kb=15))
    with np.errstate(invalid="ignore"):
        r2 = np.corrcoef(small.calls[:, :people]) ** 2 - 1 / (people - 1)
    sums = np.array([[r2[a][:, b].sum() for a in small.rows.values()] for b in small.rows.values()])
    sums[0, 2] = sums[2, 0] = 0
    expected = sums / np.sqrt(np.outer(sums.diagonal(), sums.diagonal()))
    assert found.correlations == pytest.approx(expected, abs=1e-3)
    assert found.correlations[1, 2] != 0


def test_a_window_reaches_both_ways(small):
    found = run(small, GeneAnalysis(window_kb=2))
    assert dict(zip(found.gene_id, found.n_variants[:, 0], strict=True)) == {
        "A": 12, "B": 18, "flat": 4, "C": 13,
    }  # fmt: skip


def test_the_order_and_alleles_of_the_inputs_do_not_matter(small):
    order = np.random.default_rng(1).permutation(40)
    swapped = {"effect_allele": "other_allele", "other_allele": "effect_allele"}
    variants = small.view.variants.iloc[order].rename(columns=swapped)
    found = analyse_genes(small.sumstats[order], variants, small.view[::-1], small.genes[::-1])
    np.testing.assert_array_equal(found.z, run(small).z)


@pytest.mark.parametrize("kept", [slice(None), slice(3, None)], ids=["some genes", "no gene"])
def test_results_can_be_stored(small, tmp_path, kept):
    found = analyse_genes(small.sumstats, small.view.variants, small.view, small.genes[kept])
    found.save(tmp_path)
    for field in fields(loaded := GeneResults.load(tmp_path)):
        np.testing.assert_array_equal(getattr(loaded, field.name), getattr(found, field.name))
    assert len(loaded.table(small.genes, [*"abc"])) == (0 if kept.start else 8)


def test_statistics_on_another_build_are_refused(small):
    moved = small.view.variants.assign(position=small.view.variants["position"] + 17)
    with pytest.raises(BadInputError, match="genome builds differ"):
        analyse_genes(small.sumstats, moved, small.view, small.genes)


@pytest.mark.parametrize(
    ("position", "build", "message"),
    [
        (51_000_000, None, "variants are on GRCh37, .* genes fit GRCh38"),
        (20_000_000, "GRCh37", "variants are on GRCh37, .* genes fit GRCh38"),
        (51_000_000, "GRCh38", "said to be on GRCh38"),
    ],
)
def test_what_lies_beyond_a_chromosomes_end_shows_another_build(position, build, message):
    genes = pd.DataFrame({"chromosome": [17], "end": [83_000_000]})
    require_one_build(genes, pd.DataFrame({"chromosome": [22], "position": [20_000_000]}))
    with pytest.raises(BadInputError, match=message):
        require_one_build(genes, pd.DataFrame({"chromosome": [22], "position": [position]}), build)


def sets_of(source, *names):
    return pd.DataFrame({"source": source, "gene_set": "set", "gene": names})


def test_sets_match_by_id_or_symbol_and_each_file_must(caplog):
    genes = pd.DataFrame({"gene_id": ["1", "2", "ENSG03.4"], "symbol": ["A", "C1orf2", "D"]})
    sets = pd.concat([sets_of("x", "C1ORF2", "2", "ENSG03"), sets_of("y", "1", "8", "9")])
    found = match_sets(sets, genes)
    assert (found["source"] + found["gene_id"]).tolist() == ["x2", "xENSG03.4", "y1"]
    assert "y: 1 genes have a location, and 2 have none" in caplog.text
    with pytest.raises(BadInputError, match=r"No id in y .* has Entrez ids .* have symbols"):
        match_sets(sets, genes.assign(gene_id=genes["symbol"]))
    with pytest.raises(BadInputError, match=r"No id in z .* has symbols .* have Entrez ids"):
        match_sets(sets_of("z", "A"), genes.assign(symbol=genes["gene_id"]))


def made_up_chromosome(rng, name, count):
    """Four traits: two alike, one with its own sample sizes, and one that lacks some genes."""
    correlations = linalg.toeplitz(0.5 ** np.arange(count))
    size = rng.integers(5, 60, (count, 1)) * np.ones(4)
    z = np.linalg.cholesky(correlations) @ rng.normal(size=(count, 4)) + size / 50
    n = np.where(np.arange(4) == 2, rng.uniform(500, 900, (count, 1)), 1000)
    z[0, 0], z[1, 1], z[3:9, 3] = -6, 40, np.nan
    ids = np.array([f"{name}{number}" for number in range(count)])
    density, mac = rng.uniform(0.2, 1, (count, 1)), rng.uniform(50, 300, (count, 1))
    return GeneResults(ids, correlations, z, size, np.ceil(size * density), n, mac * np.ones(4))


def test_set_tests_match_statsmodels_gls():
    rng = np.random.default_rng(2)
    parts = [made_up_chromosome(rng, "a", 90), made_up_chromosome(rng, "b", 60)]
    ids, z, size, parameters, n, mac = (
        np.concatenate([getattr(part, name) for part in parts])
        for name in ("gene_id", "z", "n_variants", "n_parameters", "n", "mac")
    )
    sets = {"near": ids[80:100], "far": [*ids[::7], "absent"], "few": ids[6:11], "all": ids}
    members = pd.DataFrame(
        [("x", name, gene) for name, own in sets.items() for gene in own],
        columns=["source", "gene_set", "gene_id"],
    ).sample(frac=1, random_state=0)
    table = analyse_sets(parts, members, [*"0123"], SetAnalysis(min_genes=3))
    assert table["gene_set"].astype(str).value_counts().to_dict() == {"near": 4, "far": 4, "few": 3}
    sigma = linalg.block_diag(*(part.correlations for part in parts))
    for row in table.itertuples():
        has = ~np.isnan(z[:, t := int(row.trait)])
        own = np.column_stack([a[has, t] for a in (size, parameters / size, 1 / mac, n)])
        own = own[:, np.ptp(own, axis=0) > 0]
        own = np.clip(stats.zscore(np.hstack([own, np.log(own)])), -5, 5)
        y, member = z[has, t], np.isin(ids[has], sets[row.gene_set])
        x = np.column_stack([member, sm.add_constant(own)])
        fit = sm.GLS(np.clip(y, -3, y.mean() + 6 * y.std()), x, sigma[has][:, has]).fit()
        p = stats.t.sf(fit.tvalues[0], fit.df_resid)
        assert [row.n_genes, row.beta, row.standard_error, 10**-row.neg_log_10_p_value] == (
            pytest.approx([member.sum(), fit.params[0], fit.bse[0], p], rel=1e-5)
        )
    unknown = [replace(part, n=np.full_like(part.n, np.nan)) for part in parts]
    again = analyse_sets(unknown, members, [*"0123"], SetAnalysis(min_genes=3))
    pd.testing.assert_frame_equal(again[again["trait"] == "0"], table[table["trait"] == "0"])
    with pytest.raises(BadInputError, match="only 20 independent genes"):
        analyse_sets([made_up_chromosome(rng, "a", 20)], members, [*"0123"])


def test_the_pages_example_finds_a_planted_set(tmp_path, monkeypatch):
    rng, names = np.random.default_rng(3), {}
    view = write_genotypes(tmp_path / "panel", draw_calls(rng, 400, 200), 2)
    beta = rng.normal(size=400) + 3 * (np.arange(400) // 5 % 8 == 3)
    gwas = view.variants.assign(beta=beta, standard_error=1, n=5000)
    gwas.to_csv(tmp_path / "height.tsv", sep="\t", index=False)
    lines = (f"{g} {1 + g // 40} {5000 * g + 2000} {5000 * g + 4000} + G{g}\n" for g in range(80))
    (tmp_path / "NCBI37.3.gene.loc").write_text("".join(lines))
    lines = ("\t".join([f"set{s}", "", *map(str, range(s, 80, 8))]) + "\n" for s in range(8))
    (tmp_path / "pathways.gmt").write_text("".join(lines))
    page = (Path(__file__).parents[2] / "docs/genes.md").read_text(encoding="utf-8")
    (example,) = re.findall("```python(.*?)```", page, re.S)
    monkeypatch.chdir(tmp_path)
    exec(example, names)
    assert names["sets"].query("neg_log_10_p_value > 3")["gene_set"].tolist() == ["set3"]
    strongest = names["first_chromosome"].nlargest(5, "z")
    assert set(strongest["symbol"]) == {"G3", "G11", "G19", "G27", "G35"}
