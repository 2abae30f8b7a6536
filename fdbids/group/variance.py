"""How much more of the outcome's variance regions explain than clinical values do."""

from collections.abc import Sequence

import numpy as np
import pandas as pd
from scipy.special import ndtri
from statsmodels.regression.linear_model import OLS

from fdbids.group.encoding import standardise
from fdbids.group.regression import SIGNIFICANCE, basis_of, residuals, varies_beyond
from fdbids.group.selection import solve_lasso
from fdbids.group.tables import Tables
from fdbids.group.task import CLINICAL, FD, Task


def variance_row(
    protocol: str, n: int, r2_clinical: float, r2_combined: float, **more: object
) -> pd.DataFrame:
    row = {"protocol": protocol, "n": n, "r2_clinical": r2_clinical, "r2_combined": r2_combined}
    row |= {"f": np.nan, "p": np.nan, "gain": r2_combined - r2_clinical}
    row |= dict.fromkeys(["gain_low", "gain_high", "n_regions"], np.nan)
    return pd.DataFrame([row | {"note": None} | more])


def _basis(task: Task, rows: np.ndarray, columns: np.ndarray) -> np.ndarray:
    """Fits as the columns do, and has full rank even where they repeat each other."""
    return basis_of(standardise(*task.part(rows, columns)))


def nested_f_test(
    task: Task, rows: np.ndarray, regions: np.ndarray, protocol: str, note: str
) -> pd.DataFrame:
    """OLS on the clinical values, against OLS on those and the regions."""
    clinical = task.columns(CLINICAL)
    small, large = (
        OLS(task.outcome[rows], _basis(task, rows, columns), hasconst=True).fit()
        for columns in (clinical, np.concatenate([clinical, regions]))
    )
    f = p = np.nan
    if small.df_resid > large.df_resid > 0:
        f, p, _ = large.compare_f_test(small)
    details = {"f": f, "p": p, "n_regions": len(regions), "note": note}
    return variance_row(protocol, len(rows), small.rsquared, large.rsquared, **details)


def region_columns(task: Task, names: Sequence[str]) -> np.ndarray:
    return np.flatnonzero((task.kinds == FD) & np.isin(task.names, names))


def complete_rows(task: Task, regions: Sequence[str] = ()) -> np.ndarray:
    """Who has every clinical value and these regions.

    The tests use only them: where age is missing, a region that tracks age would seem to add.
    """
    columns = np.concatenate([task.columns(CLINICAL), region_columns(task, regions)])
    return np.flatnonzero(~np.isnan(task.values[:, columns]).any(axis=1))


def prespecified_test(task: Task, names: Sequence[str]) -> Tables:
    note = "valid only if the regions were named before these data were seen"
    rows, regions = complete_rows(task, names), region_columns(task, names)
    return {"variance": nested_f_test(task, rows, regions, "prespecified", note)}


def exchangeable_rows(task: Task) -> np.ndarray:
    """Complete rows, with one of each set of twins."""
    rows = complete_rows(task)
    return rows[np.sort(np.unique(task.twins[rows], return_index=True)[1])]


def _explained_share(
    regions: np.ndarray, gram: np.ndarray, left: np.ndarray, df: int
) -> tuple[float, int]:
    """The share of ``left`` that OLS explains on the regions LASSO selects, and their number."""
    # The penalty is the correlation that a region of pure noise exceeds once in 20 times.
    alpha = ndtri(1 - SIGNIFICANCE / 2) / np.sqrt(df)
    left = left / (left.std() or 1)
    chosen = np.flatnonzero(solve_lasso(regions, left, np.array([alpha]), gram))
    products = left @ regions[:, chosen]
    coefficients = np.linalg.lstsq(gram[np.ix_(chosen, chosen)], products)[0]
    return products @ coefficients / len(left), len(chosen)


def permutation_test(task: Task, permutations: int, seed: int, site: str | None = None) -> Tables:
    """The gain in R² from selected regions, against the gain that selection gives by chance.

    Following Freedman and Lane, what is shuffled is the part of the outcome that clinical values
    leave unexplained, so FD keeps its ties to them. Shuffles stay within sites.
    """
    rows = exchangeable_rows(task)
    basis, outcome = _basis(task, rows, task.columns(CLINICAL)), task.outcome[rows]
    regions = standardise(*task.part(rows, task.columns(FD)))
    informative = varies_beyond(basis, regions)
    regions = residuals(basis, regions)
    regions = np.asfortranarray(regions / np.where(informative, regions.std(axis=0), np.inf))
    gram, df = np.ascontiguousarray(regions.T @ regions), len(rows) - basis.shape[1]
    left = residuals(basis, outcome) * varies_beyond(basis, outcome)
    unexplained = left.var() / outcome.var()

    blocks = task.column(site)[rows] if site else np.zeros(len(rows))
    random, places = np.random.default_rng(seed), np.argsort(blocks, kind="stable")
    shuffled, null = np.empty(len(rows)), np.empty(permutations)
    for each in range(permutations):
        shuffled[places] = left[np.lexsort([random.random(len(rows)), blocks])]
        null[each], _ = _explained_share(regions, gram, residuals(basis, shuffled), df)
    observed, count = _explained_share(regions, gram, left, df)
    p = (1 + (null >= observed - 1e-12).sum()) / (1 + permutations)
    r2 = 1 - unexplained
    note = f"in sample; by chance alone the gain is {unexplained * null.mean():.3f}"
    details = {"p": p, "n_regions": count, "note": note}
    return {
        "variance": variance_row(
            "permutation", len(rows), r2, r2 + unexplained * observed, **details
        ),
        "permutation": pd.DataFrame({"gain": unexplained * null}),
    }
