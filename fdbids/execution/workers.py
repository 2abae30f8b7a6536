"""Worker processes that cannot hang a run, and do not outlive it."""

import multiprocessing
import multiprocessing.connection
import os
import signal
import threading
from collections.abc import Callable, Generator, Iterable, Iterator
from concurrent.futures import FIRST_COMPLETED, Future, ProcessPoolExecutor, wait
from concurrent.futures.process import BrokenProcessPool
from contextlib import suppress
from ctypes import c_int
from pathlib import Path
from typing import TypeVar

import psutil

from fdbids.anatomy import threads
from fdbids.execution import collect_rarely

Item = TypeVar("Item")
Answer = TypeVar("Answer")

_scratch_paths: set[Path] = set()


def cgroup_memory_limits(root: Path = Path("/")) -> Iterator[int]:
    """In bytes, the limits of this process's control group and of those above it, v1 or v2."""
    try:
        lines = (root / "proc/self/cgroup").read_text().splitlines()
    except OSError:  # not Linux
        return
    for _, controllers, path in (line.split(":", 2) for line in lines):
        if controllers and "memory" not in controllers.split(","):
            continue
        name, group = "memory.limit_in_bytes" if controllers else "memory.max", Path(path[1:])
        for folder in (group, *group.parents):
            with suppress(OSError, ValueError):
                yield int((root / "sys/fs/cgroup" / controllers / folder / name).read_text())


def usable_memory_gb() -> float:
    """The free memory, or the limit of this SLURM job or container where that is lower."""
    limits = [psutil.virtual_memory().available, *cgroup_memory_limits()]
    per_core = int(os.getenv("SLURM_MEM_PER_CPU", 0)) * int(os.getenv("SLURM_CPUS_ON_NODE", 1))
    if megabytes := int(os.getenv("SLURM_MEM_PER_NODE", per_core)):
        limits.append(megabytes * 2**20)
    return min(limits) / 2**30


def remove_if_abandoned(*paths: Path) -> None:
    """Have this worker remove files and folders if the run that started it is killed."""
    _scratch_paths.update(paths)


def _watch_parent() -> None:
    parent = multiprocessing.parent_process()
    assert parent is not None
    multiprocessing.connection.wait([parent.sentinel])
    # exec ends the working thread at once, so that it cannot write while its folder is removed.
    script = 'trap "" TERM; kill -TERM 0; /bin/rm -rf -- "$@"; kill -KILL 0'
    os.execv("/bin/sh", ["sh", "-c", script, "sh", *map(str, _scratch_paths)])


def _start_worker(cores_each: c_int) -> None:
    threads.follow(cores_each)
    collect_rarely()
    # In a group of its own, a worker can be stopped together with the programs it starts,
    # and Ctrl-C reaches the parent alone.
    os.setpgid(0, 0)
    threading.Thread(target=_watch_parent, daemon=True).start()


def _stop(worker: ProcessPoolExecutor) -> None:
    for process in list((worker._processes or {}).values()):
        if process.pid:  # to killpg, 0 would mean our own group, and the user's shell script
            with suppress(ProcessLookupError, PermissionError):
                os.killpg(process.pid, signal.SIGKILL)
            process.kill()
    worker.shutdown(cancel_futures=True)


def run_jobs(
    function: Callable[[Item], Answer], jobs: Iterable[Item], workers: int
) -> Generator[tuple[Item, Future[Answer]], None, None]:
    """Yield each job with its finished future, as they end.

    Each worker is a pool of one, so a crash fails only that job's future, with
    ``BrokenProcessPool``. Workers are spawned, since forking after torch has started hangs.
    The last jobs may use the cores of the workers that fall idle; see ``anatomy.threads``.
    Close the iterator (``contextlib.closing``) to stop them at once.
    """
    idle: list[ProcessPoolExecutor] = []
    busy: dict[Future[Answer], tuple[Item, ProcessPoolExecutor]] = {}

    context = multiprocessing.get_context("spawn")
    cores_each = context.RawValue(c_int, 1)

    def submit(job: Item) -> None:
        worker = (
            idle.pop() if idle else ProcessPoolExecutor(1, context, _start_worker, (cores_each,))
        )
        try:
            busy[worker.submit(function, job)] = job, worker
        except BrokenProcessPool:  # it died while idle
            _stop(worker)
            submit(job)

    def collect() -> tuple[Item, Future[Answer]]:
        future = wait(busy, return_when=FIRST_COMPLETED).done.pop()
        job, worker = busy.pop(future)
        idle.append(worker)
        return job, future

    try:
        for job in jobs:
            if len(busy) == workers:
                yield collect()
            submit(job)
        while busy:
            cores_each.value = workers // len(busy)
            yield collect()
    finally:
        for worker in [*idle, *(worker for _, worker in busy.values())]:
            _stop(worker)
