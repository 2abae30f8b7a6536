"""Whether the regions differ between groups."""

from collections.abc import Iterator, Sequence
from functools import partial
from pathlib import Path
from typing import Any

import pandas as pd

from fdbids.errors import BadData
from fdbids.evaluation.steps import evaluate, fitting_steps
from fdbids.group import checks
from fdbids.group.analyses.base import Analysis, Findings, Step
from fdbids.group.analyses.classification import (
    CLASSIFIERS_IN_WORDS,
    Classification,
    classifier_methods,
)
from fdbids.group.analyses.regional import OTHER_COVARIATES, adaptations, headline, regional_methods
from fdbids.group.classes import as_groups
from fdbids.group.options import DEFAULT_COVARIATES, GroupOptions
from fdbids.group.sample import Sample
from fdbids.messages import in_words, list_of
from fdbids.reports.blocks import Section
from fdbids.reports.names import group_name
from fdbids.reports.outputs import GroupOutputs
from fdbids.stats.comparison import compare_groups
from fdbids.stats.model_data import CLINICAL, FD, WITH_FD, ModelData
from fdbids.stats.results import Tables

_MOST_GROUPS = 10
_IMBALANCE = 0.25  # a standardised difference that is worth a sentence


def _check_groups(groups: pd.Series) -> None:
    sizes = groups.value_counts(sort=False)
    if len(sizes) > _MOST_GROUPS:
        raise BadData(
            f"Column {groups.name!r} has {len(sizes)} values ({list_of(sizes.index, 5)}), and "
            f"--compare takes up to {_MOST_GROUPS} groups. For a score, use --severity."
        )
    for group, size in sizes[sizes < checks.SMALLEST_GROUP].items():
        raise BadData(
            f"Group {group!r} of column {groups.name!r} has {size} with features and covariates; a "
            f"comparison needs at least {checks.SMALLEST_GROUP} participants in each group. Choose "
            "groups with --subset, or add participants."
        )


def _balance_sentence(balance: pd.DataFrame, sample: Sample) -> str:
    balance = balance.assign(covariate=sample.labels(balance["covariate"]))
    largest = balance["smd"].abs().groupby(balance["covariate"], sort=False).max()
    differing = [
        f"{name} (standardised difference {size:.2f})"
        for name, size in largest[largest > _IMBALANCE].items()
    ]
    if not differing:
        return (
            f"The groups are balanced in {in_words(list(largest.index))}: no standardised "
            f"difference exceeds {_IMBALANCE}."
        )
    sentence = f"The groups differ in {in_words(differing)}."
    if apart := list(balance[~balance["overlap"] & balance["level"].isna()]["covariate"].unique()):
        sentence += (
            f" They do not overlap in {in_words(apart)}, so the adjustment extrapolates. If that "
            "is what defines the groups, leave it out with --covariates."
        )
    return sentence


