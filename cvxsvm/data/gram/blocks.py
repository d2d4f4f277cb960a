"""The kernel matrix of two classes, in blocks, so that one-vs-one tasks can share each class's own."""

import threading
from typing import NamedTuple

import numpy as np

from cvxsvm.arrays import Array
from cvxsvm.data.gram.base import Gram
from cvxsvm.threads import in_parallel


class Blocks(NamedTuple):
    """The symmetric matrix [[first, across], [acrossᵀ, second]]."""

    first: Array
    across: Array
    second: Array

    @classmethod
    def whole(cls, matrix: Array) -> Blocks:
        """For rows that all stand in the first block."""
        return cls(matrix, matrix, matrix)

    def across_times(self, vector: Array) -> Array:
        """The part of its product with ``vector`` that comes from the block between the classes."""
        upper, lower = vector[: len(self.first)], vector[len(self.first) :]
        return np.concatenate([self.across @ lower, upper @ self.across])


class ClassBlocks:
    """``codes`` gives the class of each of the gram's rows. Within a class, the rows keep their order."""

    def __init__(self, gram: Gram, codes: Array) -> None:
        self.gram, self.codes, self.members, self._local = gram, codes, _by_class(codes), threading.local()
        self.places = np.empty(len(codes), np.intp)  # Of each row in its class.
        for rows in self.members:
            self.places[rows] = np.arange(len(rows))
        self.own = in_parallel(lambda rows: gram.block(rows, rows) if len(rows) else np.zeros((0, 0)), self.members)

    def of(self, first: int, second: int) -> Blocks:
        """They last until this thread asks for the next, which reuses their memory."""
        rows, columns = self.members[first], self.members[second]
        if not hasattr(self._local, "buffer"):
            self._local.buffer = np.empty(np.prod(sorted(map(len, self.members))[-2:]))
        out = self._local.buffer[: len(rows) * len(columns)].reshape(len(rows), -1)
        return Blocks(self.own[first], self.gram.block(rows, columns, out=out), self.own[second])

    def own_times(self, rows: Array, vectors: Array) -> Array:
        """The other part, for all the tasks end to end. Each has the ``rows`` of its classes in their order."""
        products, entries = np.empty(len(vectors)), _by_class(self.codes[rows])

        def multiply(code: int) -> None:
            if len(own := entries[code]):
                products[own] = (vectors[own].reshape(-1, len(self.own[code])) @ self.own[code]).ravel()

        in_parallel(multiply, range(len(entries)))
        return products


def _by_class(codes: Array) -> list[Array]:
    return np.split(codes.astype(np.int16).argsort(kind="stable"), np.cumsum(np.bincount(codes))[:-1])
