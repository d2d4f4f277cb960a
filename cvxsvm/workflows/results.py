"""What the workflows return."""

from __future__ import annotations

import math
from collections.abc import Mapping
from dataclasses import dataclass, field
from functools import cached_property
from typing import Any

import numpy as np

from cvxsvm.arrays import Array
from cvxsvm.data.gram import LinearGram
from cvxsvm.errors import InputError
from cvxsvm.model import Model
from cvxsvm.problem import Problem
from cvxsvm.solvers.run import Run
from cvxsvm.task import Task
from cvxsvm.verifier import Certificate, Check, verdict, worst_verdict
from cvxsvm.verifier.separability import Separability, uncentred
from cvxsvm.verifier.support import Support
from cvxsvm.workflows.displayed import Displayed


@dataclass(frozen=True)
class Difference:
    """How far one run's answer is from another's."""

    run: Run
    other: Run
    weights: float  # ‖w − w′‖, relative to the longer.
    intercept: float
    multipliers: float | None  # The largest |λᵢ − λ′ᵢ|, relative to the largest λ.
    predictions: int  # Training rows that they classify differently.


@dataclass(frozen=True, eq=False, kw_only=True)
class Evidence:
    """The runs and checks for one margin, soft or hard."""

    verdict: str  # As the verifier gave it.
    runs: tuple[Run, ...] = ()
    checks: tuple[Check, ...] = ()
    guess: Run | None = None
    extra: tuple[tuple[str, Run], ...] = ()  # Solves that a check needed, each with its purpose.
    certificate: Certificate | None = None  # Of the polished point.
    support: Support | None = None


@dataclass(frozen=True, eq=False)
class TaskResult:
    """One two-class task. It holds no training rows."""

    main: Evidence  # The evidence that gives the verdict.
    rows: Array = field(repr=False)
    signs: Array = field(repr=False)
    bounds: Array = field(repr=False)
    total_rows: int = field(repr=False)
    linear: bool = field(repr=False)
    offset: float = field(repr=False)
    separability: Separability = field(default_factory=Separability)
    hard: Evidence | None = None  # Reported beside a finite C.
    differences: tuple[Difference, ...] = ()
    causes: tuple[str, ...] = ()  # Why the answer is what it is, where that can be told.
    given: tuple[str, ...] = ()  # In an audit, which of the weights, intercept and multipliers are the user's own.

    @classmethod
    def of(cls, task: Task, total_rows: int, main: Evidence, **more: Any) -> TaskResult:
        if "separability" in more:
            more["separability"] = uncentred(task, more["separability"])
        offset = 0.0 if main.certificate is None else task.gram.offset(main.certificate.weights)
        return cls(
            main, task.rows, task.signs, task.bounds, total_rows, isinstance(task.gram, LinearGram), offset, **more
        )

    @property
    def reached(self) -> bool:
        return len(self.rows) > 0

    @property
    def verdict(self) -> str:
        return self.main.verdict

    @property
    def certificate(self) -> Certificate | None:
        return self.main.certificate

    @property
    def runs(self) -> tuple[Run, ...]:
        return self.main.runs + (self.hard.runs if self.hard else ())

    @property
    def objective(self) -> float:
        return math.inf if self.certificate is None else self.certificate.upper

    @property
    def gap(self) -> float:
        return math.inf if self.certificate is None else self.certificate.gap

    @property
    def weights(self) -> Array | None:
        """w, under the linear kernel."""
        return self.certificate.weights if self.certificate and self.linear else None

    @property
    def intercept(self) -> float | None:
        return None if self.certificate is None else self.certificate.intercept - self.offset

    @property
    def intercept_interval(self) -> tuple[float, float] | None:
        if self.certificate is None:
            return None
        low, high = self.certificate.intercept_interval
        return low - self.offset, high - self.offset

    @property
    def multipliers(self) -> Array | None:
        """λ for every input row; 0 for those that are not in this task."""
        if self.certificate is None:
            return None
        multipliers = np.zeros(self.total_rows)
        multipliers[self.rows] = self.certificate.multipliers
        return multipliers

    @property
    def support(self) -> Array | None:
        return None if self.certificate is None else self.rows[self.certificate.multipliers != 0]

    @property
    def separable(self) -> bool | None:
        return self.separability.separable


# Stands for every task that the time limit left no time to begin. In the model, such a task has f = 0.
UNREACHED = TaskResult(
    Evidence(verdict=verdict.of_margin([], None)),
    rows=np.zeros(0, dtype=int),
    signs=np.zeros(0),
    bounds=np.zeros(0),
    total_rows=0,
    linear=False,
    offset=0.0,
    causes=("The time limit was reached before every task had been begun.",),
)

_OF_ONE_TASK = frozenset(
    ("certificate", "runs", "objective", "weights", "intercept", "intercept_interval", "multipliers", "support"),
) | {"separable", "separability", "differences", "causes", "hard", "given"}


@dataclass(frozen=True, eq=False, repr=False)
class Result(Displayed):
    """The answer of ``solve``, ``verify``, ``compare`` or ``audit``.

    With two classes, the attributes of its one task, such as ``objective``, ``weights`` and ``runs``, are its own.
    """

    kind = "fit"
    command: str
    problem: Problem
    tasks: tuple[TaskResult, ...]
    tol: float
    seconds: float
    delivered: Model | None = None  # What the certificates are about; see ``model``.
    extras: Mapping[str, Any] = field(default_factory=dict)  # "test", "ridge" and "saved", where asked for.

    @cached_property
    def verdict(self) -> str:
        return worst_verdict(task.verdict for task in self.tasks)

    @cached_property
    def gap(self) -> float:
        """The worst task's."""
        return max(task.gap for task in self.tasks)

    @property
    def classes(self) -> Array:
        return self.problem.classes

    def __getattr__(self, name: str) -> Any:
        if name not in _OF_ONE_TASK:
            raise AttributeError(f"A Result has no attribute {name!r}.")
        if len(self.tasks) > 1:
            raise AttributeError(f"There are {len(self.tasks)} tasks; ask one of them, as in result.tasks[0].{name}.")
        return getattr(self.tasks[0], name)

    def __repr__(self) -> str:
        return f"<{self.command}: {self.verdict}, gap {self.gap:.1e}>"

    @property
    def has_model(self) -> bool:
        return self.delivered is not None

    @property
    def model(self) -> Model:
        if self.delivered is not None:
            return self.delivered
        task = next(task for task in self.tasks if task.certificate is None and task.reached)
        if task.separable is False:
            raise InputError(
                f"There is no model: the data are {task.separability.statement}, so no hard margin exists."
            )
        messages = [run.message for run in task.runs if run.message]
        raise InputError(" ".join(["There is no model: no solver returned a usable point.", *messages[:1]]))
