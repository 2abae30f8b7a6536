"""Whether the regions predict an outcome beyond the clinical covariates."""

from collections.abc import Iterator, Sequence
from dataclasses import replace
from functools import partial
from pathlib import Path
from typing import Any

import numpy as np
import pandas as pd

from fdbids.clinical.table import ClinicalTable
from fdbids.errors import BadData
from fdbids.evaluation.performance import contrast
from fdbids.evaluation.steps import evaluate, fitting_steps
from fdbids.features.table import ScanFeatures
from fdbids.group import checks
from fdbids.group.analyses.base import Analysis, Findings, Step
from fdbids.group.analyses.classification import (
    Classification,
    change,
    classifier_methods,
    cross_validation_methods,
)
from fdbids.group.classes import outcome_classes
from fdbids.group.options import DEFAULT_CLINICAL, DEFAULT_OUTCOME, GroupOptions
from fdbids.group.sample import Sample
from fdbids.messages import capitalised, in_words, list_of
from fdbids.reports.blocks import Section, digits_for, p_sentence
from fdbids.reports.names import class_name, region_name
from fdbids.reports.outputs import GroupOutputs
from fdbids.stats.added_value import (
    BEST_REGIONS,
    complete_rows,
    exchangeable_rows,
    gain_is_shown,
    permutation_test,
    prespecified_test,
)
from fdbids.stats.encoding import standardise
from fdbids.stats.model_data import CLINICAL, VOLUME, WITH_BOTH, WITH_FD, WITH_VOLUME, ModelData
from fdbids.stats.regression import SIGNIFICANCE
from fdbids.stats.results import Tables
from fdbids.stats.splits import SMALLEST_CLASS, class_sizes

_OTHER_PREDICTORS = "Name the predictors to use with --clinical."
_PARTICIPANTS_PER_COEFFICIENT = 3
_LEDD_MEANING = "the reduction of the levodopa equivalent daily dose (LEDD), in percent"


def _check_size(data: ModelData, regions: Sequence[str]) -> None:
    clinical, rows = data.columns(CLINICAL), exchangeable_rows(data)
    width = standardise(*data.part(rows, clinical[data.names[clinical] != data.site])).shape[1]
    # The models pool small sites, so each costs only the test's one degree of freedom.
    sites = len(np.unique(data.column(data.site)[rows])[1:]) if data.site else 0
    complete, needed = len(rows), _PARTICIPANTS_PER_COEFFICIENT * (width + 1) + sites
    if complete < needed:
        sizes = {name: f" ({len(levels)} categories)" for name, levels in data.levels.items()}
        columns = ", ".join(name + sizes.get(name, "") for name in data.names[clinical])
        raise BadData(
            f"The predictors {columns} need at least {needed} participants who have them all, but "
            f"there are {complete}. Add participants, or name fewer columns in --clinical."
            + (" To leave out the site, use --site none." if data.site else "")
        )
    if np.bincount(data.strata[rows], minlength=2).min() < checks.SMALLEST_GROUP:
        incomplete = data.names[clinical][np.isnan(data.values[:, clinical]).any(axis=0)]
        raise BadData(
            f"Nearly everyone in one class or half of the outcome lacks a value in "
            f"{list_of(incomplete)}, so the gaps would give the outcome away. Fill them in, or "
            "change --clinical."
        )
    if (
        regions
        and (complete := len(complete_rows(data, regions))) < width + sites + len(regions) + 5
    ):
        raise BadData(
            f"{complete} participants with complete values are too few to test {len(regions)} "
            "regions beside the clinical predictors. Name fewer in --regions."
        )


def _for_regression_alone(data: ModelData, shortfall: str) -> ModelData:
    data, needed = replace(data, is_classified=False), 2 * SMALLEST_CLASS
    if not data.is_continuous:
        raise BadData(f"Too few participants to predict {data.target!r}: {shortfall}. Add more.")
    if (sizes := class_sizes(data.rows, data.strata, data.duplicates)).min() < SMALLEST_CLASS:
        raise BadData(
            f"Too few participants to predict {data.target!r}: cross-validation needs at least "
            f"{needed}, but there are {sizes.sum()}. Add participants."
        )
    return data


def _certainty(variance: pd.DataFrame, measure: str) -> str:
    rows = variance.set_index("protocol")
    test = f"permutation test, {p_sentence(rows.at['permutation', 'p'])}"
    if gain_is_shown(variance):
        is_small = rows.at["cv", "gain_low"] <= 0
        caveat = ", though the gain may be too small to matter" if is_small else ""
        return f"Chance is an unlikely explanation ({test}){caveat}."
    if rows.at["permutation", "p"] <= SIGNIFICANCE:
        return (
            f"{capitalised(measure)} is associated with the outcome ({test}), but that did not "
            "improve the predictions."
        )
    return (
        f"The association of {measure} with the outcome was not significant ({test}). That does "
        "not prove that there is no effect: a larger cohort could find one."
    )


