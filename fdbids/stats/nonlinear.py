"""Nonlinear terms of the clinical covariates: curves, steps and interactions.

Where the outcome and FD both curve with age, FD predicts what a straight line in age leaves over,
and would get the credit for it. So the clinical model gains each term that the data call for. A
term enters if it predicts the outcome or the regions. This double selection (Belloni,
Chernozhukov and Hansen 2014) also finds a confounder whose link to one of the two is weak.
"""

from collections.abc import Iterator, Sequence
from dataclasses import dataclass
from itertools import combinations_with_replacement, pairwise, product
from typing import Literal, NamedTuple

import numpy as np
from scipy import linalg, stats

from fdbids.stats.encoding import standardise
from fdbids.stats.model_data import CLINICAL, FD, ModelData
from fdbids.stats.regression import SIGNIFICANCE, residuals, with_intercept

_SMALLEST_SUBGROUP = 5  # on either side of a knot, and in a category that interacts
_MOST_CATEGORIES = 4  # of one covariate, that may interact
_MOST_FOR_TRIPLES = 15  # factors, whose products of three grow as the cube of their number
_STEPS = 49
_MOST_SPLINE_TERMS = 6
_DF_PER_SPLINE_TERM, _DF_PER_SELECTED_TERM = 20, 6
_COMPONENTS = 3  # principal components, which show what many regions share weakly
_PRIOR_REGIONS = 10  # a participant's variance is shrunk as if so many more regions were typical
_AIC = 2  # a term whose t² is above this is expected to improve predictions


class Factor(NamedTuple):
    """A covariate less ``value``, or whether it is above or equal to it."""

    column: int
    operation: Literal["minus", "above", "equals"]
    value: float

    def of(self, values: np.ndarray) -> np.ndarray:
        covariate = values[:, self.column]
        operation = {"minus": np.subtract, "above": np.greater, "equals": np.equal}[self.operation]
        return np.where(np.isnan(covariate), np.nan, operation(covariate, self.value))

    def name(self, data: ModelData) -> str:
        name = data.names[self.column]
        if self.operation == "equals":
            return f"({name} = {data.levels[name][int(self.value)]})"
        if self.operation == "above":
            return f"({name} > {self.value:g})"
        return f"({name} {'-' if self.value >= 0 else '+'} {abs(self.value):g})"


Term = tuple[Factor, ...]  # their product


def term_values(terms: Sequence[Term], values: np.ndarray) -> np.ndarray:
    """A column for each term. It is NaN where one of its covariates is."""
    factors = {factor: factor.of(values) for factor in {each for term in terms for each in term}}
    columns = [np.prod([factors[each] for each in term], axis=0) for term in terms]
    return np.reshape(columns, (len(terms), len(values))).T


def term_name(term: Term, data: ModelData) -> str:
    """Such as ``(age - 65)²``, or ``(age - 65) × (sex = M)``."""
    powers = {1: "", 2: "²", 3: "³"}
    return " × ".join(each.name(data) + powers[term.count(each)] for each in dict.fromkeys(term))


def unit_length(columns: np.ndarray) -> np.ndarray:
    """Residuals of standardised columns, scaled to length 1; 0 where only rounding is left."""
    lengths = np.linalg.norm(columns, axis=0)
    return columns / np.where(lengths > 1e-6, lengths, np.inf)


def _standardised(numbers: np.ndarray) -> np.ndarray:
    return standardise(numbers, np.zeros(numbers.shape[1], bool))


@dataclass(frozen=True)
class Adjustment:
    """Weighted least squares on the clinical covariates and some terms of them."""

    terms: list[Term]
    scale: np.ndarray  # the square root of each participant's weight, as a column
    basis: np.ndarray  # orthonormal, of the scaled design

    @classmethod
    def of(
        cls, data: ModelData, rows: np.ndarray, terms: list[Term], scale: np.ndarray
    ) -> "Adjustment":
        linear = standardise(*data.part(rows, data.columns(CLINICAL)))
        design = np.hstack([linear, _standardised(term_values(terms, data.values[rows]))])
        return cls(terms, scale, linalg.orth(scale * with_intercept(design), rcond=1e-10))

    @property
    def df(self) -> int:
        return self.basis.shape[0] - self.basis.shape[1]

    @property
    def kept(self) -> np.ndarray:
        """The share of each participant's variance that stays in their residual: 1 - leverage."""
        return np.maximum(1 - (self.basis**2).sum(axis=1), 1e-9)

    def residuals(self, columns: np.ndarray) -> np.ndarray:
        """What is left of the columns, once they are standardised and scaled."""
        return residuals(self.basis, self.scale * _standardised(columns))


