"""fdbids-study: the recipe of Schoen et al. (2025), from the scans to the report."""

from collections.abc import Sequence
from dataclasses import replace

from fdbids.cli.main import run_levels
from fdbids.cli.parser import Parser, add_options, settings_from
from fdbids.cli.settings import Settings
from fdbids.errors import UsageError

RECIPE = {"engine": "fsl", "measure": "fd_paper", "site": "none"}
LEVELS = ("participant", "group")


def levels(argv: Sequence[str] | None) -> list[Settings]:
    """The participant level, then the group level."""
    recipe = " ".join(f"--{option} {value}" for option, value in RECIPE.items())
    parser = Parser(
        "fdbids-study",
        "BIDS_DIR OUT_DIR [options]",
        f"Run the participant level and then the group level as Schoen et al. (2025) did: with "
        f"{recipe} in place of the defaults that are named below. Your options overrule these.",
    )
    add_options(parser)
    parser.set_defaults(level=LEVELS[0], **RECIPE)
    first = settings_from(parser, argv, LEVELS)
    # FSL takes minutes for each scan, so what can be refused now is not left to the group level.
    _ = first.group_folder
    if first.lobes and first.measure == RECIPE["measure"]:
        raise UsageError("--lobes has no fd_paper. Add --measure fd.")
    return [first] if first.dry_run else [replace(first, level=level) for level in LEVELS]


def main(argv: Sequence[str] | None = None) -> int:
    return run_levels(lambda: levels(argv))
