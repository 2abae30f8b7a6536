"""Running many scans side by side on this machine. Only the workers load Nipype."""

import logging
import os
from collections.abc import Generator, Sequence
from concurrent.futures.process import BrokenProcessPool
from contextlib import ExitStack, closing, suppress
from functools import partial
from pathlib import Path

from fdbids.errors import FdbidsError, from_os_error
from fdbids.execution.job import Job
from fdbids.execution.scratch import lock_file_of, scratch_folder
from fdbids.execution.workers import remove_if_abandoned, run_jobs, usable_memory_gb
from fdbids.reports.participant.page import write_participant_page

logger = logging.getLogger(__name__)

FinishedJob = tuple[Job, FdbidsError | None]  # with its error, if it failed
# All arrays come from the heap, which grows by 64 MB at a time and keeps what is freed.
_MALLOC = ":".join(
    f"glibc.malloc.{setting}"
    for setting in ("hugetlb=1", "mmap_max=0", f"top_pad={2**26}", f"trim_threshold={2**31 - 1}")
)
GB_PER_SCAN = 2.0  # a 0.5 mm head peaks below this


def scans_at_once(nprocs: int, mem_gb: float | None) -> int:
    """How many workers the cores and the memory allow; at least one."""
    budget = mem_gb or usable_memory_gb()
    if budget < GB_PER_SCAN:
        logger.warning(
            "A whole head can need %g GB of memory, and %.1f GB are available. Continuing, but a "
            "scan may run out of memory.",
            GB_PER_SCAN,
            budget,
        )
    return max(1, min(nprocs, int(budget / GB_PER_SCAN)))


def _work(task: tuple[Job, Sequence[Job]], work_dir: Path, keep_work: bool, verbose: int) -> None:
    if not keep_work:
        remove_if_abandoned(work_dir, lock_file_of(work_dir))
    from fdbids.execution.single_scan import process

    job, same_participant = task
    process(job, work_dir, keep_work, verbose)
    if all(other.is_done() for other in same_participant):
        # The result is stored. A page that fails is drawn again, and reported, after the run.
        with suppress(Exception):
            write_participant_page(job.out_dir, job.result.participant_id)


def as_failure(error: BaseException) -> FdbidsError:
    """Whatever a worker raised, as a message and an exit code for the user."""
    if isinstance(error, FdbidsError):
        return error
    if isinstance(error, OSError):
        return from_os_error(error)
    if isinstance(error, BrokenProcessPool | MemoryError):
        return FdbidsError(
            "Its worker was killed or crashed, perhaps for lack of memory. Run again, with a "
            "lower --nprocs if it recurs."
        )
    return FdbidsError(f"Unexpected {type(error).__name__}: {error}. Please report this.")


def _size(jobs: Sequence[Job]) -> int:
    return max(job.scan.path.stat().st_size if job.scan.path.exists() else 0 for job in jobs)


def run_locally(
    jobs: Sequence[Job], workers: int, work_dir: Path | None, verbose: int
) -> Generator[FinishedJob, None, None]:
    """Yield each job as it ends, with its error if it failed."""
    by_participant: dict[str, list[Job]] = {}
    for job in jobs:
        by_participant.setdefault(job.result.participant_id, []).append(job)
    # The largest go first, so that the workers end together.
    groups = sorted(by_participant.values(), key=_size, reverse=True)
    tasks = ((job, group) for group in groups for job in group)
    # Steps allocate and free images by the hundred. Huge pages, and keeping freed memory, spare
    # most of their page faults. Only glibc reads this, when a worker starts.
    os.environ.setdefault("GLIBC_TUNABLES", _MALLOC)
    with ExitStack() as stack:
        folder = work_dir or stack.enter_context(scratch_folder())
        work = partial(_work, work_dir=folder, keep_work=bool(work_dir), verbose=verbose)
        for (job, _), future in stack.enter_context(closing(run_jobs(work, tasks, workers))):
            error = future.exception()
            yield job, as_failure(error) if error else None