def _errors(tables: Tables, measure: str) -> str:
    figures = tables["performance"].query("protocol == 'cv' and metric == 'mae'")
    errors = figures.set_index("features")["value"]
    style = digits_for(errors[CLINICAL])
    return (
        f"The mean absolute error was {errors[CLINICAL]:{style}} without {measure} and "
        f"{errors[WITH_FD]:{style}} with it."
    )


def _beside_volume(tables: Tables, measure: str) -> str:
    alone = contrast(tables["differences"], Outcome.name, "linear", WITH_VOLUME, CLINICAL)
    both = contrast(tables["differences"], Outcome.name, "linear", WITH_BOTH, WITH_VOLUME)
    adds = both["ci_low"] > 0 and gain_is_shown(tables["variance"])
    return (
        f"Adding regional volumes in place of {measure} changed R² {change(alone)}. "
        f"{capitalised(measure)} {'adds' if adds else 'was not shown to add'} to volume: adding it "
        f"to the volumes changed R² {change(both)}."
    )


class Outcome(Analysis):
    name = "outcome"
    requested_by = ("outcome", "clinical", "threshold", "regions")
    modifiers = ("site",)
    summary_keys = ("GainShown", "Outcome")

    @staticmethod
    def runs_by_default(features: ScanFeatures, clinical: ClinicalTable) -> bool:
        return clinical.has(DEFAULT_OUTCOME)

    def __init__(self, sample: Sample, options: GroupOptions) -> None:
        super().__init__(sample, options)
        column = sample.column(options.outcome or DEFAULT_OUTCOME)
        clinical = sample.covariates(options.clinical, DEFAULT_CLINICAL, [column.name])
        if clinical.columns.empty:
            cause = (
                "--outcome tests what the regions add to at least one clinical covariate."
                if options.clinical is not None
                else f"None of the columns {list_of(DEFAULT_CLINICAL)} exists."
            )
            raise BadData(f"{cause} {_OTHER_PREDICTORS}")
        rows = sample.complete(self.name, column, clinical.filter(items=[sample.site]))
        clinical, regions = clinical.loc[rows], sample.regions.loc[rows]
        outcome, labels, classes, threshold = outcome_classes(column[rows], options.threshold)
        volumes = None if sample.volumes is None else sample.volumes.loc[rows]
        data = ModelData.from_frames(
            self.name, outcome, labels, clinical, regions, volumes, site=sample.site
        )
        checks.check_covariates(outcome, clinical, sample.site, "outcome", _OTHER_PREDICTORS)
        if shortfall := checks.class_shortfall(data, classes):
            data = _for_regression_alone(data, shortfall)
            is_plain_score = options.threshold is None and labels.nunique() == 1
            why = "" if is_plain_score else f", as {shortfall}"
            sample.notes.append(
                f"{column.name} was analysed by regression alone{why}. To classify it too, choose "
                "a --threshold that divides the participants."
            )
        else:
            role = "class of the outcome"
            checks.check_covariates(labels, clinical, sample.site, role, _OTHER_PREDICTORS)
        self.model_data = data
        checks.check_regions(outcome, regions, "outcome")
        self.prespecified = checks.region_names(options.regions, regions.columns)
        _check_size(data, self.prespecified)
        self.classification = Classification(
            sample, str(column.name), classes, data, clinical, threshold
        )
        if not self.classification.is_confounded:
            checks.check_not_determined(outcome, clinical, "outcome", _OTHER_PREDICTORS)
        gaps = clinical.isna().sum()
        if counts := [f"{name} ({count})" for name, count in gaps[gaps > 0].items()]:
            sample.notes.append(
                f"Missing values of {list_of(counts)} were imputed from the training set. The "
                "permutation and prespecified tests use only participants with all covariates."
            )

    def steps(self, cache: Path) -> list[Step]:
        data, options = self.classification.data, self.options
        steps: list[Step] = [
            *fitting_steps(data, repeats=options.repeats, seed=options.seed, cache=cache)
        ]
        if self.prespecified:
            steps.append(partial(prespecified_test, data, self.prespecified))
        return [*steps, partial(permutation_test, data, options.permutations, options.seed)]

    def findings(self, answers: Sequence[Any]) -> Findings:
        classification = self.classification
        evaluation = evaluate(classification.data, answers)
        tables, gain = evaluation.tables, gain_is_shown(evaluation.tables["variance"])
        sentences = classification.with_sites(self._sentences(tables), tables)
        data, folds = classification.data, tables["folds"].query(f"features == '{WITH_FD}'")
        assert evaluation.final is not None
        # A table's own column of this name may have either sign.
        is_ledd = data.target == DEFAULT_OUTCOME and data.target in self.sample.clinical.computed
        details = {
            "OutcomeMeaning": _LEDD_MEANING if is_ledd else None,
            "OutcomeMaximum": 100 if is_ledd else None,
            "NonlinearTerms": evaluation.final.term_names(data),
            "FoldsWithoutRegion": int((folds["n_regions"] == 0).sum()),
        }
        summary = classification.summary(data.is_classified) | {"Regions": self.prespecified}
        model = classification.model(evaluation, sentences, gain, **details)
        return Findings(tables, sentences, {"GainShown": gain, "Outcome": summary | details}, model)

    def _sentences(self, tables: Tables) -> list[str]:
        """Nothing of the protocol ``paper`` is read here."""
        classification, measure = self.classification, self.sample.measure
        data, variance = classification.data, tables["variance"]
        gain = contrast(tables["differences"], self.name, "linear", WITH_FD, CLINICAL)
        label = self.sample.label(classification.column)
        covariates = ", ".join(self.sample.labels(classification.predictors))
        subject = (
            f"the clinical covariates ({covariates}) in predicting {label}, in {len(data.ids)} "
            "participants"
        )
        errors = f" {_errors(tables, measure)}" if data.is_continuous else ""
        sentences = [
            f"{capitalised(measure)} adds to {subject}."
            if gain_is_shown(variance)
            else f"No added value of {measure} was shown over {subject}.",
            f"Adding {measure} changed the cross-validated R² {change(gain)}.{errors}",
            _certainty(variance, measure),
        ]
        if data.is_classified:
            positive = class_name(classification.classes[1], classification.column, label)
            sentences.append(
                f"For {positive}, adding {measure} changed the AUC "
                f"{classification.auc_changes(tables)}."
            )
        if VOLUME in data.kinds:
            sentences.append(_beside_volume(tables, measure))
        for row in variance.query("protocol == 'prespecified'").dropna(subset="p").itertuples():
            sentences.append(
                f"The prespecified regions raised the in-sample R² from {row.r2_clinical:.3f} "
                f"to {row.r2_combined:.3f} (F = {row.f:.2f}, {p_sentence(row.p)}); this test is "
                "valid only if they were chosen without seeing these data."
            )
        return sentences

    @staticmethod
    def sections(outputs: GroupOutputs) -> list[Section]:
        from fdbids.reports.group import added_value, cross_validation, participants, study_protocol

        summary, name = outputs.summary["Outcome"], Outcome.name
        sections = [
            added_value.added_value(outputs, name),
            added_value.clinical_model(outputs, name),
        ]
        if not summary["Classified"]:
            return sections
        values = outputs.included(name)[summary["Column"]]
        if summary["Threshold"] is None:
            classes = f"{summary['Column']} = " + values
        else:
            is_above = values.astype(float) > summary["Threshold"]
            classes = is_above.map(dict(zip((False, True), summary["Classes"], strict=True)))
        return [
            participants.cohort_by(outputs, classes, summary["Classes"]),
            *sections,
            cross_validation.held_out(outputs, name),
            study_protocol.study_protocol(outputs, name, study_protocol.selection(outputs)),
        ]

    @staticmethod
    def methods(outputs: GroupOutputs) -> Iterator[str]:
        summary, settings = outputs.summary["Outcome"], outputs.summary["Settings"]
        label, covariates = outputs.label(summary["Column"]), outputs.labels(summary["Predictors"])
        meaning = f" ({summary['OutcomeMeaning']})" if summary.get("OutcomeMeaning") else ""
        yield (
            f"The outcome, {label}{meaning}, was predicted by linear regression on the "
            f"clinical covariates ({in_words(covariates)}), without and with regions "
            "selected by LASSO (Tibshirani 1996), which left the covariates unpenalised."
        )
        if "mean_gain" in outputs["permutation"]:
            yield (
                "The association of the regions with the outcome was tested after adjusting both "
                "for the covariates, with cubic splines and selected interactions, by weighted "
                f"least squares. The null distribution came from {settings['Permutations']} random "
                "sign flips of the residuals (a wild bootstrap; Wu 1986), which allows for unequal "
                f"variance. The gain in R² from the best {BEST_REGIONS} regions, selected afresh "
                "each time, and the mean gain over all regions were combined by their smaller "
                "p-value, which was referred to the same null distribution."
            )
        else:  # results of release 0.1, redrawn
            yield "The gain was tested by permuting residuals (Freedman and Lane 1983)."
        yield (
            f"Added value was claimed only if the permutation test gave p ≤ {outputs.significance} "
            "and the cross-validated R² rose."
        )
        if len(outputs["volumes"]):
            yield "Log regional volumes were analysed in the same models, for comparison."
        if summary["Regions"]:
            yield (
                f"Regions named in advance ({'; '.join(map(region_name, summary['Regions']))}) "
                "were added to the clinical OLS model and tested by the nested F-test."
            )
        if summary["Classified"]:
            classes = [class_name(name, summary["Column"], label) for name in summary["Classes"]]
            yield f"For classification, the classes were {in_words(classes)}."
        yield from (classifier_methods if summary["Classified"] else cross_validation_methods)(
            outputs
        )
