"""MAGMA's SNP-wise mean test of each gene (de Leeuw et al. 2015), for many traits at once."""

import logging
from collections.abc import Iterable, Sequence
from dataclasses import dataclass

import numpy as np
import pandas as pd
from scipy.special import log_ndtr

from oculomics import threads
from oculomics.errors import BadInputError
from oculomics.genetics import matching
from oculomics.genetics.builds import require_one_build
from oculomics.genetics.chi_squares import normal_scores
from oculomics.genetics.gene_correlations import GeneCorrelations
from oculomics.genetics.gene_options import GeneAnalysis
from oculomics.genetics.genotypes import Genotypes
from oculomics.genetics.ld import standardised
from oculomics.genetics.null_models import orthonormal_basis
from oculomics.genetics.stored import StoredArrays, Sumstats

PRUNED_VARIANCE = 0.001
"""A gene's parameters are the principal components that hold all but this share of its variance."""
ROUNDING = 1e-7
"""Eigenvalues under this share of the largest are the noise of float32."""
BATCH = 16

log = logging.getLogger(__name__)


@dataclass(frozen=True)
class GeneResults(StoredArrays):
    """One chromosome's genes that have a variant, in order of position."""

    gene_id: np.ndarray
    correlations: np.ndarray
    """`genes x genes`."""
    z: np.ndarray
    """`genes x traits`, like the rest, and NaN with no result. Its upper tail is the p-value."""
    n_variants: np.ndarray
    n_parameters: np.ndarray
    n: np.ndarray
    """The variants' mean sample size."""
    mac: np.ndarray
    """Their mean minor allele count in the reference."""

    def table(self, genes: pd.DataFrame, traits: Sequence[str]) -> pd.DataFrame:
        """A row for each trait and gene with a result, with that gene's row of `genes`."""
        trait, gene = np.nonzero(~np.isnan(self.z.T))
        table = genes.set_index("gene_id").loc[self.gene_id].iloc[gene].reset_index()
        table.insert(0, "trait", trait_names(trait, traits, self.z.shape[1]))
        z = self.z[gene, trait].astype(float)
        return table.assign(
            n_variants=self.n_variants[gene, trait].astype(int),
            n_parameters=self.n_parameters[gene, trait].astype(int),
            n=self.n[gene, trait],
            z=z,
            neg_log_10_p_value=-log_ndtr(-z) / np.log(10),
        )


def analyse_genes(
    sumstats: Sumstats,
    variants: pd.DataFrame,
    reference: Genotypes,
    genes: pd.DataFrame,
    options: GeneAnalysis = GeneAnalysis(),  # noqa: B008
    *,
    covariates: np.ndarray | None = None,
    build: str | None = None,
) -> GeneResults:
    """Test the genes on the reference's one chromosome.

    `variants` has a row for each of the statistics', as `matching.match` takes them. Give every
    chromosome's `genes`, since they show their build. `covariates` are taken out of the
    reference's genotypes, and `build` is the reference's, if it is known.
    """
    require_one_build(genes, reference.variants, build)
    rows, reference = _matched(sumstats, variants, reference)
    genes = genes[genes["chromosome"] == reference.chromosome]
    genes = genes.sort_values(["start", "end", "gene_id"])
    window, position = round(1_000 * options.window_kb), reference.variants["position"].to_numpy()
    start, end = genes["start"].to_numpy() - window, genes["end"].to_numpy() + window
    first, stop = np.searchsorted(position, start), np.searchsorted(position, end, side="right")
    covariates = np.empty((reference.n_people, 0)) if covariates is None else covariates
    basis = orthonormal_basis(covariates).astype(np.float32)
    values = np.full((5, len(genes), sumstats.beta.shape[1]), np.nan, np.float32)

    def analyse(batch: np.ndarray) -> dict[int, np.ndarray]:
        components = {}
        for gene in batch:
            own = slice(first[gene], stop[gene])
            if found := _analyse_gene(sumstats[rows[own]], reference[own], basis):
                values[:, gene], components[gene] = found
        return components

    df = reference.n_people - basis.shape[1]
    correlations = GeneCorrelations(start, end, 1_000 * options.correlation_kb, df)
    covered = np.flatnonzero(first < stop)
    batches = np.split(covered, range(BATCH, len(covered), BATCH))
    for components in filter(None, threads.in_order(analyse, batches)):
        correlations.add(np.array([*components]), [*components.values()])
    tested = np.flatnonzero(~np.isnan(values[0]).all(axis=1))
    log.info("Chromosome %d: %d of %d genes tested", reference.chromosome, len(tested), len(genes))
    ids = genes["gene_id"].to_numpy()[tested].astype(str)
    return GeneResults(ids, correlations.among(tested), *values[:, tested])


