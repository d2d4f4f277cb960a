"""Kernel matrices that are computed from the rows, tile by tile, and never held whole."""

import math
from collections.abc import Sequence
from dataclasses import dataclass, replace
from itertools import combinations_with_replacement
from typing import Any

import numpy as np
from scipy import sparse

from cvxsvm.arrays import Array, Matrix
from cvxsvm.data.gram.base import Source
from cvxsvm.data.gram.kernel import LARGEST_ENTRY, KernelGram
from cvxsvm.data.kernels import Kernel
from cvxsvm.data.kernels.algebra import STEEP
from cvxsvm.data.matrices import find_centre, shifted
from cvxsvm.data.points import Points, laid_out
from cvxsvm.errors import InputError
from cvxsvm.threads import WORK_FOR_THREADS, among_threads, cores, in_parallel, slices

_TILE_ROWS, _TILE_COLUMNS = 512, 512
_CACHED_ENTRIES = 2**15  # A larger tile gets fresh pages from the system, which cost as much as its entries do.
_CONTENDED_ENTRIES = 2**17  # Among threads, waiting for the GIL between smaller tiles costs more than that.
ENTRY_OVERHEAD = 50  # Multiplications' worth of work in an entry beyond its inner product.
_RARE_WIDTH = 200  # The same for the sparse part of that product, where there is one.
_MIRRORED_WIDTH = 60  # With narrower rows, mirroring an entry costs as much as computing it.
_SYMMETRIC_ROWS, _SYMMETRIC_SHARE = 1000, 0.2  # With fewer columns, or a smaller share of the rows, little is saved.
_LEAST_BLOCKS, _SUMS = 6, 8  # Fewer blocks would leave much on the diagonal, and fewer sums would leave cores idle.


