"""Each region regressed on the terms of --formula, with every visit of each participant."""

from collections.abc import Iterator, Sequence
from functools import partial
from pathlib import Path
from typing import Any

import numpy as np
import pandas as pd

from fdbids.errors import BadData
from fdbids.features.reduction import every_visit
from fdbids.group import checks
from fdbids.group.analyses.base import Analysis, Findings, Step
from fdbids.group.analyses.formula_wording import Wording
from fdbids.group.analyses.regional import SIGNS, adaptations, headline, regional_methods
from fdbids.group.classes import as_groups, as_text
from fdbids.group.columns import default_column, is_age, stand_in_notes, words_of
from fdbids.group.options import GroupOptions
from fdbids.group.sample import Sample
from fdbids.group.visits import (
    SESSION,
    YEARS,
    age_at_first_scan,
    is_time,
    varying,
    years_since_first_scan,
)
from fdbids.messages import in_words, list_of
from fdbids.reports.blocks import Section
from fdbids.reports.names import list_of_regions
from fdbids.reports.outputs import GroupOutputs
from fdbids.stats.formula import Formula, Term
from fdbids.stats.formula_model import headline_of, regress_on_terms, with_random_effects
from fdbids.stats.regional import NOT_CONVERGED
from fdbids.stats.regression import SIGNIFICANCE
from fdbids.stats.results import RegionalResults

_SPARE_ROWS = 3  # beyond the number of coefficients
_MOST_CONTRASTS = 4  # of one term that get a sentence each
_MOST_CODES = 10
_GROUP_WORDS = {"diagnosis", "dx", "group", "arm", "cohort", "subtype", "code", "treatment"}


