import re
from pathlib import Path

import numpy as np
import pandas as pd
import pytest
import statsmodels.api as sm

from oculomics.analyses.statistics import read_statistics
from oculomics.errors import BadInputError
from oculomics.genetics import cojo, ld_columns
from oculomics.genetics.cojo import select_signals
from oculomics.genetics.genotypes import Genotypes
from oculomics.genetics.gwas import run_gwas
from oculomics.genetics.ld_columns import LdColumns
from oculomics.genetics.locus_options import Cojo
from oculomics.genetics.options import Gwas
from oculomics.genetics.stored import Sumstats
from oculomics.genetics.traits import Traits
from tests.genotypes import gathered, variant_table, write_genotypes

EXACT_LD = Cojo(allow_for_ld_error=False)


def linked_calls(rng, variants, people):
    """Each haplotype keeps its previous allele four times in five."""
    alleles = rng.random((variants, 2, people)) < 0.3
    for j in range(1, variants):
        alleles[j] = np.where(rng.random((2, people)) < 0.8, alleles[j - 1], alleles[j])
    return alleles.sum(axis=1).astype(float)


def gwas(view, y, covariates=None):
    covariates = np.empty((len(y), 0)) if covariates is None else covariates
    traits = Traits(y, np.zeros(y.shape[1], bool), covariates)
    found = gathered(run_gwas([view], traits, Gwas()))
    return Sumstats(found.beta, found.se, found.n), found.frequency


def select(view, sumstats, *options, variants=None, **more):
    names = [f"t{k}" for k in range(sumstats.beta.shape[1])]
    variants = view.variants if variants is None else variants
    return select_signals(variants, sumstats, names, view, *options, **more)


def rows_of(view, signals):
    return pd.Index(view.variants["rsid"]).get_indexer(signals["rsid"])


def regression(calls, y, covariates=()):
    return sm.OLS(y, np.column_stack([calls.T, *covariates, np.ones(len(y))])).fit()


@pytest.fixture(scope="module")
def study(tmp_path_factory):
    """Three traits on 20 Mb. The first has a signal that its neighbour hides, the last none."""
    rng = np.random.default_rng(1)
    calls = linked_calls(rng, 400, 3000)
    variants = variant_table(400).assign(position=lambda table: 50 * table["position"])
    view = write_genotypes(tmp_path_factory.mktemp("cojo") / "g", calls, variants=variants)
    y = rng.normal(size=(3000, 3))
    y[:, 0] += 0.6 * calls[50] - 0.4 * calls[52] + 0.3 * calls[300]
    y[:, 1] += 0.4 * calls[50]
    return view, calls, y, *gwas(view, y)


def test_a_signal_that_only_conditioning_shows_is_found(study):
    view, _, _, sumstats, _ = study
    found = select(view, sumstats, is_in_sample=True)
    assert found.signals["trait"].tolist() == ["t0", "t0", "t0", "t1"]
    assert found.signals["rsid"].tolist() == ["rs50", "rs52", "rs300", "rs50"]
    assert found.signals["neg_log_10_p_value"][1] < 2
    assert found.signals["joint_beta"].tolist() == pytest.approx([0.6, -0.4, 0.3, 0.4], abs=0.08)
    assert found.traits["used"].tolist() == [400] * 3


def test_no_signal_gives_an_empty_table_of_the_same_types(study):
    view, _, _, sumstats, _ = study
    null = select(view, Sumstats(sumstats.beta[:, 2:], sumstats.se[:, 2:], sumstats.n[:1, 2:]))
    assert null.signals.empty
    assert null.signals.dtypes.equals(select(view, sumstats).signals.dtypes)


def test_a_variant_that_only_tags_two_later_signals_is_eliminated(tmp_path):
    rng = np.random.default_rng(2)
    alleles = rng.random((2, 2, 4000)) < 0.15
    calls = np.vstack([alleles.sum(axis=1), alleles.any(axis=0).sum(axis=0)])
    calls[2] = np.where(rng.random(4000) < 0.12, rng.permutation(calls[2]), calls[2])
    view = write_genotypes(tmp_path / "g", calls)
    sumstats, _ = gwas(view, (calls[0] + calls[1] + rng.normal(size=4000))[:, None])
    assert sumstats.z.argmax() == 2
    assert select(view, sumstats, is_in_sample=True).signals["rsid"].tolist() == ["rs0", "rs1"]


def test_collinear_variants_are_not_both_selected(tmp_path):
    rng = np.random.default_rng(3)
    calls = np.tile(rng.binomial(2, 0.4, 4000), (2, 1))
    calls[1, :120] = rng.permutation(calls[1, :120])
    view = write_genotypes(tmp_path / "g", calls)
    sumstats, _ = gwas(view, (calls.sum(axis=0) + rng.normal(size=4000))[:, None])
    assert 0.9 < np.corrcoef(calls)[0, 1] ** 2 < 0.99
    for limit, count in (0.9, 1), (0.99, 2):
        found = select(view, sumstats, Cojo(max_collinearity=limit), is_in_sample=True)
        assert len(found.signals) == count


