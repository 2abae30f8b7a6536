"""Reading the TSV files that fdbids itself wrote. Users' tables go through ``tables.reading``."""

from collections.abc import Iterable
from pathlib import Path
from typing import Any

import pandas as pd

from fdbids.tables.sheets import tidy


def read_tsv(
    path: str | Path, text: Iterable[str] | None = ("name",), **options: Any
) -> pd.DataFrame:
    """A table from ``write_tsv``, in which only n/a is missing, with its text made ``tidy``.

    The columns in ``text``, or all of them for None, stay text even where they look like numbers.
    Further options go to ``pandas.read_csv``.
    """
    kinds = str if text is None else dict.fromkeys(text, str)
    options.setdefault("na_values", "n/a")
    table = pd.read_csv(path, sep="\t", dtype=kinds, keep_default_na=False, **options)
    for column in table.select_dtypes(exclude=["number", "bool"]):
        guarded = [
            cell for cell in table[column].unique() if isinstance(cell, str) and cell != tidy(cell)
        ]
        if guarded:
            table[column] = table[column].replace(guarded, list(map(tidy, guarded)))
    return table.rename(columns=tidy)
