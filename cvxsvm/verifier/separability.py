"""Witnesses for and against separability. A solver's "infeasible" is never evidence."""

import math
from dataclasses import dataclass, field, replace

import numpy as np

from cvxsvm.arrays import Array
from cvxsvm.losses import Kind
from cvxsvm.task import Task
from cvxsvm.verifier.certificate import Certificate


@dataclass(frozen=True, eq=False)
class Separability:
    separable: bool | None = None
    margin: float = 0.0  # The widest margin is at least this,
    margin_limit: float = math.inf  # and at most this.
    rows: Array | None = None  # Rows of the user's data, and convex weights on them within each class.
    shares: Array | None = None
    weights: Array | None = field(default=None, repr=False)  # A separator.
    intercept: float | None = None
    through_origin: bool = False  # Whether the shares show only that no separator has b = 0.

    @property
    def statement(self) -> str:
        if self.separable:
            return f"separable: a separator leaves every row at least {self.margin:.3g} from its boundary"
        if self.separable is None:
            known = math.isfinite(self.margin_limit)
            return "not decided" + (f": no margin wider than {self.margin_limit:.3g} exists" if known else "")
        assert self.rows is not None
        if self.through_origin:
            which = f"an average of yᵢφ(xᵢ) over {len(self.rows)} rows" if len(self.rows) > 1 else "one row's φ(x)"
            return f"not separable with b = 0: {which} is exactly 0"
        return f"not separable: an average of each class, on {len(self.rows)} rows in all, is exactly the same point"


def from_answer(task: Task, certificate: Certificate) -> Separability:
    """An answer at any C may happen to separate the classes."""
    if task.loss.kind is not Kind.CLASSES or not certificate.clearance > 0:
        return Separability()
    if task.gram.rounded:
        return check_separator(task, certificate.weights)
    return Separability(True, certificate.clearance, weights=certificate.weights, intercept=certificate.intercept)


def from_hard_margin(task: Task, known: Separability, certificate: Certificate) -> Separability:
    """The hard margin's bounds enclose the widest margin."""
    widest = max(known, from_answer(task, certificate), key=lambda each: each.margin)
    return replace(widest, margin_limit=1 / math.sqrt(2 * certificate.lower))


def uncentred(task: Task, witness: Separability) -> Separability:
    """With its separator's b in terms of the user's own rows."""
    if witness.weights is None or witness.intercept is None:
        return witness
    return replace(witness, intercept=task.users_intercept(witness.weights, witness.intercept))


def check_separator(task: Task, weights: Array) -> Separability:
    """Separable, if some b puts every row on its own side by more than the rounding."""
    with np.errstate(all="ignore"):
        measures = task.gram.measure(weights, np.zeros(len(task)), -1.0)
        errors = measures.score_errors
        if task.gram.rounded:  # K + δI separates any rows, so the separator must outlast the rounding of K itself.
            errors = errors + task.gram.doubt(weights)
        lowest = (measures.scores - errors)[task.signs > 0].min()
        highest = (measures.scores + errors)[task.signs < 0].max()
    if not task.intercept:
        lowest = min(lowest, -highest)
        highest = -lowest
    if not lowest > highest:
        return Separability()
    margin = (lowest - highest) / 2 / math.sqrt(measures.primal + measures.primal_error)
    if not margin > 0:  # ‖w‖² has overflowed.
        return Separability()
    return Separability(True, float(margin), weights=weights, intercept=float(-(lowest + highest) / 2))


def check_overlap(task: Task, shares: Array) -> Separability:
    """Not separable, if the classes' averages under ``shares`` coincide. If δ apart, no margin exceeds δ/2."""
    from cvxsvm.verifier.hulls import hulls_meet  # It loads FLINT, which most fits do without.

    rows = np.flatnonzero(shares > 0)
    part, shares = task.subset(rows), shares[rows]
    positive = part.signs > 0
    both = positive.any() and not positive.all()
    if not (both if task.intercept else len(rows)) or not np.isfinite(shares).all():
        return Separability()
    twins = both and len(rows) == 2 and np.ptp(part.gram.identities()) == 0
    if task.intercept or twins:
        shares = shares / np.where(positive, shares[positive].sum(), shares[~positive].sum())
    else:
        shares = 2 * shares / shares.sum()
    if twins or hulls_meet(part, shares):
        return Separability(False, 0.0, 0.0, part.rows, shares, through_origin=not (task.intercept or twins))
    signed = shares * part.signs
    measures = part.gram.measure(part.gram.combine(signed), signed, -1.0)
    limit = math.sqrt(max(measures.dual + measures.dual_error, 0.0)) / 2
    return Separability(None, 0.0, limit, part.rows, shares)
