"""Answers from elsewhere, each as a Claim: fitted estimators, model files and plain arrays."""

import json
import math
import os
import re
from collections.abc import Mapping
from dataclasses import dataclass, field
from typing import Any

import numpy as np
from scipy import sparse

from cvxsvm.arrays import Array, Matrix
from cvxsvm.auditing.typed import Numbers
from cvxsvm.data.kernels import Linear, as_kernel
from cvxsvm.data.labels import brief_list
from cvxsvm.data.matrices import as_matrix, dense
from cvxsvm.errors import InputError
from cvxsvm.files.libsvm_models import unpacked
from cvxsvm.files.models import load_model
from cvxsvm.files.streams import as_utf8, display_name, read_bytes
from cvxsvm.losses import OPTIONS, SCIKIT_LEARNS_NAMES, Kind
from cvxsvm.model import Model
from cvxsvm.problem import Problem
from cvxsvm.workflows.predicting import model_of

PARTS = ("weights", "intercept", "multipliers")
_KEYS = {
    **dict.fromkeys(("weights", "w", "coef"), "weights"),
    **dict.fromkeys(("intercept", "b"), "intercept"),
    **dict.fromkeys(("multipliers", "lam", "lambda", "alpha"), "multipliers"),
    **dict.fromkeys(("objective", "value"), "objective"),
    "c": "C",
    "kernel": "kernel",
    "fit_intercept": "fit_intercept",
    **{name: name for name in ("loss", *OPTIONS)},
}
_OF_THE_PROBLEM = ("C", "kernel", "loss", *OPTIONS, "fit_intercept")
_LIBLINEAR_WEIGHTS = (
    "LIBLINEAR weights only each task's positive class, so the other classes' rows lost their class weights here."
)


@dataclass(frozen=True, eq=False, kw_only=True)
class Claim:
    """Each array has a row for each task, in our order and sign."""

    settings: dict[str, Any] = field(default_factory=dict)  # What it says of the problem.
    classes: Array | None = None  # None for plain arrays, which were not fitted by a tool that we know.
    loss: str | None = None  # That it was trained with, where that is known.
    has_intercept: bool = True
    weights: Array | None = None
    intercepts: Array | None = None
    multipliers: Array | None = None  # λ, over all rows.
    coefficients: Matrix | None = None  # β, over the support vectors,
    vector_classes: Array | None = None
    vectors: Matrix | None = None  # which are these rows,
    support: Array | None = None  # or, if the tool keeps none, the training rows with these numbers.
    objective: float | None = None  # If plain arrays state one.
    typed_objective: Any = None  # As it was written.
    typed: dict[str, Numbers] = field(default_factory=dict)  # Plain arrays as they were written.
    model: Model | None = None  # If it knows how its data were prepared.
    estimator: Any = None  # If it is scikit-learn's.
    remarks: tuple[str, ...] = ()  # Causes that the tool's own settings reveal.

    @property
    def given(self) -> tuple[str, ...]:
        """Which parts of an answer it has."""
        parts = self.coefficients if self.weights is None else self.weights, self.intercepts, self.multipliers
        return tuple(name for name, part in zip(PARTS, parts) if part is not None)

    @property
    def breaks_ties(self) -> bool:
        return self.model.breaks_ties if self.model else bool(getattr(self.estimator, "break_ties", True))

    def remarks_on(self, problem: Problem, number: int) -> list[str]:
        """The causes for one task that the tool's own settings reveal."""
        remarks = list(self.remarks)
        if self.loss not in (None, problem.loss.name):
            own, posed = (str(name).replace("-", " ") for name in (self.loss, problem.loss.name))
            remedy = f"loss={self.loss!r} audits it as that"
            remarks.insert(0, f"By its settings, it minimises the {own} loss, not the {posed}; {remedy}.")
        for name, posed in problem.loss.options.items():
            if self.loss == problem.loss.name and self.settings.get(name, posed) != posed:
                remarks.append(f"By its settings, it has {name} = {self.settings[name]:g}, not {posed:g}.")
        if problem.intercept and not self.has_intercept:
            remarks.append("By its settings, it has no intercept; intercept=False audits it as that.")
        from_liblinear = self.estimator is not None and "dual" in self.estimator.get_params()
        if from_liblinear and len(problem.pairs) > 1 and self.settings["class_weight"]:
            others = np.delete(problem.class_weights, problem.pairs[number, 1])
            remarks += [_LIBLINEAR_WEIGHTS] if (others != 1).any() else []
        return remarks


