"""Kernels from text such as ``2*rbf(gamma=0.5) + poly(degree=2)``. The text is parsed, never run."""

import ast
import operator
import re
from collections.abc import Callable
from functools import lru_cache
from typing import Any

from cvxsvm.data.kernels.algebra import Columns, Constant, Exp, Kernel, Series
from cvxsvm.data.kernels.basic import RBF, Function, Laplacian, Linear, Polynomial, Precomputed, Sigmoid
from cvxsvm.data.kernels.rescaled import Damped, Normalized
from cvxsvm.errors import InputError

MAX_LENGTH = 20_000
MAX_DEPTH = 100
# Python's parser drops or warns of these, and no kernel has them: a comment, a string, a number run into a keyword.
_FOREIGN = re.compile(r"""[#"'\\]|(?:[\d.]j?|0x\w*)(?:and|else|for|if|in|is|not|or)""")

_BASIC: dict[str, Callable[..., Kernel]] = {
    "linear": Linear,
    "poly": Polynomial,
    "polynomial": Polynomial,
    "rbf": RBF,
    "gaussian": RBF,
    "laplacian": Laplacian,
    "sigmoid": Sigmoid,
    "precomputed": Precomputed,
}
_RULES: dict[str, Callable[..., Kernel]] = {
    "exp": Exp,
    "normalized": Normalized,
    "damped": Damped,
    "series": lambda kernel, *coefficients: Series(kernel, coefficients),
    "columns": lambda kernel, *columns: Columns(kernel, columns),
}
_OPERATORS: dict[type, Callable[..., Any]] = {
    ast.Add: operator.add,
    ast.Sub: operator.sub,
    ast.Mult: operator.mul,
    ast.Div: operator.truediv,
    ast.Pow: operator.pow,
    ast.USub: operator.neg,
    ast.UAdd: operator.pos,
}


def as_kernel(kernel: Any) -> Kernel:
    """A kernel from a Kernel, an expression or a function of two matrices."""
    if isinstance(kernel, Kernel):
        return kernel
    if isinstance(kernel, str):
        return parse_kernel(kernel)
    if isinstance(kernel, type) and issubclass(kernel, Kernel):
        return kernel()
    if callable(kernel):
        return Function(kernel)
    raise InputError(f"The kernel must be a name, an expression, a Kernel or a function, not {kernel!r}.")


@lru_cache(maxsize=64)  # A kernel never changes, and a search asks for the same one again and again.
def parse_kernel(text: str) -> Kernel:
    if len(text) > MAX_LENGTH:
        raise InputError(f"The kernel expression has {len(text):,} characters; the limit is {MAX_LENGTH:,}.")
    shown = repr(text if len(text) <= 60 else text[:60] + "…")
    try:
        source = " ".join(text.lower().split()).replace("^", "**")
        if _FOREIGN.search(source):
            raise SyntaxError
        tree = ast.parse(source, mode="eval")
        kernel = _build(tree.body, MAX_DEPTH)
    except InputError:
        raise
    except SyntaxError, ValueError, ArithmeticError, TypeError, RecursionError, MemoryError:
        example = "'2*rbf(gamma=0.5) + poly(degree=2)'"
        raise InputError(f"Cannot read the kernel {shown}; write a name or an expression such as {example}.") from None
    if not isinstance(kernel, Kernel):
        raise InputError(f"The kernel {shown} is only a number; name a kernel such as 'rbf'.")
    return kernel


def _build(node: ast.expr, depth: int) -> Any:
    if depth == 0:
        raise InputError(
            f"The kernel expression has more than {MAX_DEPTH} nested or chained steps, which is the limit."
        )
    match node:
        case ast.Constant(value=int() | float() as number) if not isinstance(number, bool):
            return float(number)
        case ast.UnaryOp(op, operand) if type(op) in _OPERATORS:
            return _OPERATORS[type(op)](_build(operand, depth - 1))
        case ast.BinOp(left, op, right) if type(op) in _OPERATORS:
            return _OPERATORS[type(op)](_build(left, depth - 1), _build(right, depth - 1))
        case ast.Name("scale" | "auto" as rule):
            raise InputError(f"For gamma={rule}, leave gamma out of the expression and use --gamma {rule}.")
        case ast.Name(name):
            return _call(name, [], {})
        case ast.Call(ast.Name(name), arguments, keywords):
            named = {str(keyword.arg): _build(keyword.value, depth - 1) for keyword in keywords}
            if len(named) < len(keywords):
                raise InputError(f"The kernel {name} is given the same parameter twice.")
            return _call(name, [_build(argument, depth - 1) for argument in arguments], named)
    raise SyntaxError


def _call(name: str, arguments: list[Any], named: dict[str, Any]) -> Kernel:
    if name not in _BASIC | _RULES:
        raise InputError(
            f"Unknown kernel {name!r}; the kernels are linear, poly, rbf, laplacian, sigmoid and precomputed, "
            f"and the rules are {', '.join(_RULES)}."
        )
    if name in _RULES:
        if not arguments:
            raise InputError(f"{name} needs a kernel as its first argument, as in {name}(rbf).")
        if not isinstance(arguments[0], Kernel):
            arguments[0] = Constant(arguments[0])
    try:
        return (_BASIC | _RULES)[name](*arguments, **named)
    except TypeError:
        given = ", ".join([*map(str, arguments), *named])
        raise InputError(f"The kernel {name} does not take the arguments ({given}).") from None
