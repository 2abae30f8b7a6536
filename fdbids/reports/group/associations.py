"""The group report on what the regions are associated with: scores, and a formula's terms."""

from collections.abc import Mapping, Sequence
from typing import Any

import pandas as pd

from fdbids.messages import capitalised
from fdbids.reports.blocks import Block, Chart, Listing, Section, shown
from fdbids.reports.charts import ROW, WIDTH, forest, name_regions, panels, short
from fdbids.reports.group.brain import brain_map
from fdbids.reports.group.regions import (
    MOST_DRAWN,
    adjustment,
    drawn,
    fitted_chart,
    intervals,
    leading,
    p_columns,
    region_column,
)
from fdbids.reports.outputs import GroupOutputs

_MOST_SCORES_DRAWN = 4
_MOST_COEFFICIENTS = 3  # in a table; a spline's have no meaning one by one


def _severity_chart(outputs: GroupOutputs, by_score: Mapping[str, pd.DataFrame]) -> Chart:
    scores = list(by_score)[:_MOST_SCORES_DRAWN]
    most = min(max(len(by_score[score]) for score in scores), MOST_DRAWN)
    height = (0.8 + ROW * most) * len(scores)
    figure, axes = panels(
        [short(outputs.label(score)) for score in scores], height, 1, width=0.75 * WIDTH
    )
    said = []
    for score, panel in zip(scores, axes, strict=True):
        rows, which = drawn(by_score[score], outputs.significance)
        bounds = rows["partial_r_low"], rows["partial_r_high"]
        forest(panel, rows["partial_r"], *bounds, rows["q"] < outputs.significance)
        name_regions(panel, rows["name"])
        panel.set_xlabel(f"Partial correlation with {outputs.measure}")
        said.append(f"{outputs.label(score)}: {which}" if len(by_score) > 1 else which)
    caption = (
        f"{' '.join(said)} Partial correlations have 95% CIs, which do not allow for choosing "
        f"these regions, and are filled where q < {outputs.significance}."
    )
    if len(by_score) > len(scores):
        caption += f" The first {len(scores)} scores are drawn."
    return Chart("severity", caption, figure)


def severity(outputs: GroupOutputs, covariates: Sequence[str]) -> Section:
    section, by_score = Section("Severity"), dict[str, pd.DataFrame]()
    for score, tests in outputs["severity"].dropna(subset="p").groupby("score", sort=False):
        table, which = leading(tests, outputs.significance)
        by_score[score], label = table, outputs.label(score)
        slopes = intervals(table[["coefficient", "ci_low", "ci_high"]])
        correlations = intervals(table[["partial_r", "partial_r_low", "partial_r_high"]], ".2f")
        columns = [
            region_column(table["name"]),
            (f"Score per unit of {outputs.measure} (95% CI)", slopes),
            ("Partial r (95% CI)", correlations),
            *p_columns(table).items(),
            ("n", table["n"]),
        ]
        caption = (
            f"{capitalised(label)} regressed on each region's {outputs.measure}"
            f"{adjustment(outputs.labels(covariates))}. "
            f"{which}, corrected over all scores and regions. All are in severity.tsv."
        )
        section.blocks.append(Listing.by_column(caption, columns, sortable=True))
        if (number := len(by_score)) <= _MOST_SCORES_DRAWN:
            found = table[table["q"] < outputs.significance].set_index("name")["partial_r"]
            caption = f"The regions that are associated with {label} at q < {outputs.significance}."
            points = outputs.rows("fitted", analysis="severity", term=score)
            section.blocks.extend(
                brain_map(outputs, f"severity_{number}_brain", found, "Partial r", caption)
            )
            section.blocks.extend(
                fitted_chart(
                    outputs,
                    f"severity_{number}_fitted",
                    points,
                    outputs.label(score, with_units=True),
                    table,
                )
            )
    if by_score:
        section.blocks.append(_severity_chart(outputs, by_score))
    return section


def _term_table(
    outputs: GroupOutputs, tested: Mapping[str, Any], table: pd.DataFrame, which: str
) -> Listing:
    coefficients, columns = tested["Coefficients"], [region_column(table["name"])]
    for name in coefficients if len(coefficients) <= _MOST_COEFFICIENTS else ():
        own = outputs.rows("regression", term=name).set_index("name").loc[table["name"]]
        columns.append(
            (f"{coefficients[name]} (95% CI)", intervals(own[["estimate", "ci_low", "ci_high"]]))
        )
    statistic = "F" if len(coefficients) > 1 else "t"
    columns.append((statistic, [shown(value, ".2f") for value in table["statistic"]]))
    columns += [*p_columns(table).items(), ("n", table["n"])]
    caption = f"{capitalised(tested['Subject'])}, adjusted for the other terms. "
    caption += "F tests the term's coefficients together. " if len(coefficients) > 1 else ""
    caption += f"{which}. All tests and coefficients are in regression.tsv."
    return Listing.by_column(caption, columns, sortable=True)


def _term(outputs: GroupOutputs, number: int, tested: Mapping[str, Any]) -> list[Block]:
    term, variables = tested["Term"], tested["Variables"]
    tests = outputs.rows("regression", term=term)
    if tests["p"].isna().all():
        return [f"{term} could not be tested: {tests['note'].iloc[0]}."]
    table, which = leading(tests, outputs.significance)
    is_signed = len(tested["Coefficients"]) == 1
    found = table[table["q"] < outputs.significance].set_index("name")["statistic"]
    where = f"The regions that show {tested['Subject']} at q < {outputs.significance}."
    numbers = [name for name in variables if not outputs.is_categorical(name)]
    across = ", ".join(outputs.label(name, with_units=True) for name in numbers or variables)
    points = outputs.rows("fitted", analysis="formula", term=term)
    quantity = f"{'t' if is_signed else 'F'} statistic"
    return [
        *brain_map(outputs, f"term_{number}_brain", found, quantity, where, is_signed),
        *fitted_chart(outputs, f"term_{number}_fitted", points, across, table),
        _term_table(outputs, tested, table, which),
    ]


def terms(outputs: GroupOutputs, summary: Mapping[str, Any]) -> list[Section]:
    """A section for each tested term of the formula."""
    return [
        Section(
            f"Regression on {' × '.join(outputs.labels(tested['Variables']))}",
            _term(outputs, number, tested),
        )
        for number, tested in enumerate(summary["Tested"], 1)
    ]
