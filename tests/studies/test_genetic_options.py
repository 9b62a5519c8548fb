"""The genetics that a study file may ask for beyond the defaults."""

import numpy as np
import pandas as pd
import pytest

from oculomics.analyses.gwas import gwas
from oculomics.genetics.plink2 import plink2
from oculomics.genetics.variants import read_variants
from oculomics.simulation.genome import FOLDER
from tests.genotypes import write_people
from tests.versions import assert_scores_again


@pytest.fixture
def truth(small_release):
    return pd.read_parquet(small_release / "truth/people.parquet").set_index("participant_id")


@pytest.fixture
def genetic(project, small_release):
    project.init(small_release, "--quick")
    project.shorten()
    with project.editing("study.yaml") as study:
        study["imaging"], study["idps"] = None, ["rnfl_left"]
    return project


def igs(project):
    return (
        project.table("genetics.total_scores", "igs").groupby("participant_id").mean()["rnfl_left"]
    )


def test_a_list_a_panel_two_steps_and_outside_scores_work_together(genetic, small_release, truth):
    folder, beds = genetic.folder, sorted((small_release / FOLDER).glob("*.bed"))
    for bed in beds:  # The panel counts the other allele of most variants.
        flags = "--bfile", bed.with_suffix(""), "--maj-ref", "force", "--make-pgen"
        plink2(*flags, out=folder / bed.stem, doing="testing")
    variants = pd.concat(read_variants(bed.with_suffix(".bim")) for bed in beds)
    listed = variants["rsid"].sample(frac=0.9, random_state=0)
    listed.to_csv(folder / "listed", index=False, header=False)
    noisy = truth["genetic_cup"] + np.random.default_rng(0).normal(0, 0.5, len(truth))
    traits = write_people(folder / "t.tsv", {"cup": noisy}, truth.index)
    gwas(beds, traits, folder, file_format="gwas-ssf")
    effects = pd.read_table(folder / "cup.tsv.gz").nlargest(50, "neg_log_10_p_value")
    effects.rename(columns={"beta": "effect_weight"}).to_csv(folder / "w.csv", index=False)
    with genetic.editing("study.yaml") as study:
        study["genetics"] |= {
            "variant_list": "listed",
            "gwas": {"model": "two-step", "block_size": 100},
            "ld": {"panel": [bed.stem for bed in beds]},
            "ldpred": {"model": "auto", "auto_chains": 3, "auto_burn_in": 50, "auto_sweeps": 50},
            "adjust_ancestry": True,
            "scores": {"by_gwas": {"sumstats": "cup.tsv.gz"}, "by_file": {"weights": "w.csv"}},
        }
    genetic.run()

    assert igs(genetic).corr(truth["genetic_rnfl"][~truth["is_scanned"]]) > 0.3
    assert genetic.table("genetics.summarise_gwas", "heritability")["variants"].max() <= len(listed)
    components = genetic.table("cohort.compute_components", "components")
    for name in "by_gwas", "by_file":
        score = genetic.table(f"genetics.score_outside_{name}", "scores").set_index(
            "participant_id"
        )
        assert score[name].corr(truth["genetic_cup"]) > 0.6
        assert components.set_index("participant_id").corrwith(score[name]).abs().max() < 0.06
        assert ("not_imaged", "xgboost", name) in genetic.aucs().index
    assert "with alleles swapped" in genetic.report()
    assert_scores_again(genetic)
    assert "by_file is flattered" in genetic.report()

    effects.assign(effect_weight=1, base_pair_location=effects["base_pair_location"] + 1).to_csv(
        folder / "w.csv", index=False
    )
    assert "genome builds differ" in genetic.run(status=2).stdout


def test_plink2_as_the_engine_gives_the_same_scores(genetic):
    genetic.run()
    ours = igs(genetic)
    with genetic.editing("study.yaml") as study:
        study["genetics"]["gwas"] = {"engine": "plink2"}
    assert "run_gwas" in genetic.run().stdout
    assert 0.999 < igs(genetic).corr(ours) < 1
