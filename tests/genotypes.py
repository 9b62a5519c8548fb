"""Small genotype files with known contents."""

import numpy as np
import pandas as pd
import pgenlib

from oculomics.genetics.genotypes import Genotypes, write_ids
from oculomics.genetics.plink2 import plink2
from oculomics.genetics.variants import write_variants

UNAMBIGUOUS = ["AG", "CT", "GT", "CA"]


def variant_table(count, chromosomes=1, alleles=UNAMBIGUOUS):
    number = np.arange(count)
    return pd.DataFrame(
        {
            "chromosome": 1 + number * chromosomes // count,
            "position": 1000 * (number + 1),
            "rsid": [f"rs{n}" for n in number],
            "other_allele": [alleles[n % len(alleles)][0] for n in number],
            "effect_allele": [alleles[n % len(alleles)][1] for n in number],
            "cm": 0.0,
        }
    )


def write_genotypes(prefix, values, chromosomes=1, kind="pgen", variants=None):
    """`values` is `variants x people`, with NaN for no call. `kind` is pgen, dosage or bed."""
    stored = np.nan_to_num(np.asarray(values, np.float32), nan=-9)
    with pgenlib.PgenWriter(
        bytes(prefix.with_suffix(".pgen")), stored.shape[1], len(stored), False,
        dosage_present=kind == "dosage",
    ) as writer:  # fmt: skip
        if kind == "dosage":
            writer.append_dosages_batch(np.ascontiguousarray(stored))
        else:
            writer.append_biallelic_batch(stored.astype(np.int8, order="C"))
    variants = variant_table(len(stored), chromosomes) if variants is None else variants
    write_variants(variants, prefix.with_suffix(".pvar"))
    write_ids(pd.Series([f"P{n}" for n in range(stored.shape[1])]), prefix.with_suffix(".psam"))
    if kind != "bed":
        return Genotypes.open(prefix)
    plink2("--pfile", prefix, "--make-bed", out=prefix, doing="testing")
    return Genotypes.from_files(*(prefix.with_suffix(end) for end in (".bed", ".bim", ".fam")))


def draw_calls(rng, variants, people, missing=0.0, frequencies=(0.05, 0.95)):
    calls = rng.binomial(2, rng.uniform(*frequencies, (variants, 1)), (variants, people))
    return np.where(rng.random(calls.shape) < missing, np.nan, calls)


def by_chromosome(genotypes):
    chromosome = genotypes.variants["chromosome"].to_numpy()
    return [genotypes[chromosome == number] for number in np.unique(chromosome)]


def gathered(results):
    """The blocks of a GWAS as one namespace of arrays, with `z`."""
    blocks = list(results)
    fields = ("beta", "se", "n", "frequency", "log10_p")
    whole = {name: np.concatenate([getattr(b, name) for b in blocks]) for name in fields}
    return pd.Series(whole | {"z": whole["beta"] / whole["se"]})


def write_people(path, columns, ids=None):
    table = pd.DataFrame(columns)
    ids = [f"P{n}" for n in range(len(table))] if ids is None else ids
    table.set_axis(pd.Index(ids, name="participant_id")).to_csv(path, sep="\t", na_rep="NA")
    return path