@pytest.mark.parametrize(("gap", "count"), [(1_500_000, 1), (1_500_001, 2)])
def test_variants_beyond_the_window_are_independent(tmp_path, gap, count):
    rng = np.random.default_rng(4)
    calls = linked_calls(rng, 2, 1000)
    variants = variant_table(2).assign(position=[1, 1 + gap])
    view = write_genotypes(tmp_path / "g", calls, variants=variants)
    sumstats, _ = gwas(view, (calls[0] + rng.normal(size=1000))[:, None])
    assert len(select(view, sumstats).signals) == count


def test_covariates_are_taken_out_of_the_ld(tmp_path):
    rng = np.random.default_rng(5)
    group = rng.integers(2, size=3000)
    calls = rng.binomial(2, 0.2 + 0.6 * group, (2, 3000))
    y = 0.5 * calls.sum(axis=0) + group + rng.normal(size=3000)
    view, covariates = write_genotypes(tmp_path / "g", calls), group[:, None].astype(float)
    sumstats, _ = gwas(view, y[:, None], covariates)
    found = select(view, sumstats, covariates=covariates, is_in_sample=True).signals
    expected = regression(calls, y, [group])
    assert found["joint_beta"].tolist() == pytest.approx(expected.params[:2], rel=1e-3)
    assert found["joint_standard_error"].tolist() == pytest.approx(expected.bse[:2], rel=1e-3)


def test_a_variant_tested_in_fewer_people_than_it_claims_is_no_second_signal(tmp_path):
    rng = np.random.default_rng(6)
    calls = linked_calls(rng, 2, 20_000)
    y = 0.4 * calls[0] + rng.normal(size=20_000)
    view = write_genotypes(tmp_path / "g", np.vstack([calls, linked_calls(rng, 20, 20_000)]))
    sumstats, frequency = gwas(view, y[:, None])
    part = regression(calls[1:, :4000], y[:4000])
    sumstats.beta[1], sumstats.se[1] = part.params[0], part.bse[0]
    assert select(view, sumstats, frequency=frequency).signals["rsid"].tolist() == ["rs0"]
    assert len(select(view, sumstats).signals) == 2


def test_order_alleles_and_strand_do_not_change_the_result(study):
    view, _, _, sumstats, frequency = study
    rng, theirs = np.random.default_rng(7), view.variants.copy()
    is_swapped, order = rng.random((400, 1)) < 0.5, rng.permutation(400)
    pair = theirs[["effect_allele", "other_allele"]].replace(dict(zip("ACGT", "TGCA", strict=True)))
    theirs[pair.columns] = np.where(is_swapped, pair.to_numpy()[:, ::-1], pair)
    turned = Sumstats(np.where(is_swapped, -sumstats.beta, sumstats.beta), sumstats.se, sumstats.n)
    found = select(
        view[::-1],
        turned[order],
        variants=theirs.iloc[order],
        frequency=np.where(is_swapped, 1 - frequency, frequency)[order],
    )
    pd.testing.assert_frame_equal(
        found.signals, select(view, sumstats, frequency=frequency).signals
    )


def test_significant_variants_that_the_reference_cannot_serve_are_counted(study, caplog):
    view, _, _, sumstats, frequency = study
    frequency = frequency.copy()
    frequency[50, 1] += 0.25
    lacking = view[np.arange(400) != 300]
    found = select(lacking, sumstats, variants=view.variants, frequency=frequency)
    assert found.traits["other_frequency"].tolist() == [0, 1, 0]
    assert found.traits["significant_left_out"].tolist() == [1, 1, 0]
    assert found.signals.query("rsid == 'rs50'")["trait"].tolist() == ["t0"]
    assert "cannot be signals" in caplog.text
    rare = select(view, sumstats, Cojo(min_reference_mac=3000))
    assert rare.signals.empty
    assert rare.traits["rare_in_reference"].tolist() == [400] * 3


def test_bad_input_is_refused_with_its_cause(study):
    view, _, _, sumstats, frequency = study
    moved = view.variants.assign(position=view.variants["position"] + 17)
    with pytest.raises(BadInputError, match="genome builds differ"):
        select(view, sumstats, variants=moved)
    with pytest.raises(BadInputError, match="which allele the frequencies"):
        select(view, sumstats, frequency=1 - frequency)
    with pytest.raises(BadInputError, match="needs 100 people"):
        select(view.of_people(view.participant_ids[:99]), sumstats)
    with pytest.raises(BadInputError, match="no sample size"):
        select(view, Sumstats(sumstats.beta, sumstats.se, np.full((1, 3), np.nan)))


