"""Time conditional and joint selection for 256 traits on a dense, simulated chromosome."""

import sys

# The folder has a file with the name of a standard module, which it must not hide.
sys.path[0] += "/.."

import tempfile
import time
from dataclasses import replace
from pathlib import Path

import numpy as np

from benchmarks._cohort import write_genotypes
from oculomics.genetics.cojo import select_signals
from oculomics.genetics.genotypes import Genotypes
from oculomics.genetics.gwas import run_gwas
from oculomics.genetics.options import Gwas
from oculomics.genetics.stored import Sumstats
from oculomics.genetics.traits import Traits

PEOPLE, VARIANTS, TRAITS, SIGNALS, SPACING_BP = 5_000, 100_000, 256, 5, 350


def main() -> None:
    """Every trait has signals of its own, so that little of the LD is asked for twice."""
    rng = np.random.default_rng(0)
    with tempfile.TemporaryDirectory() as folder:
        write_genotypes(Path(folder, "g"), PEOPLE, VARIANTS)
        view = Genotypes.open(Path(folder, "g"))
        position = SPACING_BP * (1 + np.arange(VARIANTS))
        view = replace(view, variants=view.variants.assign(position=position))
        x = view[rng.choice(VARIANTS, TRAITS * SIGNALS, replace=False)].read().centred()
        x = (x / x.std(axis=1, keepdims=True)).reshape(TRAITS, SIGNALS, PEOPLE)
        y = 0.15 * x.sum(axis=1).T + rng.normal(size=(PEOPLE, TRAITS))
        covariates = rng.normal(size=(PEOPLE, 12))
        blocks = list(run_gwas([view], Traits(y, np.zeros(TRAITS, bool), covariates), Gwas()))
        fields = (
            np.concatenate([getattr(b, name) for b in blocks]) for name in ("beta", "se", "n")
        )
        given = view.variants, Sumstats(*fields), [f"t{k}" for k in range(TRAITS)], view
        start = time.process_time()
        found = select_signals(*given, covariates=covariates, is_in_sample=True)
        seconds = time.process_time() - start
    print(f"{len(found.signals)} signals for {TRAITS * SIGNALS} planted: {seconds:.1f} CPU seconds")


if __name__ == "__main__":
    main()
