"""One face's linear system: on its rows (K + diag d)·change + intercept = slopes, and the sums move by ``shifts``."""

import warnings

import numpy as np
from flint import arb, arb_mat, fmpq, fmpq_mat
from scipy.linalg import LinAlgWarning, lu_factor, lu_solve

from cvxsvm.arrays import Array
from cvxsvm.data.exact.gram import ExactLinearGram, enclosed, precision
from cvxsvm.data.exact.numbers import ZERO, objects
from cvxsvm.data.exact.work import NoExactAnswer
from cvxsvm.verifier.exact.task import ExactTask

MOST_DIGITS = 100_000  # Of a fraction in the answer. Finding and checking such an answer takes a few minutes.
_FEW_UNKNOWNS = 60  # Up to here, elimination in balls is as quick as refining a float solution.
_LEAST_GAIN, _SPARE_BITS = 8, 16  # Bits that a round of refinement must gain, and that its last may fall short by.


def unknowns(task: ExactTask, free: int) -> int:
    """The size of the system for so many free rows."""
    linear = isinstance(task.gram, ExactLinearGram)
    return (min(free, len(task.gram.points.used) + len(task.totals)) if linear else free) + len(task.totals)


def answer_digits(task: ExactTask, free: int) -> float:
    """About how long its solution's numerators are. By Cramer's rule they are determinants."""
    return task.gram.digits * (1 if task.gram.bits else unknowns(task, free))


def check_size(task: ExactTask, free: int) -> None:
    digits = answer_digits(task, free)
    if digits > MOST_DIGITS:
        raise NoExactAnswer(
            f"The exact answer's fractions would have about {digits:,.0f} digits, and the limit is {MOST_DIGITS:,}; "
            "use fewer rows or columns, or data with fewer decimals."
        )
    task.gram.work.hold(len(task), digits, f"{len(task):,} fractions of about {digits:,.0f} digits")


def solve_face(task: ExactTask, rows: Array, slopes: Array, shifts: Array) -> tuple[Array, Array]:
    """The change of β on ``rows``, and each group's intercept. A singular system raises ZeroDivisionError."""
    check_size(task, len(rows))
    size = unknowns(task, len(rows))
    task.gram.work.spend(size**2 * (1 + answer_digits(task, len(rows)) / 100))
    members = (task.groups[rows, None] == np.arange(len(shifts))).astype(int).astype(object)
    if task.curvatures is not None and size < len(rows):
        return _in_weights(task, rows, members, slopes, shifts)
    block = task.gram.block(rows)
    system = np.block([[block, members], [members.T, np.zeros((len(shifts), len(shifts)), dtype=object)]])
    with precision(task.gram.bits):
        if task.curvatures is not None:
            system[np.diag_indices(len(rows))] += task.curvatures[rows]
        right = np.concatenate([slopes, shifts])
        solution = _in_balls(system, right, task.gram.bits) if task.gram.bits else _exactly(_matrix(system), right)
    return solution[: len(rows)], solution[len(rows) :]


def _matrix(entries: Array) -> fmpq_mat:
    return fmpq_mat(*entries.shape, entries.ravel().tolist())


def _exactly(system: fmpq_mat, right: Array) -> Array:
    return objects(system.solve(_matrix(right[:, None])).entries())


def _in_weights(task: ExactTask, rows: Array, members: Array, slopes: Array, shifts: Array) -> tuple[Array, Array]:
    """With more rows than columns, solve for the change in w and b, from which each row's own follows."""
    assert isinstance(task.gram, ExactLinearGram) and task.curvatures is not None
    features, curvatures = np.column_stack([task.gram.features(rows), members]), task.curvatures[rows]
    width, weighted = features.shape[1] - len(shifts), _matrix(features.T / curvatures)
    system, right = weighted * (features := _matrix(features)), objects((weighted * _matrix(slopes[:, None])).entries())
    for column in range(width):
        system[column, column] += 1
    right[width:] -= shifts
    solution = _exactly(system, right)
    return (slopes - objects((features * _matrix(solution[:, None])).entries())) / curvatures, solution[width:]


def _in_balls(entries: Array, right: Array, bits: int) -> Array:
    """A solution that is good to about that precision. It needs no bound, as the answer is checked afterwards."""
    if not len(right):
        return right
    system, wanted = arb_mat(*entries.shape, entries.ravel().tolist()).mid(), arb_mat(len(right), 1, right.tolist())
    solution = _refined(system, wanted, entries.astype(float), bits) if len(right) > _FEW_UNKNOWNS else None
    if solution is None:
        solution = system.solve(wanted, algorithm="approx")
    return enclosed(objects(solution.mid().entries()))[0]


def _refined(system: arb_mat, wanted: arb_mat, rough: Array, bits: int) -> arb_mat | None:
    """Iterative refinement with a float factor. None if the system is too ill conditioned for that."""
    with warnings.catch_warnings(action="ignore", category=LinAlgWarning):
        factor = lu_factor(rough)
    solution, first, last = arb_mat(len(rough), 1), None, None
    while True:
        missing = (wanted - system * solution).mid().entries()
        size = max(map(abs, missing))
        first = size if first is None else first
        if size <= first * fmpq(1, 2 ** (bits - _SPARE_BITS)) or size == ZERO:
            return solution
        if last is not None and not size < last / 2**_LEAST_GAIN:
            return solution if size < first * fmpq(1, 2 ** (bits * 3 // 4)) else None
        step, last = lu_solve(factor, [float(each / size) for each in missing]), size
        if not np.isfinite(step).all():
            return None
        solution = (solution + arb_mat(len(step), 1, step.tolist()) * arb(size)).mid()
