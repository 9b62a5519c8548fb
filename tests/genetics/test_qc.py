from dataclasses import replace

import numpy as np
import pandas as pd
import pytest
from sklearn.decomposition import PCA

from oculomics.errors import BadInputError
from oculomics.genetics import ancestry
from oculomics.genetics.genotypes import Genotypes
from oculomics.genetics.options import VariantQc
from oculomics.genetics.plink2 import autosomes_in, plink2
from oculomics.genetics.qc import call_rates, import_chromosome, import_known, write_panel
from oculomics.release.manifest import Fileset
from oculomics.studies.intake.steps.genotypes import as_source
from tests.genotypes import variant_table, write_genotypes
from tests.projects import bed_source

EXPORTS = {
    "pgen": (["--make-pgen"], ".pgen"),
    "vcf": (["--export", "vcf", "bgz", "id-paste=iid"], ".vcf.gz"),
    "bgen": (["--export", "bgen-1.2", "ref-first", "bits=8"], ".bgen"),
}


@pytest.mark.parametrize("kind", EXPORTS)
def test_every_format_imports_to_the_same_genotypes(cohort, tmp_path, kind):
    flags, suffix = EXPORTS[kind]
    plink2("--bfile", cohort.bed.with_suffix(""), *flags, out=tmp_path / "my data", doing="testing")
    sample = "my data.sample" if kind == "bgen" else None
    source = as_source(
        Fileset(format=kind, file=f"my data{suffix}", sample=sample, chromosomes=[]), tmp_path
    )
    import_chromosome(source, 1, cohort.ids, VariantQc(), tmp_path / "g")
    ours = Genotypes.open(tmp_path / "g", cohort.ids)
    assert autosomes_in(source) == [1]
    assert ours.variants.equals(cohort.genotypes.variants)
    np.testing.assert_array_equal(ours.read().centred(), cohort.genotypes.read().centred())


def test_qc_keeps_exactly_the_common_well_called_variants(cohort):
    fam = pd.read_csv(cohort.bed.with_suffix(".fam"), sep=" ", header=None, dtype=str)
    bim = pd.read_table(cohort.bed.with_suffix(".bim"), header=None)
    packed = np.fromfile(cohort.bed, np.uint8, offset=3).reshape(len(bim), -1)
    codes = (packed[..., None] >> np.array([0, 2, 4, 6]) & 3).reshape(len(bim), -1)
    counts = np.array([2, np.nan, 1, 0])[codes[:, pd.Index(fam[1]).get_indexer(cohort.ids)]]
    frequency = np.nanmean(counts, axis=1) / 2
    common, called = np.abs(frequency - 0.5) <= 0.49, np.isnan(counts).mean(axis=1) <= 0.05
    assert not common.all()
    assert not called.all()
    assert cohort.genotypes.variants["effect_allele"].tolist() == bim[4][common & called].tolist()
    np.testing.assert_array_equal(cohort.calls, counts[common & called])
    rates = call_rates([cohort.imported.calls])[cohort.ids]
    np.testing.assert_allclose(rates, 1 - np.isnan(cohort.calls).mean(axis=0))


def test_foreign_ids_and_damaged_files_are_bad_input(cohort, tmp_path):
    with pytest.raises(BadInputError, match="Only 0 of the"):
        import_chromosome(bed_source(cohort.bed), 1, "x" + cohort.ids, VariantQc(), tmp_path / "g")
    for suffix, length in ((".bed", 1000), (".bim", None), (".fam", None)):
        (tmp_path / f"cut{suffix}").write_bytes(
            cohort.bed.with_suffix(suffix).read_bytes()[:length]
        )
    with pytest.raises(BadInputError, match=r"cut\.bed: it refused the input"):
        import_chromosome(
            bed_source(tmp_path / "cut.bed"), 1, cohort.ids, VariantQc(), tmp_path / "g"
        )
    strict = VariantQc(min_maf=0.499999, min_call_rate=1)
    with pytest.raises(BadInputError, match="no variants were left"):
        import_chromosome(bed_source(cohort.bed), 1, cohort.ids, strict, tmp_path / "g")


