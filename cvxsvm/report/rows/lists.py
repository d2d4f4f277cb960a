"""The small results: predictions, solvers, problems, and what a command adds beside a fit."""

from collections.abc import Mapping
from dataclasses import asdict
from typing import Any

from cvxsvm.files.catalogue import known_objective
from cvxsvm.report.page import Mark, Page, Section, figure, percent, seconds, small
from cvxsvm.report.rows import predictions
from cvxsvm.workflows.listing import ProblemList, SolverList
from cvxsvm.workflows.predicting import Prediction


def page(result: Prediction | SolverList | ProblemList) -> Page:
    if isinstance(result, Prediction):
        return Page("cvxsvm predict", predictions.sections("Predictions", result))
    if isinstance(result, SolverList):
        rows = [
            (each.name, Mark(each.verdict or "not usable"), small(each.gap), seconds(each.seconds or 0), _remark(each))
            for each in result.solvers
        ]
        note = "The self-test verifies the bundled problem 'overlap' in every formulation."
        return Page(
            "cvxsvm solvers", [Section("Solvers", ("Name", "Self-test", "Worst gap", "Seconds", ""), rows, [note])]
        )
    listed = [
        (file.path.stem, file.content.get("title", ""), figure(known_objective(file.content.get("answer", {})), 8))
        for file in result.problems
    ]
    note = "Try `cvxsvm verify NAME`. `cvxsvm problems NAME` shows the known answer and how it was derived."
    return Page("cvxsvm problems", [Section("Problems", ("Name", "What it shows", "Optimum"), listed, [note])])


def _remark(test: Any) -> str:
    if test.verdict is None:
        return "takes no quadratic objective"
    if test.message:
        return test.message
    return "" if test.tuned else "runs at its own default settings"


def extra_sections(extras: Mapping[str, Any]) -> list[Section]:
    sections = []
    if (ridge := extras.get("ridge")) is not None:
        headers = ("Data", "Method", "Hinge loss", "Square loss", "Accuracy", "Rows that matter", "Predictions changed")
        rows = [
            (
                each.data,
                each.method,
                figure(each.hinge, 4),
                figure(each.square, 4),
                percent(each.accuracy),
                f"{each.rows_that_matter:,}",
                percent(each.changed),
            )
            for each in ridge.rows
        ]
        sections.append(Section("Hinge against ridge regression", headers, rows, ridge.notes))
    if "test" in extras:
        sections += predictions.sections("Test", extras["test"])
    if "saved" in extras:
        sections.append(Section("Saved", rows=[("Model", extras["saved"])]))
    return sections


def extra_records(extras: Mapping[str, Any]) -> dict[str, Any]:
    found = {"saved": extras["saved"]} if "saved" in extras else {}
    if (test := extras.get("test")) is not None:
        found |= {
            "accuracy": test.accuracy,
            "metrics": test.metrics,
            "test": {"rows": len(test.values), "correct": test.correct, "notes": test.notes},
        }
    if (ridge := extras.get("ridge")) is not None:
        found["ridge"] = {
            "rows": list(map(asdict, ridge.rows)),
            "verdict": ridge.verdict,
            "gap": ridge.gap,
            "notes": ridge.notes,
        }
    return found


def record(result: Prediction | SolverList | ProblemList) -> dict[str, Any]:
    if isinstance(result, Prediction):
        return predictions.record(result)
    if isinstance(result, SolverList):
        return {"solvers": list(map(asdict, result.solvers))}
    return {"problems": [{"name": file.path.stem, **file.content, **file.settings} for file in result.problems]}