def test_little_memory_and_mapped_statistics_give_the_same_signals(study, monkeypatch, tmp_path):
    view, _, _, sumstats, _ = study
    expected = select(view, sumstats).signals
    sumstats.save(tmp_path)
    for name in "CACHE_BYTES", "LEAD_CELLS", "DENSE_CELLS":
        monkeypatch.setattr(ld_columns, name, 0)
    monkeypatch.setattr(ld_columns, "TASK_VARIANTS", 45)
    monkeypatch.setattr(cojo, "BATCH_VARIANTS", 1)
    monkeypatch.setattr(cojo, "SCAN_CELLS", 50)
    pd.testing.assert_frame_equal(select(view, Sumstats.load(tmp_path)).signals, expected)


def test_ld_columns_are_correlations_and_only_the_latest_are_kept(study, monkeypatch):
    view, calls, *_ = study
    monkeypatch.setattr(ld_columns, "CACHE_BYTES", 4 * 61)
    ld, expected = LdColumns(view, 1_500_000, None), np.corrcoef(calls)
    columns = ld.of([0, 40, 200])
    for j, column in columns.items():
        assert column == pytest.approx(expected[j, max(j - 30, 0) : j + 31], abs=1e-5)
    assert ld.of([200])[200] is columns[200]
    assert ld.of([40])[40] is not columns[40]


def test_the_pages_example_runs(tmp_path, monkeypatch):
    rng, names = np.random.default_rng(8), {}
    calls = linked_calls(rng, 50, 3000)
    write_genotypes(tmp_path / "chr1", calls)
    ids = [f"P{n}" for n in range(3000)]
    visit = np.arange(3000) // 2000
    table = {"participant_id": ids, "visit": visit, "e1": 0.5 * calls[9] + rng.normal(size=3000)}
    pd.DataFrame(table).assign(e2=rng.normal(size=3000)).to_csv(
        tmp_path / "traits.csv", index=False
    )
    (tmp_path / "genes.csv").write_text("gene_id,symbol,chromosome,start,end\n7,G,1,10500,20000\n")
    monkeypatch.chdir(tmp_path)
    page = Path(__file__).parents[2] / "docs/loci.md"
    (example,) = re.findall("```python(.*?)```", page.read_text(encoding="utf-8"), re.S)
    exec(example, names)
    assert names["loci"][["rsid", "symbol", "gene_distance_bp"]].values.tolist() == [
        ["rs9", "G", 500]
    ]
    assert names["replicated"]["is_replicated"].tolist() == [True]


@pytest.fixture(scope="module")
def panel(reference):
    """1000 Genomes' Europeans on chromosome 22."""
    prefix = reference / "genetics/magenpy/1000G_eur_chr22"
    return Genotypes.from_files(*(prefix.with_suffix(end) for end in (".bed", ".bim", ".fam")))


def plant(rng, view, signals, traits):
    """Genotypes, causal rows and scores. A pair is within 30 variants, with r² 0.05 to 0.3."""
    x = view.read().centred().astype(float)
    x /= x.std(axis=1, keepdims=True)
    common = np.flatnonzero(np.abs(view.read().means() - 1) < 0.8)
    causal = []
    while len(causal) < traits:
        first = rng.choice(common)
        near = common[np.abs(common - first) <= 30]
        r = x[near] @ x[first] / view.n_people
        if len(fits := near[(r**2 > 0.05) & (r**2 < 0.3)]):
            causal.append([first, rng.choice(fits)][:signals])
    causal = np.array(causal)
    signs = np.sign(np.vecdot(x[causal], x[causal[:, :1]]))
    return x, causal, (x[causal] * signs[..., None]).sum(axis=1).T


def recovery(view, x, causal, signals):
    """Shares of traits with just the planted signals, or proxies at r² > 0.8, and with more."""
    rows, exact, extra = rows_of(view, signals), [], []
    for trait, planted in enumerate(causal):
        own = rows[signals["trait"] == f"t{trait}"]
        is_tagged = (np.square(x[planted] @ x[own].T / view.n_people) > 0.8).any(axis=1)
        exact.append(len(own) == len(planted) and is_tagged.all())
        extra.append(len(own) > len(planted))
    return np.mean(exact), np.mean(extra)


def stepwise_least_squares(x, y):
    """Forward and backward selection on the people themselves."""
    chosen, dropped = [], []
    while True:
        basis = np.linalg.qr(x[chosen].T)[0]
        free = x - x @ basis @ basis.T
        left = np.square(free).mean(axis=1)
        gain = np.where(left >= 0.1, (free @ y) ** 2 / np.maximum(left, 0.1), 0)
        gain[dropped] = 0
        if regression(x[[*chosen, gain.argmax()]], y).pvalues[-2] >= 5e-8:
            return sorted(chosen)
        chosen.append(gain.argmax())
        while (p := regression(x[chosen], y).pvalues[:-1]).max() >= 5e-8:
            dropped.append(chosen.pop(p.argmax()))


