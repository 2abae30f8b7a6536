"""The group report on the classifiers' performance in cross-validation."""

import numpy as np
import pandas as pd
from matplotlib.axes import Axes

from fdbids.reports.blocks import MODEL_NAMES, Chart, Listing, Section, feature_set, interval, shown
from fdbids.reports.charts import GUIDE, ROW, name_rows, panels, series
from fdbids.reports.names import class_name
from fdbids.reports.outputs import GroupOutputs
from fdbids.reports.performance import curves_chart, decision_chart, metrics_table


def class_names(outputs: GroupOutputs, task: str) -> list[str]:
    """The negative class, then the positive one."""
    question = outputs.question(task)
    column = question["Column"]
    return [class_name(name, column, outputs.label(column)) for name in question["Classes"]]


def performance_table(rows: pd.DataFrame, measure: str, caption: str) -> Listing:
    """Classifiers' figures, with the site first where the rows have one."""
    by_site = "site" in rows
    header = [
        "Model",
        "Predictors",
        "AUC (95% CI)",
        "Sensitivity",
        "Specificity",
        "Brier score",
        "n",
    ]
    entries = (
        (
            *([row.site] if by_site else []),
            *(MODEL_NAMES[row.model], feature_set(row.features, measure)),
            interval(row.auc, row.auc_low, row.auc_high),
            *(shown(row.sensitivity, ".2f"), shown(row.specificity, ".2f")),
            *(shown(row.brier), row.n),
        )
        for row in rows.sort_values(["site"] * by_site + ["model"], kind="stable").itertuples()
    )
    return Listing.of(caption, ["Site"] * by_site + header, entries)


def folds_and_mean(
    axes: Axes, row: int, folds: pd.Series, mean: tuple[float, float, float], colour: str
) -> None:
    """A dot for each fold, above the mean with its interval."""
    spread = np.linspace(-0.32, -0.05, len(folds))  # so that equal values do not hide each other
    axes.scatter(folds, row + spread, s=5, color=colour, alpha=0.5, linewidths=0)
    axes.plot(mean[1:], [row + 0.12] * 2, color=colour)
    axes.plot(mean[0], row + 0.12, "D", color=colour)


def _auc_chart(outputs: GroupOutputs, task: str) -> Chart:
    table = outputs.rows("classification", task=task, protocol="cv")
    models = list(table["model"].unique())
    height = 0.9 + 2.4 * ROW * table["features"].nunique()
    figure, axes = panels([MODEL_NAMES[m] for m in models], height, sharex=True, sharey=True)
    for model, panel in zip(models, axes, strict=True):
        rows = table[table["model"] == model]
        for index, row in enumerate(rows.itertuples()):
            folds = outputs.rows("folds", task=task, model=model, features=row.features)["auc"]
            colour = series(row.features)["color"]
            folds_and_mean(panel, index, folds, (row.auc, row.auc_low, row.auc_high), colour)
        name_rows(panel, [feature_set(name, outputs.measure) for name in rows["features"]])
        panel.axvline(0.5, **GUIDE)
        panel.set_xlabel("Cross-validated AUC")
    caption = (
        "The area under the ROC curve (AUC) in each test fold (dots), and the mean with its 95% "
        "CI. The line at 0.5 is chance."
    )
    return Chart(f"{task}_auc_folds", caption, figure)


def _differences_table(outputs: GroupOutputs, task: str) -> list[Listing]:
    rows = [
        (
            MODEL_NAMES[row.model],
            *(feature_set(name, outputs.measure) for name in (row.features, row.baseline)),
            interval(row.difference, row.ci_low, row.ci_high, "+.3f"),
        )
        for row in outputs.rows("differences", task=task, metric="auc").itertuples()
    ]
    header = ["Model", "Predictors", "Compared with", "Difference in AUC (95% CI)"]
    caption = "Paired differences in AUC between models that were tested on the same folds."
    return [Listing.of(caption, header, rows)] if rows else []


def _predictions(outputs: GroupOutputs, task: str, model: str) -> dict[str, pd.DataFrame]:
    rows = outputs.rows("heldout", task=task, protocol="cv", model=model)
    return dict(list(rows.groupby("features", sort=False)))


def held_out(outputs: GroupOutputs, task: str) -> Section:
    """The classifiers' discrimination, calibration and clinical usefulness."""
    question, settings, measure = (
        outputs.question(task),
        outputs.summary["Settings"],
        outputs.measure,
    )
    section, positive = (
        Section(f"Classifying {outputs.label(question['Column'])}"),
        class_names(outputs, task)[1],
    )
    blocks = section.blocks
    caption = (
        f"Cross-validated prediction of {positive}: means over {settings['Repeats']} × "
        f"{settings['Folds']} test folds. A participant counts as predicted positive if their "
        "probability exceeds the prevalence in the training set. A lower Brier score is better."
    )
    rows = outputs.rows("classification", task=task, protocol="cv")
    blocks += [performance_table(rows, measure, caption), *_differences_table(outputs, task)]
    if len(rows := outputs.rows("performance", task=task, protocol="cv")):
        caption = (
            "Predictive values and calibration in cross-validation. A slope below 1 means that "
            "the probabilities are too extreme."
        )
        blocks.append(metrics_table(rows[rows["model"] != "linear"], measure, caption))
    by_model = {model: _predictions(outputs, task, model) for model in ("hgnn", "logistic")}
    subject = (
        "The hypergraph network in cross-validation. The held-out predictions of each repeat are "
        "pooled, and the repeats are averaged."
    )
    blocks += [
        _auc_chart(outputs, task),
        curves_chart(f"{task}_roc_calibration", by_model["hgnn"], measure, positive, subject),
        decision_chart(f"{task}_decision_curves", by_model, measure, positive),
    ]
    if len(sites := outputs.rows("sites", task=task)):
        caption = (
            f"Each {settings['Site']} that could be held out, predicted by models that were "
            "trained without it."
        )
        blocks.append(performance_table(sites, measure, caption))
    return section
