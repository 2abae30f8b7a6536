"""predict/validation.html. Every figure on it comes from the new cohort."""

from collections.abc import Iterator

import pandas as pd

from fdbids.reports.blocks import MODEL_NAMES, Block, Section
from fdbids.reports.document import write_report
from fdbids.reports.outputs import Outputs
from fdbids.reports.participant.methods import Methods
from fdbids.reports.performance import curves_chart, decision_chart, metrics_table, observed_chart
from fdbids.reports.predict.sentences import column_label, positive_class, validation_sentences

_FEW = 100  # participants, or in a class; fewer give wide confidence intervals
_METHODS = (
    "The saved model was applied to the new cohort without refitting or recalibration. "
    "Participants whose regional values matched those of a training participant were excluded. "
    "The 95% CIs are DeLong's for the AUC and its paired difference, Wilson's for proportions, "
    "and normal approximations for errors, R² and calibration. The calibration intercept was "
    "estimated with the slope fixed at 1."
)


def _by_features(outputs: Outputs, model: str, **columns: str) -> dict[str, pd.DataFrame]:
    """The validated rows for each feature set, with its columns under common names."""
    rows, predictions = outputs.rows("predictions", validated=True), {}
    for features in sorted(outputs.rows("validation", model=model)["features"].unique()):
        suffix = "_clinical" if features == "clinical" else ""
        own = {name: rows[pattern.format(suffix)] for name, pattern in columns.items()}
        predictions[features] = rows[["participant_id", "observed", "label"]].assign(**own)
    return predictions


def _values(outputs: Outputs, measure: str) -> Iterator[Block]:
    if len(rows := outputs.rows("validation", model="linear")):
        column = column_label(outputs.summary["Model"])
        yield metrics_table(rows, measure, f"Accuracy of the predicted {column} in the new cohort.")
        limits = {"low": "predicted{}_low", "high": "predicted{}_high"}
        predictions = _by_features(outputs, "linear", predicted="predicted{}", **limits)
        subject = (
            "Observed against predicted values. Each dot is a new participant, and each vertical "
            "line is their 90% prediction interval."
        )
        yield observed_chart("observed_predicted", predictions, measure, column, subject)


def _classes(outputs: Outputs, measure: str) -> Iterator[Block]:
    summary, table = outputs.summary, outputs["validation"]
    if (rows := table[table["model"] != "linear"]).empty:
        return
    positive, supported = positive_class(summary["Model"]), summary["Supported"]["Model"]
    caption = (
        f"Prediction of {positive} in the new cohort. A participant counts as predicted positive "
        f"above the model's own threshold, a probability of {summary['Prevalence']:.0%}."
    )
    yield metrics_table(rows, measure, caption)
    by_model = {
        "hgnn": _by_features(outputs, "hgnn", probability="probability{}"),
        "logistic": _by_features(outputs, "logistic", probability="probability_logistic{}"),
    }
    subject = f"{MODEL_NAMES[supported]} in the new cohort."
    yield curves_chart("roc_calibration", by_model[supported], measure, positive, subject)
    yield decision_chart("decision_curves", by_model, measure, positive)


def _participants(outputs: Outputs) -> Iterator[Block]:
    table, summary = outputs["predictions"], outputs.summary
    used, seen = table[table["validated"]], table["in_training_set"].eq(True).sum()
    refused, positives = (table["status"] == "none").sum(), int(used["label"].sum())
    classes = f", and {positives} of those have {positive_class(summary['Model'])}"
    yield (
        f"Of {len(table)} participants, {len(used)} are in this validation"
        f"{'' if summary['Prevalence'] is None else classes}. Left out were {seen} who were in the "
        f"training set, {refused} without a prediction, and "
        f"{len(table) - len(used) - seen - refused} without an outcome."
    )
    counts = [len(used)] if summary["Prevalence"] is None else [positives, len(used) - positives]
    if min(counts) < _FEW:
        yield "This is a small sample for a validation, so read each figure with its 95% CI."


def write_validation_report(outputs: Outputs, measure: str) -> None:
    """Draw the page and its figures from the tables in the predict folder."""
    summary = outputs.summary
    write_report(
        outputs.folder / "validation.html",
        title=f"External validation of the model of {column_label(summary['Model'])}",
        verdict=[validation_sentences(outputs["validation"], summary, measure)],
        notes=summary["Notes"],
        build_sections=lambda: [
            Section("Participants", list(_participants(outputs))),
            Section("Predicted values", list(_values(outputs, measure))),
            Section("Predicted probabilities", list(_classes(outputs, measure))),
        ],
        methods=Methods(_METHODS, []),
    )
