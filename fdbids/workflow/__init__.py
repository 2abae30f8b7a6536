"""Nipype interfaces and workflow builders. What they compute lives in ``fdbids.anatomy``."""

import os
from importlib import import_module
from typing import Any

# Nipype asks a server for its newest version unless this is set before it is imported.
os.environ["NIPYPE_NO_ET"] = "1"

_PUBLIC = {"init_fd_wf": "scan", "RegionalFD": "measuring"}
__all__ = ["RegionalFD", "init_fd_wf"]


def __getattr__(name: str) -> Any:
    if name not in _PUBLIC:
        raise AttributeError(f"module {__name__!r} has no attribute {name!r}")
    return getattr(import_module(f"{__name__}.{_PUBLIC[name]}"), name)
