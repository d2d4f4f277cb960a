"""The engine's float32 tiles, with the slowest step of each kernel compiled. The verifier never uses them."""

from dataclasses import replace

import numpy as np

from cvxsvm.arrays import Array
from cvxsvm.data.gram import KernelGram, PointGram
from cvxsvm.data.kernels import RBF, Laplacian
from cvxsvm.data.points import Points


class _CompiledExp:
    @staticmethod
    def exponential(tile: Array) -> Array:
        if tile.dtype != np.float32:
            return np.exp(tile, out=tile)
        from cvxsvm.solvers.native.loops import exponentiate

        exponentiate(tile.reshape(-1))
        return tile


class _RBF(_CompiledExp, RBF):
    pass


class _Laplacian(_CompiledExp, Laplacian):
    def distances(self, a: Points, b: Points) -> Array:
        if a.frequent is not None:
            return super().distances(a, b)
        from cvxsvm.solvers.native.loops import manhattan

        distances = np.zeros((len(a), len(b)), a.common.dtype)
        manhattan(a.common, np.ascontiguousarray(b.matrix.T), distances)
        return distances


_COMPILED: dict[type, type] = {RBF: _RBF, Laplacian: _Laplacian}


def with_compiled_steps(gram: KernelGram) -> KernelGram:
    if isinstance(gram, PointGram) and (compiled := _COMPILED.get(type(gram.kernel))):
        kernel, points = compiled(**vars(gram.kernel)), gram.points[np.dtype(float)]
        # Compiled, a distance between dense rows costs about twice their inner product.
        width = min(gram.width, 2 * points.common.shape[1]) if points.frequent is None else gram.width
        return replace(gram, kernel=kernel, _width=width)
    return gram
