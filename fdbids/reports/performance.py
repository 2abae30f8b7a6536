"""Figures and tables of predictions against outcomes, in cross-validation or in a new cohort.

The predictions come as rows of heldout.tsv or heldout_values.tsv, by feature set.
"""

from collections.abc import Mapping

import numpy as np
import pandas as pd
from matplotlib.axes import Axes
from statsmodels.stats.proportion import proportion_confint

from fdbids.reports.blocks import MODEL_NAMES, Chart, Listing, digits_for, feature_set, interval
from fdbids.reports.charts import GUIDE, panels, series, short
from fdbids.stats.metrics import THRESHOLDS, auc, net_benefit, roc_band

_PARTICIPANTS_PER_BIN = 40
_METRICS = {
    "r2": ("R²", ".2f"),
    "r2_gain": ("Gain in R² over the clinical model", "+.3f"),
    "mae": ("Mean absolute error", None),
    "rmse": ("Root mean square error", None),
    "coverage": ("Coverage of the 90% prediction interval", ".0%"),
    "auc": ("AUC", ".2f"),
    "auc_gain": ("Gain in AUC over the clinical model", "+.3f"),
    "brier": ("Brier score", ".3f"),
    "sensitivity": ("Sensitivity", ".2f"),
    "specificity": ("Specificity", ".2f"),
    "ppv": ("Positive predictive value", ".2f"),
    "npv": ("Negative predictive value", ".2f"),
    "calibration_slope": ("Calibration slope (ideally 1)", ".2f"),
    "calibration_intercept": ("Calibration intercept (ideally 0)", ".2f"),
}

Predictions = Mapping[str, pd.DataFrame]


def metrics_table(rows: pd.DataFrame, measure: str, caption: str) -> Listing:
    """Rows of performance.tsv or validation.tsv, with a column for each feature set."""
    sets, entries = sorted(rows["features"].unique()), []
    for model, own in rows.groupby("model", sort=False):
        for metric, (label, style) in _METRICS.items():
            cells = {
                row.features: interval(
                    row.value, row.ci_low, row.ci_high, style or digits_for(row.value)
                )
                for row in own[own["metric"] == metric].itertuples()
            }
            if cells:
                entries.append((MODEL_NAMES[model], label, *map(cells.get, sets)))
    header = ["Model", "Metric", *(feature_set(name, measure) for name in sets)]
    return Listing.of(f"{caption} The 95% CIs are in parentheses.", header, entries)


def _square(axes: Axes, across: str, up: str, low: float = 0, high: float = 1) -> None:
    axes.plot([0, 1], [0, 1], **GUIDE)
    limits = low - 0.02, high + 0.02
    axes.set(xlim=limits, ylim=limits, xlabel=across, ylabel=up, box_aspect=1)


def _by_repeat(predictions: pd.DataFrame) -> tuple[np.ndarray, np.ndarray]:
    """The participants' labels, and their probabilities by repeat and participant."""
    repeat = predictions.groupby("participant_id").cumcount()
    wide = predictions.assign(repeat=repeat).pivot(index="repeat", columns="participant_id")
    return wide["label"].iloc[0].to_numpy(bool), wide["probability"].to_numpy(float)


def draw_roc(axes: Axes, predictions: Predictions, measure: str) -> None:
    """Each repeat's predictions make one curve. The repeats' curves are averaged."""
    for features, rows in predictions.items():
        labels, probabilities = _by_repeat(rows)
        rates, sensitivity, low, high = roc_band(labels, probabilities)
        label = feature_set(features, measure)
        if "fold" not in rows or rows["fold"].isna().all():  # else the AUC is a mean over folds
            label += f", AUC {auc(labels, probabilities[0]):.2f}"
        style = series(features, marker="")
        axes.plot([0, *rates], [0, *sensitivity], **style, label=label)
        axes.fill_between(rates, low, high, color=style["color"], alpha=0.13, linewidth=0)
    _square(axes, "1 − specificity", "Sensitivity")
    axes.legend(loc="lower right")


