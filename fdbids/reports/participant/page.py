"""One participant's page, from their stored results."""

from contextlib import suppress
from pathlib import Path
from typing import Any

import pandas as pd

from fdbids.anatomy.qc import checks as qc
from fdbids.bids.publishing import stored
from fdbids.bids.results import Result, find_results
from fdbids.bids.selection import Selection
from fdbids.bids.writing import lock, write_json
from fdbids.measures import MEASURES
from fdbids.reports.names import region_title
from fdbids.reports.page import write_page
from fdbids.reports.participant.methods import participant_methods
from fdbids.reports.participant.overview import OVERVIEW, entries_file, entry
from fdbids.tables.own import read_tsv

# Pictures of this many scans fit in a page of 2 MB. Further scans get pages of their own.
_SCANS_A_PAGE = 2
_COLUMN_ORDER = dict.fromkeys(["fd_local", "gm_volume_mm3", *MEASURES])


def page_is_current(result: Result) -> bool:
    """Whether the participant's page and their entries in the overview show this result."""
    with suppress(FileNotFoundError):
        page = result.out_dir / f"{result.participant_id}.html"
        files = (page, entries_file(result.out_dir, result.participant_id))
        return min(f.stat().st_mtime_ns for f in files) >= result.sidecar_file.stat().st_mtime_ns
    return False


def _read(file: Path) -> pd.DataFrame:
    table = read_tsv(file)
    table["title"] = table["name"].map(region_title)
    return table.assign(reason=table["reason"].fillna("") if "reason" in table else "")


def _section(result: Result) -> dict[str, Any]:
    from fdbids.reports.participant import figures as scan_figures

    sidecar = result.sidecar
    table, cortex_file = _read(result.table_file), stored(result, "cortex_table")
    names = dict(zip(table["index"].astype(str), table["name"], strict=True))
    counts = {names[index]: row for index, row in sidecar["BoxCounts"].items()}
    checks = [
        (check.label, value, qc.in_words(check.usual), qc.grade(check, value))
        for name, value in sidecar["QC"]["Metrics"].items()
        if (check := qc.CHECKS.get(name))
    ]
    return {
        "result": result,
        "pictures": scan_figures.brain_pictures(result, table),
        "counts": scan_figures.box_count_plot(counts) if counts else None,
        "measures": [MEASURES[name] for name in _COLUMN_ORDER if name in table],
        "rows": table.to_dict("records"),
        "cortex": _read(cortex_file).to_dict("records") if cortex_file.exists() else [],
        "checks": checks,
        "methods": participant_methods([sidecar]),
    }


def write_participant_page(out_dir: Path, participant_id: str) -> None:
    """Draw ``sub-X.html``: every scan's status, then the worst scans in full."""
    with lock(out_dir, f"{participant_id}.html"):
        results = find_results(out_dir, Selection.from_options([participant_id]))
        results.sort(key=lambda result: -qc.STATUSES.index(result.sidecar["QC"]["Status"]))
        groups = [results[i : i + _SCANS_A_PAGE] for i in range(0, len(results), _SCANS_A_PAGE)]
        pages = {
            f"{participant_id}{f'_page-{number + 1}' if number else ''}.html": group
            for number, group in enumerate(groups)
        }
        for old in out_dir.glob(f"{participant_id}_page-*.html"):
            old.unlink()
        entries = []
        for name, group in reversed(pages.items()):
            sections = [_section(result) for result in group]
            entries += [entry(s["result"], name, s["pictures"].get("thumbnail")) for s in sections]
            write_page(
                out_dir / name,
                "participant.html",
                title=participant_id,
                pages=pages,
                this_page=name,
                sections=sections,
                overview=OVERVIEW,
            )
        write_json(entries_file(out_dir, participant_id), entries)
