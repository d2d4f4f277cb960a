"""Work on all cores: our own threads, each with a single-threaded BLAS."""

import math
import os
import threading
from collections.abc import Callable, Iterable, Iterator, Sequence
from concurrent.futures import CancelledError, ThreadPoolExecutor, wait
from contextlib import contextmanager
from functools import cache
from typing import Any

WORK_FOR_THREADS = 6e7  # Multiplications that pay for waking a thread; about a millisecond.

_local = threading.local()
_lock = threading.Lock()
_blas_limits: list[Any] = []
_callers: list[int] = []  # The threads that are inside serial_blas.


@cache
def _available() -> int:
    from joblib import cpu_count

    # joblib sets this variable in its worker processes, which must not each take every core.
    limit = os.environ.get("OMP_NUM_THREADS", "")
    count = cpu_count()  # It knows of affinity masks and of containers' quotas.
    return max(1, min(count, int(limit))) if limit.isdecimal() else count


def among_threads() -> bool:
    """Whether the calling thread is one of several that ``in_parallel`` has at work."""
    return getattr(_local, "stop", None) is not None


def cores() -> int:
    """How many cores the calling thread may use. Where the user fits in several threads, they share them."""
    return 1 if among_threads() else max(_available() // max(len(_callers), 1), 1)


@cache
def _pool() -> ThreadPoolExecutor:
    return ThreadPoolExecutor(_available(), thread_name_prefix="cvxsvm")


if hasattr(os, "register_at_fork"):
    os.register_at_fork(after_in_child=_pool.cache_clear)


@cache
def _blas() -> Any:
    import scipy.linalg  # noqa: F401  (SciPy has a BLAS of its own, which must be loaded to be found)
    from threadpoolctl import ThreadpoolController

    return ThreadpoolController().select(user_api="blas")


@contextmanager
def serial_blas() -> Iterator[None]:
    """Hold BLAS to one thread. The setting is process-wide, so the last user out restores it."""
    if threading.get_ident() in _callers or among_threads():  # It is held for this thread already.
        yield
        return
    with _lock:
        _blas_limits.append(None if _blas_limits else _hold_blas())
        _callers.append(caller := threading.get_ident())
    try:
        yield
    finally:
        with _lock:
            _callers.remove(caller)
            if (limit := _blas_limits.pop()) is not None:
                limit.restore_original_limits()
                _give_up_control()


def _hold_blas() -> Any:
    if all(library.num_threads == 1 for library in _blas().lib_controllers):
        return None
    limit = _blas().limit(limits=1)
    _give_up_control()
    return limit


def _give_up_control() -> None:
    """threadpoolctl lets only the thread that last set OpenBLAS set it again, until that thread leaves a ``with``."""
    with _blas().limit(limits=None):
        pass


def in_parallel[Item, Answer](
    work: Callable[[Item], Answer], items: Sequence[Item], cancelled: threading.Event | None = None
) -> list[Answer]:
    """Map ``work`` over ``items`` on all cores. Nested calls run in place; a failure or Ctrl-C sets ``cancelled``."""
    helpers = min(cores(), len(items)) - 1
    if helpers <= 0:
        return [work(item) for item in _until_stopped(items)]
    answers: list[Any] = [None] * len(items)
    queue = iter(range(len(items)))
    stop = cancelled or threading.Event()

    def drain() -> None:
        _local.stop = stop
        try:
            for position in _until_stopped(queue):
                answers[position] = work(items[position])
        except CancelledError:
            pass  # The thread that failed reports why.
        except BaseException:
            stop.set()
            raise
        finally:
            _local.stop = None

    with serial_blas():
        futures = [_pool().submit(drain) for _ in range(helpers)]
        try:
            drain()
            for future in futures:
                if not future.cancel():
                    future.result()
        except BaseException:
            stop.set()
            wait([future for future in futures if not future.cancel()])
            raise
    return answers


def _until_stopped[Item](items: Iterable[Item]) -> Iterator[Item]:
    stop = getattr(_local, "stop", None)
    for item in items:
        if stop is not None and stop.is_set():
            raise CancelledError
        yield item


def slices(length: int, size: int) -> list[slice]:
    """Cut ``range(length)`` into nearly equal pieces of at most ``size``."""
    count = math.ceil(length / max(size, 1))
    return [slice(length * piece // count, length * (piece + 1) // count) for piece in range(count)]