def _row_pieces(rows: int, columns: int, width: int) -> list[slice]:
    """Tiles stay in the processor's cache, and are shared out evenly when that pays for a thread."""
    if rows * columns * (width + ENTRY_OVERHEAD) < WORK_FOR_THREADS:
        entries = _CONTENDED_ENTRIES if among_threads() else _CACHED_ENTRIES
        return slices(rows, max(entries // max(min(columns, _TILE_COLUMNS), 1), 1))
    rows_in_a_tile = _TILE_ROWS * max(1, _TILE_COLUMNS // columns)
    threads = cores()
    pieces_for_a_thread = math.ceil(rows / rows_in_a_tile / threads)
    return slices(rows, math.ceil(rows / (pieces_for_a_thread * threads)))


def tiled_product(kernel: Kernel, left: Points, parts: Sequence[tuple[Points, Array, Any]], outputs: int) -> Array:
    """Sum K(left, points) @ coefficients into the columns ``where``, over the parts (points, coefficients, where)."""
    blocks = [
        (points[piece], coefficients[piece].astype(left.common.dtype), where)
        for points, coefficients, where in parts
        for piece in slices(len(points), _TILE_COLUMNS)
    ]
    result = np.zeros((len(left), outputs))

    def fill(piece: slice) -> None:
        rows, total = left[piece], result[piece]
        with np.errstate(all="ignore"):
            for points, coefficients, where in blocks:
                total[:, where] += kernel.tile(rows, points) @ coefficients

    in_parallel(fill, _row_pieces(len(left), sum(len(block[0]) for block in blocks), left.common.shape[1]))
    return result


def _symmetric_product(kernel: Kernel, points: Points, coefficients: Array) -> Array:
    """K(points, points) @ coefficients, where each tile serves its mirror image too."""
    blocks = [
        (piece, points[piece], coefficients[piece].astype(points.common.dtype))
        for piece in slices(len(points), min(_TILE_COLUMNS, len(points) // _LEAST_BLOCKS))
    ]

    def from_bands(numbers: range) -> Array:
        total = np.zeros(coefficients.shape)
        with np.errstate(all="ignore"):
            for number in numbers:
                rows, left, own = blocks[number]
                for columns, right, other in blocks[number:]:
                    total[rows] += (tile := kernel.tile(left, right)) @ other
                    if rows != columns:
                        total[columns] += tile.T @ own
        return total

    # The bands are dealt out to a fixed number of sums, so that the rounding does not depend on the threads.
    return np.sum(in_parallel(from_bands, [range(first, len(blocks), _SUMS) for first in range(_SUMS)]), axis=0)


@dataclass(frozen=True, eq=False)
class PointGram(KernelGram):
    kernel: Kernel
    original: Matrix
    points: dict[Any, Points]  # By precision.
    centre: Array
    pull: Array | None  # The kernel's linear part takes (x, centre) to x·pull. None where that is 0.
    _width: int
    _found: dict[str, bool]  # What is found out only when it is asked for, and holds for all subsets.

    @staticmethod
    def _arrange(X: Matrix, kernel: Kernel, centred: bool) -> tuple[Array, Points]:
        """The centre to subtract, and the rows without it."""
        rows = laid_out(X)
        centre = find_centre(rows) if centred and kernel.centrable else np.zeros(X.shape[1])
        points = Points.of(shifted(rows, centre))
        if kernel.steepness * np.sqrt(points.largest_norm) > STEEP and centre.any():
            return np.zeros(X.shape[1]), Points.of(rows)
        return centre, points

    @classmethod
    def of(cls, X: Matrix, kernel: Kernel, index: Array, *, centred: bool = True) -> PointGram:
        centre, points = cls._arrange(X, kernel, centred)
        with np.errstate(all="ignore"):
            diagonal = np.array(kernel.diagonal(points))
            noise = np.sqrt(np.abs(diagonal) * kernel.amplification(points))
        if not (diagonal < LARGEST_ENTRY).all():
            raise InputError(f"The kernel {kernel} overflows on these data; scale the columns or lower its parameters.")
        pull = None
        if centre.any() and not kernel.stationary:  # Far along an axis, only the linear part is left on the diagonal.
            columns, pull = np.flatnonzero(centre), np.zeros(len(centre))
            axes = sparse.eye_array(len(centre), format="csr")[columns] * 2.0**200
            pull[columns] = centre[columns] * kernel.diagonal(Points.of(axes)) / 2.0**400
        return cls(
            index=index,
            repeats=len(index) > X.shape[0],
            own=diagonal,
            noise=noise,
            kernel=kernel,
            original=X,
            points={np.dtype(float): points},
            centre=centre,
            pull=pull,
            _width=points.common.shape[1]
            + (0 if points.rare is None else _RARE_WIDTH)
            + kernel.effort(points.common.shape[1]),
            _found={},
        )

    @property
    def positive(self) -> bool:
        return self.kernel.stationary

    @property
    def width(self) -> int:
        return self._width

    def packed(self, dtype: Any) -> KernelGram:
        _ = self.fits_float32  # While the points are still there in float64.
        points, index = {np.dtype(dtype): self._taken(self.index, dtype)}, self.index
        return replace(
            self,
            index=np.arange(len(index)),
            repeats=False,
            own=self.own[index],
            noise=self.noise[index],
            points=points,
        )

    def _points(self, dtype: Any) -> Points:
        if (dtype := np.dtype(dtype)) not in self.points:
            self.points[dtype] = self.points[np.dtype(float)].astype(dtype)
        return self.points[dtype]

    def _taken(self, rows: Array, dtype: Any) -> Points:
        points = self._points(dtype)
        return points if len(rows) == len(points) and (rows[1:] > rows[:-1]).all() else points[rows]

    def _block(self, rows: Array, columns: Array, out: Array) -> None:
        left, right = self._taken(rows, out.dtype), self._taken(columns, out.dtype)
        if self.width > _MIRRORED_WIDTH and len(rows) > _TILE_ROWS and np.array_equal(rows, columns):
            self._symmetric_block(left, out)
            return
        flip = len(columns) > len(rows)  # The longer side is shared among the threads.
        long, short = (right, left) if flip else (left, right)
        blocks = [(piece, short[piece]) for piece in slices(len(short), _TILE_COLUMNS)]

        def fill(piece: slice) -> None:
            points = long[piece]
            with np.errstate(all="ignore"):
                for where, others in blocks:
                    if flip:
                        out[where, piece] = self.kernel.tile(others, points)
                    else:
                        out[piece, where] = self.kernel.tile(points, others)

        in_parallel(fill, _row_pieces(len(long), len(short), self.width))

    def _symmetric_block(self, points: Points, out: Array) -> None:
        """Where an entry costs more to compute than to copy."""
        blocks = [(piece, points[piece]) for piece in slices(len(points), min(_TILE_ROWS, len(points) // 4))]

        def fill(pair: Any) -> None:
            (rows, left), (columns, right) = pair
            with np.errstate(all="ignore"):
                out[rows, columns] = tile = self.kernel.tile(left, right)
            if rows != columns:
                out[columns, rows] = tile.T

        in_parallel(fill, list(combinations_with_replacement(blocks, 2)))

    def _product(self, rows: Array, columns: Array, coefficients: Array, dtype: Any) -> Array:
        part, outputs = (self._taken(columns, dtype), coefficients, slice(None)), coefficients.shape[1]
        if (places := self._among_columns(rows, columns)) is None:
            return tiled_product(self.kernel, self._taken(rows, dtype), [part], outputs)
        result = _symmetric_product(self.kernel, part[0], coefficients)[places]
        if len(others := np.flatnonzero(places < 0)):
            result[others] = tiled_product(self.kernel, self._taken(rows[others], dtype), [part], outputs)
        return result

    def _among_columns(self, rows: Array, columns: Array) -> Array | None:
        """Each row's place among the columns, or −1. None unless enough are there for their symmetry to pay."""
        if len(columns) < max(_SYMMETRIC_ROWS, _SYMMETRIC_SHARE * len(rows)):
            return None
        places = np.full(len(self.own), -1)
        places[columns] = np.arange(len(columns))
        return places[rows] if np.count_nonzero(places[rows] >= 0) >= len(columns) else None

    def offset(self, weights: Array) -> float:
        if self.pull is None:
            return 0.0
        # f with the user's rows has the extra terms Σαⱼ(xⱼ − c)·c + Σαⱼ c·c, from the kernel's linear part.
        return math.fsum(weights * self._along()) + math.fsum(weights) * float(self.centre @ self.pull)

    def drift(self, weights: Array) -> Array | None:
        # The last extra term, Σαⱼ(x − c)·c, is no constant, and vanishes only if Σα = 0.
        return None if self.pull is None else math.fsum(weights) * self._along()

    def _along(self) -> Array:
        return (self._points(float).matrix @ self.pull)[self.index]

    @property
    def fits_float32(self) -> bool:
        if "fits" not in self._found:
            self._found["fits"] = bool(self.kernel.fits_float32(self._points(float)).all())
        return self._found["fits"] and super().fits_float32

    @property
    def displacement(self) -> float:
        return 0.0 if self.pull is None else math.sqrt(self.centre @ self.pull)

    def source(self) -> Source:
        return Source(self.original, self.kernel, self.index)
