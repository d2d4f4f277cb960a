"""The options that commands share, each declared once."""

import argparse
from argparse import ArgumentParser, Namespace
from collections.abc import Callable
from contextlib import suppress
from typing import Any

from cvxsvm.known_formulations import OPTIONS

_READING = ("header", "separator", "decimal", "dates", "encoding", "sheet", "na", "not_na")
_PROBLEM = (
    *("loss", "epsilon", "nu", "quantile", "intercept", "norm"),
    *("kernel", "C", "gamma", "degree", "coef0", "multiclass", "class_weight", "memory", "nonnegative", "nonpositive"),
    *("target", "drop", "categorical", "weight", "id", "group", "missing", "scale", "keep_case", *_READING),
)


def described(convert: Callable[[str], Any], what: str) -> Callable[[str], Any]:
    def checked(text: str) -> Any:
        try:
            return convert(text)
        except ValueError, KeyError:
            raise argparse.ArgumentTypeError(f"{text!r} is not {what}") from None

    return checked


def _class_weights(text: str) -> Any:
    if text.lower() == "balanced":
        return "balanced"
    return {label: float(weight) for label, weight in (part.rsplit("=", 1) for part in text.split(","))}


def _formulation(text: str) -> str:
    return text if text.lower().endswith(".py") else {name: name for name in OPTIONS}[text.lower()]


def _solver_option(text: str) -> tuple[str, Any]:
    name, value = (part.strip() for part in text.split("=", 1))
    if not name or not value:
        raise ValueError
    for convert in (int, float, lambda word: {"true": True, "false": False}[word.lower()]):
        with suppress(ValueError, KeyError):
            return name, convert(value)
    return name, value


number = described(float, "a number")
whole = described(int, "a whole number")
numbers = described(lambda text: [float(part) for part in text.split(",")], "a list of numbers such as 0.1,1,10")
_gamma = described(
    lambda text: text.lower() if text.lower() in ("scale", "auto") else float(text), "a number, scale or auto"
)
folds = described(lambda text: "loo" if text.lower() == "loo" else int(text), "a whole number or loo")
_yes_or_no = described(lambda text: {"yes": True, "no": False}[text.lower()], "yes or no")


def data(parser: ArgumentParser) -> None:
    parser.add_argument(
        "data", metavar="DATA", help="a data file (- for standard input), a problem's TOML file or a bundled problem"
    )


def model(parser: ArgumentParser, *, sweep: bool = False) -> None:
    """A ``sweep`` has lists of its own for C and ν."""
    add = parser.add_argument_group("the problem").add_argument
    add("--kernel", help="linear (default), poly, rbf, laplacian, precomputed, or an expression: '2*rbf + linear'")
    add("--gamma", type=_gamma, help="a number, scale (default) or auto, where the kernel leaves it out")
    add("--degree", type=whole, help="of poly (default 3)")
    add("--coef0", type=number, help="of poly (default 0)")
    add("--multiclass", type=str.lower, choices=("ovo", "ovr"), help="one-vs-one (default) or one-vs-rest")
    add("--nonnegative", action="append", metavar="COLUMN", help="require w ≥ 0 on these columns, or on 'all'")
    add("--nonpositive", action="append", metavar="COLUMN", help="require w ≤ 0 on these columns, or on 'all'")
    if not sweep:
        add("-C", type=number, help="the price of slack (default 1); inf is the hard margin")
    add(
        "--class-weight",
        type=described(_class_weights, "balanced or a list such as yes=5,no=1"),
        metavar="WEIGHTS",
        help="balanced, or such as yes=5,no=1",
    )
    add = parser.add_argument_group("other models").add_argument
    add(
        "--loss",
        metavar="NAME",
        help="for classes: hinge (default), squared-hinge, nu-hinge; for numbers: epsilon, squared-epsilon, "
        "nu-epsilon, squared, quantile; for outliers: one-class, svdd",
    )
    add("--epsilon", type=number, help="half the width of the tube in which errors are free (default 0.1)")
    meaning = "the largest share of rows with a loss, and the least share of support vectors"
    if sweep:
        add("--nu", "--nus", dest="nus", type=numbers, action="extend", help=f"{meaning}; a list, if the loss has no C")
    else:
        add("--nu", type=number, help=f"{meaning} (default 0.5)")
    add("--quantile", type=number, help="the share of rows below the fit (default 0.5)")
    add("--norm", type=str.lower, choices=("l2", "l1"), help="l1 puts ‖w‖₁ in place of ½‖w‖², which sets weights to 0")
    add("--no-intercept", dest="intercept", action="store_false", default=None, help="hold b at 0")


