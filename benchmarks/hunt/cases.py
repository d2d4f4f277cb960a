"""Seeded problems that are hard on an SVM's arithmetic."""

from dataclasses import dataclass, replace

import numpy as np

import cvxsvm


@dataclass
class Case:
    X: np.ndarray
    signs: np.ndarray
    costs: np.ndarray
    C: float
    kernel: tuple  # As in benchmarks.exact.

    def problem(self, **more):
        return cvxsvm.Problem(self.X.copy(), self.signs, built(self.kernel), self.C, sample_weight=self.costs, **more)


def built(kernel):
    name, *parts = kernel
    parts = [built(part) if isinstance(part, tuple) else part for part in parts]
    return {
        "linear": cvxsvm.Linear,
        "poly": cvxsvm.Polynomial,
        "rbf": cvxsvm.RBF,
        "precomputed": cvxsvm.Precomputed,
        "times": lambda factor, inner: factor * inner,
        "sum": cvxsvm.Sum,
        "product": cvxsvm.Product,
        "normalized": cvxsvm.Normalized,
    }[name](*parts)


def small(seed):
    """Up to 30 rows, with everything that can go wrong in scale, rank and weight."""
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


def composed_kernel(X, random):
    spread = float(X.var(axis=0).sum()) or 1.0
    linear, rbf = ("linear",), ("rbf", 10.0 ** random.uniform(-1, 1) / spread)
    kernels = [
        ("times", 2.0, linear),
        ("sum", ("times", 1 / spread, linear), rbf),
        ("product", ("poly", 2, 1 / (float(np.mean(X**2)) or 1.0), 1.0), rbf),
        ("normalized", ("poly", int(random.integers(2, 6)), 1.0, 1.0)),
        ("normalized", ("poly", 3, 1.0, 0.0)),
    ]
    return kernels[random.integers(len(kernels))]


def composed(seed):
    case = small(seed)
    return replace(case, kernel=composed_kernel(case.X, np.random.default_rng([seed, 1])))


def doubled(case, random):
    """With 45 more rows, which are copies or lie between two others."""
    first, second = random.integers(0, len(case.X), (2, 45))
    between = random.random() < 0.7
    X = np.vstack([case.X, (case.X[first] + case.X[second]) / 2 if between else case.X[first]])
    signs, costs = np.append(case.signs, case.signs[first]), np.append(case.costs, case.costs[first])
    return replace(case, X=X, signs=signs, costs=costs)


def ordinary(seed, rows, *, apart=0.6):
    """Overlapping classes of usual scale, on which any solver can serve as a reference."""
    random = np.random.default_rng([seed, 2])
    signs = np.where(np.arange(rows) % 2, 1.0, -1.0)
    X = random.normal(size=(rows, int(random.integers(2, 6)))) + apart * signs[:, None] + random.choice([0, 5])
    return Case(X, signs, np.ones(rows), float(random.choice([0.1, 1, 10])), ("linear",))


def crowded(seed):
    """Labels that the rows say little or nothing about, so that w is often 0 with a whole class on the margin."""
    random = np.random.default_rng([seed, 10])
    X = random.normal(size=(int(random.integers(1500, 2500)), int(random.integers(1, 8)))) + random.choice([0, 1e3])
    X = X.round(random.choice([0, 9])) * 10.0 ** random.integers(-3, 4, X.shape[1])
    signs = np.where(random.random(len(X)) < random.uniform(0.05, 0.3), 1.0, -1.0)
    costs = random.choice([1, 0.5, 7], len(X)) if seed % 2 else np.ones(len(X))
    return Case(X, signs, costs, 10.0 ** random.integers(-2, 3), ("linear",))


def large(seed):
    """Enough rows for the reduction, and for float32 in the fit and in prediction."""
    random = np.random.default_rng([seed, 3])
    case = ordinary(seed, int(random.integers(900, 1300)), apart=0.2)
    if seed % 4 == 3:  # Rows of very unlike length, some of which overflow float32 on the way to a cosine.
        X = (case.X - case.X.mean(axis=0)) * 10.0 ** random.uniform(0, 4, (len(case.X), 1))
        return replace(case, X=X, kernel=("normalized", ("poly", 5, 1.0, 1.0)))
    X = case.X * 10.0 ** random.choice([0, 0, 1, -8])
    kernels = [("linear",), ("rbf", 1 / float(X.var(axis=0).sum())), composed_kernel(X, random)]
    return replace(case, X=X, kernel=kernels[seed % 4])
