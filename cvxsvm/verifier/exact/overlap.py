"""The exact linear relations among rows, and from them a point that lies in the hull of each class."""

from __future__ import annotations

import numpy as np
from flint import fmpq, fmpq_mat

from cvxsvm.arrays import Array
from cvxsvm.data.exact.gram import ExactLinearGram
from cvxsvm.data.exact.numbers import as_binary, dot, objects, read_all, zeros
from cvxsvm.verifier.exact.proof import is_ray
from cvxsvm.verifier.exact.task import ExactTask


def relations(task: ExactTask, rows: Array) -> tuple[Array, Array]:
    """Equations in reduced echelon form, and the place in ``rows`` of each one's pivot. The kernel must be rational.

    A change of those rows' β meets them just when it leaves w and the sums as they are.
    """
    if isinstance(task.gram, ExactLinearGram):
        equations = task.gram.features(rows).T
    else:  # Where the sums are held, a constant in Kβ adds nothing to βᵀKβ.
        block = task.gram.block(rows)
        equations = block - block[0] if len(task.totals) else block
    sums = (task.groups[rows] == np.arange(len(task.totals))[:, None]).astype(int).astype(object)
    system = np.vstack([sums, equations])
    task.gram.work.spend(system.size * min(system.shape))
    echelon, rank = fmpq_mat(*system.shape, system.ravel().tolist()).rref()
    table = objects(echelon.entries()).reshape(system.shape)[:rank]
    return table, np.argmax(table != 0, axis=1)


def ray_near(task: ExactTask, shares: Array) -> Array | None:
    """A checked ray of the hard margin's dual. The rows that the relations leave free keep their ``shares``."""
    if task.gram.bits or not shares.any():
        return None
    rows = np.argsort(-shares, kind="stable")[: np.count_nonzero(shares)]
    (table, pivots), ray = relations(task, rows), zeros(len(task))
    guess = read_all(shares[rows] * task.floats.signs[rows], as_binary)
    guess[pivots] = fmpq(0)
    guess[pivots] = objects(-dot(equation, guess) for equation in table)
    ray[rows] = guess
    return ray if is_ray(task, ray) else None
