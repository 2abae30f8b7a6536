"""The clinical model's coefficients, in the covariates' own units."""

from dataclasses import replace

import numpy as np
import pandas as pd
from scipy import stats
from statsmodels.regression.linear_model import OLS

from fdbids.models.preprocessing import SMALL_SITES
from fdbids.stats.added_value import complete_rows
from fdbids.stats.metrics import logistic_coefficients
from fdbids.stats.model_data import CLINICAL, ModelData
from fdbids.stats.results import Tables, labelled


def _design(data: ModelData, rows: np.ndarray) -> pd.DataFrame:
    """An intercept, the numbers, and each category against its covariate's first."""
    design = {"intercept": np.ones(len(rows))}
    for column in data.columns(CLINICAL):
        name, values = data.names[column], data.values[rows, column]
        if not data.categorical[column]:
            design[name] = values
            continue
        levels = {**dict(enumerate(data.levels[name])), SMALL_SITES: "small sites"}
        first, *others = np.unique(values)
        for code in others:
            design[f"{name}: {levels[code]} vs {levels[first]}"] = values == code
    table = pd.DataFrame(design, dtype=float)
    # A column that repeats earlier ones has no coefficient of its own.
    scaled = (table / np.linalg.norm(table, axis=0).clip(1e-300)).to_numpy()
    ranks = [np.linalg.matrix_rank(scaled[:, : end + 1], 1e-9) for end in range(len(design))]
    return table.loc[:, np.diff(ranks, prepend=0) > 0]


def _linear_coefficients(outcome: np.ndarray, design: np.ndarray) -> np.ndarray:
    """With HC3 intervals, which allow for unequal variance."""
    fit = OLS(outcome, design).fit()
    weights = np.linalg.pinv(design)
    kept = 1 - np.einsum("ij,ji->i", design, weights)
    # The only member of a category has no residual, which statsmodels' HC3 would divide by 0.
    errors = np.where(kept > 1e-9, fit.resid / kept.clip(1e-9), np.sqrt(fit.scale))
    margin = stats.t.ppf(0.975, fit.df_resid) * np.sqrt(weights**2 @ errors**2)
    return np.column_stack([fit.params, fit.params - margin, fit.params + margin])


def _in_mixed_categories(data: ModelData, rows: np.ndarray) -> np.ndarray:
    """Without the categories that have one class, whose odds ratio is infinite.

    Their members add nothing to the likelihood, so the other estimates are those of all rows.
    """
    labels, is_mixed = pd.Series(data.labels[rows]), np.ones(len(rows), bool)
    for codes in data.values[rows][:, data.categorical].T:
        is_mixed &= labels.groupby(codes).transform("nunique").to_numpy() == 2
    if is_mixed.all() or not is_mixed.any():
        return rows
    return _in_mixed_categories(data, rows[is_mixed])


def clinical_coefficients(data: ModelData) -> Tables:
    """Unpenalised regressions on the clinical covariates, in the participants who have them all.

    A linear model's estimate is in the outcome's units, and a logistic one's is an odds ratio.
    """
    if data.site:
        # Everyone's site is known. The models leave sites that are too small without a code.
        values, site = data.values.copy(), data.index_of(data.site)
        values[np.isnan(values[:, site]), site] = SMALL_SITES
        data = replace(data, values=values)
    rows, tables = complete_rows(data), []

    def add(model: str, design: pd.DataFrame, estimates: np.ndarray) -> None:
        table = pd.DataFrame(estimates, columns=["estimate", "ci_low", "ci_high"])
        tables.append(labelled(table, model=model, term=design.columns).assign(n=len(design)))

    if data.is_continuous:
        design = _design(data, rows)
        add("linear", design, _linear_coefficients(data.outcome[rows], design.to_numpy()))
    if data.is_classified:
        design = _design(data, rows := _in_mixed_categories(data, rows))
        with np.errstate(over="ignore"):
            add(
                "logistic",
                design,
                np.exp(logistic_coefficients(data.labels[rows], design.to_numpy())),
            )
    return {"coefficients": pd.concat(tables, ignore_index=True)}
