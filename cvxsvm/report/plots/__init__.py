"""Pictures of results. Each function takes a result and, optionally, matplotlib axes, and returns the axes."""

from cvxsvm.report.plots.duality import bounds, losses, primal_dual, solvers
from cvxsvm.report.plots.geometry import boundary
from cvxsvm.report.plots.sheet import check_format, figure, pictures, save_figure
from cvxsvm.report.plots.slackness import multipliers
from cvxsvm.report.plots.sweeps import path, profile, tuning
from cvxsvm.report.plots.tube import tube
from cvxsvm.report.plots.witness import witness

__all__ = [
    "boundary",
    "bounds",
    "check_format",
    "figure",
    "losses",
    "multipliers",
    "path",
    "pictures",
    "primal_dual",
    "profile",
    "save_figure",
    "solvers",
    "tube",
    "tuning",
    "witness",
]
