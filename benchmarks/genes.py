"""CPU time of the gene and gene-set stages. OCULOMICS_REFERENCE_DATA names the public data."""

import os
import sys

# The folder has a file with the name of a standard module, which it must not hide.
sys.path[0] += "/.."
os.environ.update(OMP_NUM_THREADS="1", OPENBLAS_NUM_THREADS="1", NUMBA_NUM_THREADS="1")

import time
from collections.abc import Callable
from dataclasses import replace
from pathlib import Path

import numpy as np
import pandas as pd

from oculomics.genetics.gene_sets import analyse_sets
from oculomics.genetics.genes import GeneResults, analyse_genes
from oculomics.genetics.genotypes import Genotypes
from oculomics.genetics.ld import standardised
from oculomics.genetics.stored import Sumstats
from oculomics.release.gene_files import read_genes

TRAITS, GENES, SETS, PEOPLE = 256, 18_000, 4_000, 20_000


def timed(name: str, work: Callable[..., object], *arguments: object) -> None:
    """Print one call's CPU seconds."""
    start = time.process_time()
    work(*arguments)
    print(f"| {name} | {time.process_time() - start:.1f} |")


def repeated(real: GeneResults, chromosome: int, count: int) -> GeneResults:
    """A chromosome of any length, as copies of a real one."""
    copy, gene = np.divmod(np.arange(count), len(real.z))
    return GeneResults(
        np.array([f"{chromosome}:{number}" for number in range(count)]),
        real.correlations[np.ix_(gene, gene)] * (copy[:, None] == copy),
        *(each[gene] for each in (real.z, real.n_variants, real.n_parameters, real.n, real.mac)),
    )


def main() -> None:
    """Null traits on chromosome 22's real LD, and then a genome of copies of it."""
    data, rng = Path(os.environ["OCULOMICS_REFERENCE_DATA"]) / "genetics", np.random.default_rng(0)
    files = (data / f"magenpy/1000G_eur_chr22.{end}" for end in ("bed", "bim", "fam"))
    view, genes = Genotypes.from_files(*files), read_genes(data / "nf_gwas/genes.hg19.v32.csv")
    x = standardised(view.read().centred(), np.ones((view.n_people, 1)))
    z = x @ rng.standard_normal((view.n_people, TRAITS), np.float32)
    gwas = Sumstats(z, np.ones_like(z), np.full((1, TRAITS), 30_000)), view.variants
    real = analyse_genes(*gwas, view, genes)
    timed(
        f"Genes of chromosome 22, {view.n_variants:,} variants", analyse_genes, *gwas, view, genes
    )
    ids = view.participant_ids.iloc[np.arange(PEOPLE) % view.n_people]
    large = replace(view, participant_ids=ids)
    timed(f"The same, with its people repeated to {PEOPLE:,}", analyse_genes, *gwas, large, genes)

    counts = genes.sample(GENES, random_state=0)["chromosome"].value_counts()
    genome = [repeated(real, chromosome, count) for chromosome, count in counts.items()]
    names, traits = np.concatenate([each.gene_id for each in genome]), [*map(str, range(TRAITS))]
    drawn = [rng.choice(names, rng.integers(10, 191), replace=False) for _ in range(SETS)]
    members = pd.DataFrame({"source": "", "gene_set": range(SETS), "gene_id": drawn})
    members = members.explode("gene_id")
    timed(f"{SETS:,} sets among {GENES:,} genes", analyse_sets, genome, members, traits)
    genome = [replace(each, n=rng.uniform(20_000, 30_000, each.n.shape)) for each in genome]
    timed("The same, with each trait's own sample sizes", analyse_sets, genome, members, traits)


if __name__ == "__main__":
    if "OCULOMICS_REFERENCE_DATA" in os.environ:
        main()
    else:
        print("genes skipped: OCULOMICS_REFERENCE_DATA does not name the folder of public data")