class Comparison(Analysis):
    name = "compare"
    requested_by = ("compare",)
    modifiers = ("covariates", "site")
    summary_keys = ("Compare",)

    def __init__(self, sample: Sample, options: GroupOptions) -> None:
        super().__init__(sample, options)
        column = sample.column(str(options.compare))
        covariates = sample.covariates(options.covariates, DEFAULT_COVARIATES, [column.name])
        rows = sample.complete(self.name, column, covariates)
        self.covariates, self.groups = covariates.loc[rows], as_groups(column[rows])
        _check_groups(self.groups)
        checks.check_enough_participants(self.covariates, "--compare")
        in_last = (self.groups == self.groups.cat.categories[-1]).rename(column.name)
        checks.check_covariates(in_last, self.covariates, sample.site, "group", OTHER_COVARIATES)
        checks.check_regions(in_last, sample.regions.loc[rows], "group")
        self.classification = self._classification(in_last) if self.groups.nunique() == 2 else None

    def _classification(self, labels: pd.Series) -> Classification:
        sample, (a, b) = self.sample, self.groups.cat.categories
        data = ModelData.from_frames(
            *(self.name, labels, labels, self.covariates, sample.regions.loc[labels.index]),
            selection="tests",
            feature_sets=(FD, CLINICAL, WITH_FD),
            site=sample.site,
        )
        classification = Classification(sample, str(labels.name), (a, b), data, self.covariates)
        self.shortfall = checks.class_shortfall(data, (a, b))
        if not classification.is_confounded:
            checks.check_not_determined(labels, self.covariates, "group", OTHER_COVARIATES)
            self.model_data = None if self.shortfall else data
        return classification

    def steps(self, cache: Path) -> list[Step]:
        regions, volumes = self.sample.values_of(self.groups.index)
        steps: list[Step] = [
            partial(compare_groups, regions, self.groups, self.covariates, volumes)
        ]
        if data := self.model_data:
            options = self.options
            steps += fitting_steps(data, repeats=options.repeats, seed=options.seed, cache=cache)
        return steps

    def findings(self, answers: Sequence[Any]) -> Findings:
        (regional, *fitted), classification, model = answers, self.classification, None
        tables, sentences = regional.tables, self._differences(regional.tables)
        sizes = self.groups.value_counts(sort=False)
        summary = {
            "Column": self.groups.name,
            "Classes": list(sizes.index),
            "ClassSizes": sizes.tolist(),
            "Predictors": list(self.covariates),
            "ConfoundedWithSite": bool(self.sample.site and tables["comparison"]["p"].isna().all()),
            "Classified": False,
        }
        if classification and self.model_data:
            evaluation = evaluate(self.model_data, fitted)
            tables = tables | evaluation.tables
            sentences += self._discrimination(classification, tables)
            sentences = classification.with_sites(sentences, tables)
            model = classification.model(evaluation, sentences, None)
        elif classification and classification.is_confounded:
            sentences = classification.with_sites([], tables)
        elif classification:
            sentences = classification.with_sites(sentences, tables)
            sentences.append(f"No classifier was trained: {self.shortfall}.")
        if classification:
            summary = classification.summary(bool(model))
        return Findings(tables, sentences, {"Compare": summary | adaptations(regional)}, model)

    def _differences(self, tables: Tables) -> list[str]:
        covariates, sizes = (
            self.sample.labels(self.covariates),
            self.groups.value_counts(sort=False),
        )
        subject, sentences = f"a difference in {self.sample.measure}", []
        names = {g: group_name(g, self.sample.label(self.groups.name)) for g in sizes.index}
        sized = {g: f"{names[g]} (n = {size})" for g, size in sizes.items()}
        if "omnibus" in tables:
            pairs = tables["comparison"].dropna(subset="p")
            tested = {*pairs["group_a"], *pairs["group_b"]} or set(sizes.index)
            groups = in_words([text for g, text in sized.items() if g in tested])
            sentences.append(headline(tables["omnibus"], f"{subject} among {groups}", covariates))
        for (a, b), table in tables["comparison"].groupby(["group_a", "group_b"], sort=False):
            pair = f"between {sized[b]} and {sized[a]}"
            sentences.append(
                headline(
                    table,
                    f"{subject} {pair}",
                    covariates,
                    "difference",
                    (f"it is lower in {names[b]}", f"it is higher in {names[b]}"),
                )
            )
        return sentences + (
            [_balance_sentence(tables["balance"], self.sample)] if covariates else []
        )

    def _discrimination(self, classification: Classification, tables: Tables) -> list[str]:
        measure = self.sample.measure
        figures = tables["classification"].set_index(["protocol", "features", "model"])
        rows = {name: figures.loc["cv", FD, model] for model, name in CLASSIFIERS_IN_WORDS.items()}
        aucs = ", and ".join(
            f"{row.auc:.3f} with {name}"
            if pd.isna(row.auc_low)
            else f"{row.auc:.3f} (95% CI {row.auc_low:.3f} to {row.auc_high:.3f}) with {name}"
            for name, row in rows.items()
        )
        alone = f"The cross-validated AUC from {measure} alone"
        if not (covariates := in_words(self.sample.labels(self.covariates))):
            return [f"{alone} was {aucs}."]
        others = in_words(self.sample.labels(c for c in self.covariates if c != self.sample.site))
        caveat = f", which may reflect {others} and not the groups," if others else ""
        return [
            f"Adding {measure} to {covariates} took the cross-validated AUC "
            f"{classification.auc_changes(tables)}.",
            f"{alone}{caveat} was {aucs}.",
        ]

    @staticmethod
    def sections(outputs: GroupOutputs) -> list[Section]:
        from fdbids.reports.group import cross_validation, differences, participants, study_protocol

        summary, name = outputs.summary["Compare"], Comparison.name
        groups = outputs.included(name)[summary["Column"]]
        sections = [
            participants.cohort_by(outputs, groups, summary["Classes"]),
            differences.differences(outputs, summary, groups),
        ]
        if summary["Classified"]:
            sections.append(cross_validation.held_out(outputs, name))
            sections.append(study_protocol.study_protocol(outputs, name))
        return sections

    @staticmethod
    def methods(outputs: GroupOutputs) -> Iterator[str]:
        summary = outputs.summary["Compare"]
        if summary["ConfoundedWithSite"]:
            return
        covariates, groups = in_words(outputs.labels(summary["Predictors"])), summary["Classes"]
        how = "Student's t-test" if len(groups) == 2 else "analysis of variance"
        how = f"linear regression adjusted for {covariates}" if covariates else how
        yield (
            f"The groups ({in_words(groups)}) were compared in each region by "
            f"{how}, two-sided, with Cohen's d as the effect size."
        )
        if len(groups) > 2:
            yield (
                "An omnibus F-test was corrected over the regions, and the pairwise contrasts over "
                "all pairs and regions together."
            )
        yield from regional_methods(outputs, summary, "this comparison")
        if summary["Classified"]:
            yield (
                f"Groups were classified from the regions with q < {outputs.significance} in the "
                "training set, or else from the one with the lowest p-value."
            )
            yield from classifier_methods(outputs)
