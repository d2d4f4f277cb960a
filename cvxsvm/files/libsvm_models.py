"""LIBSVM's model files, and the layout of coefficients that they share with scikit-learn's SVC.

For classes i < j in the file's order, f is positive for i. The coefficients of class i's vectors are in row j − 1,
those of class j's in row i, and the file stores ρ = −b.
"""

from __future__ import annotations

from itertools import combinations
from pathlib import Path
from typing import Any

import numpy as np
from scipy import sparse

from cvxsvm.arrays import Array, Matrix
from cvxsvm.data.kernels import RBF, Kernel, Linear, Polynomial, Sigmoid
from cvxsvm.data.labels import MAX_CLASSES
from cvxsvm.data.matrices import as_matrix, dense
from cvxsvm.data.preparation import Preparation
from cvxsvm.errors import InputError
from cvxsvm.files.streams import FileName, replacing
from cvxsvm.files.svmlight import parse_rows, rebased
from cvxsvm.model import Model
from cvxsvm.multiclass import REST, pairings

_KERNELS: dict[str, Any] = {"linear": Linear, "polynomial": Polynomial, "rbf": RBF, "sigmoid": Sigmoid}


def packed(coefficients: Matrix, pairs: Array, vector_classes: Array, classes: int) -> Array:
    """Our one-vs-one coefficients in LIBSVM's layout, for classes in sorted order."""
    entries = coefficients.tocoo()
    own = vector_classes[entries.col]
    other = pairs[entries.row].sum(axis=1) - own
    table = np.zeros((classes - 1, len(vector_classes)))
    table[other - (other > own), entries.col] = -entries.data
    return table


def unpacked(table: Array, counts: Array, rho: Array, ranks: Array) -> tuple[Matrix, Array]:
    """The coefficients and intercepts of our tasks. ``ranks`` gives each of the file's classes its sorted position."""
    classes = len(counts)
    number, sign, intercepts = np.zeros((classes, classes), int), np.zeros((classes, classes)), np.zeros(len(rho))
    ours = {pair: task for task, pair in enumerate(combinations(range(classes), 2))}
    for offset, (i, j) in zip(rho, combinations(range(classes), 2)):
        number[i, j] = number[j, i] = ours[min(ranks[i], ranks[j]), max(ranks[i], ranks[j])]
        sign[i, j] = sign[j, i] = 1 if ranks[i] > ranks[j] else -1
        intercepts[number[i, j]] = -sign[i, j] * offset
    rows, vectors = np.nonzero(table)
    own = np.repeat(np.arange(classes), counts)[vectors]
    other = rows + (rows >= own)
    entries = table[rows, vectors] * sign[own, other], (number[own, other], vectors)
    return sparse.csr_array(entries, shape=(len(rho), table.shape[1])), intercepts


def read_libsvm_model(data: bytes, name: str) -> Model:
    head, _, body = data.decode("ascii", errors="replace").replace("\r", "").partition("\nSV\n")
    header = {words[0]: words[1:] for words in map(str.split, head.splitlines()) if words}
    try:
        kind, kernel_name = header["svm_type"][0], header["kernel_type"][0]
        if kind not in ("c_svc", "nu_svc") or kernel_name not in _KERNELS:
            raise InputError(f"{name} is a {kind} model with the {kernel_name} kernel, which cvxsvm does not read.")
        parameters = {key: float(header[key][0]) for key in ("degree", "gamma", "coef0") if key in header}
        kernel: Kernel = _KERNELS[kernel_name](**{key: parameters[key] for key in vars(_KERNELS[kernel_name]())})
        labels, counts, rho = (
            np.array(header[key], dtype=t) for key, t in (("label", int), ("nr_sv", int), ("rho", float))
        )
        classes = len(labels)
        lines = [line.split(maxsplit=classes - 1) for line in body.splitlines() if line.strip()]
        table = np.array([words[: classes - 1] for words in lines], dtype=float).T
        sound = (
            1 < classes == len(counts) == len(set(labels)) <= MAX_CLASSES and len(rho) == classes * (classes - 1) // 2
        )
        sound = sound and counts.min() >= 0 and table.shape == (classes - 1, counts.sum()) and body.endswith("\n")
        if not (sound and np.isfinite(table).all() and np.isfinite(rho).all()):
            raise ValueError
        rows, _ = parse_rows(
            "\n".join(f"0 {''.join(words[classes - 1 :])}" for words in lines).encode(), f"the vectors of {name}"
        )
    except InputError:
        raise
    except (LookupError, ValueError, OverflowError):
        raise InputError(f"{name} is a LIBSVM model file, but it is damaged or cut short.") from None
    base = int(not (rows.nnz and rows.indices.min() == 0))
    vectors, ranks = as_matrix(rebased(rows, base), name), np.argsort(np.argsort(labels))
    coefficients, intercepts = unpacked(table, counts, rho, ranks)
    vector_classes = np.repeat(ranks, counts)
    order = np.argsort(vector_classes, kind="stable")
    return Model(
        np.sort(labels),
        pairings(np.arange(classes), "ovo"),
        kernel,
        intercepts,
        Preparation(vectors.shape[1], index_base=base),
        dense(coefficients @ vectors) if kernel_name == "linear" else None,
        vectors[order],
        vector_classes[order],
        coefficients[:, order],
        training={"tool": "LIBSVM", "type": kind},
    )


