"""What the analyses that test each region by itself share."""

from collections.abc import Iterator, Mapping, Sequence
from typing import Any

import pandas as pd

from fdbids.messages import capitalised, in_words
from fdbids.reports.names import list_of_regions
from fdbids.reports.outputs import GroupOutputs
from fdbids.stats.regression import SIGNIFICANCE
from fdbids.stats.results import RegionalResults

SIGNS = ("the association is negative", "the association is positive")
OTHER_COVARIATES = "Name other covariates with --covariates, or give --covariates none."


def _direction(estimates: pd.Series, words: tuple[str, str]) -> str:
    counts = [
        (word, int(n))
        for word, n in zip(words, ((estimates < 0).sum(), (estimates > 0).sum()), strict=True)
        if n
    ]
    if len(counts) == 1:
        return f" {capitalised(counts[0][0])}{'' if len(estimates) == 1 else ' in each'}."
    parts = [f"in {n} of them {word}" for word, n in counts]
    return f" {capitalised(', and '.join(parts))}." if counts else ""


def headline(
    table: pd.DataFrame,
    subject: str,
    covariates: Sequence[str],
    estimate: str | None = None,
    directions: tuple[str, str] = SIGNS,
) -> str:
    """How many regions pass the correction, which lead, and how many remain given volume.

    ``directions`` say what a negative and a positive value in the column ``estimate`` mean.
    """
    if not (tested := table["p"].count()):
        return (
            f"No region could be tested for {subject}: it cannot be told apart from "
            f"{in_words(covariates) or 'the other terms'}."
        )
    found = table[table["q"] < SIGNIFICANCE].sort_values("p", kind="stable")
    finding = f"{subject} at q < {SIGNIFICANCE}"
    finding += f", adjusted for {in_words(covariates)}" if covariates else ""
    if found.empty:
        return f"None of {tested} regions shows {finding}."
    verb = "shows" if len(found) == 1 else "show"
    text = f"{len(found)} of {tested} regions {verb} {finding}: {list_of_regions(found['name'])}."
    text += _direction(found[estimate], directions) if estimate else ""
    if "q_given_volume" not in table or table["q_given_volume"].isna().all():
        return text
    left = (found["q_given_volume"] < SIGNIFICANCE).sum()
    verb = "remains" if left == 1 else "remain"
    return f"{text} Of these, {left} {verb} after adjusting for each region's own volume."


def adaptations(results: RegionalResults) -> dict[str, list[str]]:
    """For summary.json: what the data made the model do."""
    return {"Splines": results.curved, "RobustErrors": results.robust}


def regional_methods(
    outputs: GroupOutputs, summary: Mapping[str, Any], model: str
) -> Iterator[str]:
    """``model`` names the analysis, since the methods text drops a sentence that it has had."""
    if curved := summary.get("Splines"):
        how = "was tried in place of" if "Formula" in summary else "replaced"
        yield (
            f"In {model}, the regions varied nonlinearly with {in_words(outputs.labels(curved))}, "
            f"so a natural cubic spline with four knots {how} the linear term."
        )
    if robust := summary.get("RobustErrors"):
        kind = "CR3, clustered by participant" if summary.get("RandomEffects") else "HC3"
        yield (
            f"The residuals of {model} were unequal in variance or heavy-tailed, so robust "
            f"standard errors ({kind}) were used in the tests of {in_words(robust)}."
        )
    if "Splines" in summary and len(outputs["volumes"]):
        yield "Each model was fitted again with the logarithm of the region's own volume added."
    yield (
        f"The false discovery rate was held at {SIGNIFICANCE} (Benjamini and Hochberg 1995), and "
        "residuals were checked by Q-Q plots and the Anderson-Darling test."
    )
