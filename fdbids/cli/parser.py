"""The command line. Only the standard library is imported, so that --help is instant."""

import argparse
import math
import os
from collections.abc import Callable, Sequence
from pathlib import Path
from typing import Any, NoReturn

from fdbids import __version__
from fdbids.bids.selection import Selection
from fdbids.cli.settings import Settings
from fdbids.errors import UsageError
from fdbids.measures import MEASURE_CHOICES
from fdbids.workflow.engines import ENGINE_CHOICES, GREEDY

LEVELS = ("participant", "group", "predict")


class Parser(argparse.ArgumentParser):
    """Knows the levels at which each option applies."""

    def __init__(self, program: str, usage: str, description: str) -> None:
        description += " For research, not for clinical decisions."
        super().__init__(program, f"{program} {usage}", description, allow_abbrev=False)
        self.options: list[tuple[argparse.Action, Sequence[str]]] = []

    def section(self, *levels: str) -> Callable[..., None]:
        """A function that adds options which apply at these levels."""
        group = self.add_argument_group(f"options for {', '.join(levels)}")

        def add(*flags: str, **details: Any) -> None:
            if details.get("nargs") == "+":
                details["action"] = "extend"
            self.options.append((group.add_argument(*flags, **details), levels))

        return add

    def error(self, message: str) -> NoReturn:
        raise UsageError(f"{message}. See {self.prog} --help.")


def _number(kind: type, low: float = -math.inf, high: float = math.inf) -> Callable[[str], Any]:
    def convert(text: str) -> Any:
        value = kind(text)
        if not (math.isfinite(value) and low <= value <= high):
            raise argparse.ArgumentTypeError(f"{text} is not between {low} and {high}")
        return value

    convert.__name__ = kind.__name__
    return convert


def _path(text: str) -> Path:
    return Path(text).expanduser().resolve()