class FormulaRegression(Analysis):
    name = "formula"
    requested_by = ("formula", "test")
    modifiers = ("site",)
    summary_keys = ("Formula",)
    reduction = every_visit

    def __init__(self, sample: Sample, options: GroupOptions) -> None:
        super().__init__(sample, options)
        formula = Formula(options.formula or "", self._spelling)
        self.tested = formula.tested(options.test)
        self.time_source: str | None = None
        table = self._columns(formula.variables)
        if sample.site and sample.site not in formula.variables:
            formula.add(sample.site)
        rows = sample.complete(self.name, table.iloc[:, 0], table, options.formula)
        self.table = table = table.loc[rows]
        checks.check_varies(
            table.drop(columns=[sample.site], errors="ignore"), "Leave it out of --formula."
        )
        groups = {
            name: as_groups(text) for name, text in table.select_dtypes(exclude="number").items()
        }
        fixed, self.terms = formula.design(table.assign(**groups))
        if len(fixed) < (needed := np.linalg.matrix_rank(fixed) + _SPARE_ROWS):
            raise BadData(
                f"--formula needs at least {needed} scans, but only {len(fixed)} have features and "
                "all its columns. Add participants, or name fewer terms."
            )
        self.time = next(iter(varying(table.select_dtypes("number"))), None)
        time = table[self.time] if self.time else None
        self.design = with_random_effects(fixed, table.index.get_level_values(0), time)
        self.wording = Wording(sample, table, self.terms)

    def _spelling(self, name: str) -> str:
        clinical = self.sample.clinical
        if name.casefold() in (YEARS, SESSION) and not clinical.has(name):
            return name.casefold()
        column = default_column(clinical, name.casefold()) or clinical.name_of(name)
        self.sample.notes += stand_in_notes(clinical, name, column)
        return column

    def _columns(self, names: Sequence[str]) -> pd.DataFrame:
        """The formula's columns, and the site unless the formula has all that it is made of."""
        sample, rows = self.sample, self.sample.regions.index
        if YEARS in names and not sample.clinical.has(YEARS):
            years, self.time_source = years_since_first_scan(sample)
            sample.define(years)
        if SESSION in names and not sample.clinical.has(SESSION):
            sample.define(
                pd.Series(rows.get_level_values(SESSION), rows, object, SESSION).replace("", np.nan)
            )
        for name, column in sample.columns(names).select_dtypes("number").items():
            # Codes such as 1, 2 and 3 are no scale.
            if set() < words_of(str(name)) <= _GROUP_WORDS and column.nunique() <= _MOST_CODES:
                sample.define(as_text(column))
        table = sample.columns(names)
        changing = varying(table)
        ages = [name for name in changing if is_age(name)]
        has_time = bool(changing) and is_time(changing[0])
        self.has_first_age = bool(ages) and has_time
        sample.notes += [
            f"{name} was taken as it is at each visit. If it is the participant's age, --rename "
            f"it to age, so that {changing[0]} holds all of the change over time."
            for name in changing
            if has_time and "age" in words_of(name) and name not in ages
        ]
        if self.has_first_age:
            # The age at each visit would take ordinary ageing out of the change over time.
            known = next((table[name] for name in table if name.casefold() == YEARS), None)
            table[ages] = table[ages].apply(age_at_first_scan, years=known)
        return table.join(sample.site_column(table.dropna().index, names))

    def steps(self, cache: Path) -> list[Step]:
        regions, volumes = self.sample.values_of(self.table.index)
        model = (self.design, self.terms, self.tested)
        return [partial(regress_on_terms, regions, self.table, *model, volumes)]

    def _sentences(self, term: Term, results: RegionalResults) -> Iterator[str]:
        """The term's own test and, where that finds groups to differ, which of them do."""
        tests, wording = results.tables["regression"], self.wording
        others = self.sample.labels(name for name in self.table if name not in term.variables)
        contrasts = {name: wording.contrast(term, name) for name in term.columns}

        def sentence(name: str, subject: str) -> str:
            directions = contrast[1] if (contrast := contrasts.get(name)) else SIGNS
            return headline(tests[tests["term"] == name], subject, others, "estimate", directions)

        own = tests[tests["term"] == headline_of(term)]
        text, found = sentence(headline_of(term), wording.subject(term)), own["q"] < SIGNIFICANCE
        if found.any() and "q_given_spline" in own and own["q_given_spline"].notna().any():
            curved, left = (
                in_words(self.sample.labels(results.curved)),
                own["q_given_spline"][found],
            )
            text += (
                f" The regions vary nonlinearly with {curved}, which the formula takes as linear: "
                f"with a spline, as in cr({results.curved[0]}, df=4), "
                f"{(left < SIGNIFICANCE).sum()} of the {found.sum()} remain."
            )
        # A spline's own coefficients may repeat the intercept, which costs its test nothing.
        untested = set(tests["term"]) - set(tests.dropna(subset="p")["term"])
        lost = [name for name, contrast in contrasts.items() if contrast and name in untested]
        if lost and own["p"].notna().any():
            text += (
                f" That test leaves out {list_of(wording.heading(term, name) for name in lost)}, "
                "which cannot be told apart from the other terms."
            )
        yield text
        if found.any() and 1 < len(term.columns) <= _MOST_CONTRASTS:
            yield from (sentence(name, each[0]) for name, each in contrasts.items() if each)

    def findings(self, answers: Sequence[Any]) -> Findings:
        (results,), table = answers, self.table
        tests, tested = results.tables["regression"], [self.terms[key] for key in self.tested]
        sentences = [sentence for term in tested for sentence in self._sentences(term, results)]
        participants, random = table.index.unique(0), self.design.random
        effects = (
            [] if random is None else ["intercept", f"slope over {self.time}"][: random.shape[1]]
        )
        sentences.append(
            f"A mixed model was fitted to {len(table)} visits of {len(participants)} participants, "
            f"with a random {in_words(effects)} for each participant."
            if effects
            else f"The model was fitted to {len(table)} participants by least squares."
        )
        if failed := list(tests.loc[tests["note"] == NOT_CONVERGED, "name"].unique()):
            sentences.append(
                f"These regions have no p-value, as {NOT_CONVERGED}: {list_of_regions(failed)}."
            )
        summary = {
            "Formula": self.options.formula,
            "Terms": [term.name for term in self.terms.values() if term.variables],
            "Tested": [
                {
                    "Term": headline_of(term),
                    "Variables": term.variables,
                    "Coefficients": {
                        name: self.wording.heading(term, name) for name in term.columns
                    },
                    "Subject": self.wording.subject(term),
                }
                for term in tested
            ],
            "RandomEffects": effects,
            "YearsFrom": self.time_source,
            "AgeAtFirstScan": self.has_first_age,
            **adaptations(results),
        }
        tables = results.tables | {"visits": table.reset_index(allow_duplicates=True)}
        return Findings(tables, sentences, {"Formula": summary})

    @staticmethod
    def sections(outputs: GroupOutputs) -> list[Section]:
        from fdbids.reports.group import associations

        return associations.terms(outputs, outputs.summary["Formula"])

    @staticmethod
    def methods(outputs: GroupOutputs) -> Iterator[str]:
        summary = outputs.summary["Formula"]
        how = "by ordinary least squares"
        if effects := in_words(summary["RandomEffects"]):
            how = (
                f"in a linear mixed model with a random {effects} for each participant, fitted by "
                "restricted maximum likelihood, with the degrees of freedom of Satterthwaite 1946"
            )
        yield f"Each region's value was regressed on {' + '.join(summary['Terms'])} {how}."
        if source := summary["YearsFrom"]:
            yield f"Years were counted from each participant's first scan, by {source}."
        if summary["AgeAtFirstScan"]:
            yield "Age was the age at the first scan."
        yield (
            "Categories were coded against a reference level. A term with several coefficients was "
            "tested by a joint F-test, and each test was corrected over the regions."
        )
        yield from regional_methods(outputs, summary, "this model")
