"""MAGMA's competitive test of gene sets (de Leeuw et al. 2015), for many traits at once."""

import logging
from collections.abc import Sequence
from functools import lru_cache

import numpy as np
import pandas as pd
import scipy.linalg
import scipy.sparse

from oculomics.errors import BadInputError
from oculomics.genetics.gene_options import SetAnalysis
from oculomics.genetics.genes import GeneResults, alike, trait_names
from oculomics.genetics.null_models import orthonormal_basis, with_intercept
from oculomics.genetics.significance import log10_p

SET = ["source", "gene_set"]
ID_KINDS = {"Entrez ids": r"\d+", "Ensembl ids": r"ENSG\d+"}
MIN_GENES = 30
LOWEST_Z, HIGHEST_Z_SDS, COVARIATE_SDS = -3, 6, 5
"""Where MAGMA truncates outliers."""
MIN_EIGENVALUE = 0.2
"""GLS leaves out contrasts between genes that vary less than this.

Those are between genes that share most of their variants. They are far from normal, and vary more
than the statistics' correlation says, so to trust them gives too many small p-values.
"""
COLLINEAR = 1e-8
"""A set cannot be tested if the covariates leave only this share of its variance."""

log = logging.getLogger(__name__)


def match_sets(sets: pd.DataFrame, genes: pd.DataFrame) -> pd.DataFrame:
    """`source`, `gene_set` and `gene_id`, for each member whose `gene` is an id or a symbol."""
    known = pd.concat(
        pd.DataFrame({"key": _keys(genes[name]), "gene_id": genes["gene_id"]})
        for name in ("gene_id", "symbol")
    )
    known, sets = known.dropna().drop_duplicates(), sets.assign(key=_keys(sets["gene"]))
    for source, keys in sets.groupby("source", sort=False)["key"]:
        names = keys.drop_duplicates()
        if not (found := names.isin(known["key"])).any():
            ours = dict.fromkeys(_kind(genes[name].dropna()) for name in ("gene_id", "symbol"))
            raise BadInputError(
                f"No id in {source} matches a gene. It has {_kind(names)}, and the gene locations "
                f"have {' and '.join(ours)}. Use human gene sets with an id that the locations "
                "have, or locations with both Entrez ids and symbols, such as MAGMA's .gene.loc."
            )
        level = logging.WARNING if found.mean() < 0.5 else logging.INFO
        log.log(
            level,
            "%s: %d genes have a location, and %d have none",
            source,
            found.sum(),
            (~found).sum(),
        )
    return sets.merge(known, on="key")[[*SET, "gene_id"]].drop_duplicates(ignore_index=True)


def analyse_sets(
    chromosomes: Sequence[GeneResults],
    members: pd.DataFrame,
    traits: Sequence[str],
    options: SetAnalysis = SetAnalysis(),  # noqa: B008
) -> pd.DataFrame:
    """Whether each set's genes have higher z-scores than other genes, by GLS.

    `members` is from `match_sets`. There is a row for each trait and set that could be tested:
    `trait`, `source`, `gene_set`, `n_genes`, `beta`, `standard_error` and the one-sided
    `neg_log_10_p_value`.
    """
    z, size, parameters, n, mac = (
        np.concatenate([getattr(each, name) for each in chromosomes])
        for name in ("z", "n_variants", "n_parameters", "n", "mac")
    )
    names, membership = _membership(members, np.concatenate([c.gene_id for c in chromosomes]))
    properties = np.stack([size, parameters / size, np.where(n > 0, n, np.nan), 1 / mac], axis=2)
    values = np.full((4, z.shape[1], len(names)), np.nan)

    @lru_cache(2 * len(chromosomes))
    def inverse(number: int, genes: tuple[int, ...]) -> tuple[np.ndarray, int]:
        return _pruned_inverse(chromosomes[number].correlations[np.ix_(genes, genes)])

    for group in map(np.array, alike(np.isnan(z).T)):
        tested = (tuple(np.flatnonzero(~np.isnan(each.z[:, group[0]]))) for each in chromosomes)
        inverses = [inverse(number, genes) for number, genes in enumerate(tested) if genes]
        if (rank := sum(rank for _, rank in inverses)) < MIN_GENES:
            raise BadInputError(
                f"{traits[group[0]]} has results for only {rank} independent genes, and gene sets "
                f"need {MIN_GENES}. Give more chromosomes, or denser genotypes."
            )
        is_tested = ~np.isnan(z[:, group[0]])
        model = _Gls([matrix for matrix, _ in inverses], rank, membership[:, is_tested])
        own_z, own_properties = (each[np.ix_(is_tested, group)] for each in (z, properties))
        for same in alike(own_properties.swapaxes(0, 1)):
            values[1:, group[same]] = model.fit(own_z[:, same], own_properties[:, same[0]])
        values[0, group] = membership @ is_tested
    is_kept = (values[0] >= options.min_genes) & ~np.isnan(values[3])
    trait, gene_set = np.nonzero(is_kept)
    if untested := (~is_kept.any(axis=0)).sum():
        log.info("%d gene sets have too few tested genes, or all of them", untested)
    table = names.astype("category").iloc[gene_set].reset_index(drop=True)
    table.insert(0, "trait", trait_names(trait, traits, z.shape[1]))
    n_genes, beta, se, significance = values[:, is_kept]
    return table.assign(
        n_genes=n_genes.astype(int), beta=beta, standard_error=se, neg_log_10_p_value=significance
    )


