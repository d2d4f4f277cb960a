"""LIBSVM's model files, and the layout of coefficients that they share with scikit-learn's SVC.

For classes i < j in the file's order, f is positive for i. The coefficients of class i's vectors are in row j − 1,
those of class j's in row i, and the file stores ρ = −b. A model without classes has one row and one ρ.
"""

from dataclasses import replace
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
from cvxsvm.files.streams import MAX_UNPACKED, FileName, damage_as, replacing
from cvxsvm.files.svmlight import parse_rows, rebased
from cvxsvm.losses import LOSSES, Kind
from cvxsvm.model import Model
from cvxsvm.multiclass import REST, pairings
from cvxsvm.options import MEGABYTE

_KERNELS: dict[str, Any] = {"linear": Linear, "polynomial": Polynomial, "rbf": RBF, "sigmoid": Sigmoid}
_LOSSES = {
    "c_svc": "hinge",
    "nu_svc": "nu-hinge",
    "epsilon_svr": "epsilon",
    "nu_svr": "nu-epsilon",
    "one_class": "one-class",
}
# For a loss that LIBSVM lacks, the type that predicts in the same way.
_ALIKE = {Kind.CLASSES: "c_svc", Kind.NUMBERS: "epsilon_svr", Kind.OUTLIERS: "one_class"}


def packed(coefficients: Matrix, pairs: Array, vector_classes: Array, classes: int) -> Array:
    """Our one-vs-one coefficients in LIBSVM's layout, for classes in sorted order."""
    vectors, starts = coefficients.indices, coefficients.indptr
    own = vector_classes[vectors]
    other = np.repeat(pairs[:, 0] + pairs[:, 1], starts[1:] - starts[:-1]) - own
    table = np.zeros((classes - 1, len(vector_classes)))
    table[other - (other > own), vectors] = -coefficients.data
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
    if not data.rstrip(b" \t").endswith((b"\n", b"\r")):  # Nothing else shows a cut inside the last vector.
        raise InputError(f"{name} is a LIBSVM model file, but its last line has no end, so it may be cut short.")
    lines = [line.strip() for line in data.decode("utf-8-sig", errors="replace").splitlines() if line.strip()]
    with damage_as(f"{name} is a LIBSVM model file, but it is damaged or cut short."):
        head, body = lines[: lines.index("SV")], lines[lines.index("SV") + 1 :]
        header = {words[0]: words[1:] for words in map(str.split, head)}
        svm_type, kernel_name = header["svm_type"][0], header["kernel_type"][0]
        if svm_type not in _LOSSES or kernel_name not in _KERNELS:
            raise InputError(f"{name} is a {svm_type} model with the {kernel_name} kernel, which cvxsvm does not read.")
        loss, make = LOSSES[_LOSSES[svm_type]], _KERNELS[kernel_name]
        kernel: Kernel = make(**{key: float(header[key][0]) for key in vars(make())})
        labels, counts, rho = _layout(header, loss.kind)
        sigmoids = _sigmoids(header, labels) if loss.kind is Kind.CLASSES and "probA" in header else None
        table, rows = _vectors(body, len(counts) - 1, int(counts.sum()), name)
    base = int(not (rows.nnz and rows.indices.min() == 0))
    vectors = as_matrix(rebased(rows, base), name) if rows.shape[0] else np.zeros((0, 1))
    if kernel_name == "linear" and rho.nbytes * vectors.shape[1] > MAX_UNPACKED:  # Each task gets a dense w.
        raise InputError(f"The weights of {name} take more than {MAX_UNPACKED // MEGABYTE:,} MB, which is the limit.")
    ranks = np.argsort(np.argsort(labels))
    coefficients, intercepts = unpacked(table, counts, rho, ranks)
    vector_classes = np.repeat(ranks, counts) * (loss.kind is not Kind.NUMBERS)
    order = np.argsort(vector_classes, kind="stable")
    return Model(
        classes=np.zeros(0) if loss.kind is Kind.NUMBERS else np.sort(labels),
        pairs=pairings(np.arange(len(labels)), "ovo"),
        kernel=kernel,
        intercepts=intercepts,
        preparation=Preparation(vectors.shape[1], index_base=base),
        weights=dense(coefficients @ vectors) if kernel_name == "linear" else None,
        vectors=vectors[order],
        vector_classes=vector_classes[order],
        coefficients=coefficients[:, order],
        loss=loss.name,
        kind=loss.kind,
        training={"tool": "LIBSVM"},
        sigmoids=sigmoids,
    )


def _sigmoids(header: dict[str, list[str]], labels: Array) -> Array:
    """The file's give the probability of each pair's first class."""
    slopes, offsets = (np.array(header[key], dtype=float) for key in ("probA", "probB"))
    first, second = labels[np.array(np.triu_indices(len(labels), 1))]
    sigmoids = np.column_stack([slopes, np.where(first > second, offsets, -offsets)])
    if not np.isfinite(sigmoids).all():
        raise ValueError
    return sigmoids[np.lexsort((np.maximum(first, second), np.minimum(first, second)))]


