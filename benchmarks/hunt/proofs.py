"""Exact answers, rechecked from their JSON with nothing but Python's fractions and each loss's textbook form."""

import sys
from fractions import Fraction
from types import SimpleNamespace

import numpy as np

import cvxsvm
from benchmarks import exact
from benchmarks.hunt import cases, fits, losses
from benchmarks.hunt.fits import reloaded, require

sys.set_int_max_str_digits(0)
_IRRATIONAL = "rbf", "normalized"


def terms(case, loss="hinge", y=None, **options):
    """A problem as the judges of ``losses`` take it, with each number read as its shortest decimal."""
    given = {"C": case.C, "nu": 0, "epsilon": 0, "quantile": 0, "intercept": True} | options
    numbers = {name: value if value == np.inf else exact.decimal(value)[()] for name, value in given.items()}
    y, s = exact.decimal(case.signs if y is None else y), exact.decimal(case.costs)
    if loss == "nu-hinge":  # The largest nu is allowed, however it was rounded.
        numbers["nu"] = min(numbers["nu"], 2 * min(s[y > 0].sum(), s[y < 0].sum()) / s.sum())
    return SimpleNamespace(case=case, loss=loss, number=exact.decimal, y=y, s=s, **numbers)


def recheck(p, record):
    """That the record's w and b have its objective, and that its multipliers are feasible and have the same."""
    multipliers, b = exact.decimal(record["multipliers"]), Fraction(record["intercept"])
    beta = multipliers * p.y if "hinge" in p.loss else multipliers
    if record["weights"] is None:
        K = exact.kernel_matrix(p.case.X, p.case.X, p.case.kernel, exact.decimal)
        scores = K @ beta
        squared_norm = beta @ scores
    else:
        w = exact.decimal(record["weights"])
        scores, squared_norm = exact.decimal(p.case.X) @ w, w @ w
    f, capacity = scores + b, p.nu * p.s.sum()
    if p.C == np.inf:
        require(min(p.y * f) >= 1 and min(multipliers) >= 0 and beta.sum() == 0, "an infeasible exact answer")
        upper = squared_norm / 2
    elif p.loss == "svdd":
        radius = Fraction(record["squared_radius"])
        outside = losses.own_entries(p) - 2 * scores + squared_norm - radius
        upper = radius + p.s @ np.maximum(outside, 0) / capacity
    elif p.loss in ("nu-hinge", "one-class"):
        rho = Fraction(record["rho"])
        upper = (
            squared_norm / 2 - capacity * rho + p.s @ np.maximum(rho - (p.y * f if "hinge" in p.loss else scores), 0)
        )
    else:
        upper = losses.penalised(p, f, squared_norm, Fraction(record.get("epsilon", 0)))
    require(p.intercept or b == 0, "an intercept that is not 0")
    require(p.C == np.inf or (losses.feasible(p, multipliers) == beta).all(), "infeasible exact multipliers")
    require(upper == losses.dual(p, beta) == Fraction(record["objective"]), "an exact gap that is not 0")


def _recheck_overlap(p, record):
    shares = np.zeros(len(p.y), dtype=object)
    shares[record["rows"]] = exact.decimal(record["shares"])
    signed = shares * p.y
    convex = min(shares) >= 0 and shares.sum() == 2 and signed.sum() == 0
    require(convex and losses.squared_norm_of(p, signed) == 0, "false separability")


def _recheck_bounds(p, result, record):
    """Any feasible multipliers give a lower bound, and the model's are nearly optimal."""
    lower, upper = Fraction(record["lower"]), Fraction(record["upper"])
    require(0 <= upper - lower <= max(abs(upper) / 10**20, Fraction(1, 10**400)), "an enclosure that is too wide")
    if p.C != np.inf and result.tasks[0].model_verdict == "verified" and not result.certificate.at_zero:
        known = losses.dual(p, losses.feasible(p, result.multipliers))
        require(
            0 <= upper - known + abs(known) / 10**30 <= 2 * result.tol * abs(upper), "an enclosure of another number"
        )


def judge(problem, p, solver):
    try:
        result = cvxsvm.solve(problem, solver, exact=True)
    except cvxsvm.InputError as error:
        require("too small" in str(error), "a feasible problem refused")
        return "not separable"
    record, rational = result.to_dict().get("exact"), not any(name in str(p.case.kernel) for name in _IRRATIONAL)
    if record is None:
        require(not rational, "a rational problem left undecided")
        return result.verdict
    if "shares" in record:
        _recheck_overlap(p, record)
        return "not separable"
    require(result.verdict == "verified" and ("objective" in record or not rational), "no exact answer")
    if rational:
        recheck(p, record)
    elif "lower" in record:
        _recheck_bounds(p, result, record)
    model = reloaded(result)
    require(model.training["verdict"] == result.tasks[0].model_verdict, "a model saved with another verdict")
    require((model.training["verdict"] == "verified") != ("not verified" in result.summary), "a silent model")
    if model.training["verdict"] == "verified" and p.loss == "hinge" and p.intercept and problem.origin is None:
        fits.check_model(p.case, result, result.certificate.upper)
    return "verified"


def small(seed, solver):
    case = cases.small(seed)
    return judge(case.problem(), terms(case), solver)


def composed(seed, solver):
    case = cases.composed(seed)
    return judge(case.problem(), terms(case), solver)


def other_losses(seed, solver):
    case = losses.small_case(seed)
    problem, p = losses.posed(case, seed)
    options = {name: float(getattr(p, name)) for name in ("C", "nu", "epsilon", "quantile", "intercept")}
    return judge(problem, terms(case, p.loss, p.y.astype(float), **options), solver)
