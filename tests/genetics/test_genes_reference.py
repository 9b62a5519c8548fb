"""Genes and gene sets on the real LD of chromosome 22. `pytest -s` prints the docs' figures."""

from dataclasses import replace
from types import SimpleNamespace

import numpy as np
import pandas as pd
import pytest
from scipy import stats

from oculomics.analyses.statistics import read_statistics
from oculomics.errors import BadInputError
from oculomics.genetics.gene_options import GeneAnalysis
from oculomics.genetics.gene_sets import analyse_sets, match_sets
from oculomics.genetics.genes import analyse_genes
from oculomics.genetics.opening import open_chromosomes
from oculomics.genetics.stored import Sumstats
from oculomics.release.gene_files import read_gene_sets, read_genes

pytestmark = pytest.mark.reference


@pytest.fixture(scope="module")
def real(reference, tmp_path_factory):
    folder = reference / "genetics"
    (view,) = open_chromosomes([folder / "magenpy/1000G_eur_chr22"], tmp_path_factory.mktemp("ld"))
    genes = read_genes(folder / "nf_gwas/genes.hg19.v32.csv", "GRCh37")
    x = stats.zscore(view.read().centred(), axis=1) / np.float32(np.sqrt(view.n_people))
    reactome = match_sets(read_gene_sets(folder / "reactome/ReactomePathways.gmt"), genes)
    return SimpleNamespace(folder=folder, view=view, genes=genes, x=x, reactome=reactome)


def analysed(real, z, window_kb=0):
    sumstats = Sumstats(z, np.ones_like(z), np.full((1, z.shape[1]), 10_000))
    options = GeneAnalysis(window_kb)
    return analyse_genes(sumstats, real.view.variants, real.view, real.genes, options)


def null_z(real, rng, traits):
    return real.x @ rng.standard_normal((real.view.n_people, traits), np.float32)


def inside(real, gene_id):
    (gene,) = real.genes[real.genes["gene_id"] == gene_id].itertuples()
    return np.flatnonzero(real.view.variants["position"].between(gene.start, gene.end))


def numbered(count):
    return [str(number) for number in range(count)]


def test_gene_p_values_agree_with_permutation(real):
    rng, count = np.random.default_rng(10), 20_000
    trait = stats.zscore(rng.normal(size=real.view.n_people), ddof=1).astype(np.float32)
    traits = rng.permuted(np.tile(trait, (count + 20, 1)), axis=1).T
    found = analysed(real, real.x @ traits[:, :20])
    by_permutation = []
    for gene_id in found.gene_id:
        sums = np.square(real.x[inside(real, gene_id)] @ traits).sum(axis=0)
        by_permutation.append((1 + (sums[20:] >= sums[:20, None]).sum(axis=1)) / (1 + count))
    ours, theirs = stats.norm.sf(found.z), np.array(by_permutation)
    ratio = (ours / theirs)[(ours > 0.001) & (ours < 0.01)]
    print(f"{ours.shape}: gap {np.abs(ours - theirs).max():.4f}, ratio {np.median(ratio):.3f}")
    assert np.abs(ours - theirs).max() < 0.02
    assert len(ratio) > 30
    assert np.median(ratio) == pytest.approx(1, abs=0.1)
    assert ((ratio > 0.5) & (ratio < 2)).all()


