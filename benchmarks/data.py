"""The public data sets, from the folder that CVXSVM_DATA names, and generated ones."""

import os
import sys
from functools import lru_cache
from pathlib import Path

import numpy as np
import pandas as pd
from scipy import sparse
from sklearn.datasets import load_svmlight_file, make_classification


def data_file(name):
    if "CVXSVM_DATA" not in os.environ:
        sys.exit("Set CVXSVM_DATA to a folder with the LIBSVM files that docs/performance.md lists.")
    return next(Path(os.environ["CVXSVM_DATA"]).glob(f"{name}.libsvm*"))


@lru_cache(maxsize=1)
def load(case, two_classes=True):
    """A name, "noise" or a shape such as "1000x20", then perhaps "std" and how many rows to draw.

    With ``two_classes``, more classes alternate −1, +1.
    """
    name, *words = case.split()
    standardise = "std" in words
    if name == "noise":  # Its optimum is w = 0, with the whole larger class on the margin.
        random = np.random.default_rng(0)
        X, y = random.normal(size=(43_500, 9)), random.random(43_500) < 0.2
    elif name == "beans":
        table = pd.read_excel(data_file("a9a").parent / "tables" / "Dry_Bean_Dataset.xlsx", engine="calamine")
        X, y = np.ascontiguousarray(table.iloc[:, :-1], float), pd.factorize(table.iloc[:, -1], sort=True)[0]
    elif name[0].isdigit():
        rows, columns = map(int, name.split("x"))
        X, y = make_classification(rows, columns, n_informative=columns // 2, random_state=0)
        standardise = True
    else:
        X, y = load_svmlight_file(data_file(name))
        X = sparse.csr_matrix((X.data, X.indices.astype(np.int32), X.indptr.astype(np.int32)), shape=X.shape)
        X = X.toarray() if standardise or X.nnz > 0.2 * np.prod(X.shape) else X
    if words and words[-1].isdigit():
        drawn = np.random.default_rng(0).permutation(len(y))[: int(words[-1])]
        X, y = X[drawn], y[drawn]
    if standardise:
        X = (X - X.mean(axis=0)) / np.where(X.std(axis=0) > 0, X.std(axis=0), 1)
    return X, np.unique(y, return_inverse=True)[1] % 2 * 2 - 1 if two_classes else y
