"""What a formula's tests ask, in words."""

import re
from collections.abc import Mapping
from itertools import combinations

import pandas as pd

from fdbids.group.sample import Sample
from fdbids.group.visits import YEARS
from fdbids.messages import in_words
from fdbids.reports.names import group_name
from fdbids.stats.formula import Term

Directions = tuple[str, str]  # what a negative and a positive estimate mean
_LEVEL = re.compile(r"\[T\.(.*)\]")


class Wording:
    """Phrases for the terms of one fitted formula, whose columns are in ``table``."""

    def __init__(
        self, sample: Sample, table: pd.DataFrame, terms: Mapping[frozenset[str], Term]
    ) -> None:
        self._sample, self._table, self._terms = sample, table, terms

    def _is_number(self, name: str) -> bool:
        return pd.api.types.is_numeric_dtype(self._table[name])

    def _reference(self, name: str) -> str | None:
        """The category that the others are compared with, unless they are coded another way."""
        term = self._terms.get(frozenset([name]))
        coded = {
            match[1] for each in (term.columns if term else ()) if (match := _LEVEL.search(each))
        }
        others = set(self._table[name].astype(str)) - coded
        return others.pop() if len(others) == 1 else None

    def _group(self, name: str, level: str) -> str:
        others = self._table.select_dtypes(exclude="number").drop(columns=name, errors="ignore")
        return group_name(level, self._sample.label(name), bool(others.eq(level).any(axis=None)))

    def _held_at(self, name: str) -> str:
        term, label = self._terms.get(frozenset([name])), self._sample.label(name)
        if not self._is_number(name) and (reference := self._reference(name)):
            return f"in {self._group(name, reference)}"
        if not (term and term.is_plain and self._is_number(name)):
            is_centred = term and re.fullmatch(r"(center|standardize|scale)\([^()]*\)", term.name)
            return f"at the mean of {label}" if is_centred else f"where the coding of {label} is 0"
        if name.casefold() == YEARS and self._table[name].min() == 0:
            return "at the first scan"
        if self._table[name].min() <= 0 <= self._table[name].max():
            return f"where {label} is 0"
        return f"where {label} is 0 (far from the data: write center({term.name}) for its mean)"

    def _where(self, term: Term) -> str:
        """Beside an interaction, a term's test holds at one value of the other columns."""
        own = set(term.variables)
        wider = (each.variables for key, each in self._terms.items() if own < key)
        others = dict.fromkeys(name for names in wider for name in names if name not in own)
        return f" {in_words(list(map(self._held_at, others)))}" if others else ""

    def _lacks_lower_terms(self, term: Term) -> bool:
        lower = combinations(term.variables, len(term.variables) - 1)
        return any(frozenset(names) not in self._terms for names in lower)

    def _effect(self, term: Term) -> tuple[str, str, str] | None:
        """For a category, alone or with one number: the category, what differs, and its noun."""
        categories = [name for name in term.variables if not self._is_number(name)]
        numbers = [name for name in term.variables if name not in categories]
        if len(categories) != 1 or len(numbers) > 1 or self._lacks_lower_terms(term):
            return None
        if not numbers:
            return categories[0], self._sample.measure, "it"
        return (
            categories[0],
            f"the slope of {self._sample.measure} over {self._sample.label(numbers[0])}",
            "the slope",
        )

    def subject(self, term: Term) -> str:
        """Completes "The regions show ..." for the term's own test."""
        measure, labels = self._sample.measure, self._sample.labels(term.variables)
        if len(term.columns) == 1 and (contrast := self.contrast(term, next(iter(term.columns)))):
            return contrast[0]
        if effect := self._effect(term):
            groups = self._sample.label(effect[0])
            return f"a difference in {effect[1]} between the groups of {groups}{self._where(term)}"
        if self._lacks_lower_terms(term):
            return (
                f"an association of {measure} with {term.name} (which holds the main effects that "
                "the formula leaves out)"
            )
        if len(labels) > 1:
            return f"an interaction of {in_words(labels)} on {measure}{self._where(term)}"
        name = labels[0] if term.is_plain else f"{labels[0]} (the term {term.name})"
        return f"an association of {measure} with {name}{self._where(term)}"

    def contrast(self, term: Term, coefficient: str) -> tuple[str, Directions] | None:
        """The same for a coefficient that compares one category with the reference."""
        effect, level = self._effect(term), _LEVEL.search(coefficient)
        if not (effect and level and (reference := self._reference(effect[0]))):
            return None
        if len(term.columns) != self._table[effect[0]].nunique() - 1:  # a spline for each group
            return None
        first, second = (self._group(effect[0], each) for each in (level[1], reference))
        subject = f"a difference in {effect[1]} between {first} and {second}{self._where(term)}"
        return subject, (f"{effect[2]} is lower in {first}", f"{effect[2]} is higher in {first}")

    def heading(self, term: Term, coefficient: str) -> str:
        """What a table calls a coefficient."""
        effect, level = self._effect(term), _LEVEL.search(coefficient)
        if effect and level and self.contrast(term, coefficient):
            return f"{level[1]} minus {self._reference(effect[0])}" + ", slope" * (
                len(term.variables) > 1
            )
        if not (term.is_plain and len(term.columns) == 1):
            return coefficient
        return f"Slope per unit of {in_words(self._sample.labels(term.variables))}"
