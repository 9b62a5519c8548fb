"""What CCA and sparse PLS share: preparing two tables, and reporting their modes."""

from dataclasses import dataclass
from typing import Self

import numpy as np
import pandas as pd

from oculomics.association import frames
from oculomics.association.options import Multivariate

MIN_PEOPLE = 30
FIGURES = "correlation", "unadjusted", "null_correlation", "validated", "p_value"


@dataclass(frozen=True)
class Modes:
    """Pairs of weighted sums, one of each table, that go together."""

    modes: pd.DataFrame
    """`mode` from 1, the `FIGURES`, `is_kept` and `n`."""
    loadings: pd.DataFrame
    """`mode, side, variable, loading, weight`. A loading is a correlation with the side's sum."""

    @classmethod
    def none(cls) -> Self:
        """No rows, for tables with too few people."""
        modes = {"mode": "int", **dict.fromkeys(FIGURES, "float"), "is_kept": "bool", "n": "int"}
        loadings = {"mode": "int", "side": "str", "variable": "str", "loading": "float"}
        kinds = modes, loadings | {"weight": "float"}
        return cls(*(pd.DataFrame(columns=list(each)).astype(each) for each in kinds))


@dataclass(frozen=True)
class Side:
    """One table, winsorised, as `people x variables` with mean 0 and variance 1."""

    names: pd.Index
    adjusted: np.ndarray
    unadjusted: np.ndarray


def prepare(
    x: pd.DataFrame, y: pd.DataFrame, covariates: pd.DataFrame | None, options: Multivariate
) -> tuple[Side, Side, np.ndarray] | None:
    """Both tables and the covariates' basis, or None if too little is left to analyse.

    Variables and then people with many blanks are left out, and so are variables that are constant
    given the covariates. Any other blank gets the value that the covariates predict.
    """
    *tables, c = frames.aligned(x, y, covariates=covariates)
    blanks = [np.isnan(table) for table in tables]
    people = ~(blanks[0].all(axis=1) | blanks[1].all(axis=1))
    used = [blank[people].sum(axis=0) <= options.max_missing * people.sum() for blank in blanks]
    for blank, columns in zip(blanks, used, strict=True):
        people &= blank[:, columns].sum(axis=1) <= options.max_missing * columns.sum()
    if people.sum() < MIN_PEOPLE + c.shape[1]:
        return None
    basis = frames.basis(c[people])
    left, right = (
        _side(frame.columns[columns], table[people][:, columns], basis, options.winsor)
        for frame, table, columns in zip((x, y), tables, used, strict=True)
    )
    return (left, right, basis) if len(left.names) and len(right.names) else None


def _side(names: pd.Index, values: np.ndarray, basis: np.ndarray, winsor: float) -> Side:
    """Clipping bends a variable's line on the covariates, and bends on both sides make a mode.

    So it is the residuals that are clipped, from a line that was fitted to clipped values.
    """
    raw = _winsorised(values, winsor)
    residuals = _winsorised(values - _predicted(raw, basis), winsor)
    kept = frames.varies(raw) & frames.varies(residuals)
    raw, values, residuals = frames.centred(raw[:, kept]), values[:, kept], residuals[:, kept]
    adjusted = np.nan_to_num(residuals - _predicted(residuals, basis))
    unexplained = np.minimum(adjusted.var(axis=0), np.nanvar(values - _predicted(values, basis), 0))
    is_left = unexplained > frames.NEGLIGIBLE * raw.var(axis=0)
    scaled = (each[:, is_left] / each[:, is_left].std(axis=0, ddof=1) for each in (adjusted, raw))
    return Side(names[kept][is_left], *scaled)


def _winsorised(values: np.ndarray, share: float) -> np.ndarray:
    counts, ordered = (~np.isnan(values)).sum(axis=0), np.sort(values, axis=0)
    cut, columns = (share * counts).astype(int), np.arange(values.shape[1])
    return np.asarray(np.clip(values, ordered[cut, columns], ordered[counts - 1 - cut, columns]))


def _predicted(values: np.ndarray, basis: np.ndarray) -> np.ndarray:
    """By least squares, among the people who have each variable."""
    slopes = np.zeros((basis.shape[1], values.shape[1]))
    products = basis.T @ np.nan_to_num(values)
    for people, alike in frames.patterns(values):
        root = frames.whitener(basis[people])
        slopes[:, alike] = root @ root.T @ products[:, alike]
    return np.asarray(basis @ slopes)


def tabulate(
    sides: tuple[Side, Side],
    variates: list[np.ndarray],
    weights: list[np.ndarray],
    passes: np.ndarray,
    **figures: np.ndarray,
) -> Modes:
    """From each side's `people x modes` and `variables x modes`.

    Modes are kept until one fails. Each is signed so that its largest loading on x is positive.
    """
    n, count = variates[0].shape
    numbers = np.arange(1, count + 1)
    loadings = [
        side.adjusted.T @ variate / (n - 1) / variate.std(axis=0, ddof=1)
        for side, variate in zip(sides, variates, strict=True)
    ]
    signs = np.sign(loadings[0][np.abs(loadings[0]).argmax(axis=0), numbers - 1])
    variables = [(s, name) for s, side in zip("xy", sides, strict=True) for name in side.names]
    rows = [(number, *variable) for number in numbers for variable in variables]
    modes = pd.DataFrame({"mode": numbers, **{name: figures.get(name, np.nan) for name in FIGURES}})
    return Modes(
        modes.assign(is_kept=np.logical_and.accumulate(passes), n=n),
        pd.DataFrame(rows, columns=["mode", "side", "variable"]).assign(
            loading=(np.vstack(loadings) * signs).T.ravel(),
            weight=(np.vstack(weights) * signs).T.ravel(),
        ),
    )