@pytest.mark.reference
def test_joint_effects_and_selection_match_regressions_on_the_people(panel):
    view, rng = panel[6000:6400], np.random.default_rng(9)
    assert np.ptp(view.variants["position"]) < 1_500_000
    x, _, score = plant(rng, view, 2, 40)
    y = 0.6 * score + rng.normal(size=score.shape)
    signals = select(view, gwas(view, y)[0], is_in_sample=True).signals
    calls = view.read().centred().astype(float)
    assert len(signals) > 70
    for trait in range(40):
        own = signals[signals["trait"] == f"t{trait}"]
        rows = rows_of(view, own)
        expected = regression(calls[rows], y[:, trait])
        assert own["joint_beta"].tolist() == pytest.approx(expected.params[:-1], rel=1e-4)
        assert own["joint_standard_error"].tolist() == pytest.approx(expected.bse[:-1], rel=1e-4)
        logs = -np.log10(expected.pvalues[:-1])
        assert own["joint_neg_log_10_p_value"].tolist() == pytest.approx(logs, rel=1e-3)
        # Identical variants tie, so the fits are compared and not the names.
        direct = regression(calls[stepwise_least_squares(x, y[:, trait])], y[:, trait])
        assert direct.ssr == pytest.approx(expected.ssr)


def in_sample_rates(view, planted, seed, traits):
    rng = np.random.default_rng(seed)
    x, causal, score = plant(rng, view, planted, traits)
    sumstats, _ = gwas(view, 0.6 * score + rng.normal(size=score.shape))
    return recovery(view, x, causal, select(view, sumstats, is_in_sample=True).signals)


@pytest.mark.reference
@pytest.mark.parametrize("planted", [1, 2])
def test_as_many_signals_are_found_in_a_locus_as_were_planted(panel, planted):
    exact, extra = np.mean([in_sample_rates(panel, planted, seed, 100) for seed in range(5)], 0)
    print(f"{planted} planted: just those in {exact:.1%} of traits, and more in {extra:.1%}")
    assert exact > 0.9
    assert extra < 0.01


def small_reference_rates(panel, planted, seed, traits, options, z=30, n=450_000):
    """The panel is the population of a large GWAS, and the reference is a sample drawn from it.

    One window is used, since so few people, unlike a population, have chance LD at any distance.
    """
    rng, people, start = np.random.default_rng(seed), panel.n_people, 20e6 + seed * 6e6
    view = panel[panel.variants["position"].between(start, start + 1.5e6).to_numpy()]
    x, causal, score = plant(rng, view, planted, traits)
    noise = rng.normal(size=score.shape) / np.sqrt(people)
    frequency = view.read().means()[:, None] / 2
    se = np.tile(1 / np.sqrt(2 * frequency * (1 - frequency) * n), traits)
    sumstats = Sumstats(x @ (z * score / people + noise) * se, se, np.full((1, traits), n))
    sample = view.of_people(view.participant_ids.iloc[rng.integers(people, size=people)])
    signals = select(sample, sumstats, options, frequency=frequency).signals
    return recovery(view, x, causal, signals)


@pytest.mark.reference
def test_a_small_reference_adds_false_signals_unless_its_error_is_allowed_for(panel):
    rates = [
        np.mean([small_reference_rates(panel, planted, seed, 20, options) for seed in range(5)], 0)
        for planted, options in ((1, Cojo()), (2, Cojo()), (1, EXACT_LD))
    ]
    print("Just those, and more, for 1 planted, 2, and 1 with LD taken as exact:", *rates)
    exact, extra = np.transpose(rates)
    assert exact[:2].min() > 0.8
    assert extra[:2].max() < 0.05
    assert extra[2] > 0.3


@pytest.mark.reference
def test_height_has_no_inflated_joint_effect_by_default(panel, reference, caplog):
    height = read_statistics([reference / "genetics/magenpy/ukb_height_chr22.fastGWA.gz"])
    *fields, frequency = height.values
    safe, unsafe = (
        select(panel, Sumstats(*fields), options, variants=height.variants, frequency=frequency)
        for options in (Cojo(), EXACT_LD)
    )
    ratio, wild = (each.signals.eval("joint_beta / beta") for each in (safe, unsafe))
    assert 10 < len(ratio) < 20 < len(wild)
    assert ratio.between(0.7, 1.5).all()
    assert (wild.abs() > 2).sum() >= 3
    assert safe.traits["limited_regions"].item() > 0
    assert "too small" in caplog.text
