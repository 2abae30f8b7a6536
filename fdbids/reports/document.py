"""A report: the answer and one figure, then sections, methods, and what is folded away."""

import gc
from collections.abc import Callable, Iterable, Iterator, Sequence
from contextlib import contextmanager
from pathlib import Path

from fdbids.reports.blocks import Chart, Section
from fdbids.reports.charts import chart_style, save_chart
from fdbids.reports.page import write_page
from fdbids.reports.participant.methods import Methods

# By the words that call for them in a report's answer.
_TERMS = {
    "FD": "FD is the fractal dimension: it is higher where a structure fills more space at fine "
    "scales, as a thick and folded cortex does.",
    "LEDD": "LEDD is the levodopa equivalent daily dose.",
    "DBS": "DBS is deep brain stimulation.",
    "CI": "CI is the confidence interval.",
    "q < 0.05": "q is the p-value corrected for the false discovery rate: of the regions with "
    "q < 0.05, at most 5% are expected to be false findings.",
    "R²": "R² is the share of the outcome's variance that a model explains.",
    "AUC": "AUC is the area under the ROC curve: 0.5 is chance, and 1 is perfect.",
    "hypergraph network": "The hypergraph network is a classifier that draws on participants with "
    "similar values.",
    "cross-validated": "A cross-validated figure is from participants to whom the model was not "
    "fitted.",
}


@contextmanager
def _collector_paused() -> Iterator[None]:
    """Figures are many small objects that all stay alive: searching them costs a tenth more."""
    was_enabled = gc.isenabled()
    gc.disable()
    try:
        yield
    finally:
        if was_enabled:
            gc.enable()


def _charts(sections: Iterable[Section]) -> list[Chart]:
    return [block for section in sections for block in section.blocks if isinstance(block, Chart)]


def write_report(
    path: Path,
    *,
    title: str,
    verdict: Sequence[Sequence[str]],
    notes: Sequence[str],
    build_sections: Callable[[], list[Section]],
    methods: Methods,
    definitions: Sequence[str] = (),
) -> None:
    """Write a page, and its figures as files in ``figures/`` beside it.

    Parameters
    ----------
    verdict : the sentences of each box at the top, the headline first.
    build_sections : is called with the figures' style in force. The first figure of a section
        that is not folded opens the page.
    definitions : sentences that come before those on the answer's abbreviations.
    """
    folder, answer = path.with_name("figures"), " ".join(map(" ".join, verdict))
    with chart_style(), _collector_paused():
        sections = [section for section in build_sections() if section.blocks]
        if charts := _charts(sections):
            folder.mkdir(exist_ok=True)
        pictures = {chart.name: save_chart(chart, folder) for chart in charts}
    shown = [section for section in sections if not section.is_folded]
    write_page(
        path,
        "report.html",
        title=title,
        verdict=verdict,
        terms=" ".join([*definitions, *(t for words, t in _TERMS.items() if words in answer)]),
        notes=notes,
        opening=next(iter(_charts(shown)), None),
        sections=shown,
        folded=[section for section in sections if section.is_folded],
        pictures=pictures,
        methods=methods,
    )
