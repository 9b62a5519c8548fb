"""Kinship and principal components from a pruned panel, by plink2."""

from collections.abc import Sequence
from dataclasses import replace
from pathlib import Path

import numpy as np
import pandas as pd

from oculomics.genetics.frozen import Weights, apply_weights
from oculomics.genetics.genotypes import Genotypes, write_ids
from oculomics.genetics.plink2 import plink2, scratch
from oculomics.genetics.score import score
from oculomics.genetics.variants import from_variant_ids, read_plink_table

EXACT_PCA_PEOPLE = 5_000


def infer_kinship(panel: Path, at_least: float, workdir: Path) -> pd.DataFrame:
    """Pairs with this KING-robust kinship or more (Manichaikul et al. 2010)."""
    with scratch(workdir) as folder:
        plink2(
            *("--pfile", panel, "--make-king-table", "cols=id,kinship"),
            *("--king-table-filter", at_least),
            out=folder / "king",
            doing="inferring kinship",
        )
        pairs = read_plink_table(folder / "king.kin0")
    pairs.columns = pd.Index(["participant_id", "relative_id", "kinship"])
    return pairs.astype({"kinship": "float64"})


def fit_components(panel: Path, people: pd.Series, count: int, workdir: Path) -> pd.DataFrame:
    """Each panel variant's `mean_dosage`, and its weight per ALT allele on `pc1`, `pc2`, ...

    The people should be unrelated, or families will take over the leading components.
    """
    with scratch(workdir) as folder:
        write_ids(people, folder / "keep")
        approximate = ["approx"] if len(people) > EXACT_PCA_PEOPLE else []
        plink2(
            *("--pfile", panel, "--keep", folder / "keep", "--maf", 0.01, "--bad-freqs"),
            *("--freq", "--pca", count, "allele-wts", *approximate),
            out=folder / "pca",
            doing="fitting principal components",
        )
        alleles = read_plink_table(folder / "pca.eigenvec.allele")
        frequency = (
            read_plink_table(folder / "pca.afreq").set_index("ID")["ALT_FREQS"].astype(float)
        )
    weights = alleles[alleles["A1"] == alleles["ALT"]].set_index("ID").filter(regex=r"^PC\d+$")
    weights = weights.astype(float).rename(columns=str.lower)
    weights = weights.div(np.sqrt(frequency * (1 - frequency)), axis=0)
    variant_ids = Genotypes.open(panel).variants["rsid"].rename("variant_id")
    return weights.assign(mean_dosage=2 * frequency).reindex(variant_ids).fillna(0).reset_index()


def project(panel: Path, people: pd.Series, loadings: pd.DataFrame) -> pd.DataFrame:
    """`participant_id` and the components, for fitted and new people alike."""
    weights = loadings.filter(regex=r"^pc\d+$")
    genotypes = Genotypes.open(panel, people)
    mean = loadings["mean_dosage"].to_numpy()
    values = score(genotypes, weights.to_numpy(), mean) - mean @ weights.to_numpy()
    return pd.DataFrame(values, columns=weights.columns).assign(participant_id=people.array)


def project_again(views: Sequence[Genotypes], loadings: pd.DataFrame, name: str) -> np.ndarray:
    """`people x components` in another release, from hard calls as the panel has."""
    weights, mean = loadings.filter(regex=r"^pc\d+$").to_numpy(), loadings["mean_dosage"].to_numpy()
    variants = from_variant_ids(loadings["variant_id"]).assign(mean_dosage=mean)
    used = np.flatnonzero(weights.any(axis=1))
    called = [replace(view, has_dosages=False) for view in views]
    sums, _ = apply_weights([Weights(variants.iloc[used], weights[used])], called, name)
    projected: np.ndarray = sums - mean @ weights
    return projected
