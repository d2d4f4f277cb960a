"""From decisions to probabilities: Platt's sigmoid for each task, coupled over pairs as Wu, Lin and Weng propose."""

import numpy as np

from cvxsvm.arrays import Array
from cvxsvm.multiclass import REST
from cvxsvm.threads import slices

_LEAST = 1e-7  # Of a pair's probability, as in LIBSVM. It keeps the coupling's system well posed.
_ENTRIES = 2**21  # Of the rows' systems at a time, which is 16 MB.
_STEPS, _HALVINGS, _SETTLED = 100, 40, 1e-10  # Backstops, and the share of the loss that is not worth another step.
_USUAL_SLOPE = -3.0  # It gives a row on the margin a probability of 95%, and saves half the steps.
_RIDGE = 1e-12  # On the Hessian, for decisions that are all the same.


def fitted_sigmoid(decisions: Array, positive: Array, weights: Array) -> tuple[float, float]:
    """A and B in P(positive) = 1/(1 + exp(A·f + B)), by Newton's method.

    Platt's targets lie a little inside 0 and 1, so that classes which f separates still get a finite A. Where a
    larger f would mean a smaller probability, f says nothing, and A is 0.
    """
    positives, negatives = weights[positive].sum(), weights[~positive].sum()
    targets = np.where(positive, (positives + 1) / (positives + 2), 1 / (negatives + 2))
    size = float(np.abs(decisions).max()) or 1.0
    features, ridge = np.stack([decisions / size, np.ones(len(decisions))]), _RIDGE * weights.sum() * np.eye(2)

    def loss_at(parameters: Array) -> float:
        exponents = parameters @ features
        return float(weights @ (np.logaddexp(0, exponents) - (1 - targets) * exponents))

    prior = float(np.log((negatives + 1) / (positives + 1)))
    starts = np.array([[0.0, prior], [_USUAL_SLOPE * size, 0.0]])
    loss, parameters = min(zip(map(loss_at, starts), starts), key=lambda start: start[0])
    for _ in range(_STEPS):
        chances = _logistic(-parameters @ features)
        gradient = features @ (weights * (targets - chances))
        (first, mixed), (_, second) = ((features * (weights * chances * (1 - chances))) @ features.T + ridge).tolist()
        step = np.array([[-second, mixed], [mixed, -first]]) @ gradient / (first * second - mixed**2)
        if -gradient @ step < _SETTLED * loss:
            break
        for _ in range(_HALVINGS):
            if (trial := loss_at(parameters + step)) < loss:
                break
            step /= 2
        parameters, loss = parameters + step, trial
    return (float(parameters[0] / size), float(parameters[1])) if parameters[0] < 0 else (0.0, prior)


def _logistic(values: Array) -> Array:
    return np.exp(-np.logaddexp(0, -values))


def probabilities(decisions: Array, sigmoids: Array, pairs: Array, classes: int) -> Array:
    """For each row and class. A class that is in no task has the probability 0."""
    wins = np.clip(_logistic(-(decisions * sigmoids[:, 0] + sigmoids[:, 1])), _LEAST, 1 - _LEAST)
    found = np.zeros((len(decisions), classes))
    if pairs[0, 0] == REST:
        found[:, pairs[:, 1]] = wins
    elif len(pairs) == 1:
        found[:, pairs[0]] = np.column_stack([1 - wins, wins])
    else:
        present = np.unique(pairs)
        for piece in slices(len(wins), _ENTRIES // len(present) ** 2):
            found[piece, present] = _coupled(wins[piece], np.searchsorted(present, pairs), len(present))
    return found / found.sum(axis=1, keepdims=True)


def _coupled(wins: Array, pairs: Array, classes: int) -> Array:
    """Up to a factor, the p with the least Σ(rⱼᵢpᵢ − rᵢⱼpⱼ)², where rᵢⱼ is the chance that i beats j."""
    beats, every = np.zeros((len(wins), classes, classes)), np.arange(classes)
    beats[:, pairs[:, 1], pairs[:, 0]], beats[:, pairs[:, 0], pairs[:, 1]] = wins, 1 - wins
    # Adding 1 to every entry changes only that factor, and keeps the matrix definite where the pairs all agree.
    system = 1 - beats * beats.transpose(0, 2, 1)
    system[:, every, every] += (beats**2).sum(axis=1)
    return np.maximum(np.linalg.solve(system, np.ones(classes)), 0)
