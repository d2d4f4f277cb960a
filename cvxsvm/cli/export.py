"""Write a saved model in LIBSVM's format, for svm-predict."""

from argparse import ArgumentParser, Namespace

from cvxsvm.cli import streams


def declare(parser: ArgumentParser) -> None:
    parser.add_argument("model", metavar="MODEL", help="from `solve --save`")
    parser.add_argument("file", metavar="FILE", help="the LIBSVM model file to write")


def run(arguments: Namespace) -> int:
    from cvxsvm.report.page import visible
    from cvxsvm.workflows.predicting import export_libsvm

    for note in export_libsvm(arguments.model, arguments.file):
        streams.tell(visible(note) + "\n")
    return 0
