from oculomics.release.discover import discover
from oculomics.release.reader import list_scans
from oculomics.storage.local import digest_file


def described(folder, *names):
    (folder / "table.csv").write_text("eid,p31\n9000000,1\n")
    for name in names:
        (folder / name).parent.mkdir(parents=True, exist_ok=True)
        (folder / name).touch()
    return discover(folder, None, digest_file)


def companions(release):
    return [(f.chromosomes, f.variants, f.sample, f.info) for f in release.genotypes]


def test_imputed_files_find_their_samples_and_info(tmp_path):
    names = [
        f"ukb22828_c{c}_b0_v3.{end}" for c in (2, 10, "X") for end in ("bgen", "sample", "mfi.txt")
    ]
    assert companions(described(tmp_path, *names)) == [
        ([c], None, f"ukb22828_c{c}_b0_v3.sample", f"ukb22828_c{c}_b0_v3.mfi.txt") for c in (2, 10)
    ]


def test_legacy_autosomes_share_a_sample_file_that_is_not_xs(tmp_path):
    samples = [f"ukb1_imp_chr{c}_v3_s{n}.sample" for c, n in ((1, 487409), ("X", 486757))]
    release = described(
        tmp_path, "ukb_imp_chr2_v3.bgen", "ukb_mfi_chr2_v3.txt", "ukb_mfi_chr1_v3.txt", *samples
    )
    assert companions(release) == [([2], None, samples[0], "ukb_mfi_chr2_v3.txt")]


def test_legacy_calls_find_companions_with_other_names(tmp_path):
    names = "ukb_cal_chr1_v2.bed", "ukb_snp_chr1_v2.bim", "ukb1_cal_chr1_v2_s488377.fam"
    assert companions(described(tmp_path, *names, "notes/regions.bed")) == [([1], *names[1:], None)]


def test_scans_are_listed_once_each_with_repeats_and_visits(tmp_path):
    kept = ["21017_0_0.zip", "21017_0_1.zip", "21012_1_0.fds", "21013_0_0.fda", "21016_2_0.png"]
    doubles = ["21011_0_0.fda", "21012_0_0.fds", "21014_0_0.fds", "20204_2_0.zip"]
    folder = "Bulk/Retinal Optical Coherence Tomography/90"
    scans = list_scans(
        described(tmp_path, *(f"{folder}/9000000_{name}" for name in kept + doubles))
    )
    assert set(scans["file"]) == {f"{folder}/9000000_{name}" for name in kept}


def test_array_calls_and_any_withdrawal_list_are_found_among_other_files(tmp_path):
    calls = [f"ukb22418_c1_b0_v2.{end}" for end in ("bed", "bim", "fam")]
    lists = ["w1_20260101 (1).csv", "withdraw1_100_20260101.txt"]
    (tmp_path / "9000001_90004_0_0.csv.gz").write_text("damaged")
    release = described(tmp_path, *calls, *lists, "ukb24308_c1_b0_v1.pgen")
    assert ([fileset.file for fileset in release.genotypes], release.withdrawals) == (
        calls[:1],
        lists,
    )
