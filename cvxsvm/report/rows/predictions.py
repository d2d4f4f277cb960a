"""Predictions, and how good they are."""

from typing import Any

import numpy as np

from cvxsvm.arrays import Array
from cvxsvm.data.labels import Kind
from cvxsvm.report.page import Section, count, figure, percent
from cvxsvm.workflows.predicting import Prediction

# How each score is shown. A scorer's error is negated, so that more is better.
_SCORES = {
    "roc_auc": ("ROC AUC", 1),
    "roc_auc_ovr": ("ROC AUC, mean over the classes", 1),
    "neg_log_loss": ("Log loss", -1),
    "r2": ("R²", 1),
    "neg_root_mean_squared_error": ("Root mean squared error", -1),
    "baseline_root_mean_squared_error": ("The same for their mean", 1),
    "neg_mean_absolute_error": ("Mean absolute error", -1),
    "neg_mean_pinball_loss": ("Mean pinball loss", -1),
    "share_below": ("Share of rows below the fit", 1),
}
_WIDEST_MATRIX, _CLASSES_SHOWN = 12, 30  # More classes would not fit on a screen.


def sections(title: str, prediction: Prediction) -> list[Section]:
    rows, metrics = [("Data", f"{prediction.name}, {count(len(prediction.values), 'row')}")], prediction.metrics
    if prediction.predicts is Kind.OUTLIERS:
        inside = prediction.values[~prediction.left_out]
        rows.append(("Outliers (−1)", f"{len(inside) - inside.sum():,} of {len(inside):,}"))
    if prediction.accuracy is not None:
        right = f"{prediction.correct:,} of {prediction.labelled:,}"
        rows.append(("Accuracy", f"{100 * prediction.accuracy:.6g}% ({right})"))
        sizes = np.sum(metrics["confusion"], axis=1)
        known = sizes.max() >= round(metrics["baseline_accuracy"] * prediction.labelled)
        commonest = repr(prediction.classes.tolist()[np.argmax(sizes)]) if known else "the commonest label"
        rows.append((f"Always answering {commonest}", percent(metrics["baseline_accuracy"])))
        rows.append(("Balanced accuracy", percent(metrics["balanced_accuracy"])))
    rows += [(shown, figure(sign * metrics[name], 6)) for name, (shown, sign) in _SCORES.items() if name in metrics]
    if prediction.tuned in metrics and prediction.tuned is not None:
        rows.append((f"{prediction.tuned}, which was tuned", figure(metrics[prediction.tuned], 6)))
    by_class = [_by_class(prediction)] if "confusion" in metrics else []
    return [Section(title, rows=rows, notes=prediction.notes), *by_class]


def _by_class(prediction: Prediction) -> Section:
    metrics, labels = prediction.metrics, list(map(str, prediction.classes.tolist()))
    confusion, recall, precision = metrics["confusion"], metrics["recall_per_class"], metrics["precision_per_class"]
    shown, whole = sorted(np.argsort(recall, kind="stable")[:_CLASSES_SHOWN].tolist()), len(labels) <= _WIDEST_MATRIX
    rows = [
        (
            labels[at],
            f"{sum(confusion[at]):,}",
            *(f"{each:,}" for each in confusion[at] if whole),
            _share(recall[at]),
            _share(precision[at]),
        )
        for at in shown
    ]
    headers = "True class", "Rows", *(f"as {label}" for label in labels if whole), "Recall", "Precision"
    if whole:
        return Section("Confusion matrix", headers, rows, ["Each line shows how one class's rows were predicted."])
    which = f"These are the {len(shown)} classes with the least recall. " * (len(shown) < len(labels))
    return Section("Each class", headers, rows, [f"{which}--json has the whole confusion matrix."])


def _share(value: float) -> str:
    return percent(None if np.isnan(value) else value)


def score_columns(prediction: Prediction) -> dict[str, Array]:
    """By their names in the CSV. A row that has no prediction has NaN."""
    labels, columns = prediction.classes.tolist(), {}
    if prediction.decisions is not None and prediction.decisions.ndim == 1:
        columns["decision"] = prediction.decisions
    elif prediction.decisions is not None:
        columns = {f"decision_{label}": values for label, values in zip(labels, prediction.decisions.T)}
    if prediction.probabilities is not None:
        columns |= {f"probability_{label}": values for label, values in zip(labels, prediction.probabilities.T)}
    return {name: np.where(prediction.left_out, np.nan, values) for name, values in columns.items()}


def record(prediction: Prediction) -> dict[str, Any]:
    found = {name: getattr(prediction, name) for name in ("classes", "predictions", "accuracy", "metrics", "notes")}
    for name in ("decisions", "probabilities"):
        if (values := getattr(prediction, name)) is not None:
            found[name] = np.where(prediction.left_out, np.nan, values.T).T
    return found | {name: value for name in ("ids", "order") if (value := getattr(prediction, name)) is not None}
