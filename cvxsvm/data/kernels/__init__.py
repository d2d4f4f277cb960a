"""Kernels: the basic ones, the rules that build more from them, and their text form."""

from cvxsvm.data.kernels.algebra import (
    Columns,
    Constant,
    Exp,
    Kernel,
    Power,
    Product,
    Series,
    Sum,
)
from cvxsvm.data.kernels.basic import RBF, Function, Laplacian, Linear, Polynomial, Precomputed, Sigmoid
from cvxsvm.data.kernels.expression import as_kernel, parse_kernel
from cvxsvm.data.kernels.feature_map import rbf_features
from cvxsvm.data.kernels.rescaled import Damped, Normalized, Weighted

__all__ = [
    "RBF",
    "Columns",
    "Constant",
    "Damped",
    "Exp",
    "Function",
    "Kernel",
    "Laplacian",
    "Linear",
    "Normalized",
    "Polynomial",
    "Power",
    "Precomputed",
    "Product",
    "Series",
    "Sigmoid",
    "Sum",
    "Weighted",
    "as_kernel",
    "parse_kernel",
    "rbf_features",
]
