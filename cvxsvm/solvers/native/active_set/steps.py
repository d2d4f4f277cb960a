"""Moving from face to face of the dual's box until no row wants to move."""

import numpy as np

from cvxsvm.arrays import Array
from cvxsvm.data.gram import ROUNDING, Gram, LinearGram
from cvxsvm.options import Options
from cvxsvm.solvers.native import thresholds
from cvxsvm.solvers.native.active_set.faces import Face, face_of
from cvxsvm.solvers.native.box import Box


def affordable_steps(box: Box, work: float = thresholds.AMPLE_WORK) -> int:
    """How often the free block may be factorised."""
    each = (len(box.free) + thresholds.FACTORISATION_OVERHEAD) ** 3
    useful = thresholds.SPARE_FACES + thresholds.FACES_PER_ROW * len(box)
    return int(min(useful, thresholds.LEAST_FACES + work / each))


def active_set(gram: Gram, box: Box, weights: Array, steps: int, options: Options) -> tuple[Array, bool]:
    """Improve ``box`` in place, keeping it feasible. Returns the weights, and whether the optimum was reached."""
    linear = isinstance(gram, LinearGram)
    weights, working, face = weights.copy(), box.free, None
    refinements, entered, refused = 0, 1, np.zeros(len(box), dtype=bool)
    together = not linear  # Whether to let many violators in at once.
    while not options.expired and box.beta.itemsize * len(working) ** 2 <= options.memory:
        noise = _noise(gram, box, weights, working)
        if len(working):
            if face is None:  # The row with the most room takes up the others' changes.
                if (steps := steps - 1) < 0:
                    break
                room = np.minimum(box.beta - box.low, box.high - box.beta)[working]
                face = face_of(gram, working[np.argsort(-room, kind="stable")], box.sums, box.curvatures)
                working = face.free
            blocked, length = _advance(face, box, weights, _drift(gram, box, weights) if linear else None, noise)
            if blocked is None:
                break
            if blocked.any():
                refinements = 0
                if not (together and face.hold(blocked)):
                    # A row that entered alone and left at once must not cycle.
                    refused[working[blocked]] |= length == 0 and entered == 1
                    together &= length > 0 or entered == 1
                    working, face = working[~blocked & ~face.held], None
                continue
            if refinements < 2 and _unevenness(box, working[~face.held]) > noise:
                refinements += 1
                continue
            working = working[~face.held]
            if (dust := _sweep_dust(gram, box, weights, working)).any():
                working, face = working[~dust], None
                continue
        urges = box.urges(box.intercepts(working))
        urges[working] = urges[refused] = -np.inf
        if urges.max() <= noise:
            return (weights if linear else box.beta.copy()), not refused.any()
        entered = 1
        if together and len(working) >= thresholds.MANY_AT_ONCE:
            entered = min(int(np.sum(urges > noise)), len(working) // thresholds.ROWS_PER_ENTRANT)
        working = np.append(working, np.argsort(-urges)[:entered] if entered > 1 else urges.argmax())
        face, refinements = None, 0
    return (weights if linear else box.beta.copy()), False


def _unevenness(box: Box, rows: Array) -> float:
    """How far the slopes of ``rows`` are from agreeing on each group's b."""
    excess = (box.slopes - box.sums.spread(box.intercepts(rows)))[rows]
    return float(excess.max(initial=0.0) - excess.min(initial=0.0))


def _noise(gram: Gram, box: Box, weights: Array, working: Array) -> float:
    """The rounding in the residuals near the margin."""
    if isinstance(gram, LinearGram):
        size = (abs(gram.take(working)) @ np.abs(weights)).max(initial=0)
    else:
        lengths = np.sqrt(np.abs(gram.diagonal))
        size = lengths[working].max(initial=0) * np.linalg.norm(lengths * box.beta)
    return thresholds.NOISE_ROUNDINGS * ROUNDING * (1 + float(size))


def _drift(gram: Gram, box: Box, weights: Array) -> Array:
    """Σβᵢφᵢ − w, without the parts that are only the rounding of that sum."""
    assert isinstance(gram, LinearGram)
    drift = gram.combine(box.beta) - weights
    if ROUNDING * (np.abs(box.beta) @ gram.diagonal) > thresholds.NOISY_DRIFT:
        drift[np.abs(drift) <= ROUNDING * (abs(gram.X).T @ gram.merged(np.abs(box.beta)))] = 0
    return drift


def _advance(face: Face, box: Box, weights: Array, drift: Array | None, noise: float) -> tuple[Array | None, float]:
    """Move toward the face's optimum. Returns which rows met a bound (None if the dual is unbounded) and the length."""
    rows = face.free
    slopes, beta = box.slopes[rows], box.beta[rows]
    ray = face.ray(slopes, noise)
    change, shift = ray or face.step(slopes, drift)
    effect = face.gram.scores(shift)
    length = 1.0
    if ray:
        curvature = float(change @ effect[rows]) + (0.0 if box.curvatures is None else box.curvatures[rows] @ change**2)
        length = float(change @ slopes) / curvature if curvature > 0 else np.inf
    ends = np.where(change > 0, box.high[rows], box.low[rows])
    with np.errstate(over="ignore"):
        reaches = np.divide(ends - beta, change, out=np.full(len(rows), np.inf), where=change != 0)
    length = max(min(length, float(reaches.min())), 0.0)
    if not (np.isfinite(length) and np.isfinite(effect).all()):
        return None, length
    blocked = reaches <= length
    box.beta[rows] = np.where(blocked, ends, np.clip(beta + length * change, box.low[rows], box.high[rows]))
    box.residuals -= length * effect
    weights += length * shift
    return blocked, length


def _sweep_dust(gram: Gram, box: Box, weights: Array, working: Array) -> Array:
    """Put on its bound each β that is too near it to matter. Returns which those were."""
    beta, low, high = box.beta[working], box.low[working], box.high[working]
    nearest = np.where(beta - low < high - beta, low, high)
    distance, largest = np.abs(beta - nearest), np.abs(beta).max()
    stiffness = gram.diagonal[working] + (0.0 if box.curvatures is None else box.curvatures[working])
    dust = (distance <= thresholds.DUST * largest) & (distance * stiffness <= thresholds.DUST_IN_A_MARGIN)
    if dust.any():
        change = np.zeros(len(box))
        change[working[dust]] = (nearest - beta)[dust]
        for group, imbalance in enumerate(box.sums.of(change)):
            if (takers := ~dust & (box.sums.groups[working] == group)).any():
                change[working[takers][np.argmax(distance[takers])]] = -imbalance
        box.beta += change
        box.beta[working[dust]] = nearest[dust]
        if not isinstance(gram, LinearGram):
            box.residuals -= gram.scores(change)
    return dust
