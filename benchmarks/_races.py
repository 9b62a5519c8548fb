"""A race gives our seconds, the peer's, and the least correlation between the results."""

import os
import statistics
import sys
from contextlib import suppress
from pathlib import Path

import numpy as np
import pandas as pd

from benchmarks._cohort import write_genotypes, write_tables
from benchmarks._timing import OCULOMICS, measure
from oculomics import threads
from oculomics.genetics.options import Ldpred
from oculomics.genetics.variants import read_variants

Race = tuple[float, float, float]
THREADS = threads.count()
BIGSNPR = "Rscript", Path(__file__).with_name("_bigsnpr.R")
ONE_BLAS_THREAD = {"OPENBLAS_NUM_THREADS": "1"}
"""The peers have threads of their own, and slow down if OpenBLAS adds more."""

OUR_LD = """
import pathlib, sys
from oculomics.genetics import ld, opening, options
folder = pathlib.Path(sys.argv[1])
folder.mkdir(exist_ok=True)
(genotypes,) = opening.open_chromosomes([pathlib.Path("g.bed")], folder)
ld.compute_ld(genotypes, options.LdWindow(), folder)
"""
OUR_LDPRED = """
import pathlib, numpy as np
from oculomics.genetics import banded, ldpred, options, stored
inputs = stored.Sumstats.load(pathlib.Path("z")), banded.BandedLd.load(pathlib.Path("ld"))
variants, tests = inputs[0].beta.shape
fitted = ldpred.fit_ldpred([inputs], np.full(tests, 0.3), variants, options.Ldpred(), 1)
np.save("weights", fitted[0].weights)
"""


def ours(folder: Path, *command: object) -> float:
    """The median of three runs, after one that fills Numba's cache."""
    os.sync()
    return statistics.median([measure(folder, *command)[0] for _ in range(4)][1:])


def peer(folder: Path, *command: object) -> float:
    """One run, or the median of three if it is short."""
    os.sync()
    times = [measure(folder, *command, **ONE_BLAS_THREAD)[0]]
    times += [measure(folder, *command, **ONE_BLAS_THREAD)[0] for _ in range(2 * (times[0] < 10))]
    return statistics.median(times)


def least_correlation(a: np.ndarray, b: np.ndarray) -> float:
    """Over pairs of columns."""
    return float(pd.DataFrame(a).corrwith(pd.DataFrame(b)).min(skipna=False))


def prepare(folder: Path, people: int, variants: int, **options: float) -> Path:
    """A cohort and its tables, in a folder of their own, which is made only once."""
    folder /= "-".join(map(str, [people, variants, *options]))
    if not folder.exists():
        folder.mkdir()
        write_tables(folder, write_genotypes(folder / "g", people, variants, traits=256, **options))
    return folder


def our_gwas(folder: Path, table: str, *options: str) -> tuple[float, np.ndarray]:
    """Seconds, and `variants x traits` z-scores."""
    genotypes = "g.bed" if (folder / "g.bed").exists() else "g.pgen"
    seconds = ours(
        folder, *OCULOMICS, "gwas", "--genotypes", genotypes, "--phenotypes", f"{table}.tsv",
        "--covariates", "covariates.tsv", "--out", table, *options,
    )  # fmt: skip
    files = sorted((folder / table).glob("chr*"), key=lambda path: int(path.stem[3:]))
    results = pd.concat(map(pd.read_parquet, files))
    beta, se = (results.filter(like=f":{name}").to_numpy() for name in ("beta", "standard_error"))
    return seconds, beta / se


def gwas(folder: Path, table: str) -> Race:
    """plink2 gets whichever of its shortcuts and batch sizes is quickest on one chromosome."""
    seconds, z = our_gwas(folder, table)
    traits = [f"t{number}" for number in range(z.shape[1])]

    def run(shortcut: str, width: int, *only: object) -> float:
        return sum(
            peer(
                folder, "plink2", "--pfile", "g", "--pheno", f"{table}.tsv", "--1",
                "--pheno-name", *traits[first : first + width], "--covar", "covariates.tsv",
                "--glm", "hide-covar", "omit-ref", *shortcut.split(), "--threads", THREADS, *only,
            )
            for first in range(0, len(traits), width)
        )  # fmt: skip

    shortcuts = ["cc-residualize no-firth single-prec-cc"]
    shortcuts = shortcuts if table == "folds" else ["", "qt-residualize"]
    trials = {}
    for mode in ((s, w) for s in shortcuts for w in {len(traits), min(len(traits), 32)}):
        with suppress(ChildProcessError):  # Older versions lack qt-residualize.
            trials[mode] = run(*mode, "--chr", 1)
    theirs = run(*min(trials, key=trials.__getitem__))
    files = [max(folder.glob(f"plink2.{t}.glm.*"), key=os.path.getmtime) for t in traits]
    tables = [pd.read_table(file, usecols=lambda name: name.endswith("_STAT")) for file in files]
    return seconds, theirs, least_correlation(z, np.hstack(tables))


