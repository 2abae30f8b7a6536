"""Least squares for many regions at once."""

import numpy as np
import pandas as pd
from scipy import linalg, stats
from statsmodels.stats.multitest import fdrcorrection

SIGNIFICANCE = 0.05


def with_intercept(columns: np.ndarray) -> np.ndarray:
    return np.column_stack([np.ones(len(columns)), columns])


def basis_of(covariates: np.ndarray) -> np.ndarray:
    """Orthonormal columns that span the covariates and an intercept."""
    return linalg.orth(with_intercept(covariates), rcond=1e-10)


def residuals(basis: np.ndarray, values: np.ndarray) -> np.ndarray:
    return values - basis @ (basis.T @ values)


def varies_beyond(basis: np.ndarray, values: np.ndarray) -> np.ndarray:
    """Whether anything but rounding error is left of each column, once the basis is removed."""
    return np.linalg.norm(residuals(basis, values), axis=0) > 1e-9 * np.linalg.norm(values, axis=0)


def partial_correlations(
    regions: np.ndarray, variable: np.ndarray, covariates: np.ndarray
) -> pd.DataFrame:
    """Each region against one variable, given covariates, on the rows that have that region.

    ``t`` and ``p`` are those of OLS in either direction. ``slope`` is the variable's change for
    one unit of the region.
    """
    present = ~np.isnan(regions)
    patterns: dict[bytes, list[int]] = {}
    for column, rows in enumerate(present.T):
        patterns.setdefault(rows.tobytes(), []).append(column)
    r, ratio, df = np.full((3, regions.shape[1]), np.nan)
    for columns in patterns.values():
        rows = present[:, columns[0]]
        if rows.sum() < 3:
            continue
        basis, values = basis_of(covariates[rows]), regions[np.ix_(rows, columns)]
        freedom = rows.sum() - basis.shape[1] - 1
        if freedom < 1 or not varies_beyond(basis, variable[rows]):
            continue
        x, y = residuals(basis, values), residuals(basis, variable[rows])
        sizes = np.where(varies_beyond(basis, values), np.linalg.norm(x, axis=0), np.nan)
        r[columns] = np.clip(y @ x / sizes / np.linalg.norm(y), -1, 1)
        ratio[columns], df[columns] = np.linalg.norm(y) / sizes, freedom
    unexplained = np.sqrt(np.maximum(1 - r**2, 1e-30) / df)
    return pd.DataFrame(
        {
            "n": present.sum(axis=0),
            "df": df,
            "r": r,
            "t": r / unexplained,
            "p": 2 * stats.t.sf(abs(r / unexplained), df),
            "slope": r * ratio,
            "slope_error": unexplained * ratio,
        }
    )


def q_values(p: pd.Series) -> pd.Series:
    """Benjamini-Hochberg over the tests that could be made."""
    made = p.dropna()
    return pd.Series(fdrcorrection(made)[1], made.index, dtype=float).reindex(p.index)
