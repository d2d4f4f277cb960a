"""Kernel work that the tasks of one many-class problem have in common."""

from __future__ import annotations

import threading
from typing import Any

import numpy as np

from cvxsvm.arrays import Array
from cvxsvm.data.gram import KernelGram
from cvxsvm.solvers.native.smo.cache import KernelColumns, Rows, columns_for

_SHARED_SHARE = 1 / 3  # Of the memory budget, for the classes' own blocks. The tasks need the rest.
_ROOM_TO_GROW = 1.25  # So that a slightly larger task does not need a new workspace.


class Sharing:
    """One-vs-one tasks share each class's own block of K. One-vs-rest tasks share a cache of columns in each thread."""

    def __init__(self, by_class: bool, memory: int) -> None:
        self.by_class, self.memory, self.room = by_class, memory, int(_SHARED_SHARE * memory)
        self.blocks: dict[bytes, Array] = {}
        self.local = threading.local()

    def __reduce__(self) -> tuple[Any, ...]:
        return Sharing, (self.by_class, self.memory)

    def columns(self, gram: KernelGram, negatives: int, memory: int, largest: int) -> KernelColumns:
        """For one-vs-one, the ``negatives`` negative rows must come first."""
        if self.by_class:
            whole = len(gram) <= largest and self.room > 0
            return _Assembled(gram, negatives, self) if whole else columns_for(gram, np.float32, memory)
        if getattr(self.local, "key", None) != (key := gram.index.tobytes()):
            self.local.columns = None
            self.local.key, self.local.columns = key, columns_for(gram, np.float32, memory, reused=True)
        return self.local.columns

    def workspace(self, size: int) -> Array:
        """A thread's square array, reused because fresh pages cost as much as the entries do."""
        if len(getattr(self.local, "buffer", ())) < size**2:
            self.local.buffer = np.empty(int(_ROOM_TO_GROW * size**2), np.float32)
        return self.local.buffer[: size**2].reshape(size, size)

    def own_block(self, gram: KernelGram, rows: Array) -> Array:
        if (block := self.blocks.get(key := gram.index[rows].tobytes())) is None:
            block = gram.block(rows, rows, np.float32)
            if block.nbytes <= self.room:
                self.blocks[key], self.room = block, self.room - block.nbytes
        return block


class _Assembled(KernelColumns):
    """Only the block between the two classes is new, and SMO puts together only the rows that it uses."""

    def __init__(self, gram: KernelGram, negatives: int, sharing: Sharing) -> None:
        super().__init__(gram, np.float32)
        first, second = np.split(np.arange(len(gram)), [negatives])
        blocks = sharing.own_block(gram, first), gram.block(first, second, np.float32), sharing.own_block(gram, second)
        store = sharing.workspace(len(gram))
        np.fill_diagonal(store, gram.diagonal)
        self.rows = Rows(store, np.full(len(gram), -1), blocks)

    def whole(self, free: int) -> Rows:
        return self.rows