def calibration_bins(predictions: pd.DataFrame) -> pd.DataFrame:
    """Mean probability and observed proportion in bins of equal size, with Wilson's interval.

    Every repeat's predictions are binned, but a participant counts once in the interval.
    """
    participants = predictions["participant_id"].nunique()
    count = int(np.clip(participants // _PARTICIPANTS_PER_BIN, 3, 10))
    # Equal probabilities share a bin: parting them by row order would part them by class.
    ranks = predictions["probability"].rank(method="min") - 1
    bins = predictions.groupby(ranks * count // len(predictions))
    table = pd.DataFrame(
        {"predicted": bins["probability"].mean(), "observed": bins["label"].mean()}
    )
    sizes = bins.size() * participants / len(predictions)
    table["low"], table["high"] = proportion_confint(
        table["observed"] * sizes, sizes, method="wilson"
    )
    return table


def _draw_calibration(axes: Axes, predictions: Predictions, measure: str, positive: str) -> None:
    by_features = {features: calibration_bins(rows) for features, rows in predictions.items()}
    for features, bins in by_features.items():
        # Hollow markers of different shapes all show where the models agree.
        style = series(features, linewidth=0.6, fillstyle="none", markersize=5)
        axes.vlines(bins["predicted"], bins["low"], bins["high"], style["color"], lw=0.6)
        axes.plot(
            bins["predicted"], bins["observed"], **style, label=feature_set(features, measure)
        )
    tenths = 10 * pd.concat(by_features).to_numpy()
    limits = np.floor(tenths.min()) / 10, np.ceil(tenths.max()) / 10
    _square(axes, f"Predicted probability of {short(positive)}", "Observed proportion", *limits)
    axes.legend(loc="upper left")


def curves_chart(
    name: str, predictions: Predictions, measure: str, positive: str, subject: str
) -> Chart:
    """ROC curves and calibration. ``subject`` is the caption's first sentence."""
    figure, (left, right) = panels(["ROC curves", "Calibration"], 3.3)
    draw_roc(left, predictions, measure)
    _draw_calibration(right, predictions, measure, positive)
    return Chart(
        name,
        f"{subject} (A) ROC curves, with pointwise 95% bootstrap confidence bands. (B) "
        "Participants are grouped by their predicted probability, and each group's observed "
        "proportion is shown with its 95% CI. A well-calibrated model lies on the diagonal.",
        figure,
    )


def decision_chart(
    name: str, by_model: Mapping[str, Predictions], measure: str, positive: str
) -> Chart:
    figure, axes = panels([MODEL_NAMES[model] for model in by_model], 2.6, sharey=True)
    for panel, predictions in zip(axes, by_model.values(), strict=True):
        for features, rows in predictions.items():
            labels = rows["label"].to_numpy(bool)
            benefit = net_benefit(labels, rows["probability"].to_numpy())
            label = feature_set(features, measure)
            panel.plot(THRESHOLDS, benefit, **series(features, marker=""), label=label)
        everyone = net_benefit(labels, np.ones(len(labels)))
        panel.plot(THRESHOLDS, everyone, color="black", linewidth=0.6, label="Treat all")
        panel.axhline(0, color="black", linewidth=0.6, linestyle=":", label="Treat none")
        panel.set(xlim=(0, 1), ylim=(-0.15 * labels.mean(), 1.05 * labels.mean()))
        panel.set_xlabel(f"Threshold probability of {short(positive)}")
    axes[0].set_ylabel("Net benefit")
    figure.legend(*axes[0].get_legend_handles_labels(), loc="outside lower center", ncols=5)
    return Chart(
        name,
        "Decision curves. Suppose that a clinician acts whenever the predicted probability of "
        f"{positive} exceeds a threshold. Net benefit is the proportion of participants in whom "
        "that is right, less a penalty for those in whom it is wrong. A model is useful at the "
        "thresholds where its curve lies above both “treat all” and “treat none”.",
        figure,
    )


def observed_chart(
    name: str, predictions: Predictions, measure: str, column: str, subject: str
) -> Chart:
    """Observed against predicted values, with the prediction intervals where the rows have them."""
    titles = [feature_set(features, measure) for features in predictions]
    figure, axes = panels(titles, 3.2, sharex=True, sharey=True)
    for panel, (features, rows) in zip(axes, predictions.items(), strict=True):
        colour, size = series(features)["color"], np.clip(2000 / len(rows), 2, 14)
        if "low" in rows:
            panel.vlines(rows["predicted"], rows["low"], rows["high"], colour, lw=0.6, alpha=0.25)
        panel.scatter(rows["predicted"], rows["observed"], size, colour, alpha=0.65, linewidths=0)
        panel.axline((rows["predicted"].mean(),) * 2, slope=1, **GUIDE)
        panel.set_xlabel(f"Predicted {short(column)}")
    axes[0].set_ylabel(f"Observed {short(column)}")
    return Chart(name, f"{subject} A perfect prediction would lie on the grey line.", figure)
