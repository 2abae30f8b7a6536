"""From held-out predictions to AUC, R², errors, calibration and paired differences."""

from collections.abc import Callable, Sequence

import numpy as np
import pandas as pd

from fdbids.stats.added_value import variance_row
from fdbids.stats.metrics import (
    THRESHOLDS,
    Estimate,
    auc_interval,
    classification_metrics,
    classifier_estimates,
    fold_interval,
    net_benefit,
    regression_estimates,
)
from fdbids.stats.model_data import CLINICAL, WITH_BOTH, WITH_FD, WITH_VOLUME, ModelData
from fdbids.stats.results import Tables, joined

_MODEL = ["task", "model", "features"]
_FOLD = ["repeat", "fold"]
_CONTRASTS = [
    (WITH_FD, CLINICAL),
    (WITH_VOLUME, CLINICAL),
    (WITH_FD, WITH_VOLUME),
    (WITH_BOTH, WITH_VOLUME),
]


def _metrics(heldout: pd.DataFrame, by: Sequence[str], interval: bool) -> pd.DataFrame:
    rows = []
    for key, part in heldout.groupby(list(by), sort=False):
        labels, probability = part["label"].to_numpy(bool), part["probability"].to_numpy()
        row = dict(zip(by, key, strict=True))
        row |= classification_metrics(labels, probability, part["predicted"].to_numpy(bool))
        if interval:
            row["auc_low"], row["auc_high"] = auc_interval(labels, probability)
        rows.append(row)
    return pd.DataFrame(rows)


def _by_fold(heldout: pd.DataFrame) -> pd.DataFrame:
    return _metrics(heldout[heldout["protocol"] == "cv"], [*_MODEL, *_FOLD], interval=False)


def _by_site(heldout: pd.DataFrame) -> pd.DataFrame:
    return _metrics(heldout[heldout["protocol"] == "site"], [*_MODEL, "site"], interval=True)


def _classification(heldout: pd.DataFrame, folds: pd.DataFrame) -> pd.DataFrame:
    """The test set's figures for protocol paper, and means over folds for protocol cv."""
    grouped = folds.groupby(_MODEL, sort=False)
    cv = grouped[["auc", "sensitivity", "specificity", "brier"]].mean()
    bounds = [fold_interval(part["auc"].to_numpy())[1:] for _, part in grouped]
    cv[["auc_low", "auc_high"]] = np.clip(bounds, 0, 1)
    # The same AUC in every fold, such as 1, gives no estimate of its error.
    cv.loc[cv["auc_low"] == cv["auc_high"], ["auc_low", "auc_high"]] = np.nan
    cv["n"] = grouped["n"].sum() // folds["repeat"].nunique()
    paper = _metrics(heldout[heldout["protocol"] == "paper"], _MODEL, interval=True)
    table = pd.concat([paper.assign(protocol="paper"), cv.reset_index().assign(protocol="cv")])
    figures = ["auc", "auc_low", "auc_high", "sensitivity", "specificity", "brier", "n"]
    return table[["task", "protocol", "model", "features", *figures]].reset_index(drop=True)


def _r2_by_fold(errors: pd.DataFrame) -> pd.DataFrame:
    """1 - a fold's squared error / that of guessing the training mean, over all folds.

    With each fold's own denominator, the mean over small folds would be biased downward.
    """
    folds = errors[errors["protocol"] == "cv"].assign(model="linear")
    baseline = np.average(folds["baseline_error"], weights=folds["n"])
    folds["r2"] = 1 - folds["squared_error"] / baseline
    return folds[[*_MODEL, *_FOLD, "n", "n_regions", "r2"]].reset_index(drop=True)


def _paired_differences(folds: pd.DataFrame, metric: str) -> pd.DataFrame:
    rows = []
    for (task, model), part in folds.groupby(["task", "model"], sort=False):
        wide = part.pivot(index=_FOLD, columns="features", values=metric)
        for features, baseline in _CONTRASTS:
            if features in wide and baseline in wide:
                difference = fold_interval((wide[features] - wide[baseline]).to_numpy())
                means = wide[features].mean(), wide[baseline].mean()
                rows.append((task, model, metric, features, baseline, *means, *difference))
    keys = ["task", "model", "metric", "features", "baseline"]
    figures = ["value", "baseline_value", "difference", "ci_low", "ci_high"]
    return pd.DataFrame(rows, columns=keys + figures).astype(dict.fromkeys(figures, float))


def contrast(
    differences: pd.DataFrame, task: str, model: str, features: str, baseline: str
) -> pd.Series:
    """The row of differences.tsv that compares two feature sets."""
    keys = differences[["task", "model", "features", "baseline"]]
    return differences[(keys == [task, model, features, baseline]).all(axis=1)].iloc[0]


