"""The group report on the verdict: what the regions add, and the clinical model they add to."""

import numpy as np
import pandas as pd
from matplotlib.axes import Axes

from fdbids.messages import capitalised, in_words
from fdbids.reports.blocks import (
    Block,
    Chart,
    Entry,
    Listing,
    Section,
    digits_for,
    feature_set,
    interval,
    p_sentence,
    p_value,
    shown,
)
from fdbids.reports.charts import GUIDE, histogram, name_rows, panels
from fdbids.reports.group.cross_validation import class_names, folds_and_mean
from fdbids.reports.group.regions import region_column
from fdbids.reports.outputs import GroupOutputs
from fdbids.reports.page import BLUE
from fdbids.reports.performance import metrics_table, observed_chart

_PROTOCOLS = {
    "cv": "Cross-validation",
    "permutation": "Permutation test",
    "prespecified": "Prespecified regions",
    "paper": "Schoen et al.",
}
_MOST_REGIONS = 10


def _outcome(outputs: GroupOutputs, task: str) -> str:
    return outputs.label(outputs.question(task)["Column"])


def variance_table(outputs: GroupOutputs, protocols: list[str], caption: str) -> Listing:
    table, rows = outputs["variance"].set_index("protocol"), []
    for row in table.loc[[name for name in protocols if name in table.index]].itertuples():
        p = p_value(row.p)
        if row.Index == "paper" and pd.notna(row.p):
            p = Entry(f"{p.text} (not valid)", row.p)
        rows.append(
            (
                *(_PROTOCOLS[row.Index], row.n, shown(row.r2_clinical), shown(row.r2_combined)),
                interval(row.gain, row.gain_low, row.gain_high),
                *(shown(round(row.n_regions, 1), "g"), shown(row.f, ".2f"), p),
                row.note if isinstance(row.note, str) else "",
            )
        )
    squares = [f"R², {feature_set(name, outputs.measure)}" for name in ("clinical", "clinical+fd")]
    header = ["Method", "n", *squares, "Gain (95% CI)", "Regions used", "F", "p", "Note"]
    columns = zip(header, zip(*rows, strict=True), strict=True)
    has_f = table["f"].filter(protocols).notna().any()
    return Listing.by_column(caption, [each for each in columns if each[0] != "F" or has_f])


def _draw_folds(axes: Axes, outputs: GroupOutputs, task: str) -> None:
    folds = outputs.rows("folds", task=task, model="linear")
    r2 = folds.pivot(index=["repeat", "fold"], columns="features", values="r2")
    names = []
    for index, row in enumerate(outputs.rows("differences", task=task, metric="r2").itertuples()):
        gains = r2[row.features] - r2[row.baseline]
        folds_and_mean(axes, index, gains, (row.difference, row.ci_low, row.ci_high), BLUE)
        names.append(
            "\nvs ".join(feature_set(n, outputs.measure) for n in (row.features, row.baseline))
        )
    name_rows(axes, names, longest=80)
    axes.axvline(0, **GUIDE)
    axes.set_xlabel("Gain in cross-validated R²")


def _draw_permutations(axes: Axes, null: pd.DataFrame, observed: pd.Series) -> None:
    labels = f"{len(null)} permutations", f"Observed, {p_sentence(observed['p'])}"
    if "mean_gain" in null:
        axes.scatter(null["gain"], null["mean_gain"], 4, "0.65", linewidths=0, label=labels[0])
        axes.plot(observed["gain"], observed["mean_gain"], "D", color=BLUE, ms=6, label=labels[1])
        axes.set(xlabel="Gain in R² from the best regions", ylabel="Mean gain in R² per region")
    else:  # results of release 0.1, redrawn
        span = 0, max(null["gain"].max(), observed["gain"], 0.01) * 1.05
        histogram(axes, null["gain"], span, color="0.72", label=labels[0])
        axes.axvline(observed["gain"], color=BLUE, ymax=0.8, label=labels[1])
        axes.set(xlabel="Gain in R² from the selected regions", ylabel="Permutations")
    axes.set(xlim=(0, axes.get_xlim()[1] * 1.03), ylim=(0, axes.get_ylim()[1] * 1.2))
    axes.legend(loc="upper left", ncols=2, columnspacing=0.6, handletextpad=0, borderaxespad=0)


def _gain_chart(outputs: GroupOutputs, task: str) -> Chart:
    figure, (left, right) = panels(["Cross-validation", "Permutation test"], 2.7)
    _draw_folds(left, outputs, task)
    observed = outputs.rows("variance", protocol="permutation").iloc[0]
    _draw_permutations(right, outputs["permutation"], observed)
    return Chart(
        "added_value",
        f"Does {outputs.measure} improve the prediction of {_outcome(outputs, task)}? (A) "
        "The gain in explained variance (R²) in each test fold (dots), and the mean with its 95% "
        "CI. Values to the right of the line mean better predictions. (B) The observed gain "
        "(blue) among the gains that arise by chance alone (grey). A real association lies to the "
        "right of the grey values or above them.",
        figure,
    )


