"""The user's linear constraints Aw + ab ≤ h in the certificate.

With multipliers ν the dual vector is Σλᵢyᵢφᵢ − Aᵀν, the balance becomes Σλᵢyᵢ = a·ν, and D loses h·ν.
"""

import math
from dataclasses import dataclass, replace

import numpy as np

from cvxsvm.arrays import Array
from cvxsvm.data.gram import ROUNDING, LinearGram
from cvxsvm.data.matrices import dense
from cvxsvm.sums import Sums
from cvxsvm.task import Task
from cvxsvm.verifier.check import Check, Condition

_BREACH_SHARE = 0.1  # Of the tolerance. A breach lowers the objective, so it must stay well below the gap.

_CANCELLING = 16  # Multipliers that cancel further than this, beside β, excuse no more imbalance.


@dataclass(frozen=True, eq=False)
class Terms:
    sums: Sums  # What β must meet.
    multipliers: Array | None = None  # ν, made feasible.
    shift: Array | None = None
    price: float = 0.0


def feasible_dual(task: Task, coefficients: Array, nu: Array | None) -> tuple[Array, Terms]:
    """A solver's β and ν, moved until they give a bound."""
    terms = dual_terms(task, nu)
    coefficients = terms.sums.balanced(coefficients, *task.box)
    if task.constraints is None or terms.multipliers is None:
        return coefficients, terms
    slopes, nu = task.constraints.slopes, terms.multipliers
    off = terms.sums.of(coefficients) - terms.sums.totals
    if not off.any() or not (size := np.abs(slopes) @ np.abs(nu)):
        return coefficients, terms
    # Where every β is at an end of its box, only ν can restore the balance. The groups share a·ν evenly.
    missing = float(off[np.abs(off).argmax()]) * len(off)
    terms = dual_terms(task, nu + missing * np.sign(slopes) * np.abs(nu) / size)
    coefficients = terms.sums.balanced(coefficients, *task.box)
    reached = terms.sums.of(coefficients)
    rounding = 4 * ROUNDING * min(size, _CANCELLING * np.abs(coefficients).sum())
    if (np.abs(reached - terms.sums.totals) <= rounding).all():  # The totals themselves are known no better.
        terms = replace(terms, sums=Sums(reached, task.sums.groups))
    return coefficients, terms


def dual_terms(task: Task, nu: Array | None) -> Terms:
    if (constraints := task.constraints) is None:
        return Terms(task.sums)
    nu = np.zeros(len(constraints)) if nu is None else np.where(constraints.equal, nu, np.maximum(nu, 0))
    price = constraints.levels @ nu + ROUNDING * (np.abs(constraints.levels) @ np.abs(nu))
    # b is the mean of the groups' intercepts, so they share a·ν evenly.
    sums = Sums(task.sums.totals + constraints.slopes @ nu / max(len(task.sums), 1), task.sums.groups)
    return Terms(sums, nu, -(constraints.normals.T @ nu), float(price))


def within_bounds(task: Task, weights: Array, tol: float) -> Array:
    """w with each bound on a single weight met exactly, where it is missed only by a solver's tolerance."""
    if (constraints := task.constraints) is None or not isinstance(task.gram, LinearGram):
        return weights
    single = np.flatnonzero((np.diff(constraints.normals.indptr) == 1) & (constraints.slopes == 0))
    at = constraints.normals.indptr[single]
    columns, factors, equal = constraints.normals.indices[at], constraints.normals.data[at], constraints.equal[single]
    edges, moved = constraints.levels[single] / factors + 0.0, weights.copy()
    np.minimum.at(moved, columns[(factors > 0) | equal], edges[(factors > 0) | equal])
    np.maximum.at(moved, columns[(factors < 0) | equal], edges[(factors < 0) | equal])
    if tol == math.inf or np.array_equal(moved, weights):
        return moved
    return np.where(np.abs(moved - weights) <= tol * _units(task.gram, weights), moved, weights)


def _units(gram: LinearGram, weights: Array) -> Array:
    """The size of each weight, or if that is less, the change in it that moves some margin by 1."""
    largest = dense(abs(gram.X).max(axis=0)).ravel()
    return np.abs(weights) + 1 / np.where(largest > 0, largest, 1.0)


def excesses(task: Task, weights: Array, scores: Array, intercept: float) -> tuple[Array, Array]:
    """Aw + ab − h for each constraint, and the scale on which to judge it."""
    constraints, gram = task.constraints, task.gram
    assert constraints is not None
    paired, units = (weights, _units(gram, weights)) if isinstance(gram, LinearGram) else (scores, np.abs(scores) + 1)
    slopes, levels = np.abs(constraints.slopes), np.abs(constraints.levels)
    sizes = abs(constraints.normals) @ units + slopes * (abs(intercept) + 1) + levels
    if isinstance(gram, LinearGram) and gram.centre.any():  # Centring must not loosen a constraint on b.
        sizes = np.minimum(sizes, abs(constraints.centred(-gram.centre).normals) @ units + slopes + levels)
    excess = constraints.normals @ paired + constraints.slopes * intercept - constraints.levels
    return excess, np.where(sizes > 0, sizes, 1.0)


def allowed_intercepts(task: Task, excess: Array, intercept: float) -> tuple[float, float]:
    constraints = task.constraints
    assert constraints is not None
    room = np.where(constraints.equal, 0.0, np.maximum(-excess, 0)) / np.abs(constraints.slopes)
    if (constraints.equal & (constraints.slopes != 0)).any():
        return intercept, intercept
    below, above = (room[side].min(initial=np.inf) for side in (constraints.slopes < 0, constraints.slopes > 0))
    return intercept - below, intercept + above


def feasibility(task: Task, weights: Array, excess: Array, sizes: Array, tol: float) -> Check:
    """Bounds on single weights must hold exactly, and the other constraints nearly."""
    assert task.constraints is not None
    broken = float(np.maximum(np.where(task.constraints.equal, np.abs(excess), excess) / sizes, 0).max())
    if not np.array_equal(within_bounds(task, weights, math.inf), weights):
        broken = max(broken, tol)
    return Check(Condition.LINEAR_CONSTRAINTS, "Aw + ab ≤ h", broken, _BREACH_SHARE * tol)


def slackness(nu: Array, excess: Array, scale: float, tol: float) -> Check:
    return Check(Condition.SLACKNESS_NU, "νₖ(Aw + ab − h)ₖ = 0", float(np.abs(nu * excess).sum()) / scale, tol)
