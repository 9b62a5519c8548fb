"""Time `oculomics heritability` beside ldsc, which is skipped unless `ldsc.py` is on PATH.

Both are whole commands on one thread. ldsc takes one trait to a run, so its time is scaled up from
the first few. `--json` prints the row's ratio of wall times alone.
"""

import sys

# The folder has a file with the name of a standard module, which it must not hide.
sys.path[0] += "/.."

import argparse
import json
import os
import re
import shutil
import tempfile
from contextlib import redirect_stdout
from pathlib import Path

import numpy as np
import pandas as pd

from benchmarks._timing import OCULOMICS, measure

ONE_THREAD = {f"{name}_NUM_THREADS": "1" for name in ("NUMBA", "OMP", "OPENBLAS")}
PEOPLE, DISTINCT, TOLERANCE = 50_000, 4, 0.002
"""The traits' files are copies of `DISTINCT` ones, since writing them is slower than the race."""


def prepare(folder: Path, variants: int, traits: int, ending: str) -> list[str]:
    """LD scores, and statistics as `munge_sumstats.py --merge-alleles` leaves them."""
    rng = np.random.default_rng(0)
    ids = pd.Series(rng.choice(10**8, variants, replace=False)).map("rs{}".format)
    scores, place = 1 + rng.gamma(2, 10, variants), np.arange(variants)
    table = pd.DataFrame({"CHR": 1 + place * 22 // variants, "SNP": ids, "BP": 1 + place})
    table.assign(L2=scores.round(3)).to_csv(folder / "ld.l2.ldscore", sep="\t", index=False)
    (folder / "ld.l2.M_5_50").write_text(f"{variants}\n")
    names = [f"{trait}{ending}" for trait in range(traits)]
    alleles = rng.permuted([rng.choice([*bases], variants) for bases in ("AT", "CG")], axis=0)
    for name in names[:DISTINCT]:
        z = rng.normal(size=variants) * np.sqrt(
            1.02 + rng.uniform(0.1, 0.5) * PEOPLE * scores / variants
        )
        table = pd.DataFrame({"A1": alleles[0], "A2": alleles[1], "Z": z, "N": float(PEOPLE)})
        table = (
            table[rng.random(variants) > 0.05].reindex(place).set_axis(pd.Index(ids, name="SNP"))
        )
        table.to_csv(folder / name, sep="\t", float_format="%.3f")
    for trait, name in enumerate(names[DISTINCT:]):
        os.link(folder / names[trait % DISTINCT], folder / name)
    return names


def timed(folder: Path, *command: object) -> np.ndarray:
    """Wall seconds and CPU seconds."""
    before = sum(os.times()[2:4])
    wall, _ = measure(folder, *command, **ONE_THREAD)
    return np.array([wall, sum(os.times()[2:4]) - before])


def race(folder: Path, names: list[str]) -> float:
    """The ratio of wall times. It stops if the estimates or their errors differ."""
    command = *OCULOMICS, "heritability", "--ld-scores", "ld", "--out", "h2.tsv"
    timed(folder, *command, "--sumstats", names[0])  # To warm Numba's cache.
    ours = timed(folder, *command, *(f"--sumstats={name}" for name in names))
    times, expected = [], []
    for name in names[:DISTINCT]:
        peer = "ldsc.py", "--h2", name, "--ref-ld", "ld", "--w-ld", "ld", "--out", "peer"
        times.append(timed(folder, *peer))
        said = (folder / "peer.log").read_text()
        expected.append(np.ravel(re.findall(r"(?:h2|Intercept): (\S+) \((\S+)\)", said)))
    theirs = np.mean(times, axis=0) * len(names)
    found = pd.read_table(folder / "h2.tsv")[["h2", "h2_se", "intercept", "intercept_se"]]
    gap = np.abs(found[:DISTINCT].to_numpy() - np.array(expected, float)).max()
    for clock, own, other in zip(("wall", "CPU"), ours, theirs, strict=True):
        print(f"  {clock}: {own:.1f} s against {other:.1f} s, {other / own:.1f} times")
    print(f"  estimates and standard errors differ by {gap:.1e} at most")
    if not gap < TOLERANCE:
        sys.exit("heritability disagrees with ldsc.")
    return theirs[0] / ours[0]


def main() -> None:
    """Run the row, if its peer is installed."""
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--json", action="store_true")
    parser.add_argument("--traits", type=int, default=256)
    parser.add_argument("--variants", type=int, default=1_200_000)
    parser.add_argument("--plain", action="store_true", help="leave the statistics uncompressed")
    options, ratios = parser.parse_args(), {}
    with redirect_stdout(sys.stderr if options.json else sys.stdout):
        if shutil.which("ldsc.py"):
            ending = ".sumstats" if options.plain else ".sumstats.gz"
            with tempfile.TemporaryDirectory() as scratch:
                names = prepare(Path(scratch), options.variants, options.traits, ending)
                ratios["heritability"] = round(race(Path(scratch), names), 2)
            print(f"heritability: {ratios['heritability']} times")
        else:
            print("heritability skipped: ldsc.py is not on PATH")
    if options.json:
        print(json.dumps(ratios))


if __name__ == "__main__":
    main()
