"""Scoring with frozen versions, and later releases to score."""

import shutil

import numpy as np
import pandas as pd

from oculomics.simulation.genome import FOLDER

SCORE = ["participant_id", "features", "learner"]


def configure(project, **settings):
    with project.editing("study.yaml") as study:
        study |= settings
    return project


def scoring_twin(trained, folder, data):
    """A fresh workspace that holds the ledger and the models, and nothing of the store."""
    twin = trained.twin(folder, data)
    shutil.copytree(trained.workspace / "models", twin.workspace / "models")
    return configure(twin, refresh="score")


def scores_of(project):
    return project.query("TABLE restricted.risk_scores").set_index(SCORE)["score"].sort_index()


def warnings_of(project):
    return " ".join(project.query("TABLE reporting.warnings")["message"])


def versions_of(project):
    return project.query("TABLE reporting.model_versions").set_index("status")["version"].to_dict()


def assert_scores_again(project):
    """Scoring the training release fits nothing, and publishes the scores that training did."""
    trained = scores_of(project)
    output = configure(project, refresh="score").run().stdout
    assert "apply_learners" in output
    assert "frozen model version" in warnings_of(project)
    pd.testing.assert_series_equal(scores_of(project), trained, atol=1e-5, rtol=0)
    configure(project, refresh="retrain")
    # So does `predict`, with the model that has the most predictors.
    features = max(trained.index.unique("features"), key=lambda name: name.count("+"))
    project.call("predict", "release.yaml", "--out=scores.parquet", f"--features={features}")
    predicted = pd.read_parquet(project.folder / "scores.parquet").set_index("participant_id")
    gaps = (predicted["score"] - trained[:, features, "xgboost"]).dropna()
    assert len(gaps) > 0.9 * len(trained[:, features, "xgboost"])
    assert gaps.abs().max() < 1e-5


def rewrite_genotypes(data, change):
    """`change` takes and returns a chromosome's two-bit codes, its .bim and its .fam."""
    for bed in (data / FOLDER).glob("*.bed"):
        lists = [bed.with_suffix(end) for end in (".bim", ".fam")]
        bim, fam = (pd.read_csv(path, sep=r"\s+", header=None, dtype=str) for path in lists)
        packed = np.fromfile(bed, np.uint8, offset=3).reshape(len(bim), -1, 1)
        codes = (packed >> np.uint8([0, 2, 4, 6]) & 3).reshape(len(bim), -1)[:, : len(fam)]
        codes, *tables = change(codes, bim, fam)
        fours = np.pad(codes, [(0, 0), (0, -codes.shape[1] % 4)]).reshape(len(codes), -1, 4)
        bed.write_bytes(b"\x6c\x1b\x01" + (fours @ [1, 4, 16, 64]).astype(np.uint8).tobytes())
        for table, path in zip(tables, lists, strict=True):
            table.to_csv(path, sep="\t", header=False, index=False)


def other_allele_counted(codes):
    return np.uint8([3, 1, 2, 0])[codes]


def add_copies(data, ids):
    """Add a double of each of these people to a simulated release, and return the new ids."""
    new = {old: str(int(old) + 500_000) for old in ids}
    table = pd.read_csv(data / "ukb_participant.csv", dtype=str)
    copies = table[table["eid"].isin(new)].replace({"eid": new})
    pd.concat([table, copies]).to_csv(data / "ukb_participant.csv", index=False)
    for scan in [path for old in new for path in data.rglob(f"{old}_*")]:
        old, _, rest = scan.name.partition("_")
        shutil.copy(scan, scan.with_name(f"{new[old]}_{rest}"))

    def doubled(codes, bim, fam):
        chosen = fam[1].isin(new).to_numpy()
        return np.hstack([codes, codes[:, chosen]]), bim, pd.concat([fam, fam[chosen].replace(new)])

    rewrite_genotypes(data, doubled)
    return new