def claim_of(source: Any) -> Claim:
    if isinstance(source, str | os.PathLike):
        data, name = read_bytes(source), display_name(source)
        if not data.startswith(b"PK") and b"{" in data[:100]:
            return _from_arrays(_parsed(data, name))
        source = load_model(source)
    if isinstance(source, tuple) and len(source) in (2, 3):
        source = dict(zip(PARTS, source))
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
        parsed = json.loads(as_utf8(data, name)[0], object_pairs_hook=without_repeats, parse_float=str)
    except InputError:
        raise
    except (ValueError, RecursionError) as error:
        hint = ' Write a fraction in quotes, as in "2/3".' if re.search(rb"[\[,:]\s*-?\d+\s*/", data) else ""
        raise InputError(f"{name} is not valid JSON: {error}.{hint}") from None
    if not isinstance(parsed, dict):
        raise InputError(f"{name} must hold one JSON object, with the keys weights and intercept, or multipliers.")
    return parsed


def _entries(given: Mapping[str, Any]) -> dict[str, Any]:
    if {"command", "verdict"} <= given.keys():  # Our own --json output, whose other keys only describe the answer.
        exact = given["exact"] if isinstance(given.get("exact"), Mapping) and given["command"] != "audit" else {}
        wanted = [key for key in (*PARTS, *_OF_THE_PROBLEM) if key not in _found_options(given)]
        given = {key: given.get(key) for key in wanted} | {key: exact[key] for key in PARTS if key in exact}
    entries: dict[str, Any] = {}
    for key, value in given.items():
        if (name := _KEYS.get(str(key).strip().lower())) is None:
            keys = brief_list([*PARTS, "objective", *_OF_THE_PROBLEM])
            raise InputError(f"The answer has the unknown key {key!r}; the keys are {keys}.")
        if name in entries:
            raise InputError(f"The answer gives its {name} twice, the second time as {key!r}.")
        if value is not None:
            entries[name] = value
    return entries


def _found_options(record: Mapping[str, Any]) -> list[str]:
    """Where ε is a variable, our JSON gives it as part of the answer and not of the problem."""
    return ["epsilon"] if record.get("loss") == "nu-epsilon" else []


def _from_arrays(given: Mapping[str, Any]) -> Claim:
    entries = _entries(given)
    typed = {key: Numbers.of(entries[key], key) for key in PARTS if key in entries}
    arrays = {key: numbers.values[None] for key, numbers in typed.items()}
    objective = Numbers.of(entries["objective"], "objective").entries if "objective" in entries else [None]
    for key in entries.keys() & {"objective", "C", *OPTIONS}:
        if len(values := Numbers.of(entries[key], key).values) != 1:
            raise InputError(f"The answer's {key} must be one number.")
        entries[key] = float(values[0])
    if "weights" in arrays and "intercept" not in arrays:
        raise InputError("The answer has weights but no intercept; give both, with 0 for a model that has none.")
    if not arrays.keys() - {"intercept"} or not all(np.isfinite(array).all() for array in arrays.values()):
        raise InputError("Give finite weights and an intercept, or multipliers, or all three.")
    if "intercept" in arrays and arrays["intercept"].size != 1:
        raise InputError("The intercept must be one number.")
    return Claim(
        settings={key.removeprefix("fit_"): entries[key] for key in _OF_THE_PROBLEM if key in entries},
        weights=arrays.get("weights"),
        intercepts=arrays["intercept"][0] if "intercept" in arrays else None,
        multipliers=arrays.get("multipliers"),
        objective=entries.get("objective"),
        typed_objective=objective[0],
        typed=typed,
    )


def _from_model(model: Model) -> Claim:
    settings: dict[str, Any] = {"kernel": model.kernel, "loss": model.loss}
    settings |= {name: model.training[name] for name in ("C", *OPTIONS, "intercept") if name in model.training}
    if model.kind is Kind.CLASSES:
        settings["multiclass"] = "ovr" if model.pairs[0, 0] < 0 else "ovo"
        if "class_weights" in model.training:
            settings["class_weight"] = dict(zip(model.classes.tolist(), model.training["class_weights"]))
    added = "It was trained with added constraints or a changed objective, which this audit leaves out."
    return Claim(
        settings=settings,
        classes=model.classes,
        loss=model.loss,
        has_intercept=model.training.get("intercept", True),
        weights=model.weights,
        intercepts=model.intercepts,
        coefficients=None if _holds_only_w(model) else model.coefficients,
        vector_classes=model.vector_classes,
        vectors=model.vectors,
        model=model,
        remarks=(added,) if model.training.get("additions") else (),
    )


def _holds_only_w(model: Model) -> bool:
    """Our export of a linear model has each task's w as its one vector, which is no training row."""
    if model.weights is None or model.coefficients is None:
        return False
    return model.coefficients.nnz == len(model.pairs) and bool((np.abs(model.coefficients.data) == 1).all())


