"""What the workflows return."""

from __future__ import annotations

import math
from collections.abc import Mapping, Sequence
from dataclasses import dataclass, field
from functools import cached_property
from typing import TYPE_CHECKING, Any

import numpy as np

from cvxsvm.arrays import Array
from cvxsvm.data.gram import LinearGram
from cvxsvm.errors import InputError
from cvxsvm.known_formulations import HINGE
from cvxsvm.losses import LOSSES, Kind, Loss
from cvxsvm.model import Model, SupportVectors
from cvxsvm.problem import Problem
from cvxsvm.solution import Price
from cvxsvm.solvers.run import Run
from cvxsvm.task import Task
from cvxsvm.verifier import Certificate, Check, Condition, verdict, worst_verdict
from cvxsvm.verifier.delivery import certified_decisions, delivered_offset, model_terms
from cvxsvm.verifier.separability import Separability, uncentred
from cvxsvm.verifier.support import Support
from cvxsvm.workflows.cautions import caution_on_test, cautions_on
from cvxsvm.workflows.displayed import Displayed
from cvxsvm.workflows.row_table import RowTable, columns_of

if TYPE_CHECKING:
    from cvxsvm.workflows.exact_answers import ExactBounds, ExactOptimum


@dataclass(frozen=True)
class Difference:
    """How far one run's answer is from another's."""

    run: Run
    other: Run
    weights: float  # ‖w − w′‖, relative to the longer.
    intercept: float
    multipliers: float | None  # The largest |λᵢ − λ′ᵢ|, relative to the largest λ.
    predictions: int  # Training rows for which they predict another class, or a clearly different number.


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
    maximises: bool = False  # Only a formulation of the user's own may.
    prices: tuple[Price, ...] = ()  # Of the user's constraints.
    shown: str | None = None  # "infeasible" or "unbounded", by a ray that the verifier checked.
    exact: Any = None  # One of ``exact_answers``, where that was asked for and proved.


