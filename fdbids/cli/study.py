"""The recipe of Schoen et al. (2025), from the scans to the report.

python -m fdbids.cli.study BIDS_DIR OUT_DIR [options of either level]
"""

import sys
from collections.abc import Sequence
from dataclasses import replace

from fdbids.cli.main import run_levels
from fdbids.cli.parser import parse
from fdbids.cli.settings import Settings

RECIPE = ("--engine=fsl", "--measure=fd_paper", "--site=none")


def levels(argv: Sequence[str]) -> list[Settings]:
    """The participant level, then the group level. The user's options overrule the recipe's."""
    first = parse([*RECIPE, *argv, "--", "participant"], then="group")
    return [first] if first.dry_run else [first, replace(first, level="group")]


if __name__ == "__main__":
    sys.exit(run_levels(lambda: levels(sys.argv[1:])))