def alike(keys: Iterable[np.ndarray]) -> list[list[int]]:
    """The indices of arrays, grouped by their contents."""
    groups: dict[bytes, list[int]] = {}
    for index, key in enumerate(keys):
        groups.setdefault(key.tobytes(), []).append(index)
    return [*groups.values()]


def trait_names(numbers: np.ndarray, traits: Sequence[str], count: int) -> pd.Series:
    """The names of the traits with these numbers, out of `count`."""
    if len(traits) != count:
        raise ValueError(f"{len(traits)} names were given for {count} traits.")
    return pd.Series(pd.Categorical.from_codes(numbers, pd.Index(traits)))


def _matched(
    sumstats: Sumstats, variants: pd.DataFrame, reference: Genotypes
) -> tuple[np.ndarray, Genotypes]:
    """Rows of the statistics, and the same variants of the reference, in order of position."""
    if len(variants) != len(sumstats.beta) or reference.variants["chromosome"].nunique() != 1:
        raise ValueError("Give a variant for each row of statistics, and one chromosome's LD.")
    is_here = (variants["chromosome"] == reference.chromosome) | (variants["position"] == 0)
    if not len(rows := np.flatnonzero(is_here)):
        raise BadInputError(
            f"The statistics have no variant on chromosome {reference.chromosome}. Leave it out."
        )
    matches = matching.match(variants.iloc[rows], reference.variants)
    matches.require(min(len(rows), reference.n_variants), "the statistics")
    log.info("Chromosome %d's statistics: %s", reference.chromosome, matches)
    order = np.argsort(reference.variants["position"].to_numpy()[matches.ours], kind="stable")
    return rows[matches.theirs[order]], reference[matches.ours[order]]


def _analyse_gene(
    sumstats: Sumstats, reference: Genotypes, basis: np.ndarray
) -> tuple[np.ndarray, np.ndarray] | None:
    """The results' last five fields for each trait, and the gene's principal components.

    Traits that have results for the same variants share their eigenvalues.
    """
    block = reference.read()
    x, mean = standardised(block.centred(), basis), block.means()
    with np.errstate(divide="ignore", invalid="ignore"):
        squares = np.square(sumstats.z, dtype=float)
    is_used = np.isfinite(squares) & x.any(axis=1, keepdims=True)
    if not (is_ever_used := is_used.any(axis=1)).any():
        return None
    mac = reference.n_people * np.minimum(mean, 2 - mean)
    n = np.broadcast_to(sumstats.n, squares.shape)
    shared, components = _principal_components(x[is_ever_used])
    values = np.full((5, squares.shape[1]), np.nan)
    for traits in [[*range(squares.shape[1])]] if is_used.all() else alike(is_used.T):
        if (used := is_used[:, traits[0]]).any():
            weights = shared if (used == is_ever_used).all() else _principal_components(x[used])[0]
            values[:, traits] = np.broadcast_arrays(
                normal_scores(squares[np.ix_(used, traits)].sum(axis=0), weights),
                used.sum(),
                _count_parameters(weights),
                n[np.ix_(used, traits)].mean(axis=0, dtype=float),
                mac[used].mean(),
            )
    return values, components


def _principal_components(x: np.ndarray) -> tuple[np.ndarray, np.ndarray]:
    """The falling eigenvalues of the rows' correlations, and the unpruned components as rows."""
    is_wide = len(x) <= x.shape[1]
    eigenvalues, vectors = np.linalg.eigh((x @ x.T if is_wide else x.T @ x).astype(float))
    eigenvalues = eigenvalues[eigenvalues > ROUNDING * eigenvalues[-1]][::-1].copy()
    leading = vectors.T[::-1][: _count_parameters(eigenvalues)].astype(np.float32)
    lengths = np.sqrt(eigenvalues[: len(leading), None], dtype=np.float32)
    return eigenvalues, leading @ x if is_wide else lengths * leading


def _count_parameters(eigenvalues: np.ndarray) -> int:
    return 1 + int(np.searchsorted(eigenvalues.cumsum(), (1 - PRUNED_VARIANCE) * eigenvalues.sum()))
