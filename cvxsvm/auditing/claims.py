"""Answers from elsewhere, each as a Claim: fitted estimators, model files and plain arrays."""

from __future__ import annotations

import json
import os
from collections.abc import Mapping
from dataclasses import dataclass, field
from typing import Any

import numpy as np
from scipy import sparse

from cvxsvm.arrays import Array, Matrix
from cvxsvm.data.kernels import Linear, as_kernel
from cvxsvm.data.labels import brief_list
from cvxsvm.data.matrices import as_matrix, dense
from cvxsvm.errors import InputError
from cvxsvm.files.libsvm_models import unpacked
from cvxsvm.files.models import load_model
from cvxsvm.files.streams import as_utf8, display_name, read_bytes
from cvxsvm.model import Model
from cvxsvm.workflows.predicting import model_of

PARTS = ("weights", "intercept", "multipliers")
_KEYS = {
    **dict.fromkeys(("weights", "w", "coef"), "weights"),
    **dict.fromkeys(("intercept", "b"), "intercept"),
    **dict.fromkeys(("multipliers", "lam", "lambda", "alpha"), "multipliers"),
    "c": "C",
    "kernel": "kernel",
}
_LIBLINEAR_WEIGHTS = (
    "LIBLINEAR weights only each task's positive class, so the other classes' rows lost their class weights here."
)


@dataclass(frozen=True, eq=False, kw_only=True)
class Claim:
    """Each array has a row for each task, in our order and sign."""

    settings: dict[str, Any] = field(default_factory=dict)  # What it says of the problem.
    classes: Array | None = None  # None for plain arrays, which were not fitted by a tool that we know.
    weights: Array | None = None
    intercepts: Array | None = None
    multipliers: Array | None = None  # λ, over all rows.
    coefficients: Matrix | None = None  # λy, over the support vectors,
    vector_classes: Array | None = None
    vectors: Matrix | None = None  # which are these rows,
    support: Array | None = None  # or, if the tool keeps none, the training rows with these numbers.
    model: Model | None = None  # If it knows how its data were prepared.
    estimator: Any = None  # If it is scikit-learn's.
    remarks: tuple[str, ...] = ()  # Causes that the tool's own settings reveal.

    @property
    def given(self) -> tuple[str, ...]:
        """Which parts of an answer it has."""
        parts = self.coefficients if self.weights is None else self.weights, self.intercepts, self.multipliers
        return tuple(name for name, part in zip(PARTS, parts) if part is not None)

    def remarks_on(self, class_weights: Array, positive: int) -> list[str]:
        """The causes for the task whose positive class is ``positive``."""
        one_vs_rest = self.estimator is not None and self.coefficients is None and len(class_weights) > 2
        lost = one_vs_rest and self.settings["class_weight"] and (np.delete(class_weights, positive) != 1).any()
        from_liblinear = self.estimator is not None and "dual" in self.estimator.get_params()
        return [*self.remarks, _LIBLINEAR_WEIGHTS] if lost and from_liblinear else list(self.remarks)


def claim_of(source: Any) -> Claim:
    if isinstance(source, str | os.PathLike):
        data, name = read_bytes(source), display_name(source)
        if not data.startswith(b"PK") and b"{" in data[:100]:
            return _from_arrays(_parsed(data, name))
        source = load_model(source)
    if isinstance(source, tuple) and len(source) == 2:
        source = dict(zip(("weights", "intercept"), source))
    if isinstance(source, np.ndarray | list):
        source = {"multipliers": source}
    if isinstance(source, Mapping):
        return _from_arrays(source)
    if hasattr(source, "get_params") and not hasattr(source, "model_"):
        return _from_sklearn(source)
    if (model := model_of(source)) is None:
        raise InputError(f"Cannot audit a {type(source).__name__}; give a fitted estimator, a model file, (w, b) or λ.")
    return _from_model(model)


def _parsed(data: bytes, name: str) -> dict[str, Any]:
    def without_repeats(pairs: list[tuple[str, Any]]) -> dict[str, Any]:
        if len(dict(pairs)) < len(pairs):
            raise InputError(f"{name} gives one of its keys twice.")
        return dict(pairs)

    try:
        parsed = json.loads(as_utf8(data, name)[0], object_pairs_hook=without_repeats)
    except (json.JSONDecodeError, RecursionError) as error:
        raise InputError(f"{name} is not valid JSON: {error}.") from None
    if not isinstance(parsed, dict):
        raise InputError(f"{name} must hold one JSON object, with the keys weights and intercept, or multipliers.")
    return parsed


def _entries(given: Mapping[str, Any]) -> dict[str, Any]:
    if {"command", "verdict"} <= given.keys():  # Our own --json output, whose other keys only describe the answer.
        given = {key: given.get(key) for key in (*PARTS, "C", "kernel")}
    entries: dict[str, Any] = {}
    for key, value in given.items():
        if (name := _KEYS.get(str(key).strip().lower())) is None:
            raise InputError(
                f"The answer has the unknown key {key!r}; the keys are {brief_list([*PARTS, 'C', 'kernel'])}."
            )
        if name in entries:
            raise InputError(f"The answer gives its {name} twice, the second time as {key!r}.")
        if value is not None:
            entries[name] = value
    return entries


