"""How much more of the outcome's variance the regions explain than the clinical covariates do."""

from collections.abc import Sequence
from dataclasses import replace

import numpy as np
import pandas as pd
from scipy import stats
from statsmodels.regression.linear_model import OLS

from fdbids.stats.encoding import standardise
from fdbids.stats.model_data import CLINICAL, FD, ModelData
from fdbids.stats.nonlinear import adjustment_for_testing, unit_length
from fdbids.stats.regression import SIGNIFICANCE, basis_of, residuals
from fdbids.stats.results import Tables

BEST_REGIONS = 3
_BATCH = 250  # permutations that are held in memory at once


def variance_row(
    protocol: str, n: int, r2_clinical: float, r2_combined: float, **more: object
) -> pd.DataFrame:
    """One row of variance.tsv."""
    row = {"protocol": protocol, "n": n, "r2_clinical": r2_clinical, "r2_combined": r2_combined}
    row |= {"f": np.nan, "p": np.nan, "gain": r2_combined - r2_clinical}
    row |= dict.fromkeys(["gain_low", "gain_high", "n_regions"], np.nan)
    return pd.DataFrame([row | {"note": None} | more])


def _basis(data: ModelData, rows: np.ndarray, columns: np.ndarray) -> np.ndarray:
    """Fits as the columns do, and has full rank even where they repeat each other."""
    return basis_of(standardise(*data.part(rows, columns)))


def nested_f_test(
    data: ModelData, rows: np.ndarray, regions: np.ndarray, protocol: str, note: str
) -> pd.DataFrame:
    """OLS on the clinical covariates, against OLS on those and the regions."""
    clinical = data.columns(CLINICAL)
    small, large = (
        OLS(data.outcome[rows], _basis(data, rows, columns), hasconst=True).fit()
        for columns in (clinical, np.concatenate([clinical, regions]))
    )
    f = p = np.nan
    if small.df_resid > large.df_resid > 0:
        f, p, _ = large.compare_f_test(small)
    details = {"f": f, "p": p, "n_regions": len(regions), "note": note}
    return variance_row(protocol, len(rows), small.rsquared, large.rsquared, **details)


def region_columns(data: ModelData, names: Sequence[str]) -> np.ndarray:
    return np.flatnonzero((data.kinds == FD) & np.isin(data.names, names))


def complete_rows(data: ModelData, regions: Sequence[str] = ()) -> np.ndarray:
    """Who has every clinical covariate and these regions.

    The tests use only them: where age is missing, a region that tracks age would seem to add.
    """
    columns = np.concatenate([data.columns(CLINICAL), region_columns(data, regions)])
    return np.flatnonzero(~np.isnan(data.values[:, columns]).any(axis=1))


def prespecified_test(data: ModelData, names: Sequence[str]) -> Tables:
    """The nested F-test of regions that were named in advance."""
    note = "valid only if the regions were named before these data were seen"
    rows, regions = complete_rows(data, names), region_columns(data, names)
    return {"variance": nested_f_test(data, rows, regions, "prespecified", note)}


def exchangeable_rows(data: ModelData) -> np.ndarray:
    """Complete rows, with one of each set of duplicates."""
    rows = complete_rows(data)
    return rows[np.sort(np.unique(data.duplicates[rows], return_index=True)[1])]


def _forward_gain(correlations: np.ndarray, gram: np.ndarray) -> np.ndarray:
    """The R² of the best few regions, by forward selection, for many outcomes at once.

    ``correlations`` are by outcome and region, and ``gram`` holds those among the regions.
    """
    each, gain = np.arange(len(correlations)), np.zeros(len(correlations))
    variance_left, directions = np.ones_like(correlations), list[np.ndarray]()
    for _ in range(BEST_REGIONS):
        usable = np.where(variance_left > 1e-6, variance_left, np.inf)
        best = (correlations**2 / usable).argmax(axis=1)
        length = np.sqrt(usable[each, best, None])
        direction = (gram[best] - sum(d[each, best, None] * d for d in directions)) / length
        step = correlations[each, best, None] / length
        correlations, variance_left = correlations - step * direction, variance_left - direction**2
        directions.append(direction)
        gain += step[:, 0] ** 2
    return gain


def _gains(outcomes: np.ndarray, regions: np.ndarray, gram: np.ndarray) -> np.ndarray:
    """For each column of residuals, the best regions' joint R², and the mean of each region's."""
    correlations = unit_length(outcomes).T @ regions
    return np.column_stack([_forward_gain(correlations, gram), (correlations**2).mean(axis=1)])


def _combined_p(statistics: np.ndarray) -> float:
    """The first row's p-value: how often a row's better rank is as good as its own (Tippett)."""
    ranks = np.sort(stats.rankdata(-statistics.round(12), method="max", axis=0), axis=1)
    best, other = ranks.T
    return np.mean((best < best[0]) | ((best == best[0]) & (other <= other[0])))


def permutation_test(data: ModelData, permutations: int, seed: int) -> Tables:
    """Test whether the regions are associated with the outcome, given the clinical covariates.

    The covariates, with splines and interactions, are regressed out of the outcome and the
    regions. Each permutation flips the signs of the outcome's residuals at random (a wild
    bootstrap), so that every participant keeps their own variance. Two statistics share one
    p-value: the gain in R² from the best three regions, selected afresh each time, which finds a
    local effect; and the mean gain over all regions, which finds a widespread one.

    Parameters
    ----------
    data : the participants. Only those with all covariates count, and duplicates count once.
    permutations, seed : how many sets of signs are drawn, and from which seed.

    Returns
    -------
    ``variance``: one row with the p-value. ``permutation``: both statistics for each permutation.
    """
    rows = exchangeable_rows(data)
    adjustment = adjustment_for_testing(data, rows)
    regions = unit_length(adjustment.residuals(data.part(rows, data.columns(FD))[0]))
    outcome, gram = adjustment.residuals(data.outcome[rows, None]), regions.T @ regions
    # A fit pulls residuals towards 0, most of all in a small site. This undoes that.
    restored = outcome / np.sqrt(adjustment.kept)[:, None]
    random, gains = np.random.default_rng(seed), [_gains(outcome, regions, gram)]
    for start in range(0, permutations, _BATCH):
        signs = random.choice([-1.0, 1.0], (min(_BATCH, permutations - start), len(rows))).T
        gains.append(_gains(residuals(adjustment.basis, signs * restored), regions, gram))
    p = _combined_p(np.vstack(gains))

    only_intercept = replace(adjustment, basis=unit_length(adjustment.scale))
    total = (only_intercept.residuals(data.outcome[rows, None]) ** 2).sum()
    unexplained = (outcome**2).sum() / (total or np.nan)
    null = pd.DataFrame(unexplained * np.vstack(gains[1:]), columns=["gain", "mean_gain"])
    gain, mean_gain = unexplained * gains[0][0]
    details = {
        "p": p,
        "n_regions": min(BEST_REGIONS, regions.shape[1]),
        "note": f"not cross-validated; chance alone gives a gain of {null['gain'].mean():.3f}",
        "mean_gain": mean_gain,
    }
    row = variance_row("permutation", len(rows), 1 - unexplained, 1 - unexplained + gain, **details)
    return {"variance": row, "permutation": null}


def gain_is_shown(variance: pd.DataFrame) -> bool:
    """The gain must be significant in the permutation test, and hold in cross-validation."""
    rows = variance.set_index("protocol")
    return bool(rows.at["permutation", "p"] <= SIGNIFICANCE and rows.at["cv", "gain"] > 1e-9)
