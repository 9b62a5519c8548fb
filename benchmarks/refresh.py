"""Time the score-only refresh of a release with 1% more people, against the first run."""

import sys

# A file beside this one has the name of a standard module, which this folder must not hide.
sys.path[0] += "/.."

import argparse
import json
import os
import resource
import tempfile
from dataclasses import replace
from pathlib import Path

import pandas as pd

from benchmarks._timing import OCULOMICS, measure
from oculomics.cli.demonstration import DEMO
from oculomics.simulation.release import simulate


def timed_run(folder: Path) -> tuple[float, float]:
    """Wall seconds and CPU seconds."""
    before = sum(resource.getrusage(resource.RUSAGE_CHILDREN)[:2])
    wall, _ = measure(folder, *OCULOMICS, "run", "study.yaml", "release.yaml")
    return wall, sum(resource.getrusage(resource.RUSAGE_CHILDREN)[:2]) - before


def refresh(folder: Path, scale: int = 1) -> dict[str, float]:
    """Train on the demo's release without one person in 101, and then score all of it."""
    sizes = {name: scale * getattr(DEMO, name) for name in ("participants", "variants", "scans")}
    simulate(folder / "data", replace(DEMO, **sizes))
    table = folder / "data/ukb_participant.csv"
    everyone = pd.read_csv(table, dtype=str)
    newcomers = everyone["eid"][::101]
    hidden = {
        path: folder / path.name
        for person in newcomers
        for path in (folder / "data").rglob(f"{person}_*")
    }
    everyone.drop(index=newcomers.index).to_csv(table, index=False)
    for path, aside in hidden.items():
        path.rename(aside)
    measure(folder, *OCULOMICS, "init", "data", "--quick")
    first = timed_run(folder)

    everyone.to_csv(table, index=False)
    for path, aside in hidden.items():
        aside.rename(path)
    for name, old, new in (
        ("study.yaml", "refresh: retrain", "refresh: score"),
        ("release.yaml", "release_id: ", "release_id: later-"),
    ):
        (folder / name).write_text((folder / name).read_text().replace(old, new))
    again = timed_run(folder)
    return {
        f"{name}-{clock}": value
        for clock, before, after in zip(("wall", "cpu"), first, again, strict=True)
        for name, value in (("first", before), ("refresh", after), ("share", after / before))
    }


if __name__ == "__main__":
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--scale", type=int, default=1, help="Times the demo, in every dimension.")
    scale = parser.parse_args().scale
    for variable in ("OCULOMICS_WORKSPACE", "OCULOMICS_DATABASE_URL"):
        os.environ.pop(variable, None)
    with tempfile.TemporaryDirectory() as scratch:
        print(json.dumps(refresh(Path(scratch), scale)))