def _cv_variance(r2_folds: pd.DataFrame, data: ModelData) -> pd.DataFrame:
    gain = contrast(_paired_differences(r2_folds, "r2"), data.name, "linear", WITH_FD, CLINICAL)
    counts = r2_folds.loc[r2_folds["features"] == WITH_FD, "n_regions"]
    return variance_row(
        "cv",
        len(data.ids),
        gain["baseline_value"],
        gain["value"],
        gain_low=gain["ci_low"],
        gain_high=gain["ci_high"],
        n_regions=counts.mean(),
        note=f"held out; regions were selected in {(counts > 0).sum()} of {len(counts)} folds",
    )


def _pooled(
    heldout: pd.DataFrame, estimates: Callable[[pd.DataFrame], dict[str, Estimate]]
) -> pd.DataFrame:
    """Figures of each repeat's predictions taken together, averaged over the repeats.

    A repeat predicts every participant once, so its interval counts each of them once.
    """
    keys = ["task", "protocol", "model", "features"]
    rows = [
        (*key[:-1], metric, *estimate, len(part))
        for key, part in heldout.groupby([*keys, "repeat"], sort=False, dropna=False)
        for metric, estimate in estimates(part).items()
    ]
    table = pd.DataFrame(rows, columns=[*keys, "metric", *Estimate._fields, "n"])
    return table.groupby([*keys, "metric"], sort=False).mean().astype({"n": int}).reset_index()


def _of_classifier(part: pd.DataFrame) -> dict[str, Estimate]:
    labels, predicted = part[["label", "predicted"]].to_numpy(bool).T
    estimates = classifier_estimates(labels, part["probability"].to_numpy(), predicted)
    # classification.tsv has the others, as means over folds.
    return {
        key: estimates[key] for key in ("calibration_slope", "calibration_intercept", "ppv", "npv")
    }


def _of_regression(part: pd.DataFrame) -> dict[str, Estimate]:
    estimates = regression_estimates(*part[["observed", "predicted"]].to_numpy().T)
    del estimates["r2"]  # variance.tsv has it, as a mean over folds
    return estimates


def _decision_curves(heldout: pd.DataFrame) -> pd.DataFrame:
    curves = []
    for key, part in heldout[heldout["protocol"] == "cv"].groupby(_MODEL, sort=False):
        labels = part["label"].to_numpy(bool)
        curve = {
            "threshold": THRESHOLDS,
            "net_benefit": net_benefit(labels, part["probability"].to_numpy()),
            "net_benefit_all": net_benefit(labels, np.ones(len(labels))),
        }
        curves.append(pd.DataFrame(dict(zip(_MODEL, key, strict=True)) | curve))
    return pd.concat(curves)


def _in_order(heldout: pd.DataFrame, data: ModelData) -> pd.DataFrame:
    """With the same columns whichever protocols ran, and the site where one was held out."""
    keys = ["task", "protocol", "model", "features", "repeat", "fold", "site"]
    heldout = heldout.reindex(columns=[*keys, *heldout.columns.drop(keys, errors="ignore")])
    if data.site:
        sites = pd.Series(data.column(data.site), data.ids).map(
            dict(enumerate(data.levels[data.site]))
        )
        heldout["site"] = heldout["participant_id"].map(sites).where(heldout["protocol"] == "site")
    return heldout.astype({"repeat": "Int64", "fold": "Int64"})


def _selection(data: ModelData, selected: pd.DataFrame, study: pd.DataFrame | None) -> pd.DataFrame:
    """A row for each of the data's columns, with the share of folds in which it was selected."""
    fractions = selected.groupby("column")[["selected_fraction", "verdict_fraction"]].mean()
    if study is None:
        study = pd.DataFrame({"name": data.names, "kind": data.kinds}).loc[fractions.index]
    selection = study.join(fractions)
    return selection[[*selection.columns.drop("kind"), "kind"]]


def summarise(data: ModelData, tables: Tables) -> Tables:
    """Replace the folds' raw results with the tables that are written."""
    parts: list[Tables] = []
    if "heldout" in tables:
        tables["heldout"] = heldout = _in_order(tables["heldout"], data)
        folds = _by_fold(heldout)
        parts.append({"folds": folds, "differences": _paired_differences(folds, "auc")})
        parts.append({"performance": _pooled(heldout.query("protocol == 'cv'"), _of_classifier)})
        tables["classification"] = _classification(heldout, folds)
        tables["decision_curve"] = _decision_curves(heldout)
        if heldout["site"].notna().any():
            tables["sites"] = _by_site(heldout)
    if "errors" in tables:
        folds = _r2_by_fold(tables.pop("errors"))
        parts.append({"folds": folds, "differences": _paired_differences(folds, "r2")})
        tables["variance"] = pd.concat([tables["variance"], _cv_variance(folds, data)])
    if "heldout_values" in tables:
        tables["heldout_values"] = _in_order(tables["heldout_values"].assign(model="linear"), data)
        parts.append({"performance": _pooled(tables["heldout_values"], _of_regression)})
    if "selected" in tables:
        tables["selection"] = _selection(data, tables.pop("selected"), tables.get("selection"))
    return tables | joined(parts)
