"""The group report on the study's own protocol: LASSO, ridge, and one split of the cohort."""

import textwrap
from collections.abc import Sequence
from typing import Any

import numpy as np
import pandas as pd
from matplotlib.axes import Axes
from matplotlib.patches import Patch

from fdbids.messages import capitalised
from fdbids.reports.blocks import Block, Chart, Listing, Section, feature_set, shown
from fdbids.reports.charts import GUIDE, ROW, name_rows, panels, series, short
from fdbids.reports.group.added_value import variance_table
from fdbids.reports.group.brain import brain_map
from fdbids.reports.group.cross_validation import class_names, performance_table
from fdbids.reports.names import region_title
from fdbids.reports.outputs import GroupOutputs
from fdbids.reports.page import BLUE, GREEN, GREY, PURPLE, VERMILION
from fdbids.reports.performance import draw_roc
from fdbids.tables.cells import is_number

_MOST_FEATURES, _FEWEST_FEATURES = 30, 15
_KIND_COLOURS = {"clinical": GREY, "fd": BLUE}


def _name_leading_curves(axes: Axes, outputs: GroupOutputs) -> None:
    """Name the features that enter first."""
    path = outputs["lasso_path"]
    entries = path[path["coefficient"] != 0].groupby("name")["alpha"].max().nlargest(3)
    for name, colour in zip(entries.index, (VERMILION, GREEN, PURPLE), strict=False):
        curve = path[path["name"] == name]
        axes.plot(
            curve["alpha"],
            curve["coefficient"],
            color=colour,
            zorder=4,
            label=short(_title(outputs, name)),
        )
    low, high = axes.get_ylim()
    axes.set_ylim(low, high + 0.35 * (high - low))
    if len(entries):
        axes.legend(loc="upper right", frameon=True, edgecolor="none", framealpha=1)


def _lasso_chart(outputs: GroupOutputs) -> Chart:
    path, search = outputs["lasso_path"], outputs["lasso_alpha"]
    figure, (left, right) = panels(["LASSO path", "Choice of the penalty"], 2.7, sharex=True)
    chosen = search[search["chosen"]].iloc[0]
    selection = outputs["selection"]
    selected = set(selection.loc[selection["lasso"] != 0, "name"])
    kinds: dict[str, dict[str, Any]] = {
        "Clinical": {"color": "black", "linestyle": "--", "linewidth": 0.9, "zorder": 3},
        "Selected regions": {"color": BLUE, "linewidth": 0.9, "zorder": 2},
        "Other regions": {"color": "0.8", "linewidth": 0.5, "zorder": 1},
    }
    legend = {}
    for (name, kind), line in path.groupby(["name", "kind"], sort=False):
        label = list(kinds)[0 if kind == "clinical" else 1 if name in selected else 2]
        (legend[label],) = left.plot(line["alpha"], line["coefficient"], **kinds[label])
    figure.legend(legend.values(), legend, loc="outside lower center", ncols=3)
    left.set_ylabel("Standardised coefficient")
    low, high = search["auc"] - search["auc_sd"], search["auc"] + search["auc_sd"]
    right.fill_between(search["alpha"], low, high, color=BLUE, alpha=0.15, linewidth=0)
    right.plot(search["alpha"], search["auc"], color=BLUE)
    right.set_ylabel("Cross-validated AUC")
    for axes in (left, right):
        axes.set_xscale("log")
        axes.xaxis.set_major_formatter("{x:g}")
        axes.xaxis.set_minor_formatter("")
        axes.set_xlabel("Penalty α")
        axes.axvline(chosen["alpha"], color="black", linestyle=":", linewidth=0.8)
    _name_leading_curves(left, outputs)
    return Chart(
        "lasso",
        "Feature selection in the training set. (A) Each feature's coefficient shrinks to zero as "
        "the penalty grows; those that resist longest are named. (B) The AUC at each penalty, "
        f"as the mean ± SD over {outputs.summary['Settings']['Folds']} folds. The dotted line is "
        f"the best penalty among those that select a region (α = {chosen['alpha']:.3g}). It keeps "
        f"{chosen['n_selected']} of the {len(selection)} features.",
        figure,
    )


def _title(outputs: GroupOutputs, name: str) -> str:
    """A feature's name. Of two categories, the coefficient is that of the later in sorted order."""
    if name not in outputs.clinical:
        return region_title(name)
    title, levels = (
        capitalised(outputs.label(name)),
        sorted(outputs.clinical[name].dropna().unique()),
    )
    is_category = outputs.is_categorical(name) or not any(map(is_number, levels))
    return f"{title}: {levels[1]} vs {levels[0]}" if is_category and len(levels) == 2 else title