@pytest.mark.parametrize("window_kb", [0, 35])
def test_set_p_values_are_uniform_only_with_the_genes_correlations(real, window_kb):
    rng, traits = np.random.default_rng(11), 1_000
    found = analysed(real, null_z(real, rng, traits), window_kb)
    ids, rows = found.gene_id, []
    for first in range(0, len(ids) - 40, 3):
        size = rng.integers(5, 41)
        rows += [("neighbours", str(first), gene) for gene in ids[first : first + size]]
        rows += [("scattered", str(first), gene) for gene in rng.choice(ids, size, replace=False)]
    members = pd.DataFrame(rows, columns=["source", "gene_set", "gene_id"])

    def p_values(results, source):
        table = analyse_sets([results], members[members["source"] == source], numbered(traits))
        p = 10 ** -table["neg_log_10_p_value"]
        print(window_kb, source, len(p), [f"{(p < level).mean():.4f}" for level in (0.05, 0.001)])
        return p

    for source in "neighbours", "scattered":
        p = p_values(found, source)
        assert stats.kstest(p, "uniform").statistic < 0.015
        assert (p < 0.05).mean() == pytest.approx(0.05, abs=0.006)
        assert (p < 0.001).mean() == pytest.approx(0.001, abs=0.0006)
    p = p_values(replace(found, correlations=np.eye(len(ids))), "neighbours")
    assert (p < 0.05).mean() > 0.12
    assert (p < 0.001).mean() > 0.02


def test_a_planted_pathway_ranks_first_among_reactomes(real):
    rng, traits, planted = np.random.default_rng(12), 20, "Metabolism-of-lipids"
    z = null_z(real, rng, traits)
    tested = analysed(real, z[:, :1]).gene_id
    own = real.reactome.loc[real.reactome["gene_set"] == planted, "gene_id"]
    for gene_id in own[own.isin(tested)]:
        z += 4 * real.x @ real.x[rng.choice(inside(real, gene_id), traits)].T
    table = analyse_sets([analysed(real, z)], real.reactome, numbered(traits))
    best = table.loc[table.groupby("trait")["neg_log_10_p_value"].idxmax()]
    print(own.isin(tested).sum(), len(table) // traits, best["gene_set"].value_counts()[:3])
    assert (best["gene_set"] == planted).mean() >= 0.9


def test_real_height_statistics_run_with_real_genes_and_sets(real):
    gwas = read_statistics([real.folder / "magenpy/ukb_height_chr22.fastGWA.gz"])
    sumstats = Sumstats(*gwas.values[:3])
    found = analyse_genes(sumstats, gwas.variants, real.view, real.genes, build="GRCh37")
    genes = found.table(real.genes, ["height"]).set_index("gene_id")
    sets = analyse_sets([found], real.reactome, ["height"])
    significant = genes["neg_log_10_p_value"] > -np.log10(0.05 / len(genes))
    print(len(genes), significant.sum(), genes["neg_log_10_p_value"].nlargest(5))
    print(len(sets), sets.nlargest(3, "neg_log_10_p_value").to_string())
    assert len(genes) > 400
    assert significant.sum() > 40
    for gene_id, gene in genes[genes["n_variants"] == 1].iterrows():
        (row,) = np.flatnonzero(gwas.variants["position"].between(gene["start"], gene["end"]))
        expected = -stats.chi2.logsf(sumstats.z[row, 0] ** 2, 1) / np.log(10)
        assert genes.loc[gene_id, "neg_log_10_p_value"] == pytest.approx(expected, rel=1e-4)
    # Height is associated all over the chromosome, which a competitive test must not reward.
    assert len(sets) > 300
    assert 0.3 < (10 ** -sets["neg_log_10_p_value"]).median() < 0.7

    hg38 = read_genes(real.folder / "nf_gwas/genes.hg38.v32.csv")
    with pytest.raises(BadInputError, match=r"variants are on GRCh37, .* genes fit GRCh38"):
        analyse_genes(sumstats, gwas.variants, real.view, hg38)


def test_real_entrez_sets_need_locations_with_entrez_ids(real):
    (path,) = (real.folder / "wikipathways").glob("*.gmt")
    sets = read_gene_sets(path)
    with pytest.raises(BadInputError, match=r"has Entrez ids .* locations have symbols"):
        match_sets(sets, real.genes)
    entrez = read_genes(real.folder / "magma_celltyping/ieu-a-298.genes.out")
    members = match_sets(sets, entrez)
    assert set(members["gene_id"]) == set(sets["gene"]) & set(entrez["gene_id"])
    assert members["gene_set"].nunique() > 300