@pytest.fixture(scope="module")
def panel(cohort):
    write_panel([(cohort.prefix, cohort.imported.independent)], cohort.ids, cohort.folder / "panel")
    return cohort.folder / "panel"


def test_inferred_kinship_finds_the_planted_relatives(cohort, panel, tmp_path):
    pairs = ancestry.infer_kinship(panel, 0.177, tmp_path)
    found = set(pairs[["participant_id", "relative_id"]].max(axis=1))
    truth = cohort.truth[cohort.truth["participant_id"].astype(int).diff() == 1]
    close = set(truth["participant_id"][truth["relation"].isin(["sibling", "child", "twin"])])
    assert len(found & close) > 0.95 * len(close)
    assert len(found - close) < 0.2 * len(close)


def test_components_match_scikit_learns_and_place_new_people(cohort, panel, tmp_path):
    fitted = cohort.ids[cohort.truth["relation"] == ""][:500]
    loadings = ancestry.fit_components(panel, fitted, 2, tmp_path)
    ours = ancestry.project(panel, cohort.ids, loadings)[["pc1", "pc2"]]
    calls = pd.DataFrame(cohort.calls[cohort.imported.independent].T)
    mean = calls.loc[fitted.index].mean()
    standard = (
        ((calls - mean) / np.sqrt(mean * (2 - mean))).fillna(0).loc[:, mean.between(0.02, 1.98)]
    )
    theirs = PCA(2, svd_solver="full").fit(standard.loc[fitted.index]).transform(standard)
    assert ours.corrwith(pd.DataFrame(theirs, columns=ours.columns)).abs().min() > 0.995
    within = ours.groupby(cohort.truth["ancestry"]).transform(lambda pc: pc - pc.mean())
    assert (within.var() / ours.var()).max() < 0.5


def test_one_persons_known_variants_are_imported_with_the_alleles_that_they_lack(tmp_path):
    known = variant_table(6)
    theirs = known.copy()
    # As plink 1 writes them: only the alleles that it saw. The second has two of our ALT.
    theirs.loc[1, "other_allele"] = known.loc[1, "effect_allele"]
    theirs.loc[[0, 1, 3], "effect_allele"] = theirs.loc[3, "other_allele"] = "0"
    write_genotypes(tmp_path / "one", [[0], [0], [1], [np.nan], [1], [1]], kind="bed")
    bim = ["chromosome", "rsid", "cm", "position", "effect_allele", "other_allele"]
    theirs[bim].to_csv(tmp_path / "one.bim", sep="\t", header=False, index=False)
    source, who = bed_source(tmp_path / "one.bed"), pd.Series(["P0"], dtype="str")

    calls = import_known(source, 1, who, known[:5], VariantQc(), tmp_path / "g")

    ours = Genotypes.open(tmp_path / "g")
    alleles = ours.variants["other_allele"] + ours.variants["effect_allele"]
    assert alleles.tolist() == ["AG", "TC", "GT", "..", "AG"]
    assert ours.read().dosages()[[0, 1, 2, 4], 0].tolist() == [0, 0, 1, 1]
    assert call_rates([calls])["P0"] == 0.8

    info = known[["rsid", "rsid", "position", "other_allele", "effect_allele", "cm", "cm"]]
    info.assign(r2=[1, 1, 1, 1, 0.1, 1]).to_csv(
        tmp_path / "mfi", sep="\t", header=False, index=False
    )
    source = replace(source, info=tmp_path / "mfi")
    import_known(source, 1, who, known[2:5], VariantQc(), tmp_path / "g")
    assert Genotypes.open(tmp_path / "g").variants["position"].tolist() == [3000]