def _from_sklearn(estimator: Any) -> Claim:
    name, parameters = type(estimator).__name__, estimator.get_params()
    if hasattr(estimator, "steps"):
        raise InputError("For a Pipeline, audit its last step on the rows that the earlier steps produce.")
    settings = {key: parameters[key] for key in ("C", *OPTIONS, "class_weight") if key in parameters}
    if isinstance(settings.get("C"), str) and "alpha" in parameters:  # LogisticRegression has alpha = 1/C instead.
        settings["C"] = 1 / parameters["alpha"] if parameters["alpha"] else math.inf
    if hasattr(estimator, "support_") and hasattr(estimator, "dual_coef_"):
        return _from_libsvm(estimator, settings)
    known = hasattr(estimator, "classes_") or _loss_of(parameters) is not None
    if "C" not in parameters or not known or not hasattr(estimator, "coef_"):
        raise InputError(
            f"Cannot audit this {name}: it must be a fitted SVM, or a linear classifier with a parameter C."
        )
    return _from_liblinear(estimator, settings)


def _loss_of(parameters: dict[str, Any]) -> str | None:
    return SCIKIT_LEARNS_NAMES.get(str(parameters.get("loss")))  # Another tool's may be no name, but a dict.


def _from_liblinear(estimator: Any, settings: dict[str, Any]) -> Claim:
    """A classifier is judged as a linear SVM with the hinge, unless the user names another loss."""
    parameters, weights = estimator.get_params(), np.array(dense(estimator.coef_), dtype=float, ndmin=2)
    loss, has_intercept = _loss_of(parameters), bool(parameters.get("fit_intercept", True))
    if hasattr(estimator, "classes_"):
        settings = {"class_weight": None} | settings | {"multiclass": "ovr"}
    else:
        settings |= {"loss": loss, "intercept": has_intercept}
    remarks = {
        "it penalises ‖w‖₁, not ‖w‖²": parameters.get("penalty") == "l1" or bool(parameters.get("l1_ratio")),
        "it solves Crammer and Singer's joint problem": parameters.get("multi_class") == "crammer_singer",
    }
    return Claim(
        settings=settings | {"kernel": Linear()},
        classes=getattr(estimator, "classes_", np.zeros(0)),
        loss=loss,
        has_intercept=has_intercept,
        weights=weights,
        intercepts=np.resize(np.asarray(estimator.intercept_, dtype=float), len(weights)),
        estimator=estimator,
        remarks=tuple(f"By its settings, {remark}." for remark, applies in remarks.items() if applies),
    )


def _from_libsvm(estimator: Any, settings: dict[str, Any]) -> Claim:
    parameters = estimator.get_params()
    remarks: tuple[str, ...] = ()
    table, intercepts = np.array(dense(estimator.dual_coef_), dtype=float), np.array(estimator.intercept_, dtype=float)
    coefficients = sparse.csr_array(table)
    if hasattr(estimator, "classes_"):
        loss, classes, counts = "nu-hinge" if "nu" in settings else "hinge", estimator.classes_, estimator.n_support_
        if len(counts) != len(classes):
            raise InputError("This SVC was fitted with a class that has no weight; fit it without that class's rows.")
        settings |= {"multiclass": "ovo", "class_weight": dict(zip(classes.tolist(), estimator.class_weight_.tolist()))}
        if len(classes) > 2:
            coefficients, intercepts = unpacked(table, counts, -intercepts, np.arange(len(classes)))
        if loss == "nu-hinge" and np.ptp(estimator.class_weight_) > 0:
            remarks = ("LIBSVM's ν-SVM takes no notice of class weights.",)
    elif "C" in settings:
        loss, classes, counts = "nu-epsilon" if "nu" in settings else "epsilon", np.zeros(0), [table.shape[1]]
    else:
        loss, classes, counts = "one-class", np.array([-1, 1]), [0, table.shape[1]]
    vector_classes = np.repeat(np.arange(len(counts)), counts)
    if hasattr(estimator, "classes_") and len(classes) == 2:  # Intel's extension leaves these in the rows' order.
        vector_classes = (table[0] > 0).astype(int)
    # No public attribute has the value that "scale" stood for. A kernel without a γ leaves it at 0.
    gamma = float(estimator._gamma) if parameters["kernel"] in ("rbf", "poly", "sigmoid") else 1.0
    kernel = as_kernel(parameters["kernel"]).filled(None, None, gamma, parameters["degree"], parameters["coef0"])
    # support_ leaves out the rows of weight 0 when it counts, so it serves only where there is nothing else.
    vectors = None
    if estimator.support_vectors_.shape[1] > 0:
        vectors = as_matrix(estimator.support_vectors_, copy=True) if table.size else dense(estimator.support_vectors_)
    return Claim(
        settings=settings | {"loss": loss, "kernel": kernel},
        classes=classes,
        loss=loss,
        weights=dense(coefficients @ vectors) if isinstance(kernel, Linear) else None,
        intercepts=intercepts,
        coefficients=coefficients,
        vector_classes=vector_classes,
        vectors=vectors,
        support=np.asarray(estimator.support_, dtype=int) if vectors is None else None,
        estimator=estimator,
        remarks=remarks,
    )
