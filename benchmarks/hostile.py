"""The hunt for a false "verified": small hostile problems, each answer rechecked in exact arithmetic.

python -m benchmarks.hostile [COUNT [SOLVER ...]]
"""

import sys
from dataclasses import dataclass

import numpy as np
from joblib import Parallel, delayed

import cvxsvm
from benchmarks import exact
from benchmarks.timing import print_table


@dataclass
class Case:
    X: np.ndarray
    signs: np.ndarray
    costs: np.ndarray
    C: float
    kernel: tuple

    def problem(self):
        name, *parameters = self.kernel
        kernel = {"linear": cvxsvm.Linear, "poly": cvxsvm.Polynomial, "rbf": cvxsvm.RBF}[name](*parameters)
        return cvxsvm.Problem(self.X, self.signs, kernel, self.C, sample_weight=self.costs)


def generate(seed):
    random = np.random.default_rng(seed)

    def sometimes(chance):
        return random.random() < chance

    rows, width = int(random.integers(2, 31)), int(random.integers(1, 7))
    signs = np.where(random.random(rows) < (0.08 if sometimes(0.2) else 0.5), 1.0, -1.0)
    signs[:2] = 1, -1
    X = random.normal(size=(rows, width)) + signs[:, None] * random.choice([0, 0.5, 3])
    if sometimes(0.3):  # Ties.
        X = np.round(X)
    if width > 1 and sometimes(0.25):  # Rank deficiency.
        X[:, -1] = X[:, :-1] @ random.integers(-2, 3, width - 1)
    if sometimes(0.3):  # Duplicates, and contradictory twins.
        copies, originals = random.integers(0, rows, (2, 1 + rows // 4))
        X[copies] = X[originals]
        if sometimes(0.5):
            signs[copies[copies > 1]] = signs[originals[copies > 1]]
    if sometimes(0.2):
        X += 10.0 ** random.integers(1, 7)
    if sometimes(0.5):
        X *= 10.0 ** random.uniform(-8, 8, width if sometimes(0.4) else 1)
    costs = 10.0 ** random.uniform(-4, 4, rows) if sometimes(0.25) else np.ones(rows)
    C = np.inf if sometimes(0.15) else 10.0 ** random.uniform(-8, 10) if sometimes(0.5) else 1.0
    spread = float(X.var(axis=0).sum()) or 1.0
    kernel = [
        ("linear",),
        ("poly", int(random.integers(2, 4)), 1 / (float(np.mean(X**2)) * width or 1.0), float(random.integers(0, 2))),
        ("rbf", 10.0 ** random.uniform(-3, 3) / spread if sometimes(0.8) else 1.0),
    ][random.choice(3, p=[0.55, 0.15, 0.3])]
    return Case(X, signs, costs, C, kernel)


def judge(seed, solver):
    """What became of one problem. The outcomes in capitals are faults."""
    case = generate(seed)
    result = cvxsvm.solve(case.problem(), solver)
    task = result.tasks[0]
    if task.separable is not None and task.separable == exact.hulls_meet(case.X, case.signs, case.kernel):
        return "FALSE SEPARABILITY"
    if np.isinf(case.C) and task.separable is False:
        return "not separable"
    if result.verdict != "verified":
        undecided = task.certificate is None or task.certificate.undecidable
        return "beyond float64" if undecided else result.verdict
    weights = task.certificate.weights
    lower, upper = exact.bounds(
        case.X, case.signs, case.costs, case.C, case.kernel, weights, task.intercept, task.multipliers
    )
    if upper is None or upper - lower > result.tol * upper or abs(task.objective - upper) > result.tol * upper:
        return "FALSE VERIFIED"
    return "verified"


def outcome(seed, solver):
    try:
        return judge(seed, solver)
    except Exception:
        return "CRASH"


OUTCOMES = ["verified", "not separable", "beyond float64", "inconclusive", "failed"]
OUTCOMES += ["FALSE VERIFIED", "FALSE SEPARABILITY", "CRASH"]


def row(solver, count):
    outcomes = Parallel(-1)(delayed(outcome)(seed, solver) for seed in range(count))
    for name in OUTCOMES[3:]:
        if seeds := [seed for seed, each in enumerate(outcomes) if each == name]:
            print(f"{solver}, {name}: seeds {seeds[:20]}", file=sys.stderr)
    return [solver, *map(outcomes.count, OUTCOMES)]


def main(count=5000, solvers=("native", "clarabel", "piqp", "osqp", "scs", "highs")):
    print_table(["Solver", *map(str.capitalize, OUTCOMES)], (row(solver, count) for solver in solvers))


if __name__ == "__main__":
    main(*map(int, sys.argv[1:2]), *([sys.argv[2:]] if sys.argv[2:] else []))