class _Gls:
    """Regressions on one set at a time, which share the inverse of the genes' correlations."""

    def __init__(self, inverses: list[np.ndarray], rank: int, sets: scipy.sparse.csr_array) -> None:
        ends = np.cumsum([len(inverse) for inverse in inverses])
        self.blocks = [(slice(e - len(i), e), i) for e, i in zip(ends, inverses, strict=True)]
        self.rank, self.sets, self.squares = rank, sets, np.zeros(sets.shape[0])
        for genes, inverse in self.blocks:
            self.squares += (sets[:, genes] * (sets[:, genes] @ inverse)).sum(axis=1)

    def _weighted(self, columns: np.ndarray) -> np.ndarray:
        return np.concatenate([inverse @ columns[genes] for genes, inverse in self.blocks])

    def fit(self, z: np.ndarray, properties: np.ndarray) -> np.ndarray:
        """Effects, errors and minus log10 p, each `traits x sets`, given the genes' properties."""
        z, properties = z.astype(float), properties.astype(float)
        z = np.clip(z, LOWEST_Z, z.mean(axis=0) + HIGHEST_Z_SDS * z.std(axis=0))
        covariates = with_intercept(np.hstack([properties, np.log(properties)]))[:, 1:]
        x = orthonormal_basis(np.clip(covariates, -COVARIATE_SDS, COVARIATE_SDS))
        weighted_x, weighted_z = np.hsplit(self._weighted(np.hstack([x, z])), [x.shape[1]])
        solver, used = scipy.linalg.pinvh(x.T @ weighted_x, rtol=COLLINEAR, return_rank=True)
        residuals = weighted_z - weighted_x @ solver @ (weighted_x.T @ z)
        shared = self.sets @ weighted_x
        left = self.squares - np.vecdot(shared @ solver, shared)
        left = np.where(left > COLLINEAR * self.squares, left, np.nan)
        beta, df = (self.sets @ residuals).T / left, self.rank - used - 1
        se = np.sqrt(((z * residuals).sum(axis=0)[:, None] / left - beta**2) / df)
        two_sided = log10_p((beta / se).ravel(), np.full(beta.size, float(df))).astype(float)
        beyond = two_sided.reshape(beta.shape) + np.log10(2)
        one_sided = np.where(beta > 0, beyond, -np.log1p(-(10**-beyond)) / np.log(10))
        return np.array([beta, se, one_sided])


def _pruned_inverse(correlations: np.ndarray) -> tuple[np.ndarray, int]:
    """The inverse within the eigenvectors that reach `MIN_EIGENVALUE`, and how many those are."""
    values, vectors = np.linalg.eigh(correlations.astype(float))
    root = vectors[:, values >= MIN_EIGENVALUE] / np.sqrt(values[values >= MIN_EIGENVALUE])
    return root @ root.T, root.shape[1]


def _membership(
    members: pd.DataFrame, gene_ids: np.ndarray
) -> tuple[pd.DataFrame, scipy.sparse.csr_array]:
    """The sets' names, and ones in a matrix of `sets x genes`."""
    if not (index := pd.Index(gene_ids)).is_unique:
        raise ValueError("A gene has two results. Give each chromosome once.")
    members = members.drop_duplicates([*SET, "gene_id"])
    names = members[SET].drop_duplicates()
    row = members.groupby(SET, sort=False, observed=True).ngroup().to_numpy()
    column = index.get_indexer(pd.Index(members["gene_id"]))
    cells = np.ones((column >= 0).sum()), (row[column >= 0], column[column >= 0])
    return names, scipy.sparse.csr_array(cells, shape=(len(names), len(index)))


def _keys(names: pd.Series) -> pd.Series:
    """Names regardless of letter case, and of an Ensembl id's version."""
    return names.str.upper().str.replace(r"^(ENSG\d+)\..*", r"\1", regex=True)


def _kind(names: pd.Series) -> str:
    if names.empty:
        return "no symbols"
    kinds = (
        kind for kind, form in ID_KINDS.items() if _keys(names).str.fullmatch(form).mean() > 0.5
    )
    return f"{next(kinds, 'symbols')} (such as {names.iloc[0][:30]})"
