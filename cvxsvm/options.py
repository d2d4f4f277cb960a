"""What a job may spend, and how exact it must be."""

import math
import threading
import time
from collections.abc import Callable, Mapping
from dataclasses import dataclass, field, replace
from numbers import Real
from typing import Any

from cvxsvm.errors import InputError

MEGABYTE = 2**20
DEFAULT_MEMORY = 1024
NATIVE_TOL = 1e-8
CVXPY_TOL = 1e-6
SOLVERS_SHARE = 1e-3  # Of the gap that is wanted, as a solver's own tolerance: its residuals add up over the rows.
_NO_TIME = 1e-9

Progress = Callable[[str], None]


def time_left(seconds: float) -> float:
    """What is left of a time limit, as the limit for the next job. That must be positive even when none is left."""
    return max(seconds, _NO_TIME)


def positive(name: str, value: object, *, infinite: bool = False) -> float:
    """Return ``value`` as a float, or refuse it by name."""
    if isinstance(value, Real) and not isinstance(value, bool):
        number = float(value)
        if number > 0 and (infinite or math.isfinite(number)):
            return number
    raise InputError(f"{name} must be a positive number{' or inf' if infinite else ''}, not {value!r}.")


@dataclass
class Counter:
    """A count that its holders share, as the copies of an Options do within one solve."""

    count: int = 0


@dataclass(frozen=True)
class Options:
    """The settings of one job, shared by every solve in it."""

    tol: float = NATIVE_TOL
    deadline: float = math.inf
    memory: int = DEFAULT_MEMORY * MEGABYTE
    reduce: bool | None = None  # None leaves it to the size of the problem.
    progress: Progress | None = None
    # Ctrl-C reaches the main thread alone, so the others learn of it here.
    cancelled: threading.Event = field(default_factory=threading.Event)
    most_rounds: float = math.inf  # Of the native engine, in one solve.
    rounds: Counter = field(default_factory=Counter)
    solver_options: Mapping[str, Mapping[str, Any]] = field(default_factory=dict)  # The user's own, for each solver.

    @classmethod
    def start(
        cls,
        tol: float,
        time_limit: float | None = None,
        memory: float = DEFAULT_MEMORY,
        reduce: bool | None = None,
        progress: Progress | None = None,
    ) -> Options:
        """Check a user's settings and start the clock. ``memory`` is in megabytes."""
        if positive("The tolerance", tol) >= 1:
            raise InputError(f"The tolerance is a relative gap, so it must be below 1, not {tol!r}.")
        seconds = math.inf if time_limit is None else positive("The time limit", time_limit, infinite=True)
        budget = int(positive("The memory budget", memory) * MEGABYTE)
        return cls(float(tol), time.monotonic() + seconds, budget, reduce, progress)

    @property
    def remaining(self) -> float:
        return 0.0 if self.cancelled.is_set() else max(self.deadline - time.monotonic(), 0.0)

    @property
    def expired(self) -> bool:
        return self.remaining == 0 or self.rounds.count > self.most_rounds

    def within(self, seconds: float) -> Options:
        """The same settings for a side job that must end sooner."""
        return replace(self, deadline=min(self.deadline, time.monotonic() + seconds))

    def __reduce__(self) -> tuple[Any, ...]:
        """Another machine has its own clock, and no way to show progress or hear Ctrl-C."""
        return _received, (self.tol, self.remaining, self.memory, self.reduce, self.most_rounds, self.solver_options)

    def for_new_solve(self) -> Options:
        return replace(self, rounds=Counter())

    def begin_round(self, message: str) -> None:
        self.rounds.count += 1
        self.tell(message)

    def tell(self, message: str) -> None:
        if self.progress is not None:
            self.progress(message)


def _received(tol: float, seconds: float, memory: int, reduce: bool | None, most_rounds: float, own: Any) -> Options:
    return Options(tol, time.monotonic() + seconds, memory, reduce, most_rounds=most_rounds, solver_options=own)
