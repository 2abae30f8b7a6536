"""Clinical scores tested against each region."""

from collections.abc import Sequence

import numpy as np
import pandas as pd
from scipy import stats

from fdbids.stats.adjustment import adjusted_design
from fdbids.stats.normality import normality_tables
from fdbids.stats.regional import GIVEN_VOLUME, Design, corrected, fit_regions, leading_lines
from fdbids.stats.regression import partial_correlations
from fdbids.stats.results import RegionalResults, joined, labelled


def _one_score(
    regions: pd.DataFrame, score: pd.Series, covariates: pd.DataFrame, volumes: pd.DataFrame | None
) -> RegionalResults:
    """The test is the same in either direction. The slope is the score's, as in the study."""
    name, response, values = str(score.name), score.to_numpy(), regions.to_numpy()
    design, curved = adjusted_design(response[:, None], covariates, regions)
    is_score = np.arange(design.shape[1]) == 1
    fits = fit_regions(regions, Design(design), {name: 1.0 * is_score[None]}, volumes)
    tests, nuisance = fits.tests, design[:, 2:]
    partial = partial_correlations(values, response, nuisance)
    # Robust standard errors widen both CIs as they shrink t, and as their fewer df raise its limit.
    limit = stats.t.isf(0.025, partial["df"])
    widening = (
        (partial["t"] / tests["statistic"]).fillna(1) * stats.t.isf(0.025, tests["df"]) / limit
    )
    margin = limit * partial["slope_error"] * widening
    fisher_margin = stats.norm.isf(0.025) / np.sqrt(partial["df"] - 1) * widening
    fisher = np.arctanh(partial["r"].clip(-1 + 1e-15, 1 - 1e-15))
    table = {
        "score": name,
        "name": regions.columns,
        "coefficient": partial["slope"],
        "ci_low": partial["slope"] - margin,
        "ci_high": partial["slope"] + margin,
        "partial_r": partial["r"],
        "p": tests["p"],
        "q": tests["q"],
        "partial_r_low": np.tanh(fisher - fisher_margin),
        "partial_r_high": np.tanh(fisher + fisher_margin),
        "n": tests["n"],
    }
    models = {
        region: (response, np.column_stack([column, nuisance]))
        for region, column in zip(regions, values.T, strict=True)
    }
    lines = leading_lines(regions, design, fits, name, is_score).join(score.rename("x"))
    tables = {
        "severity": pd.DataFrame(table).join(tests.filter(items=GIVEN_VOLUME[1:])),
        "fitted": labelled(lines.reset_index(), analysis="severity", term=name),
        **normality_tables(models, "severity", name),
    }
    return RegionalResults(tables, curved, fits.robust)


def regress_scores(
    regions: pd.DataFrame,
    scores: Sequence[pd.Series],
    covariates: pd.DataFrame,
    volumes: pd.DataFrame | None = None,
) -> RegionalResults:
    """Test each score against each region, with one correction over all of those tests.

    Each score's index says who is in its models.
    """
    parts = [
        _one_score(
            regions.loc[score.index],
            score,
            covariates.loc[score.index],
            None if volumes is None else volumes.loc[score.index],
        )
        for score in scores
    ]
    tables = joined(part.tables for part in parts)
    tables["severity"] = corrected(tables["severity"])
    curved = list(dict.fromkeys(name for part in parts for name in part.curved))
    return RegionalResults(tables, curved, [name for part in parts for name in part.robust])
