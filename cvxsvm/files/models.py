"""Saved models: a NumPy ``.npz`` archive with a versioned JSON entry, and never a pickle."""

import io
import json
import math
from dataclasses import asdict, fields
from typing import Any

import numpy as np
from scipy import sparse

from cvxsvm import __version__
from cvxsvm.arrays import Array, Matrix
from cvxsvm.data.kernels import Function, Linear, Precomputed, parse_kernel
from cvxsvm.data.matrices import check_width
from cvxsvm.data.preparation import GAPS, SCALES, VERSION, Input, Preparation
from cvxsvm.errors import InputError
from cvxsvm.files.streams import FileName, damage_as, display_name, open_zip, read_bytes, replacing
from cvxsvm.losses import LOSSES, Kind
from cvxsvm.model import Model
from cvxsvm.multiclass import STRATEGIES, pairings

FORMAT = "cvxsvm-model"
_MATRICES = ("pairs", "intercepts", "weights", "vectors", "vector_classes", "coefficients", "sigmoids")
# To the preparation.
_ADDED_IN_2: dict[str, Any] = {"not_na": [], "notation": [], "numbered": False, "version": 1}


def save_model(model: Model, path: FileName) -> None:
    try:
        portable = not isinstance(model.kernel, Function) and parse_kernel(str(model.kernel)) == model.kernel
    except InputError:
        portable = False
    if not portable:
        raise InputError(f"The kernel {model.kernel} holds Python code, which a model file cannot store.")
    preparation = {field.name: getattr(model.preparation, field.name) for field in fields(Preparation)}
    matrices = {name: getattr(model, name) for name in _MATRICES} | {
        k: preparation.pop(k) for k in ("centre", "factor")
    }
    preparation["inputs"] = None if preparation["inputs"] is None else list(map(asdict, preparation["inputs"]))
    training = {key: None if value == math.inf else value for key, value in model.training.items()}
    description = {"format": FORMAT, "version": VERSION, "written_by": __version__, "kernel": str(model.kernel)}
    description |= {"loss": model.loss, "predicts": model.kind.value}
    description |= {"classes": model.classes.tolist(), "preparation": preparation, "training": training}
    try:
        arrays: dict[str, Any] = {
            "description": np.frombuffer(json.dumps(description, allow_nan=False).encode(), np.uint8)
        }
    except TypeError:
        raise InputError("A model file can store only labels that are text, numbers or booleans.") from None
    for name, matrix in matrices.items():
        if sparse.issparse(matrix):
            arrays |= {f"{name}.{part}": getattr(matrix, part) for part in ("data", "indices", "indptr", "shape")}
        elif matrix is not None:
            arrays[name] = matrix
    with replacing(path) as stream:
        np.savez(stream, **arrays)


def load_model(path: FileName) -> Model:
    """Read one of our model files, or one of LIBSVM's."""
    data, name = read_bytes(path), display_name(path)
    if b"svm_type" in data[:200]:
        from cvxsvm.files.libsvm_models import read_libsvm_model

        return read_libsvm_model(data, name)
    if data.startswith(b"solver_type"):
        raise InputError(f"{name} is a LIBLINEAR model, which cvxsvm does not read; it reads its own and LIBSVM's.")
    if not data.startswith(b"PK"):
        raise InputError(f"{name} is not a cvxsvm or LIBSVM model file.")
    with damage_as(f"{name} is damaged, or is not a cvxsvm model file."):
        with open_zip(data, name) as archive:
            arrays = {entry.removesuffix(".npy"): _array(archive.read(entry)) for entry in archive.namelist()}
        description = json.loads(arrays["description"].tobytes())
        _require(description["format"] == FORMAT and type(description["version"]) is int)
        if description["version"] > VERSION:
            raise InputError(
                f"{name} has format version {description['version']}, and this cvxsvm reads {VERSION}; upgrade it."
            )
        return _model(description, arrays)


def _array(data: bytes) -> Array:
    """NumPy's loader allocates whatever the header claims, so compare that with the bytes first."""
    stream = io.BytesIO(data)
    _require(np.lib.format.read_magic(stream) == (1, 0))
    shape, _, dtype = np.lib.format.read_array_header_1_0(stream)
    _require(dtype.kind in "iuf" and math.prod(shape) * dtype.itemsize == len(data) - stream.tell())
    array = np.load(io.BytesIO(data), allow_pickle=False)
    _require(np.isfinite(array).all())
    return array


def _require(condition: Any) -> None:
    if not condition:
        raise ValueError