def _selected_regions(outputs: GroupOutputs, task: str) -> list[Block]:
    counts = outputs.rows("folds", task=task, model="linear", features="clinical+fd")["n_regions"]
    sentence = (
        f"LASSO selected a region in {(counts > 0).sum()} of the {len(counts)} training sets. "
        f"The median number of regions was {counts.median():g} (range {counts.min():g} to "
        f"{counts.max():g})."
    )
    regions = outputs.rows("selection", kind="fd").query("verdict_fraction > 0")
    if (leading := regions.nlargest(_MOST_REGIONS, "verdict_fraction")).empty:
        return [sentence]
    caption = (
        f"The regions that were selected most often ({len(leading)} of the {len(regions)} that "
        "were ever selected). The training sets overlap, so a region can recur by chance."
    )
    shares = "Training sets", [shown(each, ".0%") for each in leading["verdict_fraction"]]
    return [sentence, Listing.by_column(caption, [region_column(leading["name"]), shares])]


def _accuracy(outputs: GroupOutputs, task: str) -> list[Block]:
    if (rows := outputs.rows("performance", task=task, protocol="cv", model="linear")).empty:
        return []
    column = _outcome(outputs, task)
    caption = f"Cross-validated accuracy of the predicted {column}. Errors are in its own units."
    predictions = {
        features: outputs.rows("heldout_values", task=task, repeat=1, features=features)
        for features in ("clinical", "clinical+fd")
    }
    subject = (
        "Observed against predicted values. Each dot is one participant, predicted by a model "
        "that was trained without them (the first repeat of the cross-validation)."
    )
    return [
        metrics_table(rows, outputs.measure, caption),
        observed_chart("observed_predicted", predictions, outputs.measure, column, subject),
    ]


def added_value(outputs: GroupOutputs, task: str) -> Section:
    """The two halves of the verdict's rule, the errors, and the regions that were selected."""
    column = _outcome(outputs, task)
    caption = (
        f"The proportion of the variance of {column} that is explained (R²), without and with "
        f"{outputs.measure}. Only the cross-validated figures describe new participants; they are "
        "means over the folds, and alone have a CI. The permutation test counts participants with "
        "identical regional values once, and needs all covariates."
    )
    table = variance_table(outputs, ["cv", "permutation", "prespecified"], caption)
    blocks = [_gain_chart(outputs, task), table, *_accuracy(outputs, task)]
    title = f"What {outputs.measure} adds to the prediction of {column}"
    return Section(title, [*blocks, *_selected_regions(outputs, task)])


def _coefficient(estimate: float, low: float, high: float, is_ratio: bool) -> Entry:
    """The digits show the interval's width, and for a ratio also on which side of 1 it ends."""
    scales = [high - low, abs(low) + abs(estimate), *([0.1, max(low, 0.001)] if is_ratio else [])]
    return interval(estimate, low, high, digits_for(min(scales), 2))


def clinical_model(outputs: GroupOutputs, task: str) -> Section:
    """The coefficients of the clinical covariates."""
    section, question = Section("The clinical model"), outputs.question(task)
    if (table := outputs["coefficients"]).empty:
        return section
    if terms := question["NonlinearTerms"]:
        section.blocks.append(
            "Straight lines did not describe the clinical covariates well, so the model also has "
            f"{in_words(terms)}. A condition such as (age > 70) counts as 1 where it holds."
        )
    headers = {
        "linear": f"Coefficient for {_outcome(outputs, task)} (95% CI)",
        "logistic": f"Odds ratio for {class_names(outputs, task)[1]} (95% CI)",
    }
    order, columns = table["term"].unique(), []
    for model, own in table.groupby("model", sort=False):
        figures = own.set_index("term").reindex(order)[["estimate", "ci_low", "ci_high"]]
        header = f"{headers[model]}, n = {own['n'].iloc[0]}"
        cells = [_coefficient(a, b, c, model == "logistic") for a, b, c in figures.to_numpy()]
        columns.append((header, cells))
    caption = (
        "Regression on the clinical covariates alone, in the participants who have them all. A "
        "coefficient is for one unit of a number, or for one category against another, with the "
        "other covariates held constant."
    )
    if table["model"].eq("logistic").any() and table["term"].value_counts().nunique() > 1:
        caption += " No odds ratio is given where everyone in a category had the same outcome."
    if not np.isfinite(table["estimate"]).all():
        caption += " No odds ratio can be estimated, since the covariates separate the classes."
    named = (term.partition(": ") for term in order)
    terms = (
        "Term",
        [
            capitalised(outputs.label(name, with_units=True)) + "".join(rest)
            for name, *rest in named
        ],
    )
    section.blocks.append(Listing.by_column(caption, [terms, *columns]))
    return section
