"""Random convex problems whose optimum is known by construction, in units from 1e-6 to 1e6."""

import cvxpy as cp
import numpy as np

import cvxsvm
from benchmarks.hunt.fits import require

_OUR_ROUNDING = 1e-12  # Of the terms' size: the constructed point is optimal only for data that were not rounded.
_NEAR = 1e-5  # What a tolerance of 1e-6 on the gap and on each constraint allows, with room to spare.


def _terms(z, at, random):
    """Convex functions of z, each with its gradient at the point ``at``."""
    A, shift = random.normal(size=(4, len(at))), random.normal(size=4)
    u, e = A @ at + shift, A @ z + shift
    return [
        (cp.sum_squares(e), 2 * A.T @ u),
        (cp.norm1(e), A.T @ np.sign(u)),
        (cp.norm(e), A.T @ u / np.linalg.norm(u)),
        (cp.sum(cp.pos(e)), A.T @ (u > 0)),
        (cp.max(e), A[u.argmax()]),
        (cp.sum(cp.huber(e)), 2 * A.T @ np.clip(u, -1, 1)),
        (cp.sum(cp.logistic(e)), A.T @ (1 / (1 + np.exp(-u)))),
        (cp.log_sum_exp(e), A.T @ np.exp(u) / np.exp(u).sum()),
        (cp.quad_form(z, cp.psd_wrap(A.T @ A)), 2 * A.T @ A @ at),
    ]


def known(seed):
    """A problem, its optimum, and the size of that optimum's terms. The linear term makes the KKT conditions hold."""
    random = np.random.default_rng([seed, 13])
    size, spread = int(random.integers(1, 8)), random.choice([0, 0, 2, 6])
    units, at = 10.0 ** random.uniform(-spread, spread, size), random.normal(size=size)
    x = cp.Variable(size)
    x.value, z = at * units, cp.multiply(1 / units, x)
    terms = _terms(z, at, random)
    chosen = [terms[each] for each in random.choice(len(terms), random.integers(1, 4), replace=False)]
    objective, gradient, constraints = sum(each for each, _ in chosen), sum(each for _, each in chosen), []
    for number in random.choice(len(terms) - 1, random.integers(0, 4)):
        term, slope = _terms(z, at, random)[number]
        factor, multiplier = 10.0 ** random.uniform(-spread, spread), random.choice([0.0, random.uniform(0.1, 2)])
        constraints.append(factor * term <= factor * (term.value + (multiplier == 0)))
        gradient = gradient + multiplier * slope
    if random.random() < 0.3:
        normal = random.normal(size=size)
        constraints.append(normal @ z == normal @ at)
        gradient = gradient + random.normal() * normal
    constraints.append(cp.abs(z - at) <= 10)
    factor, total = 10.0 ** random.uniform(-spread, spread), objective - gradient @ z + 1
    terms_size = factor * (abs(objective.value) + np.abs(gradient) @ np.abs(at) + 1)
    return cp.Problem(cp.Minimize(factor * total), constraints), factor * float(total.value), terms_size


def program(seed, solver):
    problem, optimum, size = known(seed)
    result = cvxsvm.verify(problem, ["clarabel", "scs"][seed % 4 == 3] if solver == "native" else solver, time_limit=20)
    require(result.shown is None, "a feasible, bounded problem shown to have no optimum")
    for run in result.runs:
        require(
            run.proof is None or run.proof.lower <= optimum + _OUR_ROUNDING * size, "a lower bound above the optimum"
        )
    if result.verdict != "verified":
        return "beyond float64" if result.certificate and result.certificate.undecidable else result.verdict
    require(abs(problem.objective.value - optimum) <= _NEAR * size, "a gap above the tolerance")
    return "verified"
