"""The user's problem: data, kernel, loss and C, checked once and split into tasks."""

import copy
import math
from collections.abc import Callable, Iterator, Sequence
from dataclasses import dataclass, replace
from decimal import ROUND_FLOOR, Context
from functools import partial
from pathlib import Path
from typing import Any

import numpy as np
from scipy import sparse

from cvxsvm.arrays import Array, Matrix, freeze
from cvxsvm.constraints import LinearConstraints, sign_constraints
from cvxsvm.data.dataset import Dataset, check_names
from cvxsvm.data.examples import Examples, for_training
from cvxsvm.data.gram import ROUNDING, Gram, gram_of
from cvxsvm.data.kernels import Columns, Function, Kernel, Linear, Precomputed, Weighted, as_kernel
from cvxsvm.data.labels import Labels, checked_targets, encode_labels, row_weights
from cvxsvm.data.matrices import as_matrix
from cvxsvm.data.objects import under_function
from cvxsvm.data.preparation import Input, Preparation
from cvxsvm.errors import InputError, NuOutOfRange
from cvxsvm.losses import Kind, Loss, as_loss
from cvxsvm.losses.suitability import check_formulation, check_options, checked_norm
from cvxsvm.multiclass import REST, STRATEGIES, pairings
from cvxsvm.options import DEFAULT_MEMORY, MEGABYTE, positive
from cvxsvm.task import Task

# Products of bounds, data and multipliers must stay within float64.
_BOUND_RANGE = 1e-50, 1e50
_NU_DIGITS = 4  # Of a limit on ν in a message, rounded so that it works as shown.
# The arguments that are attributes of the same name.
_KEPT_AS_GIVEN = (
    *("y", "C", "loss", "intercept", "norm", "multiclass", "memory", "feature_names", "origin"),
    *("formulation", "constraints", "penalty"),
)


@dataclass(frozen=True, eq=False)
class Origin:
    """Where a problem's rows came from, if from a file."""

    examples: Examples
    notes: tuple[str, ...] = ()
    answer: dict[str, Any] | None = None  # What a problem file says the answer is.
    paths: tuple[Path, ...] = ()


