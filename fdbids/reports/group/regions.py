"""What the report's sections on single regions share: tables, forest plots and fitted lines."""

import textwrap
from collections.abc import Iterable, Sequence
from itertools import cycle
from typing import Any

import numpy as np
import pandas as pd
from matplotlib.axes import Axes

from fdbids.messages import in_words
from fdbids.reports.blocks import Chart, Entry, interval, p_value
from fdbids.reports.charts import panels, short
from fdbids.reports.names import region_title
from fdbids.reports.outputs import GroupOutputs
from fdbids.reports.page import BLUE, GREEN, GREY, ORANGE, PURPLE, SKY, VERMILION

MOST_DRAWN = 20
_FEWEST_LISTED = 10
_MOST_GROUPS = 12
COLOURS = (GREY, VERMILION, BLUE, GREEN, ORANGE, PURPLE, SKY)
_MARKERS, _LINES = "os^DvP", ("--", "-", "-.", ":")


def leading(table: pd.DataFrame, level: float) -> tuple[pd.DataFrame, str]:
    """Every significant row, filled up to ten by p-value, and a sentence that says so."""
    table = table.dropna(subset="p").sort_values("p", kind="stable")
    found = int((table["q"] < level).sum())
    rows = table.head(max(found, _FEWEST_LISTED))
    which = f"Of {len(table)} regions, {found or 'none'} had q < {level}"
    if len(rows) == len(table):
        return rows, which
    listed = "those" if len(rows) == found else f"the {len(rows)} with the lowest p-values"
    return rows, f"{which}; {listed} are listed"


def drawn(table: pd.DataFrame, level: float) -> tuple[pd.DataFrame, str]:
    """The leading rows that fit in a figure, and a sentence that says what is left out."""
    rows, found = table.head(MOST_DRAWN), int((table["q"] < level).sum())
    if found > len(rows):
        return (
            rows,
            f"Of the {found} regions with q < {level}, the {len(rows)} with the lowest p-values.",
        )
    return rows, f"The {len(rows)} regions with the lowest p-values."


def adjustment(covariates: Sequence[str]) -> str:
    return f", adjusted for {in_words(covariates)}" if covariates else ""


def region_column(names: Iterable[str]) -> tuple[str, list[Entry]]:
    return "Region", [Entry(region_title(name), hint=name) for name in names]


def intervals(table: pd.DataFrame, style: str = "") -> list[Entry]:
    """Three columns as estimates with CIs; by default, with the decimals that show a CI's width."""
    width = (table.iloc[:, 2] - table.iloc[:, 1]).median()
    style = style or f".{sum(width < 10.0**-power for power in range(-1, 8))}f"
    return [interval(value, low, high, style) for value, low, high in table.to_numpy()]


def p_columns(table: pd.DataFrame) -> dict[str, list[Entry]]:
    """By heading, the p-values and q-values that the table has."""
    headings = {"p": "p", "q": "q", "q_given_volume": "q, adjusted for volume"}
    return {
        heading: list(map(p_value, table[column]))
        for column, heading in headings.items()
        if column in table and table[column].notna().any()
    }


def _distributions(axes: Axes, points: pd.DataFrame, groups: Sequence[str]) -> None:
    for position, (group, colour) in enumerate(zip(groups, cycle(COLOURS))):
        own = points[points["group"] == group]
        jitter = np.random.default_rng(0).uniform(-0.22, 0.22, len(own))
        axes.scatter(position + jitter, own["adjusted"], 6, colour, alpha=0.5, linewidths=0)
        axes.hlines(own["fitted"].mean(), position - 0.35, position + 0.35, "black")
    turned: dict[str, Any] = {"rotation": 45, "ha": "right"} if sum(map(len, groups)) > 24 else {}
    axes.set_xticks(range(len(groups)), [short(group, 16) for group in groups], **turned)


def _lines(axes: Axes, points: pd.DataFrame, groups: Sequence[str]) -> None:
    opacity = float(np.clip(7 / np.sqrt(len(points)), 0.15, 0.8))
    colours = cycle(COLOURS if len(groups) > 1 else [BLUE])
    for group, colour, marker, line in zip(groups, colours, cycle(_MARKERS), cycle(_LINES)):
        own = points[points["group"] == group].sort_values("x")
        axes.scatter(
            own["x"], own["adjusted"], 7, colour, marker=marker, alpha=opacity, linewidths=0
        )
        style: dict[str, Any] = (
            {"color": colour, "linestyle": line} if len(groups) > 1 else {"color": "black"}
        )
        axes.plot(own["x"], own["fitted"], label=short(group), linewidth=1.5, **style)


def fitted_chart(
    outputs: GroupOutputs, name: str, points: pd.DataFrame, across: str, tests: pd.DataFrame
) -> list[Chart]:
    """The leading regions' data against a number, or by group, with the model's fit."""
    if not len(points):
        return []
    points = points.assign(group=points["group"].fillna("") if "group" in points else "")
    groups, is_line = sorted(points["group"].unique()), points["x"].notna().any()
    if len(groups) > _MOST_GROUPS:
        return []
    regions = list(points["name"].unique())
    figure, axes = panels(
        [textwrap.fill(short(region_title(region), 48), 26) for region in regions], 2.6
    )
    for region, panel in zip(regions, axes, strict=True):
        (_lines if is_line else _distributions)(panel, points[points["name"] == region], groups)
        panel.set_xlabel(short(across, 40))
    axes[0].set_ylabel(f"{outputs.measure_title}, adjusted")
    if is_line and len(groups) > 1:
        figure.legend(*axes[0].get_legend_handles_labels(), loc="outside lower center", ncols=6)
    found = (tests.loc[tests["name"].isin(regions), "q"] < outputs.significance).sum()
    share = "all" if found == len(regions) else found or "none"
    caption = (
        f"{outputs.measure_title} regressed on {across}, in the regions with the lowest p-values; "
        f"{share} of these had q < {outputs.significance}. A dot is one scan, with the "
        f"model's other terms held at their means, and a line is the model's "
        f"{'fit' if is_line else 'mean for the group'}."
    )
    return [Chart(name, caption, figure)]
