"""What the analyses that cross-validate classifiers of two classes share."""

from collections.abc import Iterator
from dataclasses import dataclass
from typing import Any

import numpy as np
import pandas as pd

from fdbids.evaluation.performance import contrast
from fdbids.evaluation.steps import Evaluation, saved_model
from fdbids.evaluation.study_protocol import runs_on_dhg
from fdbids.group.classes import Classes
from fdbids.group.sample import Sample
from fdbids.group.summary import versions
from fdbids.models.preprocessing import SMALLEST_SITE
from fdbids.models.saved import SavedModel
from fdbids.reports.blocks import digits_for
from fdbids.reports.outputs import GroupOutputs
from fdbids.stats.metrics import auc
from fdbids.stats.model_data import CLINICAL, FD, VOLUME, WITH_FD, ModelData
from fdbids.stats.results import Tables

CLASSIFIERS_IN_WORDS = {"hgnn": "the hypergraph network", "logistic": "logistic regression"}


def change(row: pd.Series) -> str:
    """A row of differences.tsv in words."""
    size = f"{row['difference']:+.3f}, 95% CI {row['ci_low']:+.3f} to {row['ci_high']:+.3f}"
    if abs(row["ci_low"]) + abs(row["ci_high"]) < 1e-9:  # which is no certainty of no effect
        size = "no change in any fold"
    return f"from {row['baseline_value']:.3f} to {row['value']:.3f} ({size})"


@dataclass(frozen=True)
class Classification:
    """A column of two classes, and what predicts it."""

    sample: Sample
    column: str
    classes: Classes
    data: ModelData
    predictors: pd.DataFrame  # the clinical covariates, and the site
    threshold: float | None = None

    @property
    def _with_both_classes(self) -> pd.Series:
        """For each participant, whether their site has both classes."""
        labels = pd.Series(self.data.labels, self.predictors.index)
        return labels.groupby(self.predictors[self.sample.site]).transform("nunique") == 2

    @property
    def is_confounded(self) -> bool:
        """Whether the class follows from the site."""
        has_sites = bool(self.sample.site) and self.data.is_classified
        return has_sites and not self._with_both_classes.any()

    def summary(self, is_classified: bool) -> dict[str, Any]:
        labels = self.data.labels
        return {
            "Column": self.column,
            "Classes": list(self.classes),
            "ClassSizes": [int((~labels).sum()), int(labels.sum())],
            "Threshold": self.threshold,
            "Predictors": list(self.predictors),
            "ConfoundedWithSite": self.is_confounded,
            "Classified": is_classified,
            "PaperNetworkOnDhg": self.data.is_classified and runs_on_dhg(self.data),
        }

    def model(
        self, evaluation: Evaluation, verdict: list[str], gain: bool | None, **more: Any
    ) -> SavedModel:
        about = more | {
            "Labels": {name: self.sample.label(name) for name in (self.column, *self.predictors)},
            "SiteSources": self.sample.site_sources,
            "Provenance": self.sample.features.provenance,
            "GainShown": gain,
            "Verdict": verdict,
            "Versions": versions(),
        }
        return saved_model(self.data, evaluation, self.summary(self.data.is_classified) | about)

    def auc_changes(self, tables: Tables) -> str:
        rows = {
            name: contrast(tables["differences"], self.data.name, model, WITH_FD, CLINICAL)
            for model, name in CLASSIFIERS_IN_WORDS.items()
        }
        return ", and ".join(f"{change(row)} with {name}" for name, row in rows.items())

    def with_sites(self, sentences: list[str], tables: Tables) -> list[str]:
        """The sentences, with what the sites add to them."""
        if not (site := self.sample.site):
            return sentences
        if self.is_confounded:
            warning = (
                f"Each {site} has only one class of {self.column}, so site and group cannot be "
                "told apart: any difference may come from the scanners."
            )
            return [warning, *sentences]
        added, mixed = [], self._with_both_classes
        if self.data.is_classified and not mixed.all():
            added.append(
                f"Only {mixed.sum()} of {len(mixed)} participants come from a {site} with both "
                f"classes of {self.column}; in the rest, site and group cannot be told apart."
            )
        if "heldout" in tables or "heldout_values" in tables:
            added.append(self._across_sites(tables, site))
        return sentences + added

    def _across_sites(self, tables: Tables, site: str) -> str:
        if self.data.is_classified:
            rows, what = tables["heldout"], "the hypergraph network's AUC within sites"
            rows = rows[rows["model"] == "hgnn"]
        else:
            rows, what = tables["heldout_values"], "the mean absolute error"
        rows = rows[(rows["protocol"] == "site") & rows["features"].isin(self.data.feature_sets)]
        figures = {name: _site_figure(own) for name, own in rows.groupby("features", sort=False)}
        if not figures:
            return f"No {site} could be held out, as too few participants would remain to train on."
        if np.isnan(list(figures.values())).any():
            return f"No {site} that could be held out has both classes, so none has an AUC."
        measure, style = self.sample.measure, digits_for(min(figures.values()))
        kinds = {CLINICAL: "the clinical covariates", FD: measure, VOLUME: "volume"}
        listed = ", and ".join(
            f"{value:{style}} with {' plus '.join(kinds[kind] for kind in name.split('+'))}"
            for name, value in figures.items()
        )
        return (
            f"When each {site} was predicted by models trained on others ({rows['site'].nunique()} "
            f"of {len(self.data.levels[site])} could be held out), {what} was {listed}."
        )


