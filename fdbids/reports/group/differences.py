"""The group report on differences between groups."""

from collections.abc import Mapping, Sequence
from typing import Any

import numpy as np
import pandas as pd
from matplotlib.axes import Axes
from matplotlib.patches import Patch
from scipy import stats

from fdbids.reports.blocks import Block, Chart, Entry, Listing, Section, p_value, shown
from fdbids.reports.charts import GUIDE, ROW, forest, name_regions, panels, short
from fdbids.reports.group.brain import brain_map
from fdbids.reports.group.regions import (
    adjustment,
    drawn,
    intervals,
    leading,
    p_columns,
    region_column,
)
from fdbids.reports.outputs import GroupOutputs
from fdbids.reports.page import ORANGE

_MOST_PAIRS_DRAWN = 6


def _margin(table: pd.DataFrame) -> pd.Series:
    """Half of the difference's 95% CI, as a multiple of the difference."""
    return stats.t.isf(0.025, table["df"]) / table["t"].abs()


def _boxes(axes: Axes, values: pd.DataFrame, groups: pd.Series, names: Sequence[str]) -> None:
    scores, legend = (values - values.mean()) / values.std(), []
    for name, shift, colour in zip(names, (-0.19, 0.19), ("white", ORANGE), strict=True):
        own = scores[groups == name]
        axes.boxplot(
            [column.dropna() for _, column in own.items()],
            positions=np.arange(values.shape[1]) + shift,
            widths=0.3,
            orientation="horizontal",
            manage_ticks=False,
            patch_artist=True,
            boxprops={"facecolor": colour, "linewidth": 0.6},
            whiskerprops={"linewidth": 0.6},
            medianprops={"color": "black"},
            flierprops={"markersize": 1.5, "markeredgewidth": 0.5},
            showcaps=False,
        )
        label = f"{short(name)} (n = {len(own)})"
        legend.append(Patch(facecolor=colour, edgecolor="black", linewidth=0.6, label=label))
    axes.figure.legend(handles=legend, loc="outside lower center", ncols=2)
    axes.axvline(0, **GUIDE)


def _pair_chart(
    outputs: GroupOutputs, name: str, table: pd.DataFrame, groups: pd.Series, adjusted: str
) -> Chart:
    table, which = drawn(table, outputs.significance)
    pair = table[["group_a", "group_b"]].iloc[0].tolist()
    titles = [f"{outputs.measure_title} by group", "Effect size"]
    figure, (left, right) = panels(titles, 1.1 + 1.6 * ROW * len(table), sharey=True)
    groups = groups[groups.isin(pair)]
    _boxes(left, outputs.by_participant("features").loc[groups.index, table["name"]], groups, pair)
    d = table["cohen_d"]
    margin = d.abs() * _margin(table)
    forest(right, d, d - margin, d + margin, table["q"] < outputs.significance)
    name_regions(left, table["name"])
    right.tick_params(axis="y", length=0)
    left.set_xlabel(f"{outputs.measure_title} (z-score within the region)")
    right.set_xlabel(f"Cohen's d, {short(pair[1])} minus {short(pair[0])}")
    caption = (
        f"{which} (A) Median, quartiles, and whiskers to 1.5 interquartile ranges, unadjusted. "
        f"(B) Cohen's d with its 95% CI{adjusted}; filled where q < {outputs.significance}. The "
        "largest of many effects are overestimates."
    )
    return Chart(name, caption, figure)


def _pair_table(outputs: GroupOutputs, table: pd.DataFrame, which: str, adjusted: str) -> Listing:
    first, second = table[["group_a", "group_b"]].iloc[0]
    style = ".0f" if table["mean_a"].abs().median() > 100 else ".3f"

    def means(side: str) -> list[Entry]:
        rows = table[[f"mean_{side}", f"sd_{side}", f"n_{side}"]].to_numpy()
        return [Entry(f"{mean:{style}} ± {sd:{style}} ({n:.0f})", mean) for mean, sd, n in rows]

    difference = table["difference"]
    margin = difference.abs() * _margin(table)
    estimates = pd.concat([difference, difference - margin, difference + margin], axis=1)
    columns = [
        region_column(table["name"]),
        (first, means("a")),
        (second, means("b")),
        ("Difference (95% CI)", intervals(estimates)),
        ("Cohen's d", [shown(d, ".2f") for d in table["cohen_d"]]),
        *p_columns(table).items(),
    ]
    caption = (
        f"{outputs.measure_title} as mean ± SD (n), and the difference that was tested: {second} "
        f"minus {first}{adjusted}. {which}. All are in comparison.tsv."
    )
    if adjusted and "p_paper" in table:
        columns.append(("Unadjusted p", list(map(p_value, table["p_paper"]))))
        caption += " The last column is the t-test of Schoen et al., shown for comparison only."
    return Listing.by_column(caption, columns, sortable=True)


def _omnibus(outputs: GroupOutputs, adjusted: str) -> list[Block]:
    table, which = leading(outputs["omnibus"], outputs.significance)
    columns = [region_column(table["name"]), ("F", [shown(f, ".2f") for f in table["f"]])]
    caption = f"The omnibus test of any difference between the groups{adjusted}. {which}."
    return [Listing.by_column(caption, [*columns, *p_columns(table).items()], sortable=True)]


def differences(outputs: GroupOutputs, summary: Mapping[str, Any], groups: pd.Series) -> Section:
    """``groups`` has the name of each participant's group."""
    section = Section(f"Differences by {outputs.label(summary['Column'])}")
    tested, adjusted = (
        outputs["comparison"].dropna(subset="p"),
        adjustment(outputs.labels(summary["Predictors"])),
    )
    if tested.empty:
        section.blocks.append("No region could be tested; the summary above says why.")
        return section
    if len(outputs["omnibus"]):
        section.blocks.extend(_omnibus(outputs, adjusted))
    for number, ((first, second), pair) in enumerate(
        tested.groupby(["group_a", "group_b"], sort=False), 1
    ):
        table, which = leading(pair, outputs.significance)
        section.blocks.append(_pair_table(outputs, table, which, adjusted))
        if number > _MOST_PAIRS_DRAWN:
            continue
        name = "comparison" if number == 1 else f"comparison_{number}"
        found = table[table["q"] < outputs.significance].set_index("name")["cohen_d"]
        quantity = f"Cohen's d, {short(second)} minus {short(first)}"
        caption = f"The regions in which {second} and {first} differ at q < {outputs.significance}."
        section.blocks.extend(brain_map(outputs, f"{name}_brain", found, quantity, caption))
        section.blocks.append(_pair_chart(outputs, name, table, groups, adjusted))
    return section
