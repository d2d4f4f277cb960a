"""Large problems are solved in a process of their own, which can be ended.

No solver looks at its clock, or hears Ctrl-C, while it sets up or factorises.
"""

import time
from concurrent.futures import BrokenExecutor
from functools import partial
from typing import Any

from cvxsvm.apart import run_apart
from cvxsvm.formulations import BY_NAME, Design
from cvxsvm.options import Options
from cvxsvm.solvers.cvxpy.calling import Reply, call
from cvxsvm.solvers.registry import dialect_of
from cvxsvm.solvers.run import OUT_OF_TIME, SOLVER_ERROR

# From this many entries in its factor, a solver can be deaf for over a second. A row costs about as much as 30.
_LARGE, _ENTRIES_PER_ROW = 1_000_000, 30


def entries_of(design: Design) -> int:
    """About how many numbers a solver's factor holds, and so what one of its cheap steps reads."""
    return int(max(design.features.size, min(design.features.shape) ** 2) + _ENTRIES_PER_ROW * design.n)


def solve_design(formulation: str, design: Design, solver: str, settings: dict[str, Any], options: Options) -> Reply:
    job = partial(call, partial(BY_NAME[formulation], design), solver, settings, dialect=dialect_of(solver))
    if entries_of(design) < _LARGE:
        return job(options)
    started = time.perf_counter()
    try:
        return run_apart(job, options, f"{solver} is solving {design.n:,} rows")
    except TimeoutError:
        return Reply(OUT_OF_TIME, solve_seconds=time.perf_counter() - started)
    except BrokenExecutor:
        return Reply(SOLVER_ERROR, message="Its process ended without a word, as it does when memory runs out")