def _matrix(arrays: dict[str, Array], name: str, shape: tuple[int, ...], kind: str = "f") -> Matrix:
    if f"{name}.data" in arrays:
        parts = [arrays[f"{name}.{part}"] for part in ("data", "indices", "indptr", "shape")]
        matrix = sparse.csr_array(tuple(parts[:3]), shape=tuple(parts[3]))
        matrix.check_format(full_check=True)
        _require(name in ("vectors", "coefficients"))
    else:
        matrix = arrays[name]
    _require(matrix.shape == shape and matrix.dtype.kind == kind)
    return matrix.astype(float if kind == "f" else int, copy=False)


def _model(description: dict[str, Any], arrays: dict[str, Array]) -> Model:
    kernel, labels = parse_kernel(description["kernel"]), description["classes"]
    _require(all(value is not None for part in kernel.walk() for value in vars(part).values()))
    # Version 1 has neither of these.
    loss, kind = description.get("loss", "hinge"), Kind(description.get("predicts", "classes"))
    _require(isinstance(loss, str) and (loss not in LOSSES or LOSSES[loss].kind is kind))
    _require(isinstance(labels, list) and len(set(labels)) == len(labels))
    _require(len({isinstance(label, str) for label in labels}) <= 1)
    _require(all(isinstance(label, str | int | float) for label in labels))
    preparation = _preparation(
        (_ADDED_IN_2 if description["version"] == 1 else {}) | description["preparation"], arrays
    )
    tasks = len(arrays["pairs"])
    pairs = _matrix(arrays, "pairs", (tasks, 2), "i")
    present = np.unique(pairs[pairs >= 0])
    if kind is Kind.CLASSES:
        _require(1 < len(present) <= tasks + 1 and present[-1] < len(labels))
    else:
        _require(pairs.tolist() == [[0, 1]] and labels == ([-1, 1] if kind is Kind.OUTLIERS else []))
    _require(any(np.array_equal(pairs, pairings(present, strategy)) for strategy in STRATEGIES))
    if isinstance(kernel, Linear):
        parts = {"weights": _matrix(arrays, "weights", (tasks, preparation.width))}
    else:
        count, precomputed = len(arrays["vector_classes"]), isinstance(kernel, Precomputed)
        parts = {
            "vectors": _matrix(arrays, "vectors", (count, 1 if precomputed else preparation.width)),
            "vector_classes": _matrix(arrays, "vector_classes", (count,), "i"),
            "coefficients": sparse.csr_array(_matrix(arrays, "coefficients", (tasks, count))),
        }
        _require((np.diff(parts["vector_classes"]) >= 0).all())
        _require(((parts["vector_classes"] >= 0) & (parts["vector_classes"] <= max(len(labels) - 1, 0))).all())
        _require(not precomputed or ((parts["vectors"] >= 0) & (parts["vectors"] < preparation.width)).all())
    if "sigmoids" in arrays:
        _require(kind is Kind.CLASSES)
        parts["sigmoids"] = _matrix(arrays, "sigmoids", (tasks, 2))
    training = {key: math.inf if value is None else value for key, value in description["training"].items()}
    _require(np.shape(training.get("class_weights", labels)) == (len(labels),))
    return Model(
        np.array(labels),
        pairs,
        kernel,
        _matrix(arrays, "intercepts", (tasks,)),
        preparation,
        loss=loss,
        kind=kind,
        training=training,
        **parts,
    )


def _preparation(entry: dict[str, Any], arrays: dict[str, Array]) -> Preparation:
    width, inputs = entry["width"], None
    _require(type(width) is int and width > 0 and entry["missing"] in GAPS and entry["scale"] in SCALES)
    check_width(width)
    texts = [
        *entry["layout"],
        *entry["na"],
        *entry["not_na"],
        *entry["notation"],
        entry["target"] or "",
        entry.get("id") or "",
    ]
    if entry["inputs"] is not None:
        inputs = tuple(
            Input(each["name"], None if each["categories"] is None else tuple(each["categories"]), float(each["fill"]))
            for each in entry["inputs"]
        )
        texts += [text for each in inputs for text in (each.name, *(each.categories or ()))]
        _require(sum(len(each.features) for each in inputs) == width and all(math.isfinite(i.fill) for i in inputs))
        _require(not entry["layout"] or {each.name for each in inputs} <= set(entry["layout"]))
    _require(all(isinstance(text, str) for text in texts) and entry["index_base"] in (None, 0, 1))
    _require(entry["version"] in (1, 2) and isinstance(entry["numbered"], bool))
    scaling = {name: _matrix(arrays, name, (width,)) for name in ("centre", "factor") if entry["scale"] != "none"}
    sequences: dict[str, Any] = {name: tuple(entry[name]) for name in ("layout", "na", "not_na", "notation")}
    sequences["inputs"] = inputs
    return Preparation(**entry | scaling | sequences)
