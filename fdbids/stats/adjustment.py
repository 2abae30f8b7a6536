"""The covariates of a regional model, and how well the groups are balanced in them."""

from itertools import combinations

import numpy as np
import pandas as pd
from patsy import cr
from scipy import stats

from fdbids.stats.encoding import design_matrix
from fdbids.stats.regression import basis_of, q_values, residuals, with_intercept

_CURVATURE_P = 0.01
_FEWEST_DISTINCT_VALUES = 8
_FEWEST_DF = 10


def _improves_fit(values: np.ndarray, base: np.ndarray, added: np.ndarray, lost: int = 0) -> bool:
    """Whether the added columns explain the mean over regions, or any one region, better.

    ``lost`` degrees of freedom have gone into means that were taken out before.
    """
    small, large = basis_of(base), basis_of(np.column_stack([base, added]))
    gained, df = large.shape[1] - small.shape[1], len(base) - large.shape[1] - lost
    if gained < 1 or df < _FEWEST_DF or not values.size:
        return False
    responses = np.column_stack([values.mean(axis=1), values])
    before, after = ((residuals(basis, responses) ** 2).sum(axis=0) for basis in (small, large))
    p = stats.f.sf((before - after) / gained / np.maximum(after / df, 1e-12), gained, df)
    return bool(min(p[0], q_values(pd.Series(p[1:])).min()) < _CURVATURE_P)


def _within(table: np.ndarray | pd.DataFrame, participants: pd.Index) -> np.ndarray:
    """Each row less its participant's mean; 0 where a value is missing."""
    frame = pd.DataFrame(np.asarray(table, float))
    return (frame - frame.groupby(participants.to_numpy()).transform("mean")).fillna(0).to_numpy()


def with_splines(
    design: np.ndarray, columns: pd.DataFrame, regions: pd.DataFrame
) -> tuple[np.ndarray, list[str]]:
    """The design with a spline added for each number with which the regions curve; their names.

    A participant's visits are not independent. So a curve is looked for between participants, in
    one visit of each, and in the changes within them.
    """
    participants = regions.index.get_level_values(0)
    last = ~participants.duplicated(keep="last")  # time is 0 in every first visit
    scores = ((regions - regions.mean()) / regions.std()).dropna(axis=1, how="all")
    curved = []
    for name, column in columns.select_dtypes("number").items():
        if column.nunique() < _FEWEST_DISTINCT_VALUES:
            continue
        spline = np.asarray(cr(column.to_numpy(), df=4))
        is_curved = _improves_fit(scores[last].fillna(0).to_numpy(), design[last], spline[last])
        if not is_curved and not last.all():
            values, base, added = (_within(each, participants) for each in (scores, design, spline))
            is_curved = _improves_fit(values, base, added, lost=last.sum() - 1)
        if is_curved:
            design = np.column_stack([design, spline])
            curved.append(str(name))
    return design, curved


def adjusted_design(
    tested: np.ndarray, covariates: pd.DataFrame, regions: pd.DataFrame
) -> tuple[np.ndarray, list[str]]:
    """Build a design that adjusts the tested columns for the covariates.

    A straight line would leave a curved effect of age to whatever correlates with it. So a number
    enters as a natural cubic spline where the regions curve with it.

    Returns
    -------
    The design: an intercept, the tested columns, then the covariates. And the names of the
    covariates that entered as splines.
    """
    design = with_intercept(np.column_stack([tested, design_matrix(covariates)]))
    return with_splines(design, covariates, regions)


def standardised_difference(first: pd.Series, second: pd.Series) -> float:
    """The second mean minus the first, over the root of the mean variance.

    True and false count as 1 and 0, with the binomial variance.
    """
    ddof = 0 if pd.api.types.is_bool_dtype(first) else 1
    first, second = first.astype(float), second.astype(float)
    spread = np.sqrt((first.var(ddof=ddof) + second.var(ddof=ddof)) / 2)
    return (second.mean() - first.mean()) / spread if spread > 0 else np.nan


def balance(covariates: pd.DataFrame, groups: pd.Series) -> pd.DataFrame:
    """Compare each pair of groups, in each number and in each category's proportion."""
    rows = []
    for name, column in covariates.items():
        is_number = pd.api.types.is_numeric_dtype(column)
        levels = [None] if is_number else sorted(column.unique())
        for level in levels[-1:] if len(levels) == 2 else levels:
            values = column if is_number else column == level
            for reference, group in combinations(groups.cat.categories, 2):
                a, b = values[groups == reference], values[groups == group]
                overlaps = bool(a.min() <= b.max() and b.min() <= a.max())
                difference = standardised_difference(a, b)
                rows.append(
                    (name, level, reference, group, a.mean(), b.mean(), difference, overlaps)
                )
    columns = ["covariate", "level", "group_a", "group_b", "mean_a", "mean_b", "smd", "overlap"]
    return pd.DataFrame(rows, columns=columns)
