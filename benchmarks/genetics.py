"""Time the genetics beside its peers. `--json` prints each row's ratio of wall times alone.

A row is skipped if its peer is not on PATH: plink2, regenie, magenpy's mgp_compute_ld, or an
Rscript that has bigsnpr.
"""

import sys

# The folder has a file with the name of a standard module, which it must not hide.
sys.path[0] += "/.."

import argparse
import json
import shutil
import tempfile
from collections.abc import Callable
from functools import partial
from pathlib import Path

from benchmarks import _races as races

Row = tuple[str, float, Callable[[], races.Race]]
"""The peer, the least correlation that counts as agreement, and the race."""


def rows(folder: Path, people: int, variants: int, missing: float) -> dict[str, Row]:
    """The LD and LDpred rows have shapes of their own."""
    options = {"chromosomes": 10} | ({"missing": missing} if missing else {})
    cohort = partial(races.prepare, folder, people, variants, **options)
    dense = partial(races.prepare, folder, 2_000, 10_000)
    return {
        "gwas-256": ("plink2", 0.999, lambda: races.gwas(cohort(), "256")),
        "gwas-256-dosage": ("plink2", 0.999, lambda: races.gwas(cohort(dosages=True), "256")),
        "gwas-46": ("plink2", 0.999, lambda: races.gwas(cohort(), "46")),
        "gwas-46-missing": ("plink2", 0.999, lambda: races.gwas(cohort(), "46-missing")),
        "gwas-folds": ("plink2", 0.999, lambda: races.gwas(cohort(), "folds")),
        "gwas-1": ("plink2", 0.999, lambda: races.gwas(cohort(), "1")),
        "two-step": ("regenie", 0.999, lambda: races.two_step(cohort())),
        "ld": ("mgp_compute_ld", 0.9999, lambda: races.ld(races.prepare(folder, 2_000, 5_000))),
        "ldpred-46": ("Rscript", 0.9, lambda: races.ldpred(dense(), "46")),
        "ldpred-1": ("Rscript", 0.9, lambda: races.ldpred(dense(), "1")),
        "score-56": ("plink2", 0.999999, lambda: races.score(cohort(), separate=False)),
        "score-56-files": ("plink2", 0.999999, lambda: races.score(cohort(), separate=True)),
    }


def main() -> None:
    """Run the chosen rows, and stop if any disagrees with its peer."""
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--only", choices=rows(Path(), 0, 0, 0), action="append")
    parser.add_argument("--json", action="store_true")
    parser.add_argument("--people", type=int, default=20_000)
    parser.add_argument("--variants", type=int, default=50_000)
    parser.add_argument("--missing", type=float, default=0, help="the share of calls")
    parser.add_argument("--folder", type=Path, help="where to keep the cohorts between runs")
    options, ratios = parser.parse_args(), {}
    with tempfile.TemporaryDirectory() as scratch:
        folder = (options.folder or Path(scratch)).absolute()
        every = rows(folder, options.people, options.variants, options.missing)
        for name in options.only or every:
            peer, least, race = every[name]
            if not shutil.which(peer):
                print(f"{name:<16} skipped: {peer} is not on PATH", file=sys.stderr)
                continue
            ours, theirs, correlation = race()
            ratios[name] = round(theirs / ours, 2)
            line = f"{name:<16} {ours:6.2f} s against {theirs:6.1f} s: {theirs / ours:5.1f} times"
            print(f"{line}, r = {correlation:.6f}", file=sys.stderr if options.json else sys.stdout)
            if not correlation >= least:
                sys.exit(f"{name} disagrees with {peer}.")
    if options.json:
        print(json.dumps(ratios))


if __name__ == "__main__":
    main()
