"""Why a model is not optimal. Each guess is tested: the model must be nearly optimal for the problem that it names."""

from dataclasses import replace
from functools import partial

import numpy as np
from scipy import sparse, special

from cvxsvm.arrays import FLOAT_BYTES, Array
from cvxsvm.data.gram import LinearGram
from cvxsvm.losses import Kind
from cvxsvm.options import Options
from cvxsvm.solution import Solution
from cvxsvm.solvers.native.engine import Native
from cvxsvm.task import Task
from cvxsvm.verifier import Certificate, Condition, certify_mended

_BEYOND_A_SOLVERS_ERROR = 1e-4  # A breach of a condition on λ that no loose tolerance explains.
# These choose the sentence that follows a verdict, and never the verdict.
_CLEARLY_WRONG = 1e-3  # A relative gap beyond what the usual default tolerances leave.
_EARLY_STOP = 0.05  # A larger gap is more likely another problem's optimum.
_LEFT_BY_A_REPAIR = 0.02  # Of the excess objective, once the suspected slip is undone.
_LOOSE_MATCH, _MATCH, _CLOSE_MATCH, _SURE_MATCH = 4, 20, 300, 1000  # How many times smaller the other problem's gap is.
_STATIONARY = 2e-4  # Of its terms' size: a smooth loss's gradient at its solver's default tolerance.
_SAME_INTERCEPT, _SAME_C = 0.01, 0.05  # Relative differences too small to be a slip.
_C_RANGE, _BISECTIONS = 1e4, 12  # On either side of the given C. They find another to half a percent.
_BISECTION_TOL, _REFERENCE_TOL = 1e-5, 1e-7  # Well below the gaps that are compared.


@np.errstate(all="ignore")
def likely_cause(
    task: Task, model: Certificate, optimum: Certificate, multipliers: Array | None, options: Options
) -> str | None:
    """``model`` is the audit's certificate, and ``multipliers`` the model's own λ, if it has any."""
    if Condition.PRIMAL_FEASIBILITY in model.missed:
        least = model.margins.min() + 0.0
        return f"It breaks the hard margin: its smallest margin is {least:.7g}, where each must be at least 1."
    own = None
    if multipliers is not None:
        own = certify_mended(task, Solution(model.weights, model.intercept, multipliers), options.tol)
    broken = {check.condition for check in own.checks if check.value > _BEYOND_A_SOLVERS_ERROR} if own else set()
    wording, hinge = task.wording, task.loss.has_hard_margin
    if Condition.STATIONARITY_B in broken:
        slip = "as when that constraint is left out or the intercept is penalised"
        return f"Its multipliers do not satisfy {'Σλy = 0' if hinge else wording.balance}, {slip}."
    if Condition.DUAL_FEASIBILITY in broken:
        where = "lie outside [0, C]" if hinge else f"break {wording.box}"
        return f"Some of its multipliers {where}: it was trained with another C, other weights or another loss."
    if Condition.NO_INTERCEPT in model.missed:
        return f"The problem has no intercept, but its b is {model.intercept:.6g}."
    if Condition.GAP not in model.missed:
        failures = ", ".join(model.failures)
        return f"Its w and b are optimal, but its {wording.symbol} is not theirs: it fails on {failures}."
    excess = model.upper - optimum.lower

    def explained_by(solution: Solution, intercept: str = "given") -> bool:
        upper = certify_mended(task, solution, options.tol, intercept=intercept).upper
        return upper - optimum.lower < _LEFT_BY_A_REPAIR * excess

    reversed_signs = model.solution.but(weights=-model.weights, intercept=-model.intercept)
    if task.loss.kind is Kind.CLASSES and explained_by(reversed_signs):
        return "Its signs are reversed: the positive class is the later one in sorted order."
    if explained_by(model.solution, "middle") and model.gap > _CLEARLY_WRONG:
        offset = task.gram.offset(model.weights)
        given, (low, high) = model.intercept - offset, np.array(model.intercept_interval) - offset
        room = _SAME_INTERCEPT * abs(given)
        hint = "; its sign is reversed" if low - room <= -given <= high + room else ""
        return f"w is right but b is wrong: b is {given:.6g}, and the best for this w is {(low + high) / 2:.6g}{hint}."
    if not task.hard and task.loss.takes_C:
        # A smaller C and a penalised intercept look alike, so a loose match for the second comes last.
        for test in (
            _another_loss,
            partial(_penalised_intercept, match=_CLOSE_MATCH),
            _class_weights,
            _another_C,
            _penalised_intercept,
        ):
            if not options.expired and (cause := test(task, model, own, options)):
                return cause
    return None