def _site_figure(rows: pd.DataFrame) -> float:
    """The mean absolute error, or the AUC over all pairs of participants who share a site."""
    if "observed" in rows:
        return (rows["observed"] - rows["predicted"]).abs().mean()
    sites = [(own["label"].to_numpy(bool), own["probability"]) for _, own in rows.groupby("site")]
    pairs = np.array([labels.sum() * (~labels).sum() for labels, _ in sites])
    return np.nansum(pairs * [auc(*each) for each in sites]) / (pairs.sum() or np.nan)


def cross_validation_methods(outputs: GroupOutputs) -> Iterator[str]:
    settings = outputs.summary["Settings"]
    repeats = "1 repeat" if settings["Repeats"] == 1 else f"{settings['Repeats']} repeats"
    yield (
        f"Performance was estimated by stratified, nested cross-validation ({settings['Folds']} "
        f"folds, {repeats}, seed {settings['Seed']}). Imputation, scaling, "
        "feature selection and all tuning used the training folds alone."
    )
    yield (
        "Confidence intervals of means over folds allow for the overlap of training sets (Nadeau "
        "and Bengio 2003)."
    )
    if outputs["performance"].empty:  # results of release 0.1, redrawn
        return
    yield (
        "Within each training set, powers, steps and interactions of the covariates were added to "
        "the clinical model where they predicted the outcome or the regional values (Belloni et "
        "al. 2014)."
    )
    if site := settings["Site"]:
        yield (
            f"For the models, regional values were centred within each {site}. Sites with fewer "
            f"than {SMALLEST_SITE} participants in the training set shared one coefficient."
        )
    if len(outputs.rows("performance", protocol="site")):
        yield (
            f"Each {site} was also predicted by models trained without it, provided that enough "
            "participants remained."
        )


def classifier_methods(outputs: GroupOutputs) -> Iterator[str]:
    network = outputs.summary["Settings"]["Network"]
    yield from cross_validation_methods(outputs)
    yield (
        "The classifiers were ridge-penalised logistic regression and a hypergraph neural network "
        f"(Feng et al. 2019; {network['Hidden']} hidden units, up to {network['MaxEpochs']} "
        "epochs). Each feature gave a hyperedge for each category, or for each participant with "
        f"their k − 1 nearest neighbours (k from {network['K'][0]} to {network['K'][1]}), weighted "
        "by its normalised absolute ridge coefficient; each participant also had a hyperedge of "
        "their own. Probabilities were calibrated by Platt scaling on the inner folds, and the "
        "classification threshold was the prevalence in the training set. Clinical usefulness was "
        "assessed with decision curves (Vickers and Elkin 2006)."
    )
    yield (
        "The protocol of Schoen et al. 2025, with one 70/15/15 split and confidence intervals "
        "after DeLong et al. 1988, was run for comparison and not used for inference."
    )
