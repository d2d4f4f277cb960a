"""Set formulations and solvers side by side."""

from argparse import ArgumentParser, Namespace

from cvxsvm.cli import arguments as shared
from cvxsvm.cli.job import Job


def declare(parser: ArgumentParser) -> None:
    shared.data(parser)
    parser.add_argument("--ridge", action="store_true", help="also compare the SVM with ridge regression")
    shared.model(parser)
    shared.solving(parser, "repeat it, or say all; default clarabel and osqp", repeated=True)
    shared.table(parser)
    shared.output(parser)
    shared.rows(parser)
    shared.cluster(parser)


def run(arguments: Namespace) -> int:
    from cvxsvm.workflows.solving import compare

    job = Job(arguments)
    solvers = shared.solvers(arguments)
    return job.run(
        lambda: compare(job.problem(), solvers, arguments.formulation, ridge=arguments.ridge, **job.effort())
    )
