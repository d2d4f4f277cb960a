"""What the workflows return."""

from __future__ import annotations

import math
from dataclasses import dataclass, field, replace
from functools import cached_property
from typing import Any

import numpy as np
from scipy import sparse

from cvxsvm.arrays import Array, Matrix
from cvxsvm.data.gram import LinearGram
from cvxsvm.errors import InputError
from cvxsvm.model import Model, support_fields
from cvxsvm.problem import Problem
from cvxsvm.solvers.run import Run
from cvxsvm.task import Task
from cvxsvm.verifier import Certificate, Check, worst_verdict
from cvxsvm.verifier.separability import Separability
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


@dataclass(frozen=True, eq=False)
class Group:
    """The runs and checks for one margin, soft or hard."""

    verdict: str
    runs: tuple[Run, ...] = ()
    checks: tuple[Check, ...] = ()
    guess: Run | None = None
    extra: tuple[tuple[str, Run], ...] = ()  # Solves that a check needed, each with its purpose.
    certificate: Certificate | None = None  # Of the polished point.
    support: Support | None = None


@dataclass(frozen=True, eq=False)
class TaskResult:
    """One two-class task. It holds no training rows."""

    main: Group  # The group that gives the verdict.
    rows: Array = field(repr=False)
    signs: Array = field(repr=False)
    bounds: Array = field(repr=False)
    total_rows: int = field(repr=False)
    linear: bool = field(repr=False)
    offset: float = field(repr=False)
    separability: Separability = field(default_factory=Separability)
    hard: Group | None = None  # Reported beside a finite C.
    differences: tuple[Difference, ...] = ()
    causes: tuple[str, ...] = ()  # Why the answer is what it is, where that can be told.

    @classmethod
    def of(cls, task: Task, total_rows: int, main: Group, **more: Any) -> TaskResult:
        if (witness := more.get("separability")) and witness.weights is not None:
            more["separability"] = replace(witness, intercept=witness.intercept - task.gram.offset(witness.weights))
        offset = 0.0 if main.certificate is None else task.gram.offset(main.certificate.weights)
        return cls(
            main, task.rows, task.signs, task.bounds, total_rows, isinstance(task.gram, LinearGram), offset, **more
        )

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


_OF_ONE_TASK = frozenset(
    ("certificate", "runs", "objective", "weights", "intercept", "intercept_interval", "multipliers", "support"),
) | {"separable", "separability", "differences", "causes", "hard"}


@dataclass(frozen=True, eq=False, repr=False)
class Result(Displayed):
    """The answer of ``solve``, ``verify``, ``compare`` or ``audit``.

    With two classes, the attributes of its one task, such as ``objective``, ``weights`` and ``runs``, are its own.
    """

    command: str
    problem: Problem
    tasks: tuple[TaskResult, ...]
    tol: float
    seconds: float
    extras: dict[str, Any] = field(default_factory=dict)  # "test", "ridge" and "saved", where asked for.

    @property
    def verdict(self) -> str:
        return worst_verdict(task.verdict for task in self.tasks)

    @property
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
        return all(task.certificate is not None for task in self.tasks)

    def _certificates(self) -> list[Certificate]:
        for task in self.tasks:
            if task.certificate is None:
                known = task.separable is False
                raise InputError(
                    f"There is no model: the data are {task.separability.statement}, so no hard margin exists."
                    if known
                    else "There is no model: no solver returned a usable point."
                )
        return [task.certificate for task in self.tasks if task.certificate]

    def coefficients(self) -> Matrix:
        """A sparse row for each task, over the input rows: λᵢyᵢ, or the certified α under a kernel."""
        values = [c.multipliers * t.signs if t.linear else c.weights for t, c in zip(self.tasks, self._certificates())]
        used = [np.flatnonzero(row) for row in values]
        data = np.concatenate([row[at] for row, at in zip(values, used)])
        rows = np.concatenate([task.rows[at] for task, at in zip(self.tasks, used)])
        starts = np.cumsum([0, *map(len, used)])
        return sparse.csr_array((data, rows, starts), shape=(len(self.tasks), len(self.problem.codes)))

    @cached_property
    def model(self) -> Model:
        problem, certificates = self.problem, self._certificates()
        if self.tasks[0].linear:
            parts = {"weights": np.array([certificate.weights for certificate in certificates])}
        else:
            _, parts = support_fields(problem.X, problem.kernel, problem.codes, self.coefficients())
        training = {
            "C": problem.C,
            "class_weights": problem.class_weights.tolist(),
            "verdict": self.verdict,
            "gap": self.gap,
        }
        weighted = bool(np.isin(problem.sample_weights, (0, 1), invert=True).any())
        training |= {"weighted": weighted, "additions": not problem.plain}
        if problem.origin is not None and problem.origin.examples.weight is not None:
            training["weight"] = problem.origin.examples.weight
        intercepts = np.array([task.intercept for task in self.tasks])
        return Model(
            problem.classes, problem.pairs, problem.kernel, intercepts, problem.preparation, training=training, **parts
        )
