import numpy as np
import pandas as pd
import pytest
import statsmodels.api as sm

from oculomics.errors import BadInputError
from oculomics.runtime.digests import DigestMemo
from oculomics.simulation.options import Simulation
from oculomics.simulation.pictures import draw_fundus, draw_volume
from oculomics.simulation.release import simulate
from oculomics.storage import Local


def test_a_seed_fixes_every_byte(tmp_path):
    def digest(name, seed):
        simulate(tmp_path / name, Simulation(60, 80, 3, seed))
        return DigestMemo(Local(tmp_path / "memo")).of_tree(Local(tmp_path / name))

    assert digest("a", 1) == digest("b", 1) != digest("c", 2)
    with pytest.raises(BadInputError, match="not an empty folder"):
        digest("a", 1)


def test_files_have_uk_biobanks_names(small_release):
    calls = small_release / "Bulk/Genotype Results/Genotype calls"
    fam = pd.read_csv(calls / "ukb22418_c1_b0_v2.fam", sep=" ", header=None)
    assert ((fam[1] < 0) | (fam[1] >= 9_000_000)).all()
    assert (fam[1] < 0).any()
    assert (calls / "ukb_rel.dat").read_text().startswith("ID1 ID2 HetHet IBS0 Kinship\n")
    for pattern in ("*_21017_?_0.zip", "*_21018_?_0.zip", "*_21015_?_0.png", "*_21016_?_0.png"):
        assert len(list(small_release.glob(f"Bulk/Retinal*/*/90/{pattern}"))) == 600


def test_each_modality_has_a_cause_of_its_own(small_release):
    truth = pd.read_parquet(small_release / "truth/people.parquet")
    causes = truth[["genetic_disease", "age", "rnfl", "lesion", "cup", "atrophy"]]
    assert (
        sm.Logit(truth["is_case"], sm.add_constant(causes)).fit(disp=False).tvalues.abs().min() > 4
    )
    assert truth["rnfl"].corr(truth["genetic_rnfl"]) ** 2 == pytest.approx(0.5, abs=0.08)


@pytest.mark.parametrize(
    ("trait", "in_oct", "in_fundus"),
    [
        ("rnfl", True, True),
        ("lesion", True, False),
        ("atrophy", False, True),
        ("cup", False, True),
        ("gcipl", True, False),
        ("calibre", False, True),
        ("ageing", True, True),
    ],
)
def test_images_show_their_own_traits_alone(small_release, trait, in_oct, in_fundus):
    person = pd.read_parquet(small_release / "truth/people.parquet").iloc[0].to_dict()
    for draw, shows in (
        (lambda p, r: draw_volume(p, 60, 2, 64, r), in_oct),
        (lambda p, r: draw_fundus(p, 64, r), in_fundus),
    ):
        low, high = (draw(person | {trait: z}, np.random.default_rng(0)) for z in (-1, 1))
        assert (low != high).any() == shows
