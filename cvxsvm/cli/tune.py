"""Choose C (or nu) and gamma by cross-validation, then make a certified fit."""

from argparse import ArgumentParser, Namespace

from cvxsvm.cli import arguments as shared
from cvxsvm.cli.job import Job


def declare(parser: ArgumentParser) -> None:
    shared.data(parser)
    add = parser.add_argument_group("the search").add_argument
    add("-C", "--Cs", dest="Cs", type=shared.numbers, action="extend", help="the values to try, such as 0.1,1,10")
    add("--gammas", type=shared.numbers, action="extend", help="the values to try, where the kernel leaves gamma out")
    add(
        "--cv",
        "--folds",
        type=shared.folds,
        default=5,
        help="how many shuffled, stratified folds (default 5), or loo to leave out each row or --group in turn",
    )
    add("--scoring", help="the name of a scikit-learn scorer (default accuracy; for numbers r2, or the pinball loss)")
    add("--seed", type=shared.whole, default=0, help="of the shuffle (default 0)")
    shared.keeping(parser)
    shared.model(parser, sweep=True)
    shared.solving(parser, None)
    shared.table(parser)
    shared.output(parser)
    shared.cluster(parser)


def run(arguments: Namespace) -> int:
    from cvxsvm.search.tuning import tune

    job = Job(arguments)
    search = shared.given(arguments, ("Cs", "nus", "gammas", "cv", "scoring", "seed"))
    return job.run(lambda: tune(job.problem(), **search, **job.effort()))
