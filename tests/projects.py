"""Driving the product as its users do: through the command line, in a folder of their own."""

import io
import json
import os
import re
import shutil
import subprocess
import sys
from contextlib import contextmanager

import numpy as np
import pandas as pd
import yaml

from oculomics.genetics.plink2 import Source
from oculomics.simulation.options import Simulation

SMALL = Simulation(participants=1500, variants=600, scans=600, seed=3, chromosomes=2, slices=2)


class Project:
    def __init__(self, folder):
        folder.mkdir(parents=True, exist_ok=True)
        self.folder = folder
        self.workspace = folder / "workspace"

    def call(self, *arguments, status=0, env=None):
        done = subprocess.run(
            [sys.executable, "-m", "oculomics", *map(str, arguments)],
            cwd=self.folder,
            env=os.environ | (env or {}),
            stdout=subprocess.PIPE,
            stderr=subprocess.STDOUT,
            text=True,
        )
        assert done.returncode == status, done.stdout
        return done

    def init(self, data, *options):
        return self.call("init", data, *options)

    def run(self, *options, **keywords):
        return self.call("run", "study.yaml", "release.yaml", *options, **keywords)

    def query(self, sql, env=None):
        text = self.call("query", sql, env=env).stdout
        return pd.read_csv(io.StringIO(text), dtype={"participant_id": str})

    def aucs(self, split="test", env=None):
        metrics = self.query(
            f"SELECT * FROM reporting.model_metrics WHERE metric = 'auc' AND split = '{split}'",
            env,
        )
        return metrics.set_index(["population", "learner", "features"]).sort_index()

    def report(self):
        with open(self.call("report").stdout.strip(), encoding="utf-8") as file:  # noqa: PTH123
            return file.read()

    @contextmanager
    def editing(self, name):
        document = yaml.safe_load((self.folder / name).read_text())
        yield document
        (self.folder / name).write_text(yaml.safe_dump(document, sort_keys=False))

    def shorten(self):
        """Every stage still runs, for a few steps."""
        with self.editing("study.yaml") as study:
            study["idps"] = [name for name in study["idps"] if name.startswith(("rnfl", "cup"))]
            study["imaging"]["training"]["epochs"] = 2
            study["genetics"]["components"]["people"] = 300
            study["fusion"] |= {"max_depth": [2], "rounds": 30}

    def twin(self, folder, data):
        """The same study and ledger in a fresh workspace, on another folder of data."""
        other = Project(folder)
        for name in ("study.yaml", "release.yaml"):
            shutil.copy(self.folder / name, other.folder)
        shutil.copytree(self.workspace / "ledgers", other.workspace / "ledgers")
        with other.editing("release.yaml") as release:
            release["folder"] = str(data)
        return other

    def outputs(self):
        """Each (node, output) of the last full run, with its digest, privacy class and path."""
        runs = self.workspace.glob("runs/*")
        run = max(runs, key=lambda folder: (len([*folder.iterdir()]), folder.stat().st_mtime))
        return {
            (receipt.stem, name): stored
            for receipt in run.glob("*.json")
            for name, stored in json.loads(receipt.read_text())["outputs"].items()
        }

    def table(self, node, output):
        return pd.read_parquet(self.workspace / "store" / self.outputs()[node, output]["path"])


def write_clinic(folder, people=300, seed=0):
    """A cohort with covariates alone, where risk rises with age and eye pressure."""
    rng = np.random.default_rng(seed)
    table = pd.DataFrame(
        {
            "participant_id": [f"P{number:05d}" for number in range(people)],
            "age": rng.integers(40, 80, people),
            "sex": rng.choice(["female", "male"], people),
            "pressure": rng.normal(16, 3, people).round(1),
        }
    )
    risk = (table["age"] - 60) / 12 + (table["pressure"] - 16) / 3 + rng.normal(size=people)
    table["is_case"] = (risk > 0.7).astype(int)
    folder.mkdir(parents=True, exist_ok=True)
    table.to_csv(folder / "participants.csv", index=False)
    return table


def holds(content, who):
    """Parquet is decoded, and anything else is searched as it is, Postgres's files included."""
    if content[:4] == b"PAR1":
        content = pd.read_parquet(io.BytesIO(content)).to_csv().encode()
    return re.search(rb"(?<![0-9.])%b(?![0-9])" % who.encode(), content)


def bed_source(bed):
    return Source("bed", bed, bed.with_suffix(".bim"), bed.with_suffix(".fam"))