def two_step(folder: Path) -> Race:
    """Both steps, for 46 traits."""
    seconds, z = our_gwas(folder, "46", "--model", "two-step")
    shared = "regenie", "--bed", "g", "--phenoFile", "46.tsv", "--covarFile", "covariates.tsv"
    shared += "--bsize", 1000, "--threads", THREADS
    theirs = peer(folder, *shared, "--step", 1, "--out", "one")
    theirs += peer(folder, *shared, "--step", 2, "--pred", "one_pred.list", "--out", "two")
    tables = [pd.read_table(folder / f"two_t{n}.regenie", sep=" ") for n in range(46)]
    return seconds, theirs, least_correlation(z, np.array([t.BETA / t.SE for t in tables]).T)


def score(folder: Path, *, separate: bool) -> Race:
    """56 scores in one table, or for us in 56 files. plink2 always has its quicker single table."""
    variants = read_variants(folder / "g.pvar")
    weights = pd.DataFrame(np.random.default_rng(0).normal(size=(len(variants), 56)).round(6))
    variants[["rsid", "effect_allele"]].join(weights).to_csv(folder / "w", sep="\t", index=False)
    listed = variants.drop(columns="cm").rename(columns={"chromosome": "chr_name"})
    listed = listed.rename(columns={"position": "chr_position"})
    flags = []
    for number, names in enumerate([[n] for n in range(56)] if separate else [list(range(56))]):
        table = listed.join(weights[names].add_prefix("effect_weight_"))
        table.to_csv(folder / f"w{number}.txt", sep="\t", index=False)
        flags += "--weights", f"w{number}.txt"
    seconds = ours(folder, *OCULOMICS, "score", "--genotypes", "g.bed", *flags, "--out", "s.tsv")
    theirs = min(
        peer(
            folder, "plink2", source, "g", "--score", "w", "header", "cols=scoresums",
            "--score-col-nums", "3-58", "--threads", THREADS,
        )
        for source in ("--bfile", "--pfile")
    )  # fmt: skip
    a, b = (
        pd.read_table(folder / name).iloc[:, 1:].to_numpy() for name in ("s.tsv", "plink2.sscore")
    )
    return seconds, theirs, least_correlation(a, b)


def ld(folder: Path) -> Race:
    """Each is a process that reads a .bed file and stores the LD."""
    from oculomics.genetics.banded import BandedLd

    seconds = ours(folder, sys.executable, "-c", OUR_LD, "ld")
    theirs = peer(
        folder, "mgp_compute_ld", "--bfile", "g", "--estimator", "windowed", "--ld-window-cm", 3,
        "--storage-dtype", "float32", "--backend", "magenpy", "--output-dir", "magenpy",
    )  # fmt: skip
    # Its files need its own library, so the check is against NumPy's correlations.
    from oculomics.genetics.genotypes import Genotypes

    banded = BandedLd.load(folder / "ld")
    row = np.trim_zeros(banded @ np.eye(1, len(banded))[0], "b")
    expected = np.corrcoef(Genotypes.open(folder / "g")[: len(row)].read().dosages())[0]
    return seconds, theirs, least_correlation(row, expected)


def ldpred(folder: Path, table: str) -> Race:
    """Each is a process that reads stored LD and statistics, and stores seven sets of weights."""
    from oculomics.genetics.genotypes import Genotypes
    from oculomics.genetics.score import score as apply
    from oculomics.genetics.stored import Sumstats

    if not (folder / "ld").exists():
        measure(folder, sys.executable, "-c", OUR_LD, "ld")
        measure(folder, *BIGSNPR, "ld", THREADS, "g.bed", "bigsnpr", **ONE_BLAS_THREAD)
    our_gwas(folder, table)
    results = pd.read_parquet(folder / table)
    beta, se, n = (
        results.filter(regex=f":{c}$").to_numpy() for c in ("beta", "standard_error", "n")
    )
    (folder / "z").mkdir(exist_ok=True)
    for stale in (folder / "z").iterdir():
        stale.unlink()
    Sumstats(beta, se, n[:1]).save(folder / "z")
    parts = [pd.DataFrame(v).add_prefix(name) for name, v in (("beta", beta), ("se", se), ("n", n))]
    pd.concat(parts, axis=1).to_csv(folder / "z.csv", index=False)
    seconds = ours(folder, sys.executable, "-c", OUR_LDPRED)
    theirs = peer(folder, *BIGSNPR, "grid", THREADS, "bigsnpr", "z.csv", "w", 1, 0.3, *Ldpred.p)
    weights = np.load(folder / "weights.npy").reshape(-1, len(beta)).T, pd.read_table(folder / "w")
    scores = [apply(Genotypes.open(folder / "g"), np.asarray(each)) for each in weights]
    return seconds, theirs, least_correlation(*scores)
