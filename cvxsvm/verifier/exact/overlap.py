"""The exact linear relations among rows, and from them a point that lies in the hull of each class."""

import numpy as np
from flint import fmpq, fmpq_mat

from cvxsvm.arrays import Array
from cvxsvm.data.exact.gram import ExactLinearGram, enclosed
from cvxsvm.data.exact.numbers import as_binary, dot, objects, read_all, zeros
from cvxsvm.data.exact.work import NoExactAnswer
from cvxsvm.verifier.exact.proof import is_ray
from cvxsvm.verifier.exact.task import ExactTask


def relations(task: ExactTask, rows: Array) -> tuple[Array, Array]:
    """Equations in reduced echelon form, and the place in ``rows`` of each one's pivot.

    A change of those rows' β meets them just when it leaves w and the sums as they are.
    """
    if isinstance(task.gram, ExactLinearGram):
        equations = task.gram.features(rows).T
    elif len(np.unique(task.gram.index[rows])) <= 1 and len(task.totals):  # At one point, the sums say it all.
        equations = np.zeros((0, len(rows)), dtype=object)
    else:  # Where the sums are held, a constant in Kβ adds nothing to βᵀKβ.
        block = task.gram.block(rows)
        block = _without_balls(block) if task.gram.bits else block
        equations = block - block[:1] if len(task.totals) else block
    sums = (task.groups[rows] == np.arange(len(task.totals))[:, None]).astype(int).astype(object)
    system = np.vstack([sums, equations])
    task.gram.work.spend(system.size * min(system.shape))
    echelon, rank = fmpq_mat(*system.shape, system.ravel().tolist()).rref()
    table = objects(echelon.entries()).reshape(system.shape)[:rank]
    return table, np.array([np.flatnonzero(equation)[0] for equation in table], dtype=int)


def _without_balls(block: Array) -> Array:
    values, errors = enclosed(block.ravel())
    if errors.any():
        raise NoExactAnswer("Balls cannot show that rows depend on each other.")
    return values.reshape(block.shape)


def ray_near(task: ExactTask, shares: Array) -> Array | None:
    """A checked ray of the hard margin's dual. The rows that the relations leave free keep their ``shares``."""
    rows = np.argsort(-shares, kind="stable")[: np.count_nonzero(shares)]
    if not len(rows) or (task.gram.bits and np.ptp(task.gram.index[rows]) > 0):
        return None
    (table, pivots), ray = relations(task, rows), zeros(len(task))
    guess = read_all(shares[rows] * task.floats.signs[rows], as_binary)
    guess[pivots] = fmpq(0)
    guess[pivots] = objects(-dot(equation, guess) for equation in table)
    ray[rows] = guess
    return ray if is_ray(task, ray) else None