@dataclass(frozen=True, eq=False)
class TaskResult:
    """One task. It holds no training rows, and ``rows``, ``y``, ``signs`` and ``bounds`` are the Task's own."""

    main: Evidence  # The evidence that gives the verdict.
    loss: Loss = field(repr=False)
    rows: Array = field(repr=False)
    y: Array = field(repr=False)
    signs: Array = field(repr=False)
    bounds: Array = field(repr=False)
    total_rows: int = field(repr=False)
    linear: bool = field(repr=False)
    offset: float = field(repr=False)  # Our b minus the user's.
    displacement: Array | float = field(default=0.0, repr=False)  # The user's w minus ours.
    separability: Separability = field(default_factory=Separability)
    hard: Evidence | None = None  # Reported beside a finite C.
    differences: tuple[Difference, ...] = ()
    causes: tuple[str, ...] = ()  # Why the answer is what it is, where that can be told.
    own: bool = False  # Whether the formulation is the user's, which has no multiplier for each row.
    given: tuple[str, ...] = ()  # In an audit, which of the weights, intercept and multipliers are the user's own.

    @classmethod
    def of(cls, task: Task, total_rows: int, main: Evidence, **more: Any) -> TaskResult:
        if "separability" in more:
            more["separability"] = uncentred(task, more["separability"])
        if main.certificate is not None and main.certificate.at_zero and task.plain and not more.get("own"):
            more["causes"] = more.get("causes") or (task.wording.at_zero,)
        return cls(
            main=main,
            loss=task.loss,
            rows=task.rows,
            y=task.y,
            signs=task.signs,
            bounds=task.bounds,
            total_rows=total_rows,
            linear=isinstance(task.gram, LinearGram),
            offset=0.0 if main.certificate is None else delivered_offset(task, main.certificate),
            displacement=task.displacement if task.loss.is_sphere else 0.0,
            **more,
        )

    @property
    def once(self) -> slice:
        """The part of the task's arrays in which each of the user's rows stands once."""
        return slice(len(self.rows) // self.loss.copies)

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
    def exact(self) -> Any:
        return self.main.exact

    @property
    def proved(self) -> ExactBounds | None:
        """The exact bounds, where they are about this result's own answer and not an audited one."""
        return self.exact if self.certificate is not None and not self.given else None

    @property
    def exact_optimum(self) -> ExactOptimum | None:
        """The same, where the optimum is rational."""
        return self.exact if hasattr(self.proved, "objective") else None

    @property
    def model_verdict(self) -> str:
        """For the floats that predict, which may miss the tolerance although the exact answer was proved."""
        if self.proved is None:
            return self.verdict
        checks = [check for check in self.main.checks if check.condition is Condition.PREDICTIONS]
        return verdict.of_margin([self.verdict], self.certificate, checks)

    @property
    def model_terms(self) -> tuple[Array, float]:
        assert self.certificate is not None
        return model_terms(self.loss, self.certificate, self.offset, self.displacement if self.linear else None)

    @property
    def objective(self) -> float:
        if self.certificate is None:
            return math.inf
        if self.proved is not None:
            return self.proved.value
        return self.certificate.lower if self.main.maximises else self.certificate.upper

    @property
    def gap(self) -> float:
        return math.inf if self.certificate is None else (self.proved or self.certificate).gap

    @property
    def weights(self) -> Array | None:
        """w, or the centre of a sphere, under the linear kernel."""
        if self.certificate is None or not self.linear:
            return None
        return self.certificate.weights + self.displacement if self.loss.is_sphere else self.certificate.weights

    @property
    def findings(self) -> dict[str, float]:
        found = self.certificate
        return {} if found is None else self.loss.findings(found.intercept, found.split, found.norm)

    @property
    def rho(self) -> float | None:
        return self.findings.get("rho")

    @property
    def epsilon(self) -> float | None:
        return self.findings.get("epsilon")

    @property
    def radius(self) -> float | None:
        return self.findings.get("radius")

    @property
    def decisions(self) -> Array | None:
        """The model's f, as it was certified, on ``rows[once]``."""
        return None if self.certificate is None else certified_decisions(self.loss, self.y, self.certificate)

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
        """For every input row, λ if it has a class and otherwise β. It is 0 for those that are not in this task."""
        if self.certificate is None or self.own:
            return None
        own = self.certificate.multipliers
        return np.bincount(self.rows, own if self.loss.kind is Kind.CLASSES else own * self.signs, self.total_rows)

    @property
    def constraint_multipliers(self) -> list[Array]:
        """The price of each added constraint, in its own shape. Those of any signs on weights come first, as one."""
        return [price.multiplier for price in self.main.prices]

    def _by_row(self, values: Array) -> Array:
        """A row that stands twice has the sum of two β, in the sum of two boxes."""
        return values if self.loss.copies == 1 else values.reshape(self.loss.copies, -1).sum(axis=0)

    @property
    def coefficients(self) -> Array:
        """β on ``rows[once]``."""
        assert self.certificate is not None
        return self._by_row(self.certificate.multipliers * self.signs)

    @property
    def box(self) -> tuple[Array, Array]:
        """The lowest and the highest β of ``rows[once]``."""
        low, high = self.loss.box(self.signs, self.bounds)
        return self._by_row(low), self._by_row(high)

    @property
    def at_bound(self) -> Array:
        """Which of ``rows[once]`` are support vectors whose β is at an end of its box."""
        (low, high), own = self.box, self.coefficients
        return (own != 0) & ((own <= low) | (own >= high))

    @property
    def support(self) -> Array | None:
        return None if self.certificate is None or self.own else self.rows[self.once][self.coefficients != 0]

    @property
    def margin(self) -> float | None:
        """The distance from a classifier's boundary to its margins."""
        if self.certificate is None or self.loss.kind is not Kind.CLASSES:
            return None
        return self.findings.get("rho", 1.0) / self.certificate.norm if self.certificate.norm else math.inf

    @property
    def margin_level(self) -> float:
        """A classifier's |f| on its margins."""
        assert self.certificate is not None
        return self.findings.get("rho", 1.0) * self.loss.decision_scale(self.certificate.split)

    @property
    def errors(self) -> int:
        """Training rows that are misclassified, or that are outliers."""
        assert self.certificate is not None
        if self.loss.kind is Kind.CLASSES:
            return int(np.count_nonzero(self.certificate.margins <= 0))
        return int(np.count_nonzero(certified_decisions(self.loss, self.y, self.certificate) < 0))

    @property
    def rmse(self) -> float:
        """The root of a regression's mean squared error, over the weighted training rows."""
        return math.sqrt(np.average((self.y[self.once] - self.decisions) ** 2, weights=self.bounds[self.once]))

    @property
    def separable(self) -> bool | None:
        return self.separability.separable


# Stands for every task that the time limit left no time to begin. In the model, such a task has f = 0.
UNREACHED = TaskResult(
    Evidence(verdict=verdict.of_margin([], None)),
    loss=LOSSES[HINGE],
    rows=np.zeros(0, dtype=int),
    y=np.zeros(0),
    signs=np.zeros(0),
    bounds=np.zeros(0),
    total_rows=0,
    linear=False,
    offset=0.0,
    causes=("The time limit was reached before every task had been begun.",),
)

_OF_ONE_TASK = {
    *("certificate", "runs", "objective", "weights", "intercept", "intercept_interval", "multipliers", "support"),
    *("separable", "separability", "differences", "causes", "hard", "given", "exact"),
    *("rho", "epsilon", "radius", "constraint_multipliers"),
}


@dataclass(frozen=True, eq=False)
class Summary:
    """What an estimator needs of all the tasks. Where they were solved together, it spares writing each one out."""

    verdict: str
    gap: float
    objective: float  # Summed.
    rounds: Array
    support: SupportVectors


@dataclass(frozen=True, eq=False, repr=False)
class Result(Displayed):
    """The answer of ``solve``, ``verify``, ``compare`` or ``audit``.

    Where there is one task, its attributes, such as ``objective``, ``weights`` and ``runs``, are the result's own.
    """

    kind = "fit"
    command: str
    problem: Problem
    tasks: Sequence[TaskResult]
    tol: float
    seconds: float
    delivered: Model | None = None  # What the certificates are about; see ``model``.
    extras: Mapping[str, Any] = field(default_factory=dict)  # "test", "ridge" and "saved", where asked for.
    calibrates: bool = False  # Whether probabilities were asked for.
    together: Summary | None = None

    @cached_property
    def verdict(self) -> str:
        return self.together.verdict if self.together else worst_verdict(task.verdict for task in self.tasks)

    @cached_property
    def gap(self) -> float:
        """The worst task's."""
        return self.together.gap if self.together else max(task.gap for task in self.tasks)

    @cached_property
    def cautions(self) -> tuple[str, ...]:
        """Signs that the model is of little use, however optimal it is."""
        test = self.extras.get("test")
        return cautions_on(self) + (() if test is None else caution_on_test(self, test))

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

    def rows(self) -> RowTable:
        """Each row's label, margin, slack, multipliers, their products and its role, in each task."""
        problem, answered = self.problem, {at: task for at, task in enumerate(self.tasks) if task.certificate}
        if not answered:
            raise InputError("There is no solution, and so no table of rows.")
        if problem.formulation is not None:
            raise InputError("Your own formulation has no table of rows; see its constraint_multipliers.")
        labels = problem.labels
        tables = [columns_of(task, labels) for task in answered.values()]
        names = max(tables, key=len)  # Only a task with several optima says which of them use a row.
        columns = {
            name: np.concatenate([table.get(name, np.full(len(table["row"]), None)) for table in tables])
            for name in names
        }
        if len(self.tasks) > 1:
            columns = {"task": np.repeat(list(answered), [len(table["row"]) for table in tables])} | columns
        return RowTable(columns, problem.loss.wording(hard=False).symbol)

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
        if task.main.shown:
            raise InputError(f"There is no model: the problem is {task.main.shown}.")
        messages = [run.message for run in task.runs if run.message]
        raise InputError(" ".join(["There is no model: no solver returned a usable point.", *messages[:1]]))
