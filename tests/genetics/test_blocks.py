import numpy as np
import pandas as pd
import pytest

from oculomics.errors import BadInputError
from oculomics.genetics import lookup
from oculomics.genetics.opening import open_chromosomes
from oculomics.genetics.plink2 import plink2
from oculomics.genetics.score import score
from tests.genotypes import draw_calls, write_genotypes


@pytest.mark.parametrize("kind", ["bed", "pgen", "dosage"])
@pytest.mark.parametrize("shape", [(1, 1), (33, 31), (64, 64), (70, 4133)])
def test_any_view_of_any_file_does_the_arithmetic_of_a_plain_matrix(tmp_path, kind, shape):
    rng = np.random.default_rng(shape)
    values = draw_calls(rng, *shape, missing=0.1)
    if kind == "dosage":
        values = np.abs(values - rng.integers(0, 8, shape) / 16)
    whole = write_genotypes(tmp_path / "g", values, kind=kind)
    variants, people = (rng.permutation(size)[: 1 + size * 3 // 4] for size in shape)
    view = whole[variants].of_people(whole.participant_ids.iloc[people])
    for block, plain in (whole.read(), values), (view.read(), values[variants][:, people]):
        mean = pd.DataFrame(plain).mean(axis=1).fillna(0).to_numpy()
        centred = np.nan_to_num(plain - mean[:, None])
        np.testing.assert_array_equal(block.dosages(), np.nan_to_num(plain, nan=-9))
        np.testing.assert_allclose(block.centred(), centred, atol=1e-6)
        columns = rng.normal(size=(plain.shape[1], 19)).astype("f4")
        sums = block.sums(columns, columns[:, :2])
        x = (sums.sign[:, None] * centred + sums.shift[:, None]) * ~np.isnan(plain)
        np.testing.assert_allclose(sums.products, x @ columns, atol=1e-3)
        np.testing.assert_allclose(sums.squares, x**2 @ columns[:, :2], atol=1e-3)
        np.testing.assert_array_equal(sums.uncalled, np.nonzero(np.isnan(plain))[1])
        weights = rng.normal(size=(len(plain), 17))
        np.testing.assert_allclose(block.scores(weights, mean), centred.T @ weights, atol=1e-4)


def test_more_people_and_variants_than_one_tile_holds(tmp_path):
    rng = np.random.default_rng(0)
    for shape in (40, lookup.ITEMS + 70), (lookup.ITEMS + 70, 40):
        calls, weights = draw_calls(rng, *shape), rng.random((shape[0], 1))
        sums = score(write_genotypes(tmp_path / "g", calls), weights)
        assert np.abs(sums - calls.T @ weights).max() < 1e-5 * sums.std()


def test_chromosomes_open_in_order_without_the_sites_that_cannot_be_used(tmp_path):
    (tmp_path / "in.vcf").write_text(
        "##fileformat=VCFv4.2\n"
        + """#CHROM POS ID REF ALT QUAL FILTER INFO FORMAT a b
chr2 300 late A G . . . GT 0|0 1|1
chr2 100 early C T . . . GT 0/1 ./.
chr2 200 many G A,C . . . GT 1/2 0/0
chr1 5 first G C . . . GT 1/1 0/1
chrY 5 male G C . . . GT 0 0
""".replace(" ", "\t")
    )
    plink2("--vcf", tmp_path / "in.vcf", "--make-pgen", "vzs", out=tmp_path / "p", doing="testing")
    for name in "in.vcf", "p", "p.pgen":
        one, two = open_chromosomes([tmp_path / name], tmp_path)
        assert [*one.variants["rsid"], *two.variants["rsid"]] == ["first", "early", "late"]
        assert two.read().dosages().tolist() == [[1, -9], [0, 2]]
    with pytest.raises(BadInputError, match="Two genotype files hold chromosome 1"):
        open_chromosomes([tmp_path / "p", tmp_path / "in.vcf"], tmp_path)


@pytest.mark.parametrize("suffix", [".bed", ".bim", ".fam", ".pgen", ".pvar", ".psam"])
def test_a_file_that_was_cut_short_is_refused(tmp_path, suffix):
    write_genotypes(tmp_path / "g", draw_calls(np.random.default_rng(0), 50, 50), kind="bed")
    cut = tmp_path / f"g{suffix}"
    cut.write_bytes(cut.read_bytes()[: cut.stat().st_size // 2])
    main = tmp_path / ("g.bed" if suffix in (".bed", ".bim", ".fam") else "g.pgen")
    with pytest.raises(BadInputError, match=r"g\.\w+ (is|has) "):
        open_chromosomes([main], tmp_path)[0].read()