def _weights_chart(outputs: GroupOutputs) -> Chart:
    table = outputs["selection"].assign(size=lambda rows: rows["ridge"].abs().fillna(0))
    table = table.sort_values(["size", "selected_fraction"], ascending=False, kind="stable")
    fitted = int((table["size"] > 0).sum())
    table = table.head(int(np.clip(fitted, _FEWEST_FEATURES, _MOST_FEATURES)))
    titles = ["Ridge coefficients", "Selection frequency"]
    figure, (left, right) = panels(titles, 1.1 + ROW * len(table), sharey=True)
    rows = np.arange(len(table))
    left.barh(rows, table["ridge"].fillna(0), 0.7, color=table["kind"].map(_KIND_COLOURS))
    for bar, kind in zip(left.patches, table["kind"], strict=True):
        if kind == "clinical":
            bar.set(facecolor="white", edgecolor=GREY, hatch="////")
    left.axvline(0, **GUIDE)
    left.set_xlabel("SDs of the outcome for one SD of the feature")
    name_rows(left, [_title(outputs, name) for name in table["name"]], longest=48)
    marks = [
        right.barh(rows + shift, table[column], 0.36, color=colour, label=label)
        for column, shift, colour, label in (
            ("selected_fraction", -0.18, "0.15", "Method of Schoen et al."),
            ("verdict_fraction", 0.18, "0.7", "Main analysis"),
        )
    ]
    right.set(xlim=(0, 1), xlabel="Proportion of cross-validation folds")
    right.tick_params(axis="y", length=0)
    bars = [
        Patch(facecolor="white", edgecolor=GREY, hatch="////", label="Clinical"),
        Patch(color=BLUE, label="Region"),
    ]
    figure.legend(handles=[*bars, *marks], loc="outside lower center", ncols=4)
    more = f" The {len(table)} largest of {fitted} are drawn." if fitted > len(table) else ""
    return Chart(
        "selection",
        "(A) Ridge coefficients of the clinical covariates and the selected regions in the "
        "training set. A covariate with more than two categories is shown by the overall size of "
        f"its coefficients, and a region without a bar was not selected.{more} (B) How often each "
        "feature was selected in cross-validation, by the method of Schoen et al. and by the main "
        "analysis, which always keeps the clinical covariates.",
        figure,
    )


def _selection_brain(outputs: GroupOutputs, chosen: pd.DataFrame) -> list[Chart]:
    column, quantity, which = "ridge", "Ridge coefficient", "in the training set"
    if chosen.empty:
        column, quantity = "selected_fraction", "Proportion of cross-validation folds"
        chosen = outputs.rows("selection", kind="fd").nlargest(_FEWEST_FEATURES, column)
        chosen, which = chosen[chosen[column] > 0], "most often across the cross-validation folds"
    caption = (
        f"The regions that LASSO selected {which}. Being selected is no evidence of an effect."
    )
    values = chosen.set_index("name")[column].dropna()
    return brain_map(
        outputs, "selection_brain", values, quantity, caption, signed=column == "ridge"
    )


def _subgroup_table(outputs: GroupOutputs) -> list[Listing]:
    table = outputs["subgroup_ridge"]
    if not len(table):
        return []
    table = table.assign(
        group=[f"{row.column}: {row.level} (n\u00a0=\u00a0{row.n})" for row in table.itertuples()]
    )
    wide = table.pivot_table("ridge", "name", "group", sort=False)
    rows = (
        (_title(outputs, name), *(shown(value, ".2f") for value in row))
        for name, row in wide.iterrows()
    )
    caption = (
        "Ridge coefficients within subgroups, in SDs of the outcome for one SD of the feature. "
        "Differences between subgroups were not tested."
    )
    return [Listing.of(caption, ["Feature", *wide], rows, sortable=True)]