def _weighted(data: ModelData, rows: np.ndarray, terms: list[Term]) -> Adjustment:
    """Weight each participant by the inverse of their residual variance across regions.

    Otherwise a noisy participant's errors spread into the others' residuals, in the outcome and
    the regions alike, and look like an association. The weights never see the outcome.
    """
    regions = data.part(rows, data.columns(FD))[0]
    adjustment = Adjustment.of(data, rows, terms, np.ones((len(rows), 1)))
    for _ in range(2):
        left = unit_length(adjustment.residuals(regions) / adjustment.scale)
        variance, has_residual = (left**2).sum(axis=1) / adjustment.kept, adjustment.kept > 1e-6
        if not has_residual.any() or not (typical := np.median(variance[has_residual])):
            break
        relative, count = np.where(has_residual, variance / typical, 1), regions.shape[1]
        shrunk = (count * relative + _PRIOR_REGIONS) / (count + _PRIOR_REGIONS)
        adjustment = Adjustment.of(data, rows, terms, shrunk[:, None] ** -0.5)
    return adjustment


def _covariates(data: ModelData, rows: np.ndarray) -> Iterator[tuple[Factor, np.ndarray]]:
    """Each number less its median, and each large category; with the covariate's values."""
    for column in data.columns(CLINICAL).tolist():
        known = data.values[rows, column]
        codes, counts = np.unique(known := known[~np.isnan(known)], return_counts=True)
        if data.categorical[column]:
            for index in np.argsort(-counts, kind="stable")[:-1][:_MOST_CATEGORIES]:
                if counts[index] >= _SMALLEST_SUBGROUP:
                    yield Factor(column, "equals", codes[index].item()), known
        elif len(codes) > 1:
            yield Factor(column, "minus", np.quantile(known, 0.5, method="lower").item()), known


def _knots(known: np.ndarray, count: int) -> list[float]:
    """Evenly spaced quantiles, with enough participants on either side."""
    knots = np.unique(np.quantile(known, np.arange(1, count + 1) / (count + 1), method="lower"))
    above = (known > knots[:, None]).sum(axis=1)
    return knots[np.minimum(above, len(known) - above) >= _SMALLEST_SUBGROUP].tolist()