class Problem:
    """An SVM to solve: minimise ½‖w‖² + Σ Cᵢξᵢ, where Cᵢ is C times row i's sample and class weights.

    ``X`` is dense or sparse, and ``y`` holds any labels; the later of two in sorted order is the positive class.
    ``kernel`` is a Kernel, an expression, a function of two matrices, or ``"precomputed"``. ``gamma``, ``degree`` and
    ``coef0`` fill in what it leaves out. ``C=inf`` is the hard margin. ``memory`` is the budget in megabytes.

    ``loss`` names another model, or is a ``Loss``. ``epsilon`` (default 0.1), ``nu`` (0.5) and ``quantile`` (0.5) are
    options of the losses that have them. For regression ``y`` holds numbers, and for outliers it is not used.
    ``intercept=False`` holds b at 0.

    ``norm="l1"`` puts ‖w‖₁ in place of ½‖w‖², which sets weights to 0. ``formulation`` is a function of the data that
    returns a ``cvxpy.Problem``, and replaces the whole objective.

    ``constraints`` and ``penalty`` are functions of the named variables that return CVXPY constraints and a convex
    expression. ``nonnegative`` and ``nonpositive`` fix the signs of w on some columns, or on "all".

    The problem keeps its own copy of ``X``. ``copy_rows=False`` saves that memory, if ``X`` will not be changed.
    """

    def __init__(
        self,
        X: Any,
        y: Any = None,
        kernel: Any = "linear",
        C: float = 1.0,
        *,
        loss: str | Loss = "hinge",
        epsilon: float | None = None,
        nu: float | None = None,
        quantile: float | None = None,
        intercept: bool = True,
        norm: str = "l2",
        gamma: float | str = "scale",
        degree: int = 3,
        coef0: float = 0.0,
        sample_weight: Any = None,
        class_weight: Any = None,
        multiclass: str = "ovo",
        constraints: Callable[[Any], Any] | None = None,
        penalty: Callable[[Any], Any] | None = None,
        formulation: Callable[[Any], Any] | None = None,
        nonnegative: Any = None,
        nonpositive: Any = None,
        memory: float = DEFAULT_MEMORY,
        feature_names: Sequence[str] | None = None,
        origin: Origin | None = None,
        copy_rows: bool = True,
    ) -> None:
        if multiclass not in STRATEGIES:
            raise InputError(f"multiclass must be 'ovo' or 'ovr', not {multiclass!r}.")
        self.loss, self.intercept = as_loss(loss, epsilon=epsilon, nu=nu, quantile=quantile), bool(intercept)
        if constraints is not None:
            self.loss = self.loss.for_constraints()
        check_options(self.loss, intercept, class_weight, multiclass)
        X, kernel = under_function(X, as_kernel(kernel), int(positive("The memory budget", memory) * MEGABYTE))
        names = getattr(X, "columns", None) if feature_names is None else feature_names
        self.X = as_matrix(X, copy=copy_rows)
        if not sparse.issparse(self.X):
            self.X = self.X.view()
            freeze(self.X)
        self.y, (self.classes, self.codes) = _targets(y, self.X.shape[0], self.loss)
        self.sample_weights, self.class_weights = row_weights(self.classes, self.codes, sample_weight, class_weight)
        self.classes = self.classes.copy()  # A model will make them read-only.
        self.costs = self.sample_weights * (self.class_weights[self.codes] if class_weight is not None else 1.0)
        self.multiclass, self.origin, self.memory = multiclass, origin, float(memory)
        self.pairs = pairings(self._present_classes() if self.loss.kind is Kind.CLASSES else np.arange(2), multiclass)
        self.C = self._checked(C)
        if nu is not None:  # The default may yet give way to a path or a search.
            self.check_nu()
        self.feature_names = None if names is None else tuple(map(str, names))
        if feature_names is None and names is not None:  # A model would not know which of the two to read.
            check_names(self.feature_names or (), "X")
        self.kernel: Kernel = kernel.filled(self.X, self.sample_weights, gamma, degree, coef0)
        self._target = name if isinstance(name := getattr(y, "name", None), str) else None
        self._given: dict[str, Any] = {"kernel": kernel, "gamma": gamma, "degree": degree, "coef0": coef0}
        # Folds are built from these later, when the caller may have changed them.
        nonnegative, nonpositive, class_weight = map(_own_copy, (nonnegative, nonpositive, class_weight))
        self._given |= {"class_weight": class_weight, "nonnegative": nonnegative, "nonpositive": nonpositive}
        self.constraints, self.penalty, self.formulation = constraints, penalty, formulation
        self.norm = checked_norm(norm, self.loss, linear=self.linear)
        self.sign_constraints = self._checked_additions(nonnegative, nonpositive)
        if formulation is not None:
            check_formulation(formulation, self.loss, changed=self.has_additions or self.norm != "l2")
        # Centring needs a free b. Only the linear kernel's allows for additions that tie b down, or for a sphere.
        free = self.intercept and self.loss.sums_to_zero
        self.gram = self._gram(centred=(free or self.loss.is_sphere) if self.linear else free and self.plain)

    def _present_classes(self) -> Any:
        present = np.flatnonzero(np.bincount(self.codes, self.costs))
        if len(present) < 2:
            label = repr(self.classes[present].tolist()[0]) if len(present) else "none"
            found = "The data have only one class" if len(self.classes) == 1 else "At most one class has any weight"
            target = self.origin and self.origin.examples.preparation.layout and self.origin.examples.preparation.target
            where = f" The target is {target!r}; --target names another." if target else ""
            raise InputError(f"{found} ({label}); an SVM needs at least two classes.{where}")
        return present

    def _checked(self, C: Any) -> float:
        C = positive("C", C, infinite=True)
        if C != 1 and not self.loss.takes_C:
            raise InputError(f"The {self.loss.name} loss has no C; its nu sets how many rows may have a loss.")
        if C == math.inf and not self.loss.has_hard_margin:
            raise InputError(f"The {self.loss.name} loss needs a finite C; only the hinge has a hard margin.")
        least, most = C * float(self.costs[self.costs > 0].min()), C * float(self.costs.max())
        if C < math.inf and not _BOUND_RANGE[0] <= least <= most <= _BOUND_RANGE[1]:
            raise InputError("C times each row's weight must lie between {:g} and {:g}.".format(*_BOUND_RANGE))
        return C

    def largest_nu(self, costs: Array | None = None) -> float:
        """The largest ν that every task can meet, with the rows' own weights or with those ``costs``."""
        totals = np.bincount(self.codes, self.costs if costs is None else costs, max(len(self.classes), 2))
        negative, positive_class = self.pairs.T
        others = np.where(negative == REST, totals.sum() - totals[positive_class], totals[negative])
        return self.loss.largest_nu(others, totals[positive_class])

    def check_nu(self) -> None:
        if self.loss.has_totals and not allows(largest := self.largest_nu(), nu := self.loss.options["nu"]):
            shown = Context(prec=_NU_DIGITS, rounding=ROUND_FLOOR).create_decimal(largest * (1 + ROUNDING))
            raise NuOutOfRange(
                f"nu = {nu:g} is infeasible, as it needs a share of nu/2 in each class of a task; "
                f"choose one above 0 and at most {float(shown):g}."
            )

    def _checked_additions(self, nonnegative: Any, nonpositive: Any) -> LinearConstraints | None:
        for name, function in (("constraints", self.constraints), ("penalty", self.penalty)):
            if function is not None and not callable(function):
                raise InputError(f"{name} must be a function of the variables, such as lambda v: ... v.w ...")
        signed = ((nonnegative, 1.0), (nonpositive, -1.0))
        constraints = LinearConstraints.joined(
            [sign_constraints(*each, self.feature_names, self.X.shape[1]) for each in signed]
        )
        if self.loss.is_sphere and not (constraints is self.constraints is self.penalty is None):
            raise InputError(f"The {self.loss.name} loss takes no added constraints or penalty.")
        if constraints is not None and not self.linear:
            raise InputError("Signs can be put on w under the linear kernel only.")
        return constraints

    @property
    def linear(self) -> bool:
        return isinstance(self.kernel, Linear)

    @property
    def vouched(self) -> bool:
        """Whether the lower bounds rest on the user's word that the matrix is a kernel."""
        return isinstance(self.kernel, Precomputed) and bool(self.kernel.vouched)

    @property
    def plain(self) -> bool:
        """Whether it is its loss's usual problem, which the native engine can solve."""
        return not self.has_additions and self.norm == "l2" and self.formulation is None

    @property
    def has_additions(self) -> bool:
        return not (self.constraints is self.penalty is self.sign_constraints is None)

    @property
    def names_columns(self) -> bool:
        """Whether a kernel, a constraint or the user's code may depend on where each feature stands."""
        by_position = any(isinstance(part, Columns | Function | Weighted) for part in self.kernel.walk())
        return by_position or self.has_additions or self.formulation is not None

    def _gram(self, centred: bool) -> Gram:
        return gram_of(self.X, self.kernel, int(self.memory * MEGABYTE), centred=centred)

    @property
    def preparation(self) -> Preparation:
        if self.origin is not None:
            return self.origin.examples.preparation
        if self.feature_names is None:
            return Preparation(self.X.shape[1])
        means = (self.X.T @ self.sample_weights / self.sample_weights.sum()).tolist()
        inputs = tuple(Input(name, fill=mean) for name, mean in zip(self.feature_names, means))
        return Preparation(self.X.shape[1], inputs, named=True, target=self._target)

    @property
    def largest_task(self) -> int:
        counts = np.sort(np.bincount(self.codes[self.costs > 0]))
        return int(counts.sum() if self.pairs[0, 0] == REST else counts[-2:].sum())

    def at(self, value: float) -> Problem:
        """The same data and kernel at another C, or at another ν if the loss has no C."""
        other = copy.copy(self)
        if self.loss.takes_C:
            other.C = self._checked(value)
        else:
            other.loss = self.loss.with_nu(value)
            other.check_nu()
        return other

    def rebuilt(self, **changes: Any) -> Problem:
        """This problem with some of its arguments changed, and whatever was learned from them learned again."""
        arguments = {"X": self.X, "sample_weight": self.sample_weights}
        arguments |= {name: getattr(self, name) for name in _KEPT_AS_GIVEN} | self._given | changes
        other = Problem(**arguments, copy_rows=False)
        other._target = self._target
        return other

    def on_rows(self, rows: Array) -> Problem:
        """This problem on some of its rows, as they were prepared."""
        own: dict[str, Any] = {"y": self.y_of(rows), "sample_weight": self.sample_weights[rows], "origin": None}
        kernel = Precomputed(vouched=self.vouched) if isinstance(self.kernel, Precomputed) else self._given["kernel"]
        if self.formulation is not None:
            own["formulation"] = partial(_with_row_numbers, self.formulation, rows)
        return self.rebuilt(X=self.rows_against(rows, rows), kernel=kernel, **own)

    @property
    def groups(self) -> Array | None:
        """A number for each row's subject, if its file named a column of them."""
        return None if self.origin is None else self.origin.examples.groups

    @property
    def balances_classes(self) -> bool:
        return isinstance(self._given["class_weight"], str)

    @property
    def gamma_is_open(self) -> bool:
        """Whether the kernel as given leaves γ out somewhere."""
        return any(getattr(part, "gamma", 0) is None for part in self._given["kernel"].walk())

    @property
    def gamma_is_learned(self) -> bool:
        return self.gamma_is_open and self._given["gamma"] == "scale"

    def scaled(self, scale: str) -> Problem:
        """This problem on scaled columns. Its model keeps the scaling, and a search learns it in each fold."""
        if scale == "none":
            return self
        examples = for_training(Dataset("X", (), self.X, False), Kind.OUTLIERS, scale=scale)
        named = replace(self.preparation, scale=scale)  # The model must still find its columns by name.
        examples = replace(examples, preparation=named).learned_on(self.sample_weights)
        return self.rebuilt(X=examples.features()[0], origin=Origin(examples))

    def rows_against(self, rows: Array, training: Array) -> Matrix:
        """``rows`` as input to a model of the rows ``training``. Of a precomputed kernel, only their columns."""
        return self.X[rows][:, training] if isinstance(self.kernel, Precomputed) else self.X[rows]

    def fold_costs(self, counts: Array) -> Array:
        """Each row's weight when it is used ``counts`` times."""
        class_weight = self._given["class_weight"]
        weights, factors = row_weights(self.classes, self.codes, self.sample_weights * counts, class_weight)
        return weights if class_weight is None else weights * factors[self.codes]

    @property
    def labels(self) -> Array:
        """Each row's class or number, or None where the loss takes no y."""
        if isinstance(self.y, Labels):
            return self.classes[self.codes]
        return np.full(len(self.codes), None) if self.y is None else self.y

    def y_of(self, rows: Array) -> Any:
        """``y`` for a problem on some of the rows."""
        if isinstance(self.y, Labels):
            return Labels(self.classes, self.codes[rows])
        return None if self.y is None else self.y[rows]

    def uncentred(self) -> Problem:
        """The same problem on the rows as given, so that its variables are the user's own w and b."""
        other = copy.copy(self)
        if self.gram.centre is not None and self.gram.centre.any() and not self.kernel.stationary:
            other.gram = self._gram(centred=False)
        return other

    def rows_of(self, number: int, costs: Array | None = None) -> Array:
        """Those that take part in that task."""
        (negative, positive_class), taking_part = self.pairs[number], (self.costs if costs is None else costs) > 0
        if negative != REST and len(self.pairs) > 1:
            taking_part &= (self.codes == negative) | (self.codes == positive_class)
        return taking_part.nonzero()[0]

    def task(self, number: int | None = None, *, costs: Array | None = None) -> Task:
        """One of the two-class tasks, in the order of ``pairs``. With two classes, or none, there is only one.

        ``costs`` stand in for the rows' own weights. Either way, a row of weight 0 is left out.
        """
        costs = self.costs if costs is None else costs
        if number is None and len(self.pairs) > 1:
            raise InputError(
                f"This problem has {len(self.classes)} classes and so {len(self.pairs)} two-class tasks; "
                "choose one, as in problem.task(0)."
            )
        rows, positive_class = self.rows_of(number or 0, costs), self.pairs[number or 0, 1]
        gram = self.gram if len(rows) == len(self.codes) else self.gram.subset(rows)
        if isinstance(self.y, Labels):
            y = np.where(self.codes[rows] == positive_class, 1.0, -1.0)
        else:
            y = np.zeros(len(rows)) if self.y is None else self.y[rows]
        task = self.loss.task(gram, y, costs=costs[rows], C=self.C, rows=rows, intercept=self.intercept)
        if self.plain:
            return task
        signs = self.sign_constraints
        return replace(task, constraints=signs, sign_count=len(signs or ()), l1=self.norm == "l1")

    def __repr__(self) -> str:
        rows, columns = self.X.shape
        parts = [f"{rows:,} × {columns:,}"]
        parts += [f"{len(self.classes)} classes"] if self.loss.kind is Kind.CLASSES else []
        parts += [f"loss={self.loss}"] if not self.loss.has_hard_margin else []
        parts += ["norm=l1"] if self.norm == "l1" else []
        parts += [f"kernel={self.kernel}", f"C={self.C:g}"] if self.loss.takes_C else [f"kernel={self.kernel}"]
        return f"Problem({', '.join(parts)})"


