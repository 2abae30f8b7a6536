"""Regional fractal dimension from T1w MRI, and tests of what it predicts."""

from importlib import import_module
from typing import Any

__version__ = "0.3.0"

# Resolved on first use, so that importing fdbids loads no scientific library.
_PUBLIC = {
    "fractal_dimension": "fdbids.fractal.boxcount",
    "regional_fd": "fdbids.anatomy.regional",
    "measure": "fdbids.api.scans",
    "load": "fdbids.api.tables",
    "analyse": "fdbids.api.tables",
}
__all__ = ["__version__", "analyse", "fractal_dimension", "load", "measure", "regional_fd"]


def __getattr__(name: str) -> Any:
    if name not in _PUBLIC:
        raise AttributeError(f"module 'fdbids' has no attribute {name!r}")
    return getattr(import_module(_PUBLIC[name]), name)
