"""Time the platform's own overheads. `--json` prints the figures alone."""

import sys

# This file has the name of a standard module, which its folder must not hide.
sys.path[0] += "/.."

import argparse
import json
import os
import statistics
import subprocess
import tempfile
import time
from pathlib import Path

from benchmarks._timing import OCULOMICS, measure

Figures = dict[str, float]
DAG_PARSE = """
import runpy, sys, time
from airflow.sdk import DAG, BaseOperator, Param, TaskGroup
started = time.perf_counter()
runpy.run_path(sys.argv[1])
print(time.perf_counter() - started)
"""


def command(folder: Path, *arguments: object) -> tuple[float, float]:
    """Run oculomics in a folder, and return its wall seconds and peak memory in GB."""
    return measure(folder, *OCULOMICS, *arguments)


def demo(folder: Path) -> Figures:
    """The demo from nothing, the demo again, `--help`, and parsing the demo's DAG."""
    from oculomics.files import shipped

    first, memory = command(folder, "demo")
    again, _ = command(folder, "demo")
    airflow = {"OCULOMICS_STUDIES": str(folder / "workspace/demo"), "AIRFLOW_HOME": str(folder)}
    parse = [sys.executable, "-c", DAG_PARSE, str(shipped("dags") / "studies.py")]
    return {
        "demo-seconds": first,
        "demo-gb": memory,
        "rerun-share": again / first,
        "help-seconds": statistics.median(command(folder, "--help")[0] for _ in range(5)),
        "dag-parse-seconds": float(
            subprocess.check_output(parse, env=os.environ | airflow).split()[-1]
        ),
    }


def embeddings(folder: Path) -> Figures:
    """That study's demo from nothing."""
    seconds, memory = command(folder, "demo", "--study", "embeddings")
    return {"embeddings-demo-seconds": seconds, "embeddings-demo-gb": memory}


def validate(folder: Path) -> Figures:
    """Digest, read and validate 500,000 people by 2,000 columns, in a new workspace."""
    writer = "import sys, pathlib, benchmarks._wide_release as w; "
    writer += "w.write_wide_release(pathlib.Path(sys.argv[1]), 500_000)"
    # In a process of its own, since a child's peak memory starts from its parent's.
    subprocess.run([sys.executable, "-c", writer, folder / "data"], cwd=sys.path[0], check=True)
    command(folder, "init", "data")
    seconds, memory = command(folder, "validate", "release.yaml", "--study", "study.yaml")
    size = (folder / "data/ukb_participant.csv").stat().st_size / 1e9
    return {"validate-seconds": seconds, "validate-gb": memory, "validate-input-gb": size}


def simulate(folder: Path) -> Figures:
    """Write 500,000 people with 4,000 variants, of whom 500 are imaged."""
    seconds, memory = command(folder, "simulate", "data", "--participants", 500_000, "--scans", 500)
    return {"simulate-seconds": seconds, "simulate-gb": memory}


def publish(folder: Path) -> Figures:
    """Publish 5 million scores from Parquet, against a bare COPY of the same rows from CSV."""
    import numpy as np
    import pandas as pd

    from oculomics.warehouse import database, publish

    rows = np.arange(5_000_000)
    scores = pd.DataFrame({"participant_id": (9_000_000 + rows // 10).astype(str), "split": "test"})
    scores = scores.assign(features="prs+igs", learner="xgboost", score=np.sin(rows) ** 2)
    scores.to_parquet(folder / "scores.parquet")
    scores.assign(release_id="r", study="s").to_csv(
        folder / "scores.csv", index=False, header=False
    )
    columns = ", ".join([*scores.columns, "release_id", "study"])
    with database.connect(folder / "postgres") as connection:
        database.migrate(connection)
        started = time.perf_counter()
        with connection, connection.cursor() as cursor, (folder / "scores.csv").open("rb") as file:
            cursor.execute("CREATE TABLE bare (LIKE restricted.risk_scores_history)")
            cursor.copy_expert(f"COPY bare ({columns}) FROM STDIN (FORMAT csv)", file, size=2**20)
        bare = time.perf_counter() - started
        release = publish.Publication("s", "r", "c", is_simulated=True, digest="")
        publish.publish(connection, release, {"restricted.risk_scores": folder / "scores.parquet"})
        ours = time.perf_counter() - started - bare
    return {"publish-seconds": ours, "publish-over-copy": ours / bare}


def main() -> None:
    """Run the chosen benchmarks, each in a scratch folder."""
    benchmarks = {each.__name__: each for each in (demo, embeddings, validate, simulate, publish)}
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--only", choices=benchmarks, action="append")
    parser.add_argument("--json", action="store_true")
    options = parser.parse_args()
    for name in ("OCULOMICS_WORKSPACE", "OCULOMICS_DATABASE_URL"):
        os.environ.pop(name, None)
    figures: Figures = {}
    for name in options.only or benchmarks:
        with tempfile.TemporaryDirectory() as folder:
            figures |= benchmarks[name](Path(folder))
    table = "\n".join(f"{name:<20} {value:.3g}" for name, value in figures.items())
    print(json.dumps(figures) if options.json else table)


if __name__ == "__main__":
    main()
