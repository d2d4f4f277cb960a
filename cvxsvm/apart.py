"""Work that neither looks at the clock nor hears Ctrl-C runs in a process of its own, which can be ended."""

import multiprocessing
import signal
import threading
import time
from collections.abc import Callable
from concurrent.futures import wait
from typing import Any

from cvxsvm.options import Options

_IDLE_SECONDS = 20  # A worker takes a second to start, so it waits for the next job.
# It gets less time than there is, to start and to hand back what it has.
_HANDOVER_SECONDS, _WORKERS_SHARE = 0.5, 0.9
_PROGRESS_SECONDS = 0.2
_local = threading.local()


def run_apart[Answer](job: Callable[[Options], Answer], options: Options, message: str) -> Answer:
    """``job(options)``, with ``message`` as its progress.

    Raises TimeoutError past the time limit, and BrokenExecutor if the process dies.
    """
    if multiprocessing.current_process().daemon:  # A daemon may have no children.
        return job(options)
    hurried = options.within(_WORKERS_SHARE * options.remaining - _HANDOVER_SECONDS)
    pool, finished = _pool(), False
    try:
        future = pool.submit(job, hurried)
        while not wait([future], _PROGRESS_SECONDS).done:
            if time.monotonic() > options.deadline + _HANDOVER_SECONDS:
                raise TimeoutError
            options.tell(message)
        answer, finished = future.result(), True
        return answer
    finally:
        if not finished:
            _local.pool = None
            pool.shutdown(wait=True, kill_workers=True)


def _pool() -> Any:
    # Importing the separate loky package would displace this copy, and disturb the user's own joblib jobs.
    from joblib.externals.loky import ProcessPoolExecutor

    if getattr(_local, "pool", None) is None:
        # Ctrl-C at a terminal reaches the worker too, but it is ours to act on.
        deaf = {"initializer": signal.signal, "initargs": (signal.SIGINT, signal.SIG_IGN)}
        _local.pool = ProcessPoolExecutor(1, timeout=_IDLE_SECONDS, **deaf)
    return _local.pool