def solving(parser: ArgumentParser, solver: str | None, *, repeated: bool = False) -> None:
    add = parser.add_argument_group("solving").add_argument
    if solver is not None:
        add(
            "--solver",
            action="append" if repeated else "store",
            help=f"an installed CVXPY solver, or native ({solver})",
        )
        add(
            "--formulation",
            type=described(_formulation, f"one of {', '.join(OPTIONS)}, or a Python file"),
            metavar="NAME|FILE.py",
            help=f"solve this one alone: {', '.join(OPTIONS)}; or run this file, and solve its formulation(data)",
        )
        add(
            "--solver-option",
            type=described(_solver_option, "an option such as osqp.max_iter=500"),
            action="append",
            metavar="SOLVER.NAME=VALUE",
            help="pass this to the solver in every attempt; repeat it for more",
        )
        add(
            "--reduce",
            action=argparse.BooleanOptionalAction,
            help="hand the solver only the rows that matter, or every row (default: by size)",
        )
    add("--tol", type=number, help="the relative duality gap to prove (default 1e-8 natively, otherwise 1e-6)")
    add("--time-limit", type=number, metavar="SECONDS", help="stop then, with the best bounds found")
    add("--memory", type=number, metavar="MB", help="the budget for kernel matrices and caches (default 1024)")


def exact(parser: ArgumentParser, what: str) -> None:
    parser.add_argument("--exact", action="store_true", default=None, help=what)


def cluster(parser: ArgumentParser) -> None:
    parser.add_argument("--scheduler", metavar="ADDRESS", help="send the pieces to this Dask scheduler")


def table(parser: ArgumentParser, *, training: bool = True) -> None:
    add = parser.add_argument_group("reading a table (a COLUMN is a name, or a number from 1)").add_argument
    if training:
        add("--target", metavar="COLUMN", help="the labels or numbers to predict (default: the last column)")
        add("--drop", action="append", metavar="COLUMN", help="leave out; repeat it, or list with commas")
        add("--categorical", action="append", metavar="COLUMN", help="treat as categories, even if numbers")
        add("--weight", metavar="COLUMN", help="each row's weight")
        add("--group", metavar="COLUMN", help="each row's subject: no feature, and its rows stay in one fold")
        add(
            "--scale",
            type=str.lower,
            choices=("none", "standard", "minmax"),
            help="of numbers (default none); minmax is to [-1, 1]",
        )
        add(
            "--keep-case",
            action="store_true",
            default=None,
            help="keep labels and categories apart that differ in case",
        )
    add("--id", metavar="COLUMN", help="no feature, but copied to the predictions; a saved model remembers it")
    add(
        "--missing",
        type=str.lower,
        choices=("refuse", "drop", "median", "mean"),
        help="what to do about gaps (default refuse)",
    )
    add("--na", action="append", metavar="TEXT", help="another mark for a missing value")
    add("--not-na", action="append", metavar="TEXT", help="a usual mark, such as NA, that is a label or category here")
    add("--header", type=_yes_or_no, metavar="yes|no", help="whether the first row holds names")
    add("--separator", metavar="CHARACTER", help="between cells; also tab or blank")
    add("--decimal", type=str.lower, choices=("point", "comma"), help="the decimal mark")
    add("--dates", type=str.lower, choices=("day-first", "month-first"), help="how to read 01/02/2024")
    add("--encoding", help="such as cp1251")
    add("--sheet", help="of a workbook")


def keeping(parser: ArgumentParser) -> None:
    add = parser.add_argument_group("the model").add_argument
    add("--save", metavar="MODEL", help="write it to this file")
    add("--test", metavar="FILE", help="report its accuracy, ROC AUC and confusion matrix, or its errors, on this file")
    add("--probability", action="store_true", default=None, help="give it probabilities, for `predict --scores`")


def output(parser: ArgumentParser, *, pictures: bool = True) -> None:
    add = parser.add_argument_group("output").add_argument
    add("--json", action="store_true", help="print one JSON object and nothing else")
    if pictures:
        add("--plot", metavar="FILE", help="draw the pictures, as .png, .svg or .pdf")
        add("--report", metavar="FILE.html", help="write one page with the verdict, mathematics, checks and pictures")


def rows(parser: ArgumentParser) -> None:
    parser.add_argument("--rows", metavar="FILE.csv", help="write each row's margin, slack, multipliers and role")


def given(arguments: Namespace, names: tuple[str, ...]) -> dict[str, Any]:
    return {name: value for name in names if (value := getattr(arguments, name, None)) is not None}


def problem_settings(arguments: Namespace) -> dict[str, Any]:
    return given(arguments, _PROBLEM)


def solvers(arguments: Namespace) -> list[str]:
    """From an option that may be repeated, or hold a list with commas."""
    return [name for names in arguments.solver or () for name in names.split(",")]


def reading_settings(arguments: Namespace) -> dict[str, Any]:
    return given(arguments, (*_READING, "missing"))
