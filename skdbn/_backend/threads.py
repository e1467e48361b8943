"""Python threads that take BLAS's cores over, since elementwise operations use only one."""

import os
import threading
from collections.abc import Callable, Iterable, Iterator
from concurrent.futures import CancelledError, ThreadPoolExecutor
from contextlib import contextmanager
from contextvars import copy_context

from . import blas
from .base import Map, in_turn

_blas_is_limited = threading.Lock()
_worker = threading.local()


def n_allowed() -> int:
    """Return BLAS's number of threads, which joblib and Dask lower in their workers."""
    counts = [library["num_threads"] for library in blas.libraries().info()]
    # threadpoolctl does not see Apple's Accelerate.
    return min(counts or [int(os.getenv("VECLIB_MAXIMUM_THREADS") or os.process_cpu_count() or 1)])


@contextmanager
def side_by_side(n_jobs: int) -> Iterator[Map]:
    """Share the allowed threads among `n_jobs` jobs at a time."""
    # OpenBLAS has one limit for the whole process, so only one caller at a time may change it.
    if n_jobs < 2 or not _blas_is_limited.acquire(blocking=False):
        yield in_turn
        return
    try:
        n_threads = min(n_cores := n_allowed(), n_jobs)
        if n_threads == 1:
            yield in_turn
            return
        abandoned, n_blas_threads = threading.Event(), n_cores // n_threads
        pool = ThreadPoolExecutor(n_threads, "skdbn", _start_worker, (abandoned, n_blas_threads))

        def run[Job, Result](work: Callable[[Job], Result], jobs: Iterable[Job]) -> list[Result]:
            context = copy_context()  # it holds NumPy's error state
            return list(pool.map(lambda job: context.copy().run(work, job), jobs))

        with blas.libraries().limit(limits=n_blas_threads), pool:
            try:
                yield run
            finally:  # after Ctrl-C or an error, the running jobs stop at their next step
                abandoned.set()
    finally:
        _blas_is_limited.release()


def _start_worker(abandoned: threading.Event, n_blas_threads: int) -> None:
    _worker.abandoned = abandoned
    blas.libraries().limit(limits=n_blas_threads)  # under MKL and OpenMP each thread has its own


def raise_if_abandoned() -> None:
    """End a job whose result is no longer wanted."""
    if hasattr(_worker, "abandoned") and _worker.abandoned.is_set():
        raise CancelledError
