"""The user's problem: data, kernel and C, checked once and split into two-class tasks."""

from __future__ import annotations

import copy
import math
from collections.abc import Callable, Sequence
from dataclasses import dataclass, replace
from pathlib import Path
from typing import Any

import numpy as np
from scipy import sparse

from cvxsvm.arrays import Array, Matrix, freeze
from cvxsvm.constraints import LinearConstraints, sign_constraints
from cvxsvm.data.dataset import Column, Dataset
from cvxsvm.data.examples import Examples, for_training
from cvxsvm.data.gram import Gram, gram_of
from cvxsvm.data.kernels import Kernel, Linear, Precomputed, as_kernel
from cvxsvm.data.labels import Labels, encode_labels, row_weights
from cvxsvm.data.matrices import as_matrix
from cvxsvm.data.preparation import Input, Preparation
from cvxsvm.errors import InputError
from cvxsvm.losses import Hinge, Loss
from cvxsvm.multiclass import REST, STRATEGIES, pairings
from cvxsvm.options import DEFAULT_MEMORY, MEGABYTE, positive
from cvxsvm.task import Task

# Products of bounds, data and multipliers must stay within float64.
_BOUND_RANGE = 1e-50, 1e50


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

    ``constraints`` and ``penalty`` are functions of the named variables that return CVXPY constraints and a convex
    expression. ``nonnegative`` and ``nonpositive`` fix the signs of w on some columns, or on "all".

    The problem keeps its own copy of ``X``. ``copy_rows=False`` saves that memory, if ``X`` will not be changed.
    """

    loss: Loss = Hinge()

    def __init__(
        self,
        X: Any,
        y: Any,
        kernel: Any = "linear",
        C: float = 1.0,
        *,
        gamma: float | str = "scale",
        degree: int = 3,
        coef0: float = 0.0,
        sample_weight: Any = None,
        class_weight: Any = None,
        multiclass: str = "ovo",
        constraints: Callable[[Any], Any] | None = None,
        penalty: Callable[[Any], Any] | None = None,
        nonnegative: Any = None,
        nonpositive: Any = None,
        memory: float = DEFAULT_MEMORY,
        feature_names: Sequence[str] | None = None,
        origin: Origin | None = None,
        copy_rows: bool = True,
    ) -> None:
        if multiclass not in STRATEGIES:
            raise InputError(f"multiclass must be 'ovo' or 'ovr', not {multiclass!r}.")
        names = getattr(X, "columns", None) if feature_names is None else feature_names
        self.X = as_matrix(X, copy=copy_rows)
        if not sparse.issparse(self.X):
            self.X = self.X.view()
            freeze(self.X)
        self.classes, self.codes = encode_labels(y, self.X.shape[0])
        self.sample_weights, self.class_weights = row_weights(self.classes, self.codes, sample_weight, class_weight)
        self.classes = self.classes.copy()  # A model will make them read-only.
        self.costs = self.sample_weights * self.class_weights[self.codes]
        self.multiclass, self.origin, self.memory = multiclass, origin, positive("The memory budget", memory)
        self.pairs = pairings(self._present_classes(), multiclass)
        self.C = self._checked(C)
        self.feature_names = None if names is None else tuple(map(str, names))
        self.kernel: Kernel = as_kernel(kernel).filled(self.X, self.sample_weights, gamma, degree, coef0)
        self._target = name if isinstance(name := getattr(y, "name", None), str) else None
        self._given: dict[str, Any] = {"kernel": as_kernel(kernel), "gamma": gamma, "degree": degree, "coef0": coef0}
        self._given |= {"class_weight": class_weight, "nonnegative": nonnegative, "nonpositive": nonpositive}
        self.constraints, self.penalty = constraints, penalty
        self.sign_constraints = self._checked_additions(nonnegative, nonpositive)
        # Additions may tie b down, and only the linear kernel's centring allows for that.
        self.gram = self._gram(centred=self.plain or isinstance(self.kernel, Linear))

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
        least, most = C * float(self.costs[self.costs > 0].min()), C * float(self.costs.max())
        if C < math.inf and not _BOUND_RANGE[0] <= least <= most <= _BOUND_RANGE[1]:
            raise InputError("C times each row's weight must lie between {:g} and {:g}.".format(*_BOUND_RANGE))
        return C

    def _checked_additions(self, nonnegative: Any, nonpositive: Any) -> LinearConstraints | None:
        for name, function in (("constraints", self.constraints), ("penalty", self.penalty)):
            if function is not None and not callable(function):
                raise InputError(f"{name} must be a function of the variables, such as lambda v: ... v.w ...")
        signed = ((nonnegative, 1.0), (nonpositive, -1.0))
        constraints = LinearConstraints.joined(
            [sign_constraints(*each, self.feature_names, self.X.shape[1]) for each in signed]
        )
        if constraints is not None and not isinstance(self.kernel, Linear):
            raise InputError("Signs can be put on w under the linear kernel only.")
        return constraints

    @property
    def plain(self) -> bool:
        """Whether the user added no constraint or penalty."""
        return self.constraints is None and self.penalty is None and self.sign_constraints is None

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

    def at(self, C: float) -> Problem:
        """The same data and kernel at another C."""
        other = copy.copy(self)
        other.C = self._checked(C)
        return other

    def rebuilt(self, **changes: Any) -> Problem:
        """This problem with some of its arguments changed, and whatever was learned from them learned again."""
        names = "C", "multiclass", "constraints", "penalty", "memory", "feature_names", "origin"
        arguments = {"X": self.X, "y": Labels(self.classes, self.codes), "sample_weight": self.sample_weights}
        arguments |= {name: getattr(self, name) for name in names} | self._given | changes
        other = Problem(**arguments, copy_rows=False)
        other._target = self._target
        return other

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
        dataset = Dataset("X", (Column("label", self.codes.astype(float)),), self.X, False)
        examples = for_training(dataset, scale=scale).learned_on(self.sample_weights)
        return self.rebuilt(X=examples.features()[0], origin=Origin(examples))

    def rows_against(self, rows: Array, training: Array) -> Matrix:
        """``rows`` as input to a model of the rows ``training``. Of a precomputed kernel, only their columns."""
        return self.X[rows][:, training] if isinstance(self.kernel, Precomputed) else self.X[rows]

    def fold_costs(self, counts: Array) -> Array:
        """Each row's weight when it is used ``counts`` times."""
        weights, factors = row_weights(
            self.classes, self.codes, self.sample_weights * counts, self._given["class_weight"]
        )
        return weights * factors[self.codes]

    def uncentred(self) -> Problem:
        """The same problem on the rows as given, so that its variables are the user's own w and b."""
        other = copy.copy(self)
        if self.gram.centre is not None and self.gram.centre.any() and not self.kernel.stationary:
            other.gram = self._gram(centred=False)
        return other

    def task(self, number: int | None = None, *, costs: Array | None = None) -> Task:
        """One of the two-class tasks, in the order of ``pairs``. With two classes there is only one.

        ``costs`` stand in for the rows' own weights. Either way, a row of weight 0 is left out.
        """
        costs = self.costs if costs is None else costs
        if number is None and len(self.pairs) > 1:
            raise InputError(
                f"This problem has {len(self.classes)} classes and so {len(self.pairs)} two-class tasks; "
                "choose one, as in problem.task(0)."
            )
        negative, positive_class = self.pairs[number or 0]
        taking_part = costs > 0
        if negative != REST and len(self.pairs) > 1:
            taking_part &= (self.codes == negative) | (self.codes == positive_class)
        rows = np.flatnonzero(taking_part)
        gram = self.gram if len(rows) == len(self.codes) else self.gram.subset(rows)
        y = np.where(self.codes[rows] == positive_class, 1.0, -1.0)
        task = self.loss.task(gram, y, costs=costs[rows], C=self.C, rows=rows)
        return task if self.sign_constraints is None else replace(task, constraints=self.sign_constraints)

    def __repr__(self) -> str:
        rows, columns = self.X.shape
        return f"Problem({rows:,} × {columns:,}, {len(self.classes)} classes, kernel={self.kernel}, C={self.C:g})"
