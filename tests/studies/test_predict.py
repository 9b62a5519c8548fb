"""`predict`, with the version that the small release trained."""

import shutil

import pandas as pd
import pytest
from scipy.special import logit
from sklearn.metrics import brier_score_loss, roc_auc_score

from oculomics.genetics.genotypes import Genotypes
from oculomics.genetics.matching import COMPLEMENT
from oculomics.simulation.genome import FOLDER
from oculomics.storage import Local
from tests.projects import Project
from tests.versions import other_allele_counted, rewrite_genotypes, scores_of

FULL = {"imaged": "prs+ids+idps+covariates", "not_imaged": "prs+igs+covariates"}
ID = "participant_id"


def predict(project, data, out, *options, status=0):
    said = project.call("predict", data, "--out", out, *options, status=status).stdout
    return (None if status else pd.read_parquet(out).set_index(ID)), said


@pytest.fixture(scope="module")
def frozen(finished, tmp_path_factory):
    """A workspace with the models and the ledger alone."""
    project = Project(tmp_path_factory.mktemp("frozen"))
    for name in "models", "ledgers":
        shutil.copytree(finished.workspace / name, project.workspace / name)
    shutil.copy(finished.workspace / "format", project.workspace)
    return project


@pytest.fixture(scope="module")
def everyone(frozen, small_release):
    before = Local(frozen.workspace).listing()
    table, said = predict(frozen, small_release, frozen.folder / "out/all.parquet")
    assert Local(frozen.workspace).listing() == before
    assert not [who for who in table.index if who in said]
    assert len([*(frozen.folder / "out").iterdir()]) == 2
    return table


@pytest.fixture
def who(everyone):
    """A test person with everything."""
    complete = everyone[everyone["blank_inputs"].isna() & everyone["notes"].isna()]
    return complete[(complete["split"] == "test") & (complete["population"] == "imaged")].index[0]


def write_person(finished, release, who, folder, *, images=True, genotypes=True, calls=None):
    """As a clinic would: plain tables, a new id, and a VCF with no ALT where they lack it."""

    def own(name):
        return (
            finished.table("release.validate_release", name).set_index(ID).loc[[who]].reset_index()
        )

    (folder / "truth").mkdir(parents=True)
    (folder / "truth/simulation.json").write_text('{"seed": 99}')
    person = own("participants").drop(columns="is_case")
    if images:
        person = person.merge(finished.table("cohort.define_cohort", "idps"))
        scans = own("scans").drop(columns="date")
        scans = scans[scans["visit"] == scans["visit"].min()]
        scans["file"] = [shutil.copy(release / name, folder) for name in scans["file"]]
        scans.assign(participant_id="visitor").to_csv(folder / "images.csv", index=False)
    person.assign(participant_id="visitor").to_csv(folder / "participants.csv", index=False)
    lines = ["##fileformat=VCFv4.2", '##FORMAT=<ID=GT,Number=1,Type=String,Description="">']
    lines.append("#CHROM POS ID REF ALT QUAL FILTER INFO FORMAT visitor".replace(" ", "\t"))
    for bed in sorted((release / FOLDER).glob("*.bed")) if genotypes else ():
        view = Genotypes.from_files(bed, bed.with_suffix(".bim"), bed.with_suffix(".fam"))
        dosages = view.of_people(pd.Series([who], dtype="str")).read().dosages()[:, 0]
        for v, dosage in zip(view.variants.itertuples(), dosages, strict=True):
            ref, alt = v.other_allele, v.effect_allele if dosage else "."
            call = {0: "0/0", 1: "0/1", 2: "1/1"}.get(dosage, "./.")
            if cells := (calls or (lambda *same: same))(ref, alt, call):
                place = v.chromosome, v.position, ".", *cells[:2], ".", ".", ".", "GT", cells[2]
                lines.append("\t".join(map(str, place)))
    if genotypes:
        (folder / "visitor.vcf").write_text("\n".join([*lines, ""]))
    return folder


def test_the_training_releases_people_get_their_published_scores(finished, everyone):
    cohort = finished.query("TABLE restricted.cohort").set_index(ID)
    ours = everyone.loc[cohort.index]
    assert ours["split"].tolist() == cohort["split"].tolist()
    assert ours["population"].tolist() == cohort["population"].tolist()
    assert ours["is_case"].tolist() == (cohort["is_case"].isin([True, "t", "true"])).tolist()
    published = scores_of(finished)[:, :, "xgboost"][
        [*zip(ours.index, ours["features"], strict=True)]
    ]
    assert ours["score"].tolist() == pytest.approx(published.tolist(), abs=1e-5)
    is_smaller = ours["features"] != ours["population"].map(FULL)
    assert is_smaller.mean() < 0.01
    assert ours["notes"][is_smaller].str.contains("so not scored by").all()
    excluded = everyone.drop(cohort.index)
    assert excluded["notes"].str.contains("genotype").all()
    assert set(excluded["features"]) <= {"ids", "idps", "covariates"}