def check_is_problem(given: Any) -> None:
    if not isinstance(given, Problem):
        raise InputError(
            "The first argument must be a Problem, from cvxsvm.Problem(X, y) or cvxsvm.load_problem(file)."
        )


def allows(largest_nu: float, nu: float) -> bool:
    """The largest ν is itself allowed, however it was rounded."""
    return nu <= largest_nu * (1 + ROUNDING)


def _own_copy(given: Any) -> Any:
    return list(given) if isinstance(given, Iterator) else copy.copy(given)


def _with_row_numbers(formulation: Callable[[Any], Any], rows: Array, data: Any) -> Any:
    """In a fold, ``data.rows`` must still point into the whole data."""
    return formulation(replace(data, rows=rows[data.rows]))


def _targets(y: Any, rows: int, loss: Loss) -> tuple[Labels | Array | None, Labels]:
    """The checked y, and the classes that a model predicts, with each row's own."""
    if loss.kind is Kind.CLASSES:
        labels = encode_labels(y, rows)
        return labels, labels
    if loss.kind is Kind.OUTLIERS:
        return None, Labels(np.array([-1, 1]), np.ones(rows, dtype=int))
    return checked_targets(y, rows, loss.name), Labels(np.zeros(0), np.zeros(rows, dtype=int))
