"""Whether the regions track clinical scores."""

from collections.abc import Iterator, Sequence
from functools import partial
from pathlib import Path
from typing import Any

import pandas as pd

from fdbids.errors import BadData
from fdbids.group import checks
from fdbids.group.analyses.base import Analysis, Findings, Step
from fdbids.group.analyses.regional import OTHER_COVARIATES, adaptations, headline, regional_methods
from fdbids.group.options import DEFAULT_COVARIATES, GroupOptions
from fdbids.group.sample import Sample
from fdbids.messages import in_words, list_of
from fdbids.reports.blocks import Section
from fdbids.reports.outputs import GroupOutputs
from fdbids.stats.severity import regress_scores


class Severity(Analysis):
    name = "severity"
    requested_by = ("severity",)
    modifiers = ("covariates", "site")
    summary_keys = ("Severity",)

    def __init__(self, sample: Sample, options: GroupOptions) -> None:
        super().__init__(sample, options)
        scores = sample.columns(options.severity)
        self.covariates = sample.covariates(options.covariates, DEFAULT_COVARIATES, list(scores))
        self.scores = [self._checked(column) for _, column in scores.items()]

    def _checked(self, column: pd.Series) -> pd.Series:
        if not pd.api.types.is_numeric_dtype(column):
            raise BadData(
                f"--severity needs numbers, but column {column.name!r} holds "
                f"{list_of(column.dropna().unique())}. For groups, use --compare."
            )
        rows = self.sample.complete(self.name, column, self.covariates)
        score, covariates = column[rows], self.covariates.loc[rows]
        checks.check_enough_participants(covariates, "--severity")
        checks.check_covariates(score, covariates, self.sample.site, "score", OTHER_COVARIATES)
        checks.check_regions(score, self.sample.regions.loc[rows], "score")
        checks.check_not_determined(score, covariates, "score", OTHER_COVARIATES)
        return score

    def steps(self, cache: Path) -> list[Step]:
        sample = self.sample
        return [
            partial(regress_scores, sample.regions, self.scores, self.covariates, sample.volumes)
        ]

    def findings(self, answers: Sequence[Any]) -> Findings:
        (results,), sample = answers, self.sample
        sentences = [
            headline(
                table,
                f"an association of {sample.measure} with {sample.label(score)} "
                f"(n = {table['n'].max()})",
                sample.labels(self.covariates),
                "partial_r",
            )
            for score, table in results.tables["severity"].groupby("score", sort=False)
        ]
        summary = {
            "Scores": [score.name for score in self.scores],
            "Covariates": list(self.covariates),
        }
        return Findings(results.tables, sentences, {"Severity": summary | adaptations(results)})

    @staticmethod
    def sections(outputs: GroupOutputs) -> list[Section]:
        from fdbids.reports.group import associations

        return [associations.severity(outputs, outputs.summary["Severity"]["Covariates"])]

    @staticmethod
    def methods(outputs: GroupOutputs) -> Iterator[str]:
        summary = outputs.summary["Severity"]
        covariates = in_words(outputs.labels(summary["Covariates"]))
        yield (
            f"Each score ({in_words(outputs.labels(summary['Scores']))}) was regressed on each "
            "region"
            + (f", adjusted for {covariates}" if covariates else "")
            + ", with one correction over all scores and regions."
        )
        yield from regional_methods(outputs, summary, "these models")