def export_libsvm(model: Model, path: FileName) -> list[str]:
    """Write ``model`` for ``svm-predict``. Returns what its user needs to know."""
    kernel_name = next((name for name, kind in _KERNELS.items() if type(model.kernel) is kind), None)
    if kernel_name is None:
        raise InputError(f"LIBSVM has the linear, poly, rbf and sigmoid kernels, but not {model.kernel}.")
    if model.pairs[0, 0] == REST:
        raise InputError("LIBSVM's format holds one-vs-one models only; train with --multiclass ovo.")
    present = np.unique(model.pairs)
    pairs, preparation, notes = np.searchsorted(present, model.pairs), model.preparation, []
    labels = model.classes[present].tolist()
    if not all(not isinstance(label, str) and label % 1 == 0 and abs(label) < 2**31 for label in labels):
        notes.append(
            "LIBSVM's labels are whole numbers: " + ", ".join(f"{n} is {x!r}" for n, x in enumerate(labels)) + "."
        )
        labels = list(range(len(labels)))
    intercepts, base = model.intercepts, 1 if preparation.index_base is None else preparation.index_base
    if model.weights is not None:  # Each task's w serves as its one support vector.
        (vectors, intercepts), vector_classes, coefficients = (
            model.unscaled(),
            pairs[:, 0],
            sparse.eye_array(len(pairs)),
        )
    else:
        assert model.vector_classes is not None and model.vectors is not None
        vectors, vector_classes = model.vectors, np.searchsorted(present, model.vector_classes)
        coefficients = model.coefficients
        if preparation.factor is not None:
            notes.append(_write_ranges(preparation, base, range_file(path)))
    if preparation.inputs is not None and any(each.categories is not None for each in preparation.inputs):
        notes.append(f"Its columns, from {base}, are: {', '.join(preparation.feature_names or ())}.")
    table, vectors = packed(coefficients, pairs, vector_classes, len(present)), sparse.csr_array(vectors)
    lines = [
        "svm_type c_svc",
        f"kernel_type {kernel_name}",
        *(f"{key} {value!r}" for key, value in vars(model.kernel).items()),
        f"nr_class {len(present)}",
        f"total_sv {len(vector_classes)}",
        "rho " + " ".join(map(repr, intercepts.tolist())),
        "label " + " ".join(str(int(label)) for label in labels),
        "nr_sv " + " ".join(map(str, np.bincount(vector_classes, minlength=len(present)))),
        "SV",
    ]
    vectors.sort_indices()
    for column, start, end in zip(table.T.tolist(), vectors.indptr, vectors.indptr[1:]):
        entries = map("{}:{!r}".format, (vectors.indices[start:end] + base).tolist(), vectors.data[start:end].tolist())
        lines.append(" ".join([*map(repr, column), *entries]) + " ")
    with replacing(path) as stream:
        stream.write("\n".join([*lines, ""]).encode())
    return notes


def range_file(path: FileName) -> Path:
    return Path(f"{path}.range")


def _write_ranges(preparation: Preparation, base: int, path: Path) -> str:
    """Either scaling is svm-scale's map of a range to [−1, 1]."""
    assert preparation.centre is not None and preparation.factor is not None
    if base == 0:
        raise InputError(
            "svm-scale numbers columns from 1, so a scaled model of a file that starts at 0 has no export."
        )
    ranges = [
        f"{at} {centre - 1 / factor!r} {centre + 1 / factor!r}"
        for at, (centre, factor) in enumerate(zip(preparation.centre.tolist(), preparation.factor.tolist()), base)
        if factor
    ]
    with replacing(path) as stream:
        stream.write("\n".join(["x", "-1 1", *ranges, ""]).encode())
    return f"The model takes scaled rows: prepare them with `svm-scale -r {path.name} DATA`."
