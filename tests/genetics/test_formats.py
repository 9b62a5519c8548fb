"""Genotype files as they really arrive."""

import pandas as pd
import pytest

from oculomics.errors import BadInputError
from oculomics.genetics.genotypes import Genotypes
from oculomics.genetics.options import VariantQc
from oculomics.genetics.plink2 import Source, autosomes_in, plink2
from oculomics.genetics.qc import import_chromosome
from oculomics.genetics.variants import read_plink_table, variant_ids
from oculomics.release.discover import discover
from oculomics.storage.local import digest_file
from oculomics.studies.intake.steps.genotypes import as_source
from tests.projects import bed_source

KEEP_ALL = VariantQc(min_maf=0, min_call_rate=0, min_imputation_r2=0, min_hwe_p=0)
PEOPLE = pd.Series(list("abcd"))
VCF = """\
##fileformat=VCFv4.2
#CHROM POS ID REF ALT QUAL FILTER INFO FORMAT d -1 c b a
{c} 300 . A G . . . GT 0/0 1/1 0/1 ./. 1/1
{c} 100 rs1 C T . . . GT 0|1 1/1 0/0 0/0 0/1
{c} 200 rs1 G A . . . GT 1/1 0/0 0/1 0/0 0/0
{c} 200 rs2 G C . . . GT 0/0 0/0 0/0 0/1 0/0
{c} 400 rs3 T A,C . . . GT 0/1 0/0 0/2 0/0 1/2
{c} 500 rs4 T A . . . GT 0/1 0/0 0/0 0/0 0/1
{c} 500 rs5 T A . . . GT 0/0 0/0 0/1 0/0 0/1
chrX 100 rs6 T A . . . GT 1 0 0/1 0 1/1
chrUn_1 100 rs7 T A . . . GT 0/1 0/0 0/1 0/0 0/0
"""
EXPECTED = {
    "1:100:C:T": [1, 0, 0, 1],
    "1:200:G:A": [0, 0, 1, 2],
    "1:200:G:C": [0, 1, 0, 0],
    "1:300:A:G": [2, -9, 1, 0],
}


def imported(source, folder, qc=KEEP_ALL):
    import_chromosome(source, 1, PEOPLE, qc, folder / "g")
    genotypes = Genotypes.open(folder / "g", PEOPLE)
    calls = genotypes.read().dosages()
    return dict(zip(variant_ids(genotypes.variants), calls.tolist(), strict=True))


def write_vcf(folder, chromosome="1"):
    (folder / "in.vcf").write_text(VCF.format(c=chromosome).replace(" ", "\t"))
    return Source("vcf", folder / "in.vcf")


@pytest.mark.parametrize("chromosome", ["1", "01", "chr1"])
def test_awkward_variants_and_samples_are_joined_by_what_they_are(tmp_path, chromosome):
    source = write_vcf(tmp_path, chromosome)
    assert autosomes_in(source) == [1]
    assert imported(source, tmp_path) == EXPECTED
    assert Genotypes.open(tmp_path / "g").variants["rsid"].tolist() == ["rs1", "rs1", "rs2", "."]


def export(folder, *flags):
    arguments = "--chr", 1, "--max-alleles", 2, "--sort-vars", "--make-pgen"
    plink2(*write_vcf(folder).flags(), *arguments, out=folder / "sorted", doing="testing")
    plink2("--pfile", folder / "sorted", *flags, out=folder / "out", doing="testing")


def test_placeholders_for_withdrawn_people_may_repeat(tmp_path):
    export(tmp_path, "--make-bed")
    names = ["redacted", "redacted", "c", "b", "a"]
    (tmp_path / "out.fam").write_text("".join(f"{n} {n} 0 0 0 Batch_b001\n" for n in names))
    import_chromosome(bed_source(tmp_path / "out.bed"), 1, PEOPLE, KEEP_ALL, tmp_path / "g")
    calls = Genotypes.open(tmp_path / "g", PEOPLE[:3]).read().dosages()
    assert calls.tolist() == [counts[:3] for counts in EXPECTED.values()]


@pytest.mark.parametrize(("order", "flags"), [("ref-first", ["ref-first"]), ("ref-last", [])])
def test_a_bgen_takes_its_samples_allele_order_and_info_from_beside_it(tmp_path, order, flags):
    export(tmp_path, "--export", "bgen-1.2", *flags)
    rows = [
        *[(500, "T", "A", 1)] * 2,
        (100, "T", "C", 0.9),
        (200, "G", "A", 0.3),
        (200, "G", "C", 0.95),
        (300, "A", "G", "NA"),
    ]
    (tmp_path / "mfi").write_text(
        "".join(f"x\trs1\t{p}\t{a}\t{b}\t0.1\t{b}\t{i}\n" for p, a, b, i in rows)
    )
    files = {"sample": tmp_path / "out.sample", "info": tmp_path / "mfi"}
    source = Source("bgen", tmp_path / "out.bgen", allele_order=order, **files)
    kept = imported(source, tmp_path, VariantQc())
    assert kept == {name: EXPECTED[name] for name in ("1:100:C:T", "1:200:G:C")}
    (tmp_path / "mfi").write_text("x\trs1\t100\tT\tC\t0.1\tC\t0.9\n")
    with pytest.raises(BadInputError, match="covers 1 of 6 variants"):
        imported(source, tmp_path)


def test_every_public_genotype_file_loads_with_plink2s_allele_counts(reference, tmp_path):
    mains = [
        p
        for p in reference.glob("genetics/**/*")
        if p.name.endswith((".bed", ".pgen", ".bgen", ".vcf.gz"))
    ]
    assert len(mains) >= 13
    for number, main in enumerate(mains):
        folder = tmp_path / str(number)
        folder.mkdir()
        (folder / "participants.csv").write_text("participant_id\n")
        for suffix in (".bim", ".fam", ".pvar", ".psam", ".sample", main.suffix):
            companion = main.with_suffix(suffix)
            if suffix == ".sample":
                companion = companion.with_stem(main.stem.removesuffix("_zstd"))
            if companion.exists():
                (folder / companion.name).symlink_to(companion)
        (fileset,) = discover(
            folder, lambda f, at=folder: autosomes_in(as_source(f, at)), digest_file
        ).genotypes
        source = as_source(fileset, folder)
        flags = "--autosome", "--nonfounders", "--freq", "counts", "cols=+pos", "--make-just-psam"
        plink2(*source.flags(), *flags, out=folder / "all", doing="testing")
        theirs = read_plink_table(folder / "all.acount")
        people = read_plink_table(folder / "all.psam")["IID"]
        ours = {}
        for chromosome in fileset.chromosomes:
            import_chromosome(source, chromosome, people, KEEP_ALL, folder / "g")
            genotypes = Genotypes.open(folder / "g")
            counts = genotypes.read().dosages().clip(0).sum(axis=1, dtype=float)
            ours |= dict(zip(variant_ids(genotypes.variants), counts, strict=True))
        theirs = theirs[~theirs["ALT"].str.contains(",") & (theirs["ALT"] != ".")]
        ids = theirs[["CHROM", "POS", "REF", "ALT"]].agg(":".join, axis=1)
        expected = dict(zip(ids, theirs["ALT_CTS"].astype(float), strict=True))
        assert ours == pytest.approx(expected, abs=0.01), main.name
