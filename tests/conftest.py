import compileall
import json
import os
from pathlib import Path
from types import SimpleNamespace

import pytest
from hypothesis import HealthCheck, settings

import cvxsvm
from cvxsvm.cli import main

settings.register_profile(
    "quick", derandomize=True, deadline=None, max_examples=30, database=None, suppress_health_check=list(HealthCheck)
)
settings.load_profile("quick")


def pytest_sessionstart(session):
    """The tests start about a hundred processes, which must not each compile the source again."""
    compileall.compile_dir(Path(cvxsvm.__file__).parent, quiet=2)


@pytest.fixture(scope="session")
def data():
    if "CVXSVM_DATA" not in os.environ:
        pytest.skip("CVXSVM_DATA does not name a folder of public data sets")
    return Path(os.environ["CVXSVM_DATA"]).absolute()


@pytest.fixture
def file(tmp_path):
    def write(text, name="d.csv"):
        (tmp_path / name).write_text(text, encoding="utf-8")
        return tmp_path / name

    return write


@pytest.fixture
def cli(capfd, tmp_path, monkeypatch):
    """Runs the command line in this process, in an empty folder."""
    monkeypatch.chdir(tmp_path)

    def refuse(constant):
        raise AssertionError(f"{constant} is not JSON")

    def run(*words):
        capfd.readouterr()
        status = main([str(word) for word in words])
        out, err = capfd.readouterr()
        record = json.loads(out, parse_constant=refuse) if "--json" in words and status != 2 else None
        return SimpleNamespace(status=status, out=out, err=err, json=record)

    return run


@pytest.fixture
def refused(cli):
    """Asserts that a command is refused in one line that has the given words."""

    def run(cause, *words):
        done = cli(*words)
        assert (done.status, done.out, done.err.count("\n")) == (2, "", 1)
        assert cause in done.err

    return run