def _from_arrays(given: Mapping[str, Any]) -> Claim:
    entries = _entries(given)
    try:
        arrays = {key: np.array(entries[key], dtype=float).reshape(1, -1) for key in PARTS if key in entries}
    except (TypeError, ValueError, OverflowError):
        raise InputError("The weights, intercept and multipliers must be numbers.") from None
    if "weights" in arrays and "intercept" not in arrays:
        raise InputError("The answer has weights but no intercept; give both, with 0 for a model that has none.")
    if not arrays.keys() - {"intercept"} or not all(np.isfinite(array).all() for array in arrays.values()):
        raise InputError("Give finite weights and an intercept, or multipliers, or all three.")
    if "intercept" in arrays and arrays["intercept"].size != 1:
        raise InputError("The intercept must be one number.")
    return Claim(
        settings={key: entries[key] for key in ("C", "kernel") if key in entries},
        weights=arrays.get("weights"),
        intercepts=arrays["intercept"][0] if "intercept" in arrays else None,
        multipliers=arrays.get("multipliers"),
    )


def _from_model(model: Model) -> Claim:
    settings: dict[str, Any] = {"kernel": model.kernel, "multiclass": "ovr" if model.pairs[0, 0] < 0 else "ovo"}
    if "C" in model.training:
        settings["C"] = model.training["C"]
        settings["class_weight"] = dict(zip(model.classes.tolist(), model.training.get("class_weights", ())))
    if model.training.get("type") == "nu_svc":
        raise InputError("This is a ν-SVC model; audit takes C-SVC models.")
    added = "It was trained with added constraints or a penalty, which this audit leaves out."
    return Claim(
        settings=settings,
        classes=model.classes,
        weights=model.weights,
        intercepts=model.intercepts,
        coefficients=model.coefficients,
        vector_classes=model.vector_classes,
        vectors=model.vectors,
        model=model,
        remarks=(added,) if model.training.get("additions") else (),
    )


def _from_sklearn(estimator: Any) -> Claim:
    name, parameters = type(estimator).__name__, estimator.get_params()
    if hasattr(estimator, "steps"):
        raise InputError("For a Pipeline, audit its last step on the rows that the earlier steps produce.")
    if "C" not in parameters or not hasattr(estimator, "classes_"):
        raise InputError(f"Cannot audit this {name}: it must be a fitted classifier with a parameter C, such as SVC.")
    settings = {"C": parameters["C"], "class_weight": parameters.get("class_weight")}
    if hasattr(estimator, "class_weight_"):
        settings["class_weight"] = dict(zip(estimator.classes_.tolist(), np.asarray(estimator.class_weight_).tolist()))
    return (_from_svc if hasattr(estimator, "support_") else _from_linear)(estimator, settings)


def _from_linear(estimator: Any, settings: dict[str, Any]) -> Claim:
    parameters, weights = estimator.get_params(), np.array(dense(estimator.coef_), dtype=float, ndmin=2)
    remarks = {
        "it minimises the squared hinge loss, not the hinge": parameters.get("loss") == "squared_hinge",
        "it penalises ‖w‖₁, not ‖w‖²": parameters.get("penalty") == "l1",
        "it has no intercept": not parameters.get("fit_intercept", True),
        "it solves Crammer and Singer's joint problem": parameters.get("multi_class") == "crammer_singer",
    }
    return Claim(
        settings=settings | {"multiclass": "ovr", "kernel": Linear()},
        classes=estimator.classes_,
        weights=weights,
        intercepts=np.resize(np.asarray(estimator.intercept_, dtype=float), len(weights)),
        estimator=estimator,
        remarks=tuple(f"By its settings, {remark}." for remark, applies in remarks.items() if applies),
    )


def _from_svc(estimator: Any, settings: dict[str, Any]) -> Claim:
    parameters, classes, counts = estimator.get_params(), estimator.classes_, np.asarray(estimator.n_support_)
    if len(counts) != len(classes):
        raise InputError("This SVC was fitted with a class that has no weight; fit it without that class's rows.")
    # No public attribute has the value that "scale" stood for. A kernel without a γ leaves it at 0.
    gamma = float(estimator._gamma) if parameters["kernel"] in ("rbf", "poly", "sigmoid") else 1.0
    kernel = as_kernel(parameters["kernel"]).filled(None, None, gamma, parameters["degree"], parameters["coef0"])
    table, intercepts = np.array(dense(estimator.dual_coef_), dtype=float), np.array(estimator.intercept_, dtype=float)
    coefficients = sparse.csr_array(table)
    if len(classes) > 2:
        coefficients, intercepts = unpacked(table, counts, -intercepts, np.arange(len(classes)))
    # support_ leaves out the rows of weight 0 when it counts, so it serves only where there is nothing else.
    kept = estimator.support_vectors_.shape[0] > 0
    vectors = as_matrix(estimator.support_vectors_, copy=True) if kept else None
    return Claim(
        settings=settings | {"multiclass": "ovo", "kernel": kernel},
        classes=classes,
        weights=dense(coefficients @ vectors) if isinstance(kernel, Linear) else None,
        intercepts=intercepts,
        coefficients=coefficients,
        vector_classes=np.repeat(np.arange(len(classes)), counts),
        vectors=vectors,
        support=None if kept else np.asarray(estimator.support_, dtype=int),
        estimator=estimator,
    )
