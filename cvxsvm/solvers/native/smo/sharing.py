"""Kernel columns that the one-vs-rest tasks of a problem have in common."""

import threading
from typing import Any

import numpy as np

from cvxsvm.data.gram import KernelGram
from cvxsvm.solvers.native.smo.cache import KernelColumns, columns_for


class Sharing:
    """A cache of columns in each thread, which lasts while the tasks have the same rows."""

    def __init__(self) -> None:
        self.local = threading.local()

    def __reduce__(self) -> tuple[Any, ...]:
        return Sharing, ()

    def columns(self, gram: KernelGram, memory: int) -> KernelColumns:
        if getattr(self.local, "key", None) != (key := gram.index.tobytes()):
            self.local.columns = None
            self.local.key, self.local.columns = key, columns_for(gram, np.float32, memory, reused=True)
        return self.local.columns
