"""Made-up cohorts of any shape, for timing the genetics."""

import subprocess
from pathlib import Path

import numpy as np
import pandas as pd
import pgenlib
from scipy.special import ndtri

BLOCK, FOUNDERS, NEIGHBOUR_CORRELATION = 50, 200, 0.93
VARIANTS_PER_CM = 300
"""HapMap3's density."""
COVARIATES, FOLDS = 12, 10


def write_genotypes(
    prefix: Path,
    people: int,
    variants: int,
    *,
    chromosomes: int = 1,
    traits: int = 1,
    missing: float = 0,
    dosages: bool = False,
) -> np.ndarray:
    """Write `.pgen` files, and `.bed` ones for hard calls. Return `people x traits` genetic values.

    Everyone has two of a block's founder haplotypes. One variant in 100 is causal for each trait.
    """
    rng = np.random.default_rng(variants)
    values = np.zeros((people, traits), np.float32)
    with pgenlib.PgenWriter(
        bytes(prefix.with_suffix(".pgen")), people, variants, False, dosage_present=dosages
    ) as writer:
        for _ in range(variants // BLOCK):
            latent = rng.standard_normal((BLOCK, FOUNDERS))
            for j in range(1, BLOCK):
                latent[j] *= np.sqrt(1 - NEIGHBOUR_CORRELATION**2)
                latent[j] += NEIGHBOUR_CORRELATION * latent[j - 1]
            founders = (latent < ndtri(rng.uniform(0.05, 0.95, (BLOCK, 1)))).astype(np.int8)
            calls = sum(founders.take(rng.integers(FOUNDERS, size=people), 1) for _ in range(2))
            effects = rng.normal(size=(BLOCK, traits)) * (rng.random((BLOCK, traits)) < 0.01)
            values += calls.T.astype(np.float32) @ effects.astype(np.float32)
            if dosages:
                doubt = 0.3 * rng.random(calls.shape, np.float32) ** 2
                calls = calls + doubt * (calls.mean(axis=1, keepdims=True, dtype="f4") - calls)
            calls.flat[rng.integers(calls.size, size=int(missing * calls.size))] = -9
            (writer.append_dosages_batch if dosages else writer.append_biallelic_batch)(calls)
    number = np.arange(variants)
    cm = (1 + number % -(-variants // chromosomes)) / VARIANTS_PER_CM
    columns = {"#CHROM": 1 + number // -(-variants // chromosomes), "POS": (cm * 1e6).astype(int)}
    columns |= {"ID": [f"v{n}" for n in number], "REF": "A", "ALT": "G", "CM": cm.round(6)}
    pd.DataFrame(columns).to_csv(prefix.with_suffix(".pvar"), sep="\t", index=False)
    _write_people(prefix.with_suffix(".psam"), pd.DataFrame({"SEX": [2] * people}), "#FID")
    if not dosages:
        convert = ["plink2", "--pfile", prefix, "--make-bed", "--out", prefix]
        subprocess.run(convert, check=True, capture_output=True)
    return (values - values.mean(axis=0)) / values.std(axis=0)


def write_tables(folder: Path, genetic: np.ndarray) -> None:
    """Covariates, and a table of traits for each kind of GWAS, with a heritability of 0.3."""
    rng = np.random.default_rng(0)
    covariates = rng.standard_normal((len(genetic), COVARIATES))
    values = 0.3**0.5 * genetic + 0.7**0.5 * rng.standard_normal(genetic.shape)
    traits = pd.DataFrame(values + 0.1 * covariates[:, :3].sum(axis=1)[:, None]).add_prefix("t")
    some = traits.iloc[:, :46]
    is_case = (traits["t0"] > traits["t0"].quantile(0.9)).astype("Int8")
    fold = np.arange(len(traits)) % FOLDS
    tables = {
        "covariates": pd.DataFrame(covariates).add_prefix("c"),
        "256": traits,
        "46": some,
        "46-missing": some.mask(rng.random(some.shape) < 0.05),
        "1": traits.iloc[:, :1],
        "folds": pd.DataFrame({f"t{n}": is_case.mask(fold == n) for n in range(FOLDS)}),
    }
    for name, table in tables.items():
        _write_people(folder / f"{name}.tsv", table, "FID")


def _write_people(path: Path, table: pd.DataFrame, first: str) -> None:
    ids = 9_000_000 + np.arange(len(table))
    keyed = table.set_axis(pd.MultiIndex.from_arrays([ids, ids], names=[first, "IID"]))
    keyed.to_csv(path, sep="\t", na_rep="NA", float_format="%.5f")