def _confusion(axes: Axes, predictions: pd.DataFrame, classes: list[str]) -> None:
    counts = np.zeros((2, 2), int)
    np.add.at(counts, (predictions["label"].astype(int), predictions["predicted"].astype(int)), 1)
    shares = counts / counts.sum(axis=1, keepdims=True).clip(1)
    axes.pcolormesh(shares, cmap="Blues", vmin=0, vmax=1, edgecolors="white")
    for (row, column), share in np.ndenumerate(shares):
        text, colour = f"{counts[row, column]}\n({share:.0%})", "white" if share > 0.6 else "black"
        axes.text(column + 0.5, row + 0.5, text, ha="center", va="center", color=colour)
    names = [textwrap.fill(short(name), 11) for name in classes]
    axes.set_xticks([0.5, 1.5], names)
    axes.set_yticks([0.5, 1.5], names, rotation=90, va="center", ma="center")
    axes.set(xlabel="Predicted", ylabel="Observed", ylim=(2, 0), box_aspect=1)
    axes.tick_params(length=0)
    axes.spines[:].set_visible(False)


def _split_charts(outputs: GroupOutputs, task: str) -> list[Chart]:
    table = outputs.rows("classification", task=task, protocol="paper", model="hgnn")
    names = [feature_set(name, outputs.measure) for name in table["features"]]
    curves, (left, right) = panels(["Choice of k", "ROC curves in the test set"], 3.1)
    matrices, boxes = panels(names, 2.3)
    predictions = {}
    for row, name, box in zip(table.itertuples(), names, boxes, strict=True):
        which = {"task": task, "features": row.features}
        style, search = series(row.features), outputs.rows("k_search", **which)
        left.plot(search["k"], search["validation_auc"], **style, label=name)
        best = search[search["chosen"]]
        left.scatter(best["k"], best["validation_auc"], 90, "none", edgecolors=style["color"])
        left.set(
            xlabel="Participants in a hyperedge, k",
            ylabel="AUC in the validation set",
            xticks=search["k"],
        )
        predictions[row.features] = outputs.rows("heldout", protocol="paper", model="hgnn", **which)
        _confusion(box, predictions[row.features], class_names(outputs, task))
    draw_roc(right, predictions, outputs.measure)
    low, high = left.get_ylim()
    spare = max(0.1 - (high - low), 0) / 2  # or differences of 0.001 would look large
    left.set_ylim(low - spare, high + spare)
    left.legend()
    test_set = f"the test set of {table['n'].iloc[0]} participants"
    return [
        Chart(
            f"{task}_split_roc",
            "The hypergraph network in one split. (A) The AUC in the validation set for each "
            "number of participants in a hyperedge (k). The chosen k is circled. (B) ROC curves in "
            f"{test_set}, with pointwise 95% bootstrap confidence bands.",
            curves,
        ),
        Chart(
            f"{task}_split_confusion",
            f"The network's confusion matrices in {test_set}. Percentages are of each row.",
            matrices,
        ),
    ]


def selection(outputs: GroupOutputs) -> list[Block]:
    """What LASSO selected in the training set, and how the selected features were weighted."""
    table, blocks = outputs["selection"], list[Block]()
    chosen = table[(table["kind"] == "fd") & (table["lasso"] != 0)]
    if chosen.empty:
        blocks.append(
            f"LASSO selected no region, so the models with and without {outputs.measure} have the "
            "same features."
        )
    caption = (
        "Linear regression in the training set, without and with the selected regions. Its F-test "
        "is not valid, because the same participants served to select the regions."
    )
    blocks += [variance_table(outputs, ["paper"], caption)]
    blocks += [_lasso_chart(outputs), _weights_chart(outputs)]
    return [*blocks, *_selection_brain(outputs, chosen), *_subgroup_table(outputs)]


def study_protocol(outputs: GroupOutputs, task: str, first: Sequence[Block] = ()) -> Section:
    """The one split of Schoen et al., with the analysis' own blocks before the classifiers."""
    label = outputs.label(outputs.question(task)["Column"])
    section = Section(f"The protocol of Schoen et al. for {label}", is_folded=True)
    blocks = section.blocks
    sizes = outputs.rows("split", task=task)["part"].value_counts()
    blocks.append(
        f"For comparison with Schoen et al. (2025), the participants were split once into a "
        f"training set of {sizes['training']}, a validation set of {sizes['validation']} and a "
        f"test set of {sizes['test']}. None of this decides the verdict, since the AUC of one "
        "small test set is largely a matter of chance."
    )
    blocks += first
    rows = outputs.rows("classification", task=task, protocol="paper")
    caption = "Performance in the test set, with DeLong's confidence intervals."
    blocks.append(performance_table(rows, outputs.measure, caption))
    blocks += _split_charts(outputs, task)
    return section