def _layout(header: dict[str, list[str]], kind: Kind) -> tuple[Array, Array, Array]:
    """The labels, each one's number of vectors, and ρ. A model without classes is laid out as if all were positive."""
    if kind is Kind.CLASSES:
        labels, counts = (np.array(header[key], dtype=int) for key in ("label", "nr_sv"))
    else:
        labels, counts = np.array([1, -1]), np.array([int(header["total_sv"][0]), 0])
    rho, classes = np.array(header["rho"], dtype=float), len(labels)
    if not 1 < classes <= MAX_CLASSES:
        raise InputError(f"A model must have from 2 to {MAX_CLASSES:,} classes, and this one has {classes:,}.")
    if not classes == len(counts) == len(set(labels)) or counts.min() < 0:
        raise ValueError
    if len(rho) != classes * (classes - 1) // 2 or not np.isfinite(rho).all():
        raise ValueError
    return labels, counts, rho


def _vectors(body: list[str], width: int, count: int, name: str) -> tuple[Array, Matrix]:
    """Each line has ``width`` coefficients, and then its vector."""
    lines = [line.split(maxsplit=width) for line in body]
    if len(lines) != count:
        raise ValueError
    table = np.array([words[:width] for words in lines], dtype=float).reshape(count, width).T
    if not np.isfinite(table).all():
        raise ValueError
    if not count:  # A tube that holds every row.
        return table, sparse.csr_array((0, 1))
    text = "\n".join(f"0 {''.join(words[width:])}" for words in lines)
    return table, parse_rows(text.encode(), f"the vectors of {name}")[0]


def export_libsvm(model: Model, path: FileName) -> list[str]:
    """Write ``model`` for ``svm-predict``. Returns what its user needs to know."""
    kernel_name = next((name for name, kind in _KERNELS.items() if type(model.kernel) is kind), None)
    if kernel_name is None:
        raise InputError(f"LIBSVM has the linear, poly, rbf and sigmoid kernels, but not {model.kernel}.")
    if model.pairs[0, 0] == REST:
        raise InputError("LIBSVM's format holds one-vs-one models only; train with --multiclass ovo.")
    if model.is_sphere and kernel_name != "rbf":
        raise InputError("LIBSVM has no svdd model; only under the rbf kernel is it a one-class model as well.")
    preparation, notes = model.preparation, []
    svm_type = next((name for name, loss in _LOSSES.items() if loss == model.loss), _ALIKE[model.kind])
    if _LOSSES[svm_type] != model.loss:
        notes.append(f"LIBSVM has no {model.loss} loss, so this is written as {svm_type}, which predicts alike.")
    base = 1 if preparation.index_base is None else preparation.index_base
    if model.weights is not None:  # Each task's w serves as its one support vector.
        weights, intercepts = model.unscaled()
        own = sparse.eye_array(len(weights), format="csr")
        model = replace(
            model, vectors=weights, intercepts=intercepts, vector_classes=model.pairs[:, 0], coefficients=own
        )
    elif preparation.factor is not None:
        notes.append(_write_ranges(preparation, base, range_file(path)))
    if preparation.inputs is not None and any(each.categories is not None for each in preparation.inputs):
        notes.append(f"Its columns, from {base}, are: {', '.join(preparation.feature_names or ())}.")
    table, header = _with_classes(model, notes) if model.kind is Kind.CLASSES else _without_classes(model)
    lines = [f"svm_type {svm_type}", f"kernel_type {kernel_name}"]
    lines += [f"{key} {value!r}" for key, value in vars(model.kernel).items()]
    lines += [" ".join([key, *map(repr, values)]) for key, values in header.items()]
    lines.append("SV")
    vectors = sparse.csr_array(model.vectors).sorted_indices()
    for column, start, end in zip(table.T.tolist(), vectors.indptr, vectors.indptr[1:]):
        entries = map("{}:{!r}".format, (vectors.indices[start:end] + base).tolist(), vectors.data[start:end].tolist())
        lines.append(" ".join([*map(repr, column), *entries]) + " ")
    with replacing(path) as stream:
        stream.write("\n".join([*lines, ""]).encode())
    return notes


def _with_classes(model: Model, notes: list[str]) -> tuple[Array, dict[str, list[Any]]]:
    """The table of coefficients, and the header's entries."""
    assert model.vector_classes is not None
    present = np.unique(model.pairs)
    pairs, vector_classes = np.searchsorted(present, model.pairs), np.searchsorted(present, model.vector_classes)
    labels = model.classes[present].tolist()
    if not all(not isinstance(label, str) and label % 1 == 0 and abs(label) < 2**31 for label in labels):
        meanings = ", ".join(f"{number} is {label!r}" for number, label in enumerate(labels))
        notes.append(f"LIBSVM's labels are whole numbers: {meanings}.")
        labels = list(range(len(labels)))
    sigmoids = {} if model.sigmoids is None else {"probA": model.sigmoids[:, 0], "probB": -model.sigmoids[:, 1]}
    return packed(model.coefficients, pairs, vector_classes, len(present)), {
        "nr_class": [len(present)],
        "total_sv": [len(vector_classes)],
        "rho": model.intercepts.tolist(),
        "label": list(map(int, labels)),
        **{key: values.tolist() for key, values in sigmoids.items()},
        "nr_sv": np.bincount(vector_classes, minlength=len(present)).tolist(),
    }


def _without_classes(model: Model) -> tuple[Array, dict[str, list[Any]]]:
    table, own_entry = dense(model.coefficients), 1.0 if model.is_sphere else 0.0  # Under rbf, K(x, x) = 1.
    rho = own_entry - model.intercepts
    if model.kind is Kind.OUTLIERS:  # LIBSVM takes f = 0 for an outlier, and may read a subnormal number as 0.
        rho = np.where(rho == 0, -np.finfo(float).tiny, rho)
    return table, {"nr_class": [2], "total_sv": [table.shape[1]], "rho": rho.tolist()}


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
