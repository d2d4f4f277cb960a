"""From a solver's multipliers, which are nearly feasible for the dual, to some that are feasible to within rounding.

Each round makes the least change that removes the residual, with every entry weighed by the room that it has in its
cone. This is only a search: the verifier measures whatever it finds.
"""

import numpy as np
import qdldl
from scipy import sparse

from cvxsvm.arrays import Array, Matrix
from cvxsvm.conic import Cones, ConicForm
from cvxsvm.options import Options
from cvxsvm.verifier.conic.duality import DualPoint

_ROUNDS = 16  # Two or three are usual. A ray takes more, as its zeros are found one after another.
_RIDGE = 1e-13  # Lets dependent equations be factored, and is little enough for refinement to undo.
_REFINEMENTS = 3
_VANISHED = 1e-7  # An entry that one round shrinks to this share belongs at 0, which it would never quite reach.
# If so many rounds were not enough, entries at the edge of their cone are lifted by this share of their room. That
# costs the bound about as much.
_LIFTS = {4: 1e-10, 10: 1e-8}


@np.errstate(all="ignore")
def mended(form: ConicForm, x: Array, y: Array, options: Options, *, lift: bool = True) -> DualPoint:
    """A ray takes no ``lift``, because most of its zeros must stay."""
    point = DualPoint.of(form, x, y)
    for done in range(_ROUNDS):
        if point.feasible or not np.isfinite(point.error) or (done > 2 and options.expired):
            break
        room = _wide_room(point) if lift and done >= min(_LIFTS) else _room(point)
        if lift and done in _LIFTS:
            point = _lifted(point, _LIFTS[done] * room)
        try:
            point = _stepped(point, room)
        except RuntimeError, ValueError:  # A pivot was 0.
            break
    return point


def _room(point: DualPoint) -> Array:
    """For each multiplier, the size at which it would outweigh the other terms of some equation."""
    inverses = np.where(point.sizes > 0, 1 / point.sizes, 0.0)
    weights = (point.form.A_sizes @ sparse.diags_array(inverses)).max(axis=1).toarray()
    return np.where(weights > 0, 1 / weights, 0.0)


def _wide_room(point: DualPoint) -> Array:
    """Also for the multipliers of far constraints, whose equations are all dust: their size if they were to matter."""
    row_sizes, y = point.form.A_sizes @ np.abs(point.x) + np.abs(point.form.b), np.abs(point.y)
    return np.maximum(_room(point), np.fmin(np.mean(y * row_sizes) / row_sizes, y.max()))


def _softened(distances: Array, room: Array) -> Array:
    """A weight for an entry so far from its edge. Where few multipliers are large, the dust must move as well, and
    weighed by its own size it would be lost in rounding."""
    return np.cbrt(distances * room**2)


def _tops(cones: Cones) -> Array:
    """The row of each curved cone that moves a point inside when it is raised."""
    return np.concatenate([*(table[:, 0] for table in cones.balls), cones.triples[:, 1]])


def _lifted(point: DualPoint, lift: Array) -> DualPoint:
    cones, y = point.form.cones, point.y.copy()
    y[cones.orthant] += lift[cones.orthant]
    y[_tops(cones)] += lift[_tops(cones)]
    return DualPoint.of(point.form, point.x, y)


def _edges(cones: Cones, y: Array) -> tuple[Matrix, Array]:
    """For each curved cone, a column with the normal of its edge at y, and how far y is inside that edge."""
    tables, normals = [*cones.balls, cones.triples], []
    for rows in cones.balls:
        lengths = np.linalg.norm(rest := y[rows[:, 1:]], axis=1, keepdims=True)
        normals.append(np.column_stack([np.ones(len(rows)), -rest / np.where(lengths > 0, lengths, 1.0)]))
    u, _, w = y[cones.triples].T
    ratios = np.where(u < 0, -u / w, 1.0)
    normals.append(np.column_stack([np.log(ratios), np.ones(len(u)), ratios * (u < 0)]))
    starts = np.cumsum(np.concatenate([[0], *(np.full(len(rows), rows.shape[1]) for rows in tables)]))
    arrays = np.concatenate([each.ravel() for each in normals]), np.concatenate([rows.ravel() for rows in tables])
    edges = sparse.csc_array((*arrays, starts), shape=(len(y), len(starts) - 1))
    return edges, np.maximum(edges.T @ y, 0.0)


def _stepped(point: DualPoint, room: Array) -> DualPoint:
    form, cones, y = point.form, point.form.cones, point.y
    edges, inside = _edges(cones, y)
    weights = _softened(np.abs(y), room)
    weights[: cones.zero] = room[: cones.zero]
    for rows in cones.balls:
        weights[rows] = y[rows[:, :1]]
    u, v, w = cones.triples.T
    weights[u], weights[v], weights[w] = -y[u], weights[v] - y[u], y[w]
    inside = _softened(inside, room[_tops(cones)])

    # The unknowns are the changes in y and in each cone's distance from its edge, both over their weights.
    columns = np.flatnonzero(~form.alone)
    B = sparse.block_array([[form.A[:, columns], edges], [None, sparse.diags_array(-inside)]], format="csr")
    B = sparse.diags_array(np.concatenate([weights, np.ones(len(inside))])) @ B
    # Moving x costs the bound ½δxᵀPδx, which is weighed against the objective's own terms.
    ease = float(point.sizes @ np.abs(point.x)) or 1.0
    curvature = sparse.block_diag([ease * form.P[columns][:, columns], sparse.csr_array((len(inside), len(inside)))])
    steps, change = _least_change(B, curvature, np.pad(point.residuals[columns], (0, len(inside))))

    x, moved = point.x.copy(), y - weights * change[: len(y)]
    x[columns] -= ease * steps[: len(columns)] * form.curved[columns]
    moved[np.abs(moved) <= _VANISHED * np.abs(y)] = 0.0
    return DualPoint.of(form, x, moved)


def _least_change(B: Matrix, curvature: Matrix, residuals: Array) -> tuple[Array, Array]:
    """u with (BᵀB + curvature)u = residuals, and Bu. BᵀB is never formed, since one long row would fill it."""
    diagonal = B.multiply(B).sum(axis=0) + curvature.diagonal()
    scale = sparse.diags_array(scales := 1 / np.sqrt(np.where(diagonal > 0, diagonal, 1.0)))
    B, curvature, (rows, columns) = B @ scale, scale @ curvature @ scale, B.shape
    ridged = sparse.triu(curvature) + _RIDGE * sparse.eye_array(columns)
    system = sparse.csc_matrix(sparse.block_array([[-sparse.eye_array(rows), B], [None, ridged]]))
    factor, u, change = qdldl.Solver(system, upper=True), np.zeros(columns), np.zeros(rows)
    for _ in range(_REFINEMENTS):
        step = factor.solve(np.concatenate([change - B @ u, scales * residuals - B.T @ change - curvature @ u]))
        change, u = change + step[:rows], u + step[rows:]
    return scales * u, change
