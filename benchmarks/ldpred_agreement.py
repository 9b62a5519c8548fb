"""Compare our LDpred with bigsnpr's on real LD: chromosome 22 of 378 Europeans.

It needs an Rscript that has bigsnpr, and the public data in OCULOMICS_REFERENCE_DATA. Both get the
variants that pass our QC and the same starting heritability, and each computes its own LD.
"""

import sys

# The folder has a file with the name of a standard module, which it must not hide.
sys.path[0] += "/.."

import os
import shutil
import tempfile
from pathlib import Path

import numpy as np
import pandas as pd

from benchmarks._races import BIGSNPR, ONE_BLAS_THREAD, THREADS
from benchmarks._timing import measure
from oculomics.analyses.statistics import align, read_statistics
from oculomics.genetics.genotypes import write_pgen
from oculomics.genetics.heritability import estimate_heritability
from oculomics.genetics.ld import compute_ld
from oculomics.genetics.ldpred import fit_ldpred
from oculomics.genetics.opening import open_chromosomes
from oculomics.genetics.options import Ldpred, LdWindow
from oculomics.genetics.plink2 import plink2
from oculomics.genetics.stored import Sumstats

MODELS = [*(("grid", p) for p in (1.0, 0.3, 0.1)), ("infinitesimal", 1.0), ("auto", 1.0)]
PEOPLE, H2, CAUSAL_SHARE, TRAITS = 20_000, 0.02, 0.01, 5


def compare(data: Path, folder: Path) -> None:
    """Print the scores' correlations for height, then their accuracy for simulated traits."""
    (view,) = open_chromosomes([data / "1000G_eur_chr22"], folder)
    statistics = read_statistics([data / "ukb_height_chr22.fastGWA.gz"])
    (height,), _ = align(statistics, [view], drop_ambiguous=False)
    kept = np.flatnonzero(~np.isnan(height.beta[:, 0]))
    view, height = view[kept], height[kept]
    write_pgen([view], folder / "g")
    plink2("--pfile", folder / "g", "--make-bed", out=folder / "g", doing="converting")
    measure(folder, *BIGSNPR, "ld", THREADS, "g.bed", "bigsnpr", **ONE_BLAS_THREAD)
    ld, centred = compute_ld(view, LdWindow(), folder), view.read().centred()

    def scores(sumstats: Sumstats, model: str, p: float, seeds: list[int]) -> list[np.ndarray]:
        """Ours, then bigsnpr's for each seed. A fit that diverged gives NaN."""
        prior = estimate_heritability([(sumstats, ld)])
        (fit,) = fit_ldpred([(sumstats, ld)], prior.h2, prior.variants, Ldpred(model, (p,)), 1)
        weights = [np.where(fit.diverged[0], np.nan, fit.weights[0, 0])]
        table = np.hstack([sumstats.beta, sumstats.se, sumstats.n])
        pd.DataFrame(table, columns=["beta0", "se0", "n0"]).to_csv(folder / "z.csv", index=False)
        for seed in seeds:
            arguments = model, THREADS, "bigsnpr", "z.csv", "w", seed, prior.h2[0], p
            measure(folder, *BIGSNPR, *arguments, **ONE_BLAS_THREAD)
            weights.append(pd.read_table(folder / "w", skip_blank_lines=False).to_numpy()[:, 0])
        return [each @ centred for each in weights]

    print(f"Height, {len(kept):,} variants: ours with bigsnpr's, and bigsnpr's with its rerun")
    for model, p in MODELS:
        r = np.corrcoef(scores(height, model, p, [1, 2]))
        diverged = np.array(["ours", "bigsnpr's", "its rerun"])[np.isnan(r.diagonal())]
        figures = f"{r[0, 1:].mean():.4f} {r[1, 2]:.4f}; diverged: {', '.join(diverged) or 'none'}"
        print(f"  {model:<14} p = {p:<5} {figures}")

    print(f"Correlation with the genetic value, over {TRAITS} simulated traits: ours, bigsnpr's")
    rng, sd = np.random.default_rng(0), centred.std(axis=1, keepdims=True)
    unit = centred / sd / np.sqrt(view.n_people)
    accuracy = np.zeros((TRAITS, 2, 2))
    for trait in range(TRAITS):
        effects = rng.normal(size=len(kept)) * (rng.random(len(kept)) < CAUSAL_SHARE)
        effects *= np.sqrt(H2) / np.linalg.norm(effects)
        # Each stretch has noise of its own, since a small panel's distant variants seem linked.
        noise = np.concatenate([u @ rng.normal(size=u.shape[1]) for u in np.array_split(unit, 20)])
        marginal = (ld @ effects + noise / np.sqrt(PEOPLE))[:, None]
        made_up = Sumstats(marginal / sd, 1 / sd / np.sqrt(PEOPLE), np.full(sd.shape, PEOPLE))
        for number, model in enumerate([("auto", 1.0), ("grid", CAUSAL_SHARE)]):
            both = scores(made_up, *model, [1])
            accuracy[trait, number] = np.corrcoef([effects @ unit, *both])[0, 1:]
    for model, rows in zip(("auto", "grid"), accuracy.swapaxes(0, 1), strict=True):
        ours, theirs = rows[~np.isnan(rows).any(axis=1)].mean(axis=0)
        print(f"  {model:<14} {ours:.4f} {theirs:.4f}; diverged: {np.isnan(rows).sum(axis=0)}")


if __name__ == "__main__":
    if not (shutil.which("Rscript") and (public := os.environ.get("OCULOMICS_REFERENCE_DATA"))):
        print("LDpred's agreement is skipped: it needs Rscript and OCULOMICS_REFERENCE_DATA.")
        sys.exit()
    with tempfile.TemporaryDirectory() as scratch:
        compare(Path(public, "genetics/magenpy"), Path(scratch))
