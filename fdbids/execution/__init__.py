"""Planning jobs, and running them in local workers or on SLURM."""

import gc

import fdbids.workflow  # noqa: F401  (stops Nipype from calling home, before any module imports it)


def collect_rarely() -> None:
    """At Python's default, garbage collection takes a third of the time of importing libraries."""
    gc.set_threshold(50_000)
