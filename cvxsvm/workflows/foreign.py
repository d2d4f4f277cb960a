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
from cvxsvm.data.kernels import Linear
from cvxsvm.data.matrices import dense
from cvxsvm.errors import InputError
from cvxsvm.files.libsvm_models import unpacked
from cvxsvm.files.models import load_model
from cvxsvm.files.streams import display_name, read_bytes
from cvxsvm.model import Model

_ALIASES = {
    "w": "weights",
    "coef": "weights",
    "b": "intercept",
    "lam": "multipliers",
    "lambda": "multipliers",
    "alpha": "multipliers",
}


@dataclass(frozen=True, eq=False)
class Claim:
    """Each array has a row for each task, in our order and sign."""

    settings: dict[str, Any] = field(default_factory=dict)  # What it says of the problem.
    classes: Array | None = None
    weights: Array | None = None
    intercepts: Array | None = None
    coefficients: Matrix | None = None  # λy, over the training rows ``support`` or else over the rows ``vectors``.
    support: Array | None = None
    vectors: Matrix | None = None
    multipliers: Array | None = None  # λ, over all rows.
    model: Model | None = None
    remarks: tuple[str, ...] = ()  # Causes that the tool's own settings reveal.


def claim_of(source: Any) -> Claim:
    if isinstance(source, str | os.PathLike):
        data = read_bytes(source)
        if data.lstrip().startswith(b"{"):
            try:
                return _from_arrays(json.loads(data))
            except (json.JSONDecodeError, UnicodeDecodeError, RecursionError) as error:
                raise InputError(f"{display_name(source)} is not valid JSON: {error}.") from None
        source = load_model(source)
    if isinstance(source, tuple) and len(source) == 2:
        source = dict(zip(("weights", "intercept"), source))
    if isinstance(source, np.ndarray | list):
        source = {"multipliers": source}
    if isinstance(source, Mapping):
        return _from_arrays(source)
    if hasattr(source, "get_params") and not hasattr(source, "model_"):
        return _from_sklearn(source)
    model = source if isinstance(source, Model) else getattr(source, "model", None) or getattr(source, "model_", None)
    if not isinstance(model, Model):
        raise InputError(f"Cannot audit a {type(source).__name__}; give a fitted estimator, a model file, (w, b) or λ.")
    return _from_model(model)


def _from_arrays(given: Mapping[str, Any]) -> Claim:
    entries = {_ALIASES.get(key, key): value for key, value in given.items() if value is not None}
    try:
        arrays = {
            key: np.array(entries[key], dtype=float).reshape(1, -1)
            for key in ("weights", "intercept", "multipliers")
            if key in entries
        }
    except (TypeError, ValueError, OverflowError):
        raise InputError("The weights, intercept and multipliers must be numbers.") from None
    if not arrays.keys() - {"intercept"} or not all(np.isfinite(array).all() for array in arrays.values()):
        raise InputError("Give finite weights and an intercept, or multipliers, or all three.")
    if "intercept" in arrays and arrays["intercept"].size != 1:
        raise InputError("The intercept must be one number.")
    settings: dict[str, Any] = {key: entries[key] for key in ("C", "kernel") if key in entries}
    intercepts = arrays["intercept"][0] if "intercept" in arrays else None
    return Claim(settings, weights=arrays.get("weights"), intercepts=intercepts, multipliers=arrays.get("multipliers"))


def _from_model(model: Model) -> Claim:
    settings: dict[str, Any] = {"kernel": model.kernel, "multiclass": "ovr" if model.pairs[0, 0] < 0 else "ovo"}
    if "C" in model.training:
        settings |= {
            "C": model.training["C"],
            "class_weight": dict(zip(model.classes.tolist(), model.training.get("class_weights", ()))),
        }
    if model.training.get("type") == "nu_svc":
        raise InputError("This is a ν-SVC model; audit takes C-SVC models.")
    remarks = ("It was trained with added constraints or a penalty, which this audit leaves out.",) * bool(
        model.training.get("additions")
    )
    return Claim(
        settings,
        model.classes,
        model.weights,
        model.intercepts,
        model.coefficients,
        None,
        model.vectors,
        model=model,
        remarks=remarks,
    )


def _from_sklearn(estimator: Any) -> Claim:
    name, parameters = type(estimator).__name__, estimator.get_params()
    if hasattr(estimator, "steps"):
        raise InputError("For a Pipeline, audit its last step on the rows that the earlier steps produce.")
    if "C" not in parameters or not hasattr(estimator, "classes_"):
        raise InputError(f"Cannot audit this {name}: it must be a fitted classifier with a parameter C, such as SVC.")
    classes, intercepts = estimator.classes_, np.atleast_1d(np.asarray(estimator.intercept_, dtype=float))
    settings = {"C": parameters["C"], "class_weight": parameters.get("class_weight")}
    if hasattr(estimator, "class_weight_"):
        settings["class_weight"] = dict(zip(classes.tolist(), np.asarray(estimator.class_weight_).tolist()))
    if not hasattr(estimator, "support_"):
        weights = np.atleast_2d(dense(estimator.coef_))
        remarks = {
            "it minimises the squared hinge loss, not the hinge": parameters.get("loss") == "squared_hinge",
            "it penalises ‖w‖₁, not ‖w‖²": parameters.get("penalty") == "l1",
            "it has no intercept": not parameters.get("fit_intercept", True),
            "it solves Crammer and Singer's joint problem": parameters.get("multi_class") == "crammer_singer",
        }
        found = tuple(f"By its settings, {remark}." for remark, applies in remarks.items() if applies)
        return Claim(
            settings | {"multiclass": "ovr", "kernel": Linear()},
            classes,
            weights,
            np.resize(intercepts, len(weights)),
            remarks=found,
        )
    settings |= {key: parameters[key] for key in ("kernel", "degree", "coef0")} | {"multiclass": "ovo"}
    settings["gamma"] = getattr(estimator, "_gamma", 0) or parameters["gamma"]
    table = np.asarray(dense(estimator.dual_coef_), dtype=float)
    coefficients = sparse.csr_array(table)
    if len(classes) > 2:
        coefficients, intercepts = unpacked(
            table, np.asarray(estimator.n_support_), -intercepts, np.arange(len(classes))
        )
    return Claim(settings, classes, None, intercepts, coefficients, np.asarray(estimator.support_, dtype=int))
