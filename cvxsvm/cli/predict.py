"""Print a prediction for each row as CSV, and how good they are where the file has the truth."""

import sys
from argparse import ArgumentParser, Namespace

from cvxsvm.cli import arguments as shared
from cvxsvm.cli import streams
from cvxsvm.cli.job import present


def declare(parser: ArgumentParser) -> None:
    parser.add_argument("model", metavar="MODEL", help="from `solve --save`, or a LIBSVM model file")
    shared.data(parser)
    shared.table(parser, training=False)
    shared.output(parser, pictures=False)


def run(arguments: Namespace) -> int:
    from cvxsvm.report.record import predictions_csv
    from cvxsvm.report.terminal import rendered
    from cvxsvm.workflows.predicting import predict

    prediction = predict(arguments.model, arguments.data, **shared.reading_settings(arguments))
    if arguments.json:
        present(prediction, arguments)
    else:
        streams.write(predictions_csv(prediction).encode())
        streams.tell(rendered(prediction, sys.stderr))
    return 0
