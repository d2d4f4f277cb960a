"""Large problems are solved in a process of their own, which can be ended.

No solver looks at its clock, or hears Ctrl-C, while it sets up or factorises.
"""

from __future__ import annotations

import math
import multiprocessing
import signal
import threading
import time
from concurrent.futures import BrokenExecutor
from functools import partial
from typing import Any

from cvxsvm.formulations import BY_NAME, Design
from cvxsvm.options import Options
from cvxsvm.solvers.cvxpy.calling import Reply, call
from cvxsvm.solvers.registry import dialect_of
from cvxsvm.solvers.run import OUT_OF_TIME, SOLVER_ERROR

# From this many entries in its factor, a solver can be deaf for over a second. A row costs about as much as 30.
_LARGE, _ENTRIES_PER_ROW = 1_000_000, 30
_IDLE_SECONDS = 20  # A worker takes a second to start, so it waits for the next attempt.
# It gets less time than there is, to start and to hand back its best point.
_HANDOVER_SECONDS, _WORKERS_SHARE = 0.5, 0.9
_local = threading.local()


def entries_of(design: Design) -> int:
    """About how many numbers a solver's factor holds, and so what one of its cheap steps reads."""
    return int(max(design.features.size, min(design.features.shape) ** 2) + _ENTRIES_PER_ROW * design.n)


def solve_design(formulation: str, design: Design, solver: str, settings: dict[str, Any], options: Options) -> Reply:
    job = partial(call, partial(BY_NAME[formulation], design), solver, settings, dialect=dialect_of(solver))
    if entries_of(design) < _LARGE or multiprocessing.current_process().daemon:  # A daemon may have no children.
        return job(options)
    timed, finished = options.remaining < math.inf, False
    hurried = options.within(_WORKERS_SHARE * options.remaining - _HANDOVER_SECONDS)
    pool, started = _pool(), time.perf_counter()
    try:
        future = pool.submit(job, hurried)
        reply, finished = future.result(options.remaining + _HANDOVER_SECONDS if timed else None), True
        return reply
    except TimeoutError:
        return Reply(OUT_OF_TIME, solve_seconds=time.perf_counter() - started)
    except BrokenExecutor:
        return Reply(SOLVER_ERROR, message="Its process ended without a word, as it does when memory runs out")
    finally:
        if not finished:
            _local.pool = None
            pool.shutdown(wait=True, kill_workers=True)


def _pool() -> Any:
    from loky import ProcessPoolExecutor

    if getattr(_local, "pool", None) is None:
        # Ctrl-C at a terminal reaches the worker too, but it is ours to act on.
        deaf = {"initializer": signal.signal, "initargs": (signal.SIGINT, signal.SIG_IGN)}
        _local.pool = ProcessPoolExecutor(1, timeout=_IDLE_SECONDS, **deaf)
    return _local.pool
