"""How well the regions' values repeat in participants with several scans."""

from collections.abc import Iterator, Sequence
from functools import partial
from pathlib import Path
from typing import Any

from fdbids.clinical.table import ClinicalTable
from fdbids.features.reduction import every_scan
from fdbids.features.table import ScanFeatures
from fdbids.group.analyses.base import Analysis, Findings, Step
from fdbids.reports.blocks import Section
from fdbids.reports.outputs import GroupOutputs
from fdbids.stats.reliability import FEWEST_PARTICIPANTS, FEWEST_REPEATED, reliability


class Reliability(Analysis):
    name = "reliability"
    reduction = every_scan

    @staticmethod
    def runs_by_default(features: ScanFeatures, clinical: ClinicalTable) -> bool:
        return features.values.index.get_level_values("participant_id").has_duplicates

    def steps(self, cache: Path) -> list[Step]:
        return [partial(reliability, self.sample.regions)]

    def findings(self, answers: Sequence[Any]) -> Findings:
        (table,) = answers
        if table is None:
            return Findings({}, [])
        iccs, repeated = table["icc"], table["n_repeated"].max()
        if iccs.isna().all():
            sentence = (
                f"With repeated scans from {repeated} of {table['n'].max()} participants, there "
                f"are too few to estimate repeatability: that needs at least {FEWEST_PARTICIPANTS} "
                f"participants, {FEWEST_REPEATED} of them with repeated scans."
            )
        else:
            sentence = (
                f"In {repeated} participants with repeated scans, the median intraclass "
                f"correlation (ICC) of {self.sample.measure} is {iccs.median():.2f} (10th "
                f"percentile {iccs.quantile(0.1):.2f}). Real change between scans lowers it."
            )
        return Findings({"reliability": table}, [sentence])

    @staticmethod
    def sections(outputs: GroupOutputs) -> list[Section]:
        from fdbids.reports.group import diagnostics

        return [diagnostics.repeatability(outputs)]

    @staticmethod
    def methods(outputs: GroupOutputs) -> Iterator[str]:
        yield (
            "Repeatability was each region's intraclass correlation (ICC), 1 − within-participant "
            "variance / between-participant variance."
        )
