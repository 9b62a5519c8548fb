"""From frames indexed by participant to aligned matrices, and from statistics to a scan's rows."""

from collections.abc import Iterator
from functools import reduce

import numpy as np
import pandas as pd

from oculomics.errors import BadInputError

OK, TOO_FEW, CONSTANT, NOT_CONVERGED = "ok", "too_few", "constant", "not_converged"
NEGLIGIBLE = 1e-10
"""A smaller share of a sum of squares is taken for rounding error."""


def aligned(*frames: pd.DataFrame, covariates: pd.DataFrame | None = None) -> list[np.ndarray]:
    """Each frame and then the covariates, as `people x columns` in the order of the ids.

    The people are those in every frame who have every covariate.
    """
    frames = *frames, (frames[0].iloc[:, :0] if covariates is None else covariates.dropna())
    if not all(frame.index.is_unique for frame in frames):
        raise BadInputError("A table has duplicate ids. Keep one row per person.")
    people = reduce(pd.Index.intersection, (frame.index for frame in frames)).sort_values()
    matrices = [frame.reindex(people).to_numpy(float, na_value=np.nan) for frame in frames]
    if any(np.isinf(matrix).any() for matrix in matrices):
        raise BadInputError("A table has infinite values. Leave them blank.")
    return matrices


def require_binary(values: np.ndarray, names: pd.Index) -> None:
    """Refuse anything but 0, 1 and NaN."""
    if len(bad := names[((values != 0) & (values != 1) & ~np.isnan(values)).any(axis=0)]):
        raise BadInputError(
            f"Values other than 0 and 1 are in {', '.join(map(str, bad))}. "
            "Write 1 for a case and 0 for anyone else, or leave it blank."
        )


def patterns(values: np.ndarray) -> Iterator[tuple[np.ndarray, list[int]]]:
    """Each set of columns that have the same blanks, after a mask of the people who have them."""
    present = ~np.isnan(values.T)
    alike: dict[bytes, list[int]] = {}
    for column, mask in enumerate(present):
        alike.setdefault(np.packbits(mask).tobytes(), []).append(column)
    return ((present[columns[0]], columns) for columns in alike.values())


def centred(values: np.ndarray) -> np.ndarray:
    """Each column less its mean, with zero for a blank."""
    blank = np.isnan(values)
    result = np.where(blank, 0.0, values)
    result -= result.sum(axis=0) / np.maximum(len(values) - blank.sum(axis=0), 1)
    result[blank] = 0
    return result


def varies(values: np.ndarray) -> np.ndarray:
    """Whether each column has two different values."""
    least = np.fmin.reduce(values, axis=0, initial=np.inf)
    return np.asarray(least < np.fmax.reduce(values, axis=0, initial=-np.inf))


def whitener(values: np.ndarray) -> np.ndarray:
    """The matrix that takes columns of like scale to an orthonormal basis of their span."""
    squares, axes = np.linalg.eigh(values.T @ values)
    kept = squares > NEGLIGIBLE * squares.max(initial=0)
    return np.asarray(axes[:, kept] / np.sqrt(squares[kept]))


def basis(covariates: np.ndarray) -> np.ndarray:
    """Orthonormal columns: a constant, and then as many as the covariates' rank adds to it."""
    varying = centred(covariates[:, varies(covariates)])
    varying /= np.linalg.norm(varying, axis=0)
    columns = np.column_stack([np.ones(len(varying)), varying @ whitener(varying)])
    return np.asarray(np.linalg.qr(columns).Q)


def scan_rows(
    features: pd.Index,
    outcomes: pd.Index,
    status: np.ndarray,
    n: np.ndarray,
    n_cases: np.ndarray | None,
    **statistics: np.ndarray,
) -> pd.DataFrame:
    """A row for each cell of some `features x outcomes` arrays. Only `ok` rows keep statistics."""
    pairs = pd.MultiIndex.from_product([features, outcomes], names=["feature", "outcome"])
    cases = np.full(n.shape, np.nan) if n_cases is None else n_cases
    kept = {name: np.where(status == OK, each, np.nan).ravel() for name, each in statistics.items()}
    return pairs.to_frame(index=False).assign(
        **{name: kept.pop(name) for name in ("estimate", "standard_error", "p_value")},
        n=n.ravel().astype(np.int64),
        n_cases=pd.Series(cases.ravel()).astype("Int64"),
        status=pd.Series(status.ravel(), dtype="str"),
        **kept,
    )