def _splines(data: ModelData, rows: np.ndarray) -> list[Term]:
    """A cubic spline of each numeric covariate, or as much of it as the rows can afford."""
    numeric = [each for each in _covariates(data, rows) if each[0].operation == "minus"]
    df = len(rows) - standardise(*data.part(rows, data.columns(CLINICAL))).shape[1]
    count = min(df // (_DF_PER_SPLINE_TERM * len(numeric) or 1), _MOST_SPLINE_TERMS)
    terms: list[Term] = []
    for linear, known in numeric:
        terms += [(linear,) * 2, (linear,) * 3][:count]
        for knot in _knots(known, max(count - 2, 0)):
            terms.append((*[linear._replace(value=knot)] * 3, Factor(linear.column, "above", knot)))
    return terms


def _candidates(data: ModelData, rows: np.ndarray) -> list[Term]:
    """Products of two or three covariates, squares among them; steps; and changes of slope."""
    covariates = list(_covariates(data, rows))
    factors = [factor for factor, _ in covariates]
    terms: list[Term] = [
        term
        for degree in ((2, 3) if len(factors) <= _MOST_FOR_TRIPLES else (2,))
        for term in combinations_with_replacement(factors, degree)
        if not any(a.column == b.column and a.operation == "equals" for a, b in pairwise(term))
    ]
    for linear, known in covariates:
        for knot in _knots(known, _STEPS) if linear.operation == "minus" else ():
            step = Factor(linear.column, "above", knot)
            terms += [(step,), (linear._replace(value=knot), step)]
    return terms


def _curves_by_category(data: ModelData, rows: np.ndarray) -> list[Term]:
    """Cubes, steps and changes of slope of each number, within each large category."""
    covariates, terms = list(_covariates(data, rows)), list[Term]()
    categories = [factor for factor, _ in covariates if factor.operation == "equals"]
    for linear, known in covariates:
        if linear.operation == "minus":
            steps = [Factor(linear.column, "above", knot) for knot in _knots(known, 9)]
            hinges = [(linear._replace(value=step.value), step) for step in steps]
            curves = [(linear,) * 3, *((step,) for step in steps), *hinges]
            terms += [(*curve, category) for curve in curves for category in categories]
    return terms


def _leading_components(regions: np.ndarray) -> np.ndarray:
    return regions @ np.linalg.eigh(regions.T @ regions)[1][:, -_COMPONENTS:]


def _with_slopes_by_site(data: ModelData, rows: np.ndarray, start: Adjustment) -> Adjustment:
    """Give every site its own slope of a number, where together they predict the regions.

    One small site's slope is too weak to be selected, though many add up. Other covariates with
    many categories are treated alike.
    """
    regions = start.residuals(data.part(rows, data.columns(FD))[0])
    shared = _leading_components(regions)
    numbers = [factor for factor, _ in _covariates(data, rows) if factor.operation == "minus"]
    for column, linear in product(np.flatnonzero(data.categorical).tolist(), numbers):
        if len(codes := np.unique(data.values[rows, column]).tolist()) <= _MOST_CATEGORIES:
            continue
        slopes = [(linear, Factor(column, "equals", code)) for code in codes]
        wider = Adjustment.of(data, rows, [*start.terms, *slopes], start.scale)
        if 0 < (added := start.df - wider.df) < wider.df:
            before, after = ((residuals(a.basis, shared) ** 2).sum(axis=0) for a in (start, wider))
            left = after / np.where(before > 1e-9, before, np.nan)
            if (stats.beta.cdf(left, wider.df / 2, added / 2) < SIGNIFICANCE / 10).any():
                start = wider
    return start


def _forward_selection(
    data: ModelData,
    rows: np.ndarray,
    start: Adjustment,
    candidates: list[Term],
    false_terms: float,
    least_t2: float,
) -> list[Term]:
    """Add the term that explains most of the outcome, of a region, or of a component of them.

    By Bonferroni's bound, each of these three lets in ``false_terms`` by chance. A term must also
    reach ``least_t2`` in predicting the outcome.
    """
    if not candidates:
        return []
    terms = start.residuals(term_values(candidates, data.values[rows]))
    regions = start.residuals(data.part(rows, data.columns(FD))[0])
    components = _leading_components(regions)
    families = [start.residuals(data.outcome[rows, None]), components, regions]
    sizes = [each.shape[1] for each in families]
    levels = np.minimum(false_terms / len(candidates) / np.repeat(sizes, sizes), SIGNIFICANCE / 5)
    targets, selected = np.hstack(families), []
    for df in range(start.df, start.df - start.df // _DF_PER_SELECTED_TERM, -1):
        terms, targets = unit_length(terms), unit_length(targets)
        explained = (terms.T @ targets) ** 2
        explained *= explained[:, [0]] * df >= least_t2
        explained *= explained > stats.beta.isf(levels, 0.5, (df - 1) / 2)
        if not explained.any():
            break
        best = explained.max(axis=1).argmax()
        selected.append(candidates[best])
        terms, targets = (residuals(terms[:, [best]], each) for each in (terms, targets))
    return selected


def terms_for_prediction(data: ModelData, rows: np.ndarray) -> list[Term]:
    """The terms that the clinical model needs, judged on these rows; the strongest first.

    A needless term makes predictions worse, so there is rarely any where the covariates act
    linearly.
    """
    start, candidates = _weighted(data, rows, []), _candidates(data, rows)
    return _forward_selection(data, rows, start, candidates, SIGNIFICANCE, _AIC)


def adjustment_for_testing(data: ModelData, rows: np.ndarray) -> Adjustment:
    """Splines of the numeric covariates, and any further term that there is some sign of.

    A needless term costs a test one degree of freedom, and a missing one its validity.
    """
    start = _with_slopes_by_site(data, rows, _weighted(data, rows, _splines(data, rows)))

    def with_some_of(candidates: list[Term]) -> Adjustment:
        further = _forward_selection(data, rows, start, candidates, false_terms=1, least_t2=0)
        return Adjustment.of(data, rows, start.terms + further, start.scale)

    common, rare = _candidates(data, rows), _curves_by_category(data, rows)
    adjustment = with_some_of(common)
    if _forward_selection(data, rows, adjustment, rare, SIGNIFICANCE / 5, least_t2=0):
        return with_some_of(common + rare)
    return adjustment
