"""A benchmark's table, on the screen and for a paper."""

import math
from dataclasses import asdict, astuple, fields
from typing import Any

from cvxsvm.files.streams import FileName
from cvxsvm.report import tables
from cvxsvm.report.page import Mark, Page, Section, count, percent, seconds, small
from cvxsvm.verifier import VERIFIED
from cvxsvm.workflows.benchmarking import Benchmark, Line

_NAMES, _FINAL = ("Data", "Formulation", "Solver"), ("Tries", "Gap", "Rows", "Seconds", "Verdict")
_FIRST = ("It says", "First gap", "Iterations", "Compile s", "Solve s")
_ALIGNMENT = "llllrrrrrrrrl"
_FACTORS = (1, 2, 10)  # Of the quickest solver's time, at which the profile is tabulated.


def _names(line: Line) -> tuple[str, ...]:
    return line.data, line.formulation, line.solver


def _first(line: Line) -> tuple[str, ...]:
    times = ("–" if each is None else seconds(each) for each in (line.compile_seconds, line.solve_seconds))
    return line.status, small(line.first_gap), "–" if line.iterations is None else f"{line.iterations:,}", *times


def _final(line: Line) -> tuple[str, ...]:
    rows = f"{line.rows:,}{' (helped)' if line.reduced else ''}"
    return str(line.attempts), small(line.gap), rows, seconds(line.seconds), Mark(line.verdict)


def page(result: Benchmark) -> Page:
    lines = result.lines
    notes = [f"Times are medians of {count(result.repeat, 'repeat')}, and count no import or check."]
    if any(line.reduced for line in lines):
        notes.append(
            "Where it says helped, the native engine chose the solver's rows or scaling, so the times are not "
            "comparable. --no-reduce hands over every row."
        )
    if any(line.status.startswith(("infeasible", "unbounded")) and line.verdict != VERIFIED for line in lines):
        notes.append("Only an optimum is timed here. Where a solver says that there is none, `verify` checks that.")
    profile = [
        (
            solver,
            *(
                percent(sum(ratio <= most for ratio in ratios) / len(ratios))
                for most in (*_FACTORS, math.nextafter(math.inf, 0))
            ),
        )
        for solver, ratios in result.ratios.items()
    ]
    sections = [
        Section(
            "The first attempt",
            _NAMES + _FIRST,
            [_names(each) + _first(each) for each in lines],
            ["Each solver is at CVXPY's defaults for it, but for any options that you gave."],
        ),
        Section(
            "What it took to reach the tolerance",
            _NAMES + _FINAL,
            [_names(each) + _final(each) for each in lines],
            notes,
        ),
        Section(
            "Performance profile",
            ("Solver", "Quickest", *(f"Within {most}×" for most in _FACTORS[1:]), "In any time"),
            profile,
            ["Shares of the data sets and formulations. Only verified answers count, and no last resort."],
        ),
    ]
    verified = sum(line.verdict == VERIFIED for line in lines)
    summary = f"{verified:,} of {count(len(lines), 'line')} verified (tolerance {result.tol:g})."
    return Page("cvxsvm benchmark", sections, Mark(result.verdict), summary)


def record(result: Benchmark) -> dict[str, Any]:
    common = {"command": "benchmark", "verdict": result.verdict, "tolerance": result.tol, "repeat": result.repeat}
    return common | {"seconds": result.seconds, "lines": list(map(asdict, result.lines)), "ratios": result.ratios}


def save_table(result: Benchmark, path: FileName) -> None:
    """CSV has every figure in full, and the other two are rounded for reading."""
    kind, headers = tables.format_of(path), _NAMES + _FIRST + _FINAL
    cells = [_names(line) + _first(line) + _final(line) for line in result.lines]
    if kind == "csv":
        text = tables.as_csv([[each.name for each in fields(Line)], *map(astuple, result.lines)])
    else:
        text = tables.as_markdown(headers, cells) if kind == "md" else tables.as_latex(headers, cells, _ALIGNMENT)
    tables.write(path, text)
