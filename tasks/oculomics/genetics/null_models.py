"""Traits fitted on covariates alone, laid out so that testing a variant is one matrix product."""

from dataclasses import dataclass

import numpy as np

MIN_RESIDUAL_DF = 10


@dataclass(frozen=True)
class Panel:
    """Tests that share a set of people. Tests with the same weights on people share a design.

    With W a design's weights and C its covariates, the design's basis is W C (C'WC)^(-1/2).
    """

    people: np.ndarray
    """Indices of those who are in at least one test."""
    columns: np.ndarray
    """`people x (every design's basis, then every test's residual)`, 0 for anyone left out."""
    weights: np.ndarray
    """`people x designs`: 1 for a linear model, p(1 - p) for a logistic one, 0 if left out."""
    bounds: np.ndarray
    """Design d's basis is `columns[:, bounds[d]:bounds[d + 1]]`."""
    design_of: np.ndarray
    """Each test's design."""
    effective_n: np.ndarray
    """Each test's people, or 4 / (1/cases + 1/controls)."""
    is_linear: bool


def linear_panel(traits: np.ndarray, covariates: np.ndarray) -> Panel:
    """Least squares for `people x tests` traits. NaN leaves a person out of that test."""
    people, traits, design = _prepare(traits, covariates)
    observed = ~np.isnan(traits)
    patterns: dict[bytes, list[int]] = {}
    for test in range(traits.shape[1]):
        patterns.setdefault(observed[:, test].tobytes(), []).append(test)
    residuals = np.zeros(traits.shape, np.float32)
    design_of = np.empty(traits.shape[1], np.int64)
    bases, weights = [], []
    for number, tests in enumerate(patterns.values()):
        used = observed[:, tests[0]]
        basis = design @ _whitener(design, used) * used[:, None]
        if used.sum() < basis.shape[1] + MIN_RESIDUAL_DF:
            used, basis = np.zeros_like(used), basis[:, :0]
        values = np.where(used[:, None], traits[:, tests], 0)
        residual = values - basis @ (basis.T @ values)
        varies = np.square(residual).sum(axis=0) > 1e-20 * np.square(values).sum(axis=0)
        residuals[:, tests] = residual * varies
        design_of[tests] = number
        bases.append(basis.astype(np.float32))
        weights.append(used)
    return _assemble(people, bases, weights, residuals, design_of, observed.sum(axis=0), True)


def logistic_panel(traits: np.ndarray, covariates: np.ndarray) -> Panel:
    """Score tests for `people x tests` traits of 0 and 1. NaN leaves a person out of that test."""
    people, traits, design = _prepare(traits, covariates)
    residuals = np.zeros(traits.shape, np.float32)
    bases, weights = [], []
    for test, trait in enumerate(traits.T):
        used = ~np.isnan(trait)
        p = np.zeros(len(trait))
        p[used] = _fit_logistic(design[used], trait[used])
        weight = p * (1 - p)
        residuals[used, test] = trait[used] - p[used]
        bases.append((design @ _whitener(design, weight) * weight[:, None]).astype(np.float32))
        weights.append(weight)
    cases, controls = (traits == 1).sum(axis=0), (traits == 0).sum(axis=0)
    effective_n = 4 * cases * controls / (cases + controls)
    return _assemble(people, bases, weights, residuals, np.arange(len(bases)), effective_n, False)


def orthonormal_basis(covariates: np.ndarray) -> np.ndarray:
    """Orthonormal columns that span an intercept and the covariates."""
    design = _with_intercept(covariates)
    basis: np.ndarray = design @ _whitener(design, np.ones(len(design)))
    return basis


def _prepare(traits: np.ndarray, covariates: np.ndarray) -> tuple[np.ndarray, ...]:
    people = np.flatnonzero(~np.isnan(traits).all(axis=1))
    return people, np.asfortranarray(traits[people], float), _with_intercept(covariates[people])


def _with_intercept(covariates: np.ndarray) -> np.ndarray:
    """A missing value becomes its column's mean."""
    known = ~np.isnan(covariates)
    count = np.maximum(known.sum(axis=0), 1)
    centred = np.where(known, covariates - np.nansum(covariates, axis=0, dtype=float) / count, 0)
    sd = np.sqrt(np.square(centred).sum(axis=0) / count)
    return np.column_stack([np.ones(len(centred)), centred[:, sd > 0] / sd[sd > 0]])


def _whitener(design: np.ndarray, weight: np.ndarray) -> np.ndarray:
    """(C'WC)^(-1/2), without the directions in which these people's covariates are collinear."""
    values, vectors = np.linalg.eigh(design.T @ (design * weight[:, None]))
    kept = values > 1e-10 * max(values[-1], 1)
    whitener: np.ndarray = vectors[:, kept] / np.sqrt(values[kept])
    return whitener


def _fit_logistic(design: np.ndarray, trait: np.ndarray) -> np.ndarray:
    """Fitted probabilities by Newton's method. A batch with no cases just ends up weightless."""
    p = np.full(len(trait), trait.mean())
    logit = np.log(p / (1 - p))
    for _ in range(50):
        whitened = design @ _whitener(design, p * (1 - p))
        gradient = whitened.T @ (trait - p)
        change = whitened @ gradient
        # A full step overshoots for a small batch that is rich in cases.
        logit += change / max(1, np.abs(change).max() / 4)
        p = 1 / (1 + np.exp(-logit))
        if gradient @ gradient < 1e-8:
            break
    return p


def _assemble(
    people: np.ndarray,
    bases: list[np.ndarray],
    weights: list[np.ndarray],
    residuals: np.ndarray,
    design_of: np.ndarray,
    effective_n: np.ndarray,
    is_linear: bool,
) -> Panel:
    return Panel(
        people=people,
        columns=np.concatenate([*bases, residuals], axis=1),
        weights=np.stack(weights, axis=1).astype(np.float32),
        bounds=np.cumsum([0, *(basis.shape[1] for basis in bases)]),
        design_of=design_of,
        effective_n=effective_n.astype(float),
        is_linear=is_linear,
    )
