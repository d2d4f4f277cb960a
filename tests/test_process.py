"""cvxsvm shares its process, its output and its disk with other people's code."""

import os
import subprocess
import sys
import threading
import warnings
from concurrent.futures import ThreadPoolExecutor
from pathlib import Path

import pytest
from threadpoolctl import threadpool_info

import cvxsvm
from cvxsvm.threads import serial_blas
from tests.examples import gaussians

posix = pytest.mark.skipif(sys.platform != "linux", reason="needs /dev/full and a POSIX shell")


def blas_threads():
    return [library["num_threads"] for library in threadpool_info() if library["user_api"] == "blas"]


def test_threads_leave_the_process_as_it_was(capsys):
    X, y = gaussians(60, 3, 0.5)
    jobs = [
        lambda: cvxsvm.verify(cvxsvm.Problem(X, y, "rbf"), "osqp").verdict,
        lambda: cvxsvm.SVC(kernel="linear", constraints=lambda v: [v.w >= 0]).fit(X, y).certificate_.verdict,
    ]
    assert [job() for job in jobs] == ["verified"] * 2  # Imports add filters of their own.
    before, seen, done = (sys.stdout, list(warnings.filters), blas_threads()), set(), threading.Event()

    def watch():
        while not done.wait(0.001):
            seen.add((sys.stdout, len(warnings.filters)))

    with ThreadPoolExecutor(5) as pool:
        watcher = pool.submit(watch)
        try:
            verdicts = set(pool.map(lambda job: job(), jobs * 8))
        finally:
            done.set()
        watcher.result()
    assert verdicts == {"verified"} and (sys.stdout, warnings.filters, blas_threads()) == before
    assert seen == {(before[0], len(before[1]))}


def test_blas_is_held_and_restored_whichever_thread_comes_first_or_last():
    with serial_blas():
        pass
    before = blas_threads()
    with ThreadPoolExecutor(1) as other:
        first, second = serial_blas(), serial_blas()
        other.submit(first.__enter__).result()
        assert set(blas_threads()) == {1}
        second.__enter__()
        other.submit(first.__exit__, None, None, None).result()
        assert set(blas_threads()) == {1}
        second.__exit__(None, None, None)
        assert blas_threads() == before


def shell(line, folder, **variables):
    command = line.replace("cvxsvm", f'"{sys.executable}" -m cvxsvm')
    return subprocess.run(command, shell=True, cwd=folder, env=os.environ | variables, capture_output=True, check=False)


@pytest.mark.parametrize("encoding", ["ascii", "cp1252"])
def test_output_is_readable_in_any_encoding(tmp_path, encoding):
    done = shell("cvxsvm verify --help && cvxsvm verify overlap", tmp_path, PYTHONIOENCODING=encoding)
    text = done.stdout.decode(encoding)
    assert done.returncode == 0 and "w >= 0" in text and "0 <= lambda_i <= C_i" in text
    assert "?" not in text and "\\u" not in text


def test_every_symbol_in_the_source_has_a_plain_spelling():
    from cvxsvm.report.spelling import readable

    package = Path(cvxsvm.__file__).parent
    shown = [*package.glob("report/rows/*.py"), *package.glob("cli/*.py"), package / "verifier" / "kkt.py"]
    assert [path.name for path in shown if "\\u" in readable(path.read_text(encoding="utf-8"), "ascii")] == []


@posix
@pytest.mark.parametrize("line", ["solve xor --report r.html >/dev/full", "solve xor --report r.html >&-"])
def test_output_that_cannot_be_written_is_one_line_and_costs_no_file(tmp_path, line):
    done = shell(f"cvxsvm {line}", tmp_path)
    assert (done.returncode, done.stderr.count(b"\n")) == (2, 1) and b"standard output" in done.stderr
    assert "verified" in (tmp_path / "r.html").read_text(encoding="utf-8")


@posix
def test_other_closed_streams(tmp_path):
    assert shell("cvxsvm solve xor --report r.html | true", tmp_path).stderr == b"" and (tmp_path / "r.html").exists()
    assert shell("cvxsvm --help >/dev/full", tmp_path).returncode == 2
    assert shell("cvxsvm solve nowhere 2>/dev/full", tmp_path).returncode == 2
    assert b"standard input" in shell("cvxsvm solve - <&-", tmp_path).stderr


LOOP = (
    "import numpy as np; from cvxsvm.solvers.native.loops import gather\n"
    "print(gather(np.eye(2), np.array([1]), np.array([1])).item())"
)


def compiled(cache, before=""):
    environment = os.environ | {"NUMBA_CACHE_DIR": str(cache)}
    done = subprocess.run([sys.executable, "-c", before + LOOP], env=environment, capture_output=True, check=False)
    return done.stdout.strip(), done.stderr


@posix
def test_a_cache_that_is_full_or_damaged_ends_no_fit(tmp_path):
    full = "import resource; resource.setrlimit(resource.RLIMIT_FSIZE, (10, 10))\n"
    assert compiled(tmp_path, full) == compiled(tmp_path) == (b"1.0", b"")
    for suffix in ("nbc", "nbi"):
        files = list(tmp_path.rglob(f"*.{suffix}"))
        for file in files:
            file.write_bytes(file.read_bytes()[:40])
        assert files and compiled(tmp_path) == (b"1.0", b"")
        compiled(tmp_path)


def test_a_fit_leaves_joblibs_own_way_to_start_processes():
    code = (
        "import multiprocessing, joblib, cvxsvm\n"
        "from cvxsvm.apart import _pool\n"
        "before = multiprocessing.get_context('loky')\n"
        "cvxsvm.SVC().fit([[0], [1]], [0, 1]), cvxsvm.threads.cores(), _pool()\n"
        "assert multiprocessing.get_context('loky') is before"
    )
    assert subprocess.run([sys.executable, "-c", code], check=False).returncode == 0
