"""Kernel columns for the decomposition: computed when needed, and kept when that is cheaper than computing again."""

import math
from dataclasses import replace
from typing import Any, NamedTuple

import numpy as np

from cvxsvm.arrays import Array
from cvxsvm.data.gram import Blocks, KernelGram
from cvxsvm.data.gram.tiles import ENTRY_OVERHEAD
from cvxsvm.solvers.native import thresholds
from cvxsvm.threads import cores, in_parallel, slices

LARGEST_WHOLE = 2**15  # As many rows as SMO can number.


class Rows(NamedTuple):
    """A whole kernel matrix for SMO. Row i is ``store[slots[i]]``.

    Where a slot is negative, only the diagonal entry is in place, and the row is yet to be taken from ``source``.
    That holds some ``Blocks``, each row's place in its own block, and how many rows are in the first.
    """

    store: Array
    slots: Array
    source: tuple[tuple[Array, ...], Array, int]

    @classmethod
    def of(cls, store: Array, slots: Array | None = None) -> Rows:
        slots = np.arange(len(store)) if slots is None else slots
        return cls(store, slots, (tuple(Blocks.whole(store)), slots, len(slots)))


class KernelColumns:
    """Keeps nothing."""

    capacity = filled = 0

    def __init__(self, gram: KernelGram, dtype: Any) -> None:
        self.gram, self.dtype = gram, dtype
        # Whether the whole matrix takes less time than the rounds that would avoid it.
        self.cheap = len(gram) ** 2 * (gram.width + ENTRY_OVERHEAD) < thresholds.CHEAP_MATRIX

    @property
    def cached_bytes(self) -> int:
        return self.filled * len(self.gram) * np.dtype(self.dtype).itemsize

    def whole(self, free: int) -> Rows | None:
        """The whole matrix, if SMO had best run on all rows at once."""
        return None

    def block(self, rows: Array) -> Array:
        return self.gram.block(rows, rows, self.dtype)

    def product(self, columns: Array, coefficients: Array) -> Array:
        """K[:, columns] @ coefficients."""
        weights = np.zeros(len(self.gram))
        weights[columns] = coefficients
        return self.gram.scores(weights, dtype=self.dtype)


class CachedKernelColumns(KernelColumns):
    """Keeps the ``capacity`` columns used most recently. Memory is touched only as it fills."""

    def __init__(self, gram: KernelGram, dtype: Any, capacity: int) -> None:
        super().__init__(gram, dtype)
        self.capacity = capacity = min(capacity, len(gram))
        self.store = np.empty((capacity, len(gram)), dtype)
        self.slot_of = np.full(len(gram), -1)
        self.owner = np.full(capacity, -1)
        self.used_at = np.zeros(capacity, dtype=int)
        self.filled = self.clock = 0

    def _slots(self, columns: Array) -> Array:
        self.clock += 1
        held = self.slot_of[columns]
        self.used_at[held[held >= 0]] = self.clock
        missing, everything = columns[held < 0], np.arange(len(self.gram))
        fresh = min(len(missing), self.capacity - self.filled)
        slots = np.arange(self.filled, self.filled + fresh)
        if fresh:
            self.gram.block(missing[:fresh], everything, out=self.store[self.filled : self.filled + fresh])
            self.filled, self.used_at[slots] = self.filled + fresh, self.clock
        if len(missing) > fresh:
            stale = np.argsort(self.used_at)[: len(missing) - fresh]
            self.slot_of[self.owner[stale]] = -1
            for piece in slices(len(stale), thresholds.REFILLED_COLUMNS):
                self.store[stale[piece]] = self.gram.block(missing[fresh:][piece], everything, self.dtype)
            slots = np.concatenate([slots, stale])
        self.slot_of[missing], self.owner[slots], self.used_at[slots] = slots, missing, self.clock
        return self.slot_of[columns]

    def whole(self, free: int) -> Rows | None:
        count = len(self.gram)
        if self.capacity == count <= LARGEST_WHOLE and free > thresholds.FREE_SHARE_FOR_WHOLE * count:
            return Rows.of(self.store, self._slots(np.arange(count)))
        return None

    def block(self, rows: Array) -> Array:
        from cvxsvm.solvers.native.loops import gather

        if len(rows) > self.capacity:
            return super().block(rows)
        return gather(self.store, self._slots(rows), rows)

    def product(self, columns: Array, coefficients: Array) -> Array:
        from cvxsvm.solvers.native.loops import accumulate

        count, held = len(self.gram), self.slot_of[columns] >= 0
        slots, amounts = self.slot_of[columns[held]], coefficients[held].astype(self.dtype)
        total = np.zeros(count, self.dtype)
        threads = cores() if count * len(slots) > thresholds.THREADED_ENTRIES else 1
        pieces = slices(count, math.ceil(count / threads))
        in_parallel(lambda piece: accumulate(self.store, slots, amounts, piece.start, total[piece]), pieces)
        return total if held.all() else total + super().product(columns[~held], coefficients[~held])


class RepeatedColumns(KernelColumns):
    """For rows that share points. ``distinct`` has each point's column, and row i is at its point ``places[i]``."""

    def __init__(self, distinct: KernelColumns, places: Array) -> None:
        super().__init__(replace(distinct.gram.subset(places), repeats=True), distinct.dtype)
        self.distinct, self.places, self.capacity = distinct, places, distinct.capacity

    @property
    def cached_bytes(self) -> int:
        return self.distinct.cached_bytes

    def block(self, rows: Array) -> Array:
        from cvxsvm.solvers.native.loops import gather

        points, places = np.unique(self.places[rows], return_inverse=True)
        if len(points) == len(rows):
            return self.distinct.block(self.places[rows])
        return gather(self.distinct.block(points), places, places)

    def product(self, columns: Array, coefficients: Array) -> Array:
        merged = np.bincount(self.places[columns], coefficients)
        points = np.flatnonzero(merged)
        return self.distinct.product(points, merged[points])[self.places]


def columns_for(gram: KernelGram, dtype: Any, memory: int, *, reused: bool = False) -> KernelColumns:
    if gram.repeats:
        first, places = gram.distinct()
        if len(first) < thresholds.REPEATED_SHARE * len(gram):
            return RepeatedColumns(columns_for(gram.subset(first), dtype, memory, reused=reused), places)
    gram = gram.packed(dtype)
    if (plain := KernelColumns(gram, dtype)).cheap and not reused:
        return plain
    capacity = memory // (len(gram) * np.dtype(dtype).itemsize)
    rows, fairly_wide = len(gram), gram.width >= thresholds.FAIRLY_WIDE
    for_many_solves = reused and 2 * capacity >= rows and (fairly_wide or rows < thresholds.FEW_ROWS_REUSED)
    worthwhile = gram.width >= thresholds.WIDE or for_many_solves or (fairly_wide and rows < thresholds.FEW_ROWS)
    roomy = capacity >= min(thresholds.LEAST_CACHE, rows)
    return CachedKernelColumns(gram, dtype, capacity) if worthwhile and roomy else plain