def stopped_early(task: Task, model: Certificate, multipliers: Array | None) -> str:
    """What is left to say of a solver's model when no cause fits."""
    if model.gap < _EARLY_STOP or multipliers is not None or task.loss.has_totals:
        return "It looks like an early stop: the right problem, left at a loose tolerance or an iteration limit."
    return (
        "No usual cause fits. Its solver may have stopped far from the optimum, or seen other data, scaling or weights."
    )


def _another_loss(task: Task, model: Certificate, own: Certificate | None, options: Options) -> str | None:
    """A smooth loss fixes λ from the margins, and then ½‖w − Σλyφ‖² is that problem's duality gap."""
    margins, slacks = model.margins, np.maximum(1 - model.margins, 0)
    losses = {
        "the squared hinge loss": (slacks**2, 2 * slacks),
        "the logistic loss": (np.logaddexp(0, -margins), special.expit(-margins)),
        "the square loss, as ridge regression does": ((1 - margins) ** 2, 2 * (1 - margins)),
    }
    for name, (loss, slope) in losses.items() if own is None and task.loss.has_hard_margin else ():
        coefficients = task.bounds * slope * task.signs
        gradient, length = task.gram.combine(coefficients), float(np.abs(coefficients) @ np.sqrt(task.gram.diagonal))
        if isinstance(task.gram, LinearGram):
            gradient = gradient + coefficients.sum() * task.gram.centre
        distance = float(np.linalg.norm(model.weights - gradient))
        gap = distance**2 / 2 / (model.norm**2 / 2 + task.bounds @ loss)
        if gap < model.gap / _SURE_MATCH or distance < _STATIONARY * length:
            return f"It minimises {name}, not the hinge loss."
    return None


def _penalised_intercept(
    task: Task, model: Certificate, own: Certificate | None, options: Options, match: float = _LOOSE_MATCH
) -> str | None:
    """Without an intercept, the weight of a column of ones is a penalised b."""
    if not isinstance(task.gram, LinearGram) or own is not None or not task.intercept or task.loss.has_totals:
        return None
    if FLOAT_BYTES * task.gram.original.size > options.memory:
        return None
    X, ones = task.gram.original, np.ones((task.gram.original.shape[0], 1))
    gram = LinearGram.of(
        sparse.hstack([X, ones], format="csr") if sparse.issparse(X) else np.hstack([X, ones]), centred=False
    )
    penalised = replace(task, gram=gram if task.loss.copies == 1 else gram.twice(), intercept=False)
    weights = np.append(model.weights, task.users_intercept(model.weights, model.intercept))
    if _excess(penalised, Solution(weights, 0.0, None), options) < model.gap / match:
        return "It penalises the intercept, as LIBLINEAR and LinearSVC do; centring the columns lessens the harm."
    return None


def _class_weights(task: Task, model: Certificate, own: Certificate | None, options: Options) -> str | None:
    """Then each class's λ stops at a bound of its own."""
    if own is None or model.gap < _CLEARLY_WRONG or not task.loss.has_hard_margin:
        return None
    low, high = (float(np.max((own.multipliers / task.costs)[task.signs == sign])) for sign in (-1, 1))
    if not min(low, high) > 0 or abs(np.log(low / high)) < _SAME_C:
        return None
    weighted = replace(task, C=1.0, costs=task.costs * np.where(task.signs > 0, high, low))
    if _excess(weighted, model.solution, options) < model.gap / _MATCH:
        return f"It fits class weights, with C ≈ {low:.3g} for the negative class and {high:.3g} for the positive."
    return None


def _another_C(task: Task, model: Certificate, own: Certificate | None, options: Options) -> str | None:
    """Its λ reaches the true C. Without λ: ‖w‖ grows with C, so bisect on that."""
    if model.gap < _CLEARLY_WRONG:
        return None
    if own is not None and task.loss.has_hard_margin:
        C = float(np.max(own.multipliers / task.costs))
    else:
        low, high = task.C / _C_RANGE, task.C * _C_RANGE
        for _ in range(_BISECTIONS):
            C = (low * high) ** 0.5
            found = Native(task.at(C)).solve(replace(options, tol=_BISECTION_TOL)).certificate
            low, high = (C, high) if found is not None and found.norm < model.norm else (low, C)
    if (
        C > 0
        and abs(np.log(C / task.C)) > _SAME_C
        and _excess(task.at(C), model.solution, options) < model.gap / _MATCH
    ):
        return f"It fits C ≈ {C:.2g}, not {task.C:g}. A ridge weight must be 1/(2C), beside a sum of losses."
    return None


def _excess(task: Task, point: Solution, options: Options) -> float:
    best = Native(task).solve(replace(options, tol=_REFERENCE_TOL)).certificate
    assert best is not None
    return certify_mended(task, point.but(multipliers=best.multipliers), options.tol).gap
