"""Loading the participant level's results, and analysing DataFrames."""

import json
import tempfile
import warnings
from collections.abc import Iterable, Sequence
from dataclasses import replace
from pathlib import Path
from typing import Any, TypeAlias
from urllib.parse import unquote, urlparse

import pandas as pd
from threadpoolctl import threadpool_limits

from fdbids.bids.folders import DESCRIPTION
from fdbids.bids.selection import Selection
from fdbids.cli.parser import parse
from fdbids.errors import MissingInput
from fdbids.execution.fitting import Resources
from fdbids.features.from_derivatives import load_derivative_features
from fdbids.features.long_form import long_table
from fdbids.group.inputs import Inputs
from fdbids.group.level import GroupResults, GroupRun
from fdbids.group.options import GroupOptions
from fdbids.messages import list_of

Table: TypeAlias = pd.DataFrame | str | Path
_TABLES = ("features", "participants", "medications", "updrs", "drug_factors")


def _raw_folder(out_dir: Path) -> Path:
    try:
        link = json.loads((out_dir / DESCRIPTION).read_bytes())["DatasetLinks"]["raw"]
    except (OSError, ValueError, LookupError, TypeError) as error:
        raise MissingInput(
            f"{out_dir} is not an output folder of fdbids. Check the path."
        ) from error
    return Path(unquote(urlparse(link).path))


def load(
    out_dir: str | Path,
    *,
    atlas: str | Path | None = None,
    lobes: bool = False,
    keep: str | Sequence[str] = (),
) -> pd.DataFrame:
    """Load the participant level's results, as the group level does.

    Parameters
    ----------
    out_dir : the participant level's output folder.
    atlas : whose results to load, where there are several.
    lobes : whether to load the whole cortex, hemispheres and lobes in place of the regions.
    keep : participants whose scans count though they failed QC. Other such scans are left out,
        as are those that were replaced after they were measured.

    Returns
    -------
    The table of ``group/measures.tsv``: a row for each scan and region, and a column for each
    measure. The group level's notes, and the scans that are left out, come as warnings.

    Examples
    --------
    >>> load("out").groupby("name")["fd_local"].mean()  # doctest: +SKIP
    """
    folder = Path(out_dir).expanduser().resolve()
    features = load_derivative_features(
        folder,
        _raw_folder(folder),
        Selection(),
        atlas=str(atlas) if atlas else None,
        keep=[keep] if isinstance(keep, str) else keep,
        lobes=lobes,
    )
    left_out = [f"{scan.src} ({scan.problem})" for scan in features.scans if scan.problem]
    for note in (*features.notes, *([f"Left out: {list_of(left_out)}."] if left_out else [])):
        warnings.warn(note, stacklevel=2)
    return long_table(features)


def _is_list(value: Any) -> bool:
    return isinstance(value, Iterable) and not isinstance(value, str)


def _arguments(name: str, value: Any) -> list[str]:
    """A keyword as the command's option, so that both are checked by the same parser."""
    flag = f"--{name.replace('_', '-')}"
    if value is None or isinstance(value, bool):
        return [flag] if value else []
    if isinstance(value, dict):
        value = [f"{key}={','.join(map(str, v)) if _is_list(v) else v}" for key, v in value.items()]
    values = list(value) if _is_list(value) else [value]
    if not values and name in ("covariates", "clinical"):  # no option would mean the defaults
        values = ["none"]
    return [f"{flag}={each}" for each in values]


def analyse(
    features: Table,
    participants: Table | None = None,
    *,
    out_dir: str | Path | None = None,
    **options: Any,
) -> GroupResults:
    """Run the group level on tables.

    Parameters
    ----------
    features : what ``load`` returns, or a table with ``participant_id`` (as a column or as the
        index) and a column for each region. Name what the latter holds with ``measure="fd"``.
    participants : the clinical columns, by ``participant_id``.
    out_dir : if given, the tables, the model and the report are written to its ``group/``.
    **options : the command's options, such as ``outcome="delta_ledd"``, ``severity=["moca"]``,
        ``formula="age + sex"`` or ``subset={"diagnosis": ["PD", "HC"]}``. ``medications`` and
        ``updrs`` may be DataFrames too. The work is done in this process, unless ``nprocs`` is
        given; a script must then guard its code with ``if __name__ == "__main__"``.

    Returns
    -------
    Its ``verdict`` has the sentences, and its ``tables`` the DataFrames, by their files' names.

    Examples
    --------
    >>> from fdbids.demo.cohort import simulate_cohort
    >>> cohort = simulate_cohort(60)
    >>> clinical = cohort.participants[["age", "sex", "updrs_off"]]
    >>> analyse(cohort.fd, clinical, severity="updrs_off").tables["severity"].shape
    (90, 11)
    """
    options = {"features": features, "participants": participants, "nprocs": 1, **options}
    frames = {
        name: options.pop(name) for name in _TABLES if isinstance(options.get(name), pd.DataFrame)
    }
    with tempfile.TemporaryDirectory(prefix="fdbids-") as scratch, threadpool_limits(1):
        (no_data := Path(scratch, "tables")).mkdir()
        arguments = [
            argument for name, value in options.items() for argument in _arguments(name, value)
        ]
        settings = parse(
            [
                str(no_data),
                str(Path(out_dir or Path(scratch, "out")).absolute()),
                "group",
                *arguments,
            ]
        )
        run = GroupRun(replace(settings.part(Inputs), **frames), settings.part(GroupOptions))
        if out_dir:
            return run.store(settings.group_folder, settings.part(Resources))
        return run.run(settings.part(Resources), Path(scratch))
