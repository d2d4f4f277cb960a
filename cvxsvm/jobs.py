"""Independent pieces of a job: on this machine's threads, or wherever joblib has been pointed."""

import copy
import math
import sys
import threading
import time
import uuid
import warnings
from collections.abc import Callable, Iterator, Sequence
from contextlib import contextmanager
from dataclasses import replace
from typing import Any

from cvxsvm.errors import InputError
from cvxsvm.options import Counter, Options
from cvxsvm.threads import cores, in_parallel, serial_blas

CONNECTION_SECONDS = 10
# Threads that do little between Python's own steps only fight over the GIL. So where there are enough jobs to time,
# they stay on one thread for as long as they are quick.
_FEW_JOBS, _QUICK_SECONDS, _JOBS_AVERAGED = 20, 0.002, 8
# Past the time limit a task only certifies its starting point, so a few hundred of them still get their bounds.
_GRACE_SECONDS = 0.3
_WARNINGS = threading.Lock()


def run_jobs[Answer](
    work: Callable[[Any, Any, Options], Answer],
    shared: Any,
    items: Sequence[Any],
    options: Options,
    noun: str,
    *,
    threads: bool = True,
    unreached: Answer | None = None,
) -> list[Answer]:
    """``work(shared, item, options)`` for each item. ``shared`` holds the data, and goes to each worker once.

    ``unreached``, if given, is the answer for the items that are left when the time limit is well past.
    """
    if len(items) <= 1:
        with serial_blas():
            return [work(shared, item, options) for item in items]
    if _backend() is not None:
        return _through_joblib(work, shared, items, options, noun)
    done = Counter()
    quiet = replace(options, progress=None, memory=options.memory // (min(cores(), len(items)) if threads else 1))
    last_start = math.inf if unreached is None else options.deadline + _GRACE_SECONDS

    def too_late() -> bool:
        return done.count > 0 and time.monotonic() > last_start

    def one(item: Any) -> Any:
        if too_late():
            return unreached
        answer = work(shared, item, quiet)
        done.count += 1
        options.tell(f"{done.count:,} of {len(items):,} {noun} done")
        return answer

    answers: list[Any] = []
    with serial_blas():
        usual = 0.0 if len(items) > _FEW_JOBS else math.inf
        while len(answers) < len(items) and (not threads or usual < _QUICK_SECONDS):
            if too_late():
                return answers + [unreached] * (len(items) - len(answers))
            started = time.perf_counter()
            answers.append(one(items[len(answers)]))
            usual += (time.perf_counter() - started - usual) / _JOBS_AVERAGED
        return answers + in_parallel(one, items[len(answers) :], options.cancelled)


def on_a_backend() -> bool:
    """Whether the user has pointed joblib somewhere."""
    return _backend() is not None


def workers() -> int:
    """How many jobs can run at once."""
    if (backend := _backend()) is None:
        return cores()
    from joblib import effective_n_jobs

    return max(effective_n_jobs(-1 if hasattr(backend, "client") else None), 1)


@contextmanager
def on_cluster(address: str) -> Iterator[None]:
    """Send jobs to the Dask scheduler at ``address``."""
    try:
        from distributed import CancelledError, Client, KilledWorker
        from distributed.comm import CommClosedError
    except ImportError:
        raise InputError("A scheduler needs Dask; install cvxsvm with its 'cluster' extra.") from None
    from joblib import parallel_config

    try:
        client = Client(address, timeout=CONNECTION_SECONDS)
    except OSError, ValueError, TypeError:
        raise InputError(f"Cannot reach a Dask scheduler at {address!r}.") from None
    with client:
        try:
            client.wait_for_workers(1, timeout=3 * CONNECTION_SECONDS)
        except TimeoutError:
            raise InputError(f"The Dask scheduler at {address!r} has no workers.") from None
        try:
            with parallel_config(backend="dask"):
                yield
        except (CancelledError, CommClosedError, KilledWorker) as error:
            raise InputError(f"The cluster at {address!r} lost the job: {error}") from None


def _backend() -> Any:
    """The backend that the user chose with ``joblib.parallel_config``, unless we are already inside one of its jobs."""
    if "joblib" not in sys.modules:
        return None
    from joblib.parallel import get_active_backend

    backend, jobs = get_active_backend()
    remote = hasattr(backend, "client")  # As Dask's has.
    return backend if not backend.nesting_level and (remote or jobs not in (None, 1)) else None


@contextmanager
def on_this_machine() -> Iterator[None]:
    if _backend() is None:
        yield
        return
    from joblib import parallel_config

    with parallel_config(backend="sequential", n_jobs=1):
        yield


def _through_joblib(work: Any, shared: Any, items: Sequence[Any], options: Options, noun: str) -> list[Any]:
    from joblib import Parallel, delayed

    client = getattr(_backend(), "client", None)
    if client is not None:
        # Dask drops spare copies of scattered data, and cannot make them again. A task's result it can.
        # It warns of a task this large. The filters belong to the process, so threads must take turns to restore them.
        with _WARNINGS, warnings.catch_warnings(action="ignore"):
            shared = client.submit(copy.copy, _Parcel(shared), key=f"Parcel-{uuid.uuid4().hex}")
        client.replicate([shared])
    options.tell(f"{len(items):,} {noun} sent to joblib")
    parallel = Parallel(n_jobs=None if client is None else -1, batch_size=1, pre_dispatch="all")
    return parallel(delayed(_remotely)(work, shared, item, options) for item in items)


class _Parcel:
    """Keeps Dask from looking inside, and taking the parts for tasks."""

    def __init__(self, content: Any) -> None:
        self.content = content


def _remotely(work: Any, shared: Any, item: Any, options: Options) -> Any:
    if hasattr(shared, "result"):  # Still a future: with one worker thread left, joblib runs its jobs here instead.
        shared = shared.result()
    with serial_blas():
        return work(shared.content if isinstance(shared, _Parcel) else shared, item, options)