# fmt: off
def add_options(parser: Parser) -> None:
    """All arguments but the level."""
    parser.add_argument("bids_dir", type=_path, help="the BIDS data set; never written to")
    parser.add_argument("out_dir", type=_path, help="where the derivatives go")
    parser.add_argument("--version", action="version", version=f"fdbids {__version__}")

    add = parser.section(*LEVELS)
    add("--participant-label", "--participant_label", nargs="+", metavar="LABEL",
        help="only these participants, with or without sub-")
    add("--session-label", nargs="+", metavar="LABEL",
        help="only these sessions, with or without ses-")
    add("--bids-filter-file", type=_path, metavar="JSON",
        help='only scans with these entities, as in {"t1w": {"acquisition": "mprage"}}')
    add("--skip-bids-validation", action="store_true",
        help="go on without checking the data set's description and file names")
    add("--nprocs", "--n_cpus", type=_number(int, 1, 4096), metavar="N",
        help="cores to use (default: all that this process may use)")
    add("--mem-gb", type=_number(float, 0.1), metavar="GB",
        help="memory to use; limits the scans in flight (default: what is available)")
    add("--seed", type=_number(int, 0, 2**30), default=0, metavar="N",
        help="seed of every random choice (default: 0)")
    add("--atlas", metavar="NAME|IMAGE",
        help="AAL (default), AAL116 (with the cerebellum), a TemplateFlow atlas, a label image "
        "with a .tsv of names beside it, or a segmentation in --derivatives; at the other "
        "levels, whose results to read")
    add("--reports-only", action="store_true", help="redraw the pages from existing outputs")
    add("-v", "--verbose", action="count", default=0, help="say more; -vv shows Nipype's log")

    add = parser.section("participant")
    add("--engine", choices=ENGINE_CHOICES, default=GREEDY.name,
        help="registration engine (default: greedy)")
    add("--template", metavar="NAME",
        help="a TemplateFlow template (default: the bundled Colin27, or FSL's MNI152 with fsl)")
    add("--skull-strip", choices=("auto", "force", "skip"), default="auto",
        help="brain extraction (default: auto, which skips it for stripped scans)")
    add("--derivatives", type=_path, nargs="+", metavar="DIR",
        help="reuse brain masks, or measure segmentations, from these folders")
    add("-w", "--work-dir", type=_path, metavar="DIR",
        help="keep intermediates here (default: a temporary folder, which is removed)")
    add("--use-plugin", type=_path, metavar="YAML",
        help="submit a SLURM job for each scan, as this plugin file describes")
    add("--write-graph", action="store_true", help="write the workflow's graph to logs/")
    add("--dry-run", action="store_true", help="list the scans that would run, and stop")

    add = parser.section("group")
    add("--outcome", metavar="COL", help="the outcome column (default: delta_ledd, if present)")
    add("--clinical", nargs="+", metavar="COL",
        help="clinical predictors (default: age sex target leads levodopa_response)")
    add("--threshold", type=_number(float), metavar="X",
        help="outcomes above X form the positive class (default: 0)")
    add("--regions", nargs="+", metavar="NAME", help="regions named in advance, for an F-test")
    add("--compare", metavar="COL", help="compare the groups in this column")
    add("--severity", nargs="+", metavar="COL", help="scores to regress on each region")
    add("--formula", metavar="TERMS",
        help='regress each region on these terms, such as "age + sex + diagnosis * years"; '
        "repeated visits get a mixed model")
    add("--test", nargs="+", metavar="TERM", help="the terms of --formula to test (default: all)")
    add("--covariates", nargs="+", metavar="COL",
        help="covariates for --compare and --severity, or none (default: age sex)")
    add("--site", metavar="COL",
        help="the column of sites to adjust for, or none (default: a column such as site or "
        "scanner, and differences between the scans)")
    add("--name", metavar="NAME", help="write to group-NAME/ and not to group/")
    add("--permutations", type=_number(int, 19, 100_000), default=999, metavar="N",
        help="permutations in the test of added value (default: 999)")
    add("--repeats", type=_number(int, 1, 100), default=5, metavar="N",
        help="repeats of the 5-fold cross-validation (default: 5)")
    add("--exclude", nargs="+", metavar="LABEL", help="leave these participants out")
    add("--keep", nargs="+", metavar="LABEL", help="keep these participants though they failed QC")

    add = parser.section("group", "predict")
    add("--measure", choices=MEASURE_CHOICES,
        help="the measure to analyse (default: fd_local, or the model's)")
    add("--lobes", action="store_true",
        help="analyse the whole cortex, hemispheres and lobes in place of the regions")
    add("--subset", nargs="+", metavar="COL=VALUE[,VALUE]",
        help="only the scans with these values in a clinical column")
    add("--features", type=_path, metavar="TABLE",
        help="participant_id and a column for each region, in place of derivatives")
    add("--feature-columns", nargs="+", metavar="PATTERN",
        help="the columns of --features that are regions, such as '*_FD' (default: by their names)")
    add("--participants", type=_path, metavar="TABLE",
        help="in place of participants.tsv; any TABLE may be TSV, CSV, xlsx or FILE.xlsx:SHEET")
    add("--medications", type=_path, metavar="TABLE",
        help="a row for each drug at each visit; gives delta_ledd")
    add("--updrs", type=_path, metavar="TABLE",
        help="MDS-UPDRS III items, OFF and ON; gives totals and levodopa_response")
    add("--drug-factors", type=_path, metavar="TABLE",
        help="more drugs and levodopa equivalents, added to the bundled table")
    add("--rename", nargs="+", metavar="OLD=NEW",
        help='rename columns in every table, as in "Study ID=participant_id"')
    add("--categorical", nargs="+", metavar="COL", help="columns whose numbers are categories")
    add("--missing", nargs="+", metavar="CODE",
        help="codes for a missing value, such as -99; COL=CODE for one column alone")

    add = parser.section("predict")
    add("--model", type=_path, metavar="DIR", help="a saved model (default: OUT_DIR/group/model)")
# fmt: on


def build_parser() -> Parser:
    parser = Parser(
        "fdbids",
        "BIDS_DIR OUT_DIR {participant,group,predict} [options]",
        "Regional fractal dimension (FD) from T1w MRI, and tests of what it predicts.",
    )
    add_options(parser)
    parser.add_argument(
        "level", choices=LEVELS, help="measure scans, analyse the group, or apply a saved model"
    )
    return parser


def _usable_cores() -> int:
    if hasattr(os, "sched_getaffinity"):
        return len(os.sched_getaffinity(0))
    return os.cpu_count() or 1


def settings_from(parser: Parser, argv: Sequence[str] | None, runs: Sequence[str] = ()) -> Settings:
    """``runs`` are the levels that will run, where the arguments name none."""
    values = vars(parser.parse_args(argv))
    for option, levels in parser.options:
        if {values["level"], *runs}.isdisjoint(levels) and values[option.dest] != option.default:
            parser.error(f"{option.option_strings[0]} belongs to the {' or '.join(levels)} level")
    values = {key: tuple(v) if isinstance(v, list) else v for key, v in values.items()}
    lists = ("derivatives", "regions", "severity", "test", "subset", "exclude", "keep")
    for key in (*lists, "feature_columns", "rename", "categorical", "missing"):
        values[key] = values[key] or ()
    values["nprocs"] = values["nprocs"] or _usable_cores()
    selection = Selection.from_options(
        values.pop("participant_label"), values.pop("session_label"), values.pop("bids_filter_file")
    )
    return Settings(selection=selection, **values)


def parse(argv: Sequence[str] | None = None) -> Settings:
    return settings_from(build_parser(), argv)