def test_contributions_add_up_and_percentiles_rank_within_the_training_release(finished, everyone):
    parts = everyone.filter(like="contribution_")
    total = everyone["baseline"] + parts.sum(axis=1)
    assert total.tolist() == pytest.approx(logit(everyone["score"]).tolist(), abs=1e-9)
    for (features, _), own in everyone.groupby(["features", "split"]):
        used = parts.loc[own.index].dropna(axis=1).columns.str.removeprefix("contribution_")
        assert set(used) == set(features.split("+"))
        if features in FULL.values():
            assert (own["percentile"] - 100 * own["score"].rank(pct=True)).abs().max() < 3
    full = everyone[everyone["features"] == FULL["not_imaged"]]
    alone = scores_of(finished)[:, "prs", "logistic"]
    assert full["contribution_prs"].corr(alone) > 0.7 > full["contribution_covariates"].corr(alone)


def test_metrics_agree_with_scikit_learn(finished, frozen, everyone):
    metrics = pd.read_parquet(frozen.folder / "out/all.metrics.parquet")
    metrics = metrics.set_index(["features", "split", "metric"]).sort_index()
    for features in FULL.values():
        for split, own in everyone[everyone["features"] == features].groupby("split"):
            for name, measure in ("auc", roc_auc_score), ("brier", brier_score_loss):
                row = metrics.loc[features, split, name]
                assert row["value"] == pytest.approx(measure(own["is_case"], own["score"]))
                assert row["n"] == len(own)


def other_strand(ref, alt, call):
    return COMPLEMENT.get(ref, ref), COMPLEMENT.get(alt, alt), call


@pytest.mark.parametrize("calls", [None, other_strand])
def test_one_person_alone_gets_the_same_row_as_within_the_cohort(
    finished, frozen, everyone, small_release, who, tmp_path, calls
):
    data = write_person(finished, small_release, who, tmp_path / "one", calls=calls)
    table, _ = predict(frozen, data, tmp_path / "one.parquet")
    row, numbers = table.loc["visitor"], table.select_dtypes("float").columns
    assert (row["features"], row["split"]) == (FULL["imaged"], "new")
    assert row[numbers].tolist() == pytest.approx(
        everyone.loc[who, numbers].tolist(), abs=1e-5, nan_ok=True
    )
    assert not (tmp_path / "one.metrics.parquet").exists()


def test_without_images_or_genotypes_a_smaller_model_scores_and_is_named(
    finished, frozen, small_release, who, tmp_path
):
    published = scores_of(finished)[who, :, "xgboost"]
    data = write_person(finished, small_release, who, tmp_path / "blind", images=False)
    table, said = predict(frozen, data, tmp_path / "blind.parquet")
    assert table[["population", "features"]].values.tolist() == [["not_imaged", FULL["not_imaged"]]]
    assert "no oct images" in said
    _, said = predict(frozen, data, tmp_path / "no.parquet", "--features=prs+ids", status=2)
    assert "no ids, so not scored by prs+ids" in said

    data = write_person(finished, small_release, who, tmp_path / "scanned", genotypes=False)
    table, _ = predict(frozen, data, tmp_path / "scanned.parquet")
    row = table.loc["visitor"]
    assert row["score"] == pytest.approx(published[row["features"]], abs=1e-5)
    assert row["notes"].startswith("no prs")


def test_genotypes_that_would_give_a_wrong_score_are_refused(
    finished, frozen, small_release, who, tmp_path
):
    def only_variants(ref, alt, call):
        return call != "0/0" and (ref, alt, call)

    data = write_person(
        finished, small_release, who, tmp_path / "one", images=False, calls=only_variants
    )
    assert "the frozen PRS" in predict(frozen, data, tmp_path / "a.parquet", status=2)[1]

    data = shutil.copytree(small_release, tmp_path / "data", ignore=shutil.ignore_patterns("Ret*"))
    table = pd.read_csv(data / "ukb_participant.csv", dtype=str)
    table[table["eid"] == who].to_csv(data / "ukb_participant.csv", index=False)
    rewrite_genotypes(data, lambda codes, bim, fam: (other_allele_counted(codes), bim, fam))
    assert "the rarer in training" in predict(frozen, data, tmp_path / "b.parquet", status=2)[1]

    def moved(codes, bim, fam):
        bim[3] = bim[3].astype(int) + 1
        return codes, bim, fam

    rewrite_genotypes(data, moved)
    assert "genome build" in predict(frozen, data, tmp_path / "c.parquet", status=2)[1]
    assert sorted(path.name for path in tmp_path.iterdir()) == ["data", "one"]


def test_a_simulated_version_refuses_real_people(finished, frozen, small_release, who, tmp_path):
    data = write_person(finished, small_release, who, tmp_path / "one", genotypes=False)
    shutil.rmtree(data / "truth")
    assert "simulated data" in predict(frozen, data, tmp_path / "a.parquet", status=2)[1]
