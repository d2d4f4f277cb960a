"""Make one certified fit, and save or test it."""

from argparse import ArgumentParser, Namespace

from cvxsvm.cli import arguments as shared
from cvxsvm.cli.job import Job


def declare(parser: ArgumentParser) -> None:
    shared.data(parser)
    shared.keeping(parser)
    shared.model(parser)
    shared.solving(parser, "default native, or clarabel when a formulation is named")
    shared.exact(parser, "prove the optimum in fractions, or under rbf and laplacian kernels to 20 digits")
    shared.table(parser)
    shared.output(parser)
    shared.rows(parser)
    shared.cluster(parser)


def run(arguments: Namespace) -> int:
    from cvxsvm.workflows.solving import solve

    job = Job(arguments)
    return job.run(lambda: solve(job.problem(), arguments.solver, arguments.formulation, once=True, **job.effort()))
