"""A claim in the terms of one task. The function that it stands for stays the same."""

import math
from dataclasses import dataclass, replace
from typing import Any

import numpy as np

from cvxsvm.arrays import Array
from cvxsvm.auditing.claims import Claim
from cvxsvm.data.gram import ROUNDING, LinearGram
from cvxsvm.data.kernels import Precomputed
from cvxsvm.data.matrices import dense, take_rows
from cvxsvm.errors import InputError
from cvxsvm.losses import Kind
from cvxsvm.model import Model
from cvxsvm.problem import Problem
from cvxsvm.rewrites.grouping import Grouping
from cvxsvm.solution import Solution
from cvxsvm.task import Task
from cvxsvm.workflows.delivery import model_for


@dataclass(frozen=True, eq=False)
class Answer:
    solution: Solution  # Its intercept or split is NaN where the claim leaves that open.
    multipliers: Array | None  # The claim's own, whether or not they are part of the answer.
    predictor: Model | None = None  # With a kernel model's own vectors, which a file may have rounded.


def check_shapes(claim: Claim, problem: Problem) -> None:
    rows, width = problem.X.shape
    if claim.multipliers is not None:
        if claim.multipliers.shape[1] != rows:
            raise InputError(f"There are {rows:,} rows but {claim.multipliers.shape[1]:,} multipliers.")
        if len(idle := np.flatnonzero((claim.multipliers[0] != 0) & (problem.costs == 0))):
            raise InputError(f"Row {idle[0]} has the weight 0 and takes no part, but its multiplier is not 0.")
    if claim.weights is not None:
        if not problem.linear:
            raise InputError("Weights w exist under the linear kernel only; give the multipliers.")
        count = claim.weights.shape[1]
        if count > width or (claim.model is None and count < width):
            raise InputError(f"The data have {width:,} columns but there are {count:,} weights.")


def typed_answer(claim: Claim, task: Task) -> Answer:
    """Plain arrays, which are on the textbook's scale, as a result's own are."""
    signed = None
    if claim.multipliers is not None:
        given = claim.multipliers[0, task.rows]
        signed = given * task.signs if task.loss.kind is Kind.CLASSES else _on_each_side(task, given)
    multipliers, intercept = None if signed is None else task.multipliers(signed), math.nan
    if claim.weights is not None:
        weights = claim.weights[0] - task.displacement
    else:
        assert signed is not None
        weights = _expansion(task, signed)
    if claim.intercepts is not None:
        intercept = claim.intercepts[0] - task.users_intercept(weights, 0.0)
    return Answer(Solution(weights, intercept, multipliers, claim.objective, split=math.nan), multipliers)


def _on_each_side(task: Task, signed: Array) -> Array:
    """Where rows stand twice, a row's β goes to the side that has its sign."""
    if task.loss.copies == 1:
        return signed
    sides = task.signs * np.maximum(task.signs * signed, 0)
    if not task.loss.has_totals:
        return sides
    # A tube of no width leaves part of CνS unused. It lies on both sides of some rows, where it cancels.
    spare, room = task.sums.totals[0] - sides[task.signs > 0].sum(), np.maximum(task.bounds - np.abs(signed), 0)
    return sides + task.signs * room * (2 * spare / room.sum()) if spare > 0 and room.any() else sides


def _expansion(task: Task, signed: Array) -> Array:
    """Σβᵢφᵢ. It is summed on the centred rows, where less cancels."""
    if not isinstance(task.gram, LinearGram):
        return signed
    imbalance = float(signed.sum() - task.sums.totals.sum())
    is_rounding = abs(imbalance) <= ROUNDING * np.abs(signed).sum()
    return task.gram.combine(signed) + (0.0 if is_rounding else imbalance) * task.gram.centre


def fitted_model(claim: Claim, problem: Problem, support: Array | None) -> Model:
    """The claim as a model of the problem's rows."""
    assert claim.intercepts is not None
    parts: dict[str, Any] = {"vector_classes": claim.vector_classes, "coefficients": claim.coefficients}
    if claim.weights is not None:
        parts = {"weights": np.pad(claim.weights, ((0, 0), (0, problem.X.shape[1] - claim.weights.shape[1])))}
    elif claim.vectors is not None:
        parts["vectors"] = claim.vectors
    else:
        assert support is not None
        precomputed = isinstance(problem.kernel, Precomputed)
        parts["vectors"] = support[:, None].astype(float) if precomputed else take_rows(problem.X, support)
    return model_for(problem, claim.intercepts, parts)


def fitted_answer(claim: Claim, model: Model, support: Array | None, task: Task, number: int) -> Answer:
    """A fitted model's multipliers are only its way of writing w, and no part of the answer."""
    signed = None
    if claim.coefficients is not None and support is not None:
        by_row = np.bincount(support, dense(claim.coefficients[[number]])[0], task.rows.max() + 1)[task.rows]
        twins = Grouping.of_twins(task)  # Equal rows cannot be told apart, so they share.
        signed = twins.shared(twins.summed(_on_each_side(task, by_row)))
    weights = signed if model.weights is None else model.weights[number]
    assert weights is not None
    if task.loss.is_sphere and model.weights is not None:  # Its centre, and the square of its radius.
        weights = weights - task.displacement
        return Answer(Solution(weights, (model.intercepts[number] - weights @ weights) / 2, None), None)
    intercept = model.intercepts[number] + task.gram.offset(weights)
    factor, split = 1 / task.loss.decision_scale(0.0), math.nan
    if task.loss.kind is Kind.CLASSES and task.loss.has_totals:
        factor = _best_rho(task, weights, intercept)
        split = -factor
    predictor = None
    if model.weights is None and weights.any() and not (task.gram.mended or isinstance(model.kernel, Precomputed)):
        own = model.of_task(number)
        assert own.coefficients is not None
        predictor = replace(own, coefficients=factor * own.coefficients)
    # Elsewhere equal rows may differ in y, or the scale of the multipliers is our own choice.
    multipliers = task.multipliers(signed) if signed is not None and task.loss.has_margins else None
    return Answer(Solution(factor * weights, factor * intercept, None, split=split), multipliers, predictor)


def _best_rho(task: Task, weights: Array, intercept: float) -> float:
    """A ν-SVM's model is f/ρ, and holds no ρ. Its objective is ½ρ²‖w‖² − ρ(νS − Σsᵢξᵢ), so take the ρ that is best."""
    measures = task.gram.measure(weights, np.zeros(len(task)), math.inf)
    slacks = np.maximum(1 - task.signs * (measures.scores + intercept), 0)
    gain = float(np.abs(task.sums.totals).sum() - task.bounds @ slacks)
    # Without a gain the best is ρ = 0, which would hide the model. Any other ρ shows as well that it is wrong.
    return abs(gain) / measures.primal if gain and measures.primal > 0 else 1.0
