"""A real Dask scheduler and two workers, on loopback."""

import json
import os
import socket
import subprocess
import sys
import time
from contextlib import ExitStack

import pytest
from pytest import approx

from tests.examples import blobs, write_csv

distributed = pytest.importorskip("distributed")


def started(stack, *words, **settings):
    process = subprocess.Popen([sys.executable, "-m", *map(str, words)], **{"stderr": subprocess.DEVNULL} | settings)
    stack.enter_context(process)
    stack.callback(process.kill)
    return process


def wait_for(condition):
    deadline = time.monotonic() + 90
    while not (found := condition()):
        assert time.monotonic() < deadline
        time.sleep(0.01)
    return found


def test_a_search_survives_the_loss_of_a_worker(cli, tmp_path):
    file = write_csv(tmp_path / "d.csv", *blobs(3000, 4, 3))
    words = "tune", file, "--kernel", "rbf", "--scale", "standard", "-C", "1,10,100", "--json"
    alone = cli(*words).json
    local = "--host", "127.0.0.1", "--no-dashboard", "--dashboard-address", "127.0.0.1:0"
    with ExitStack() as stack:
        started(stack, "dask", "scheduler", *local, "--port", 0, "--scheduler-file", "scheduler.json")
        wait_for(lambda: os.path.exists("scheduler.json") and (tmp_path / "scheduler.json").read_text().endswith("}"))
        address = json.loads((tmp_path / "scheduler.json").read_text())["address"]
        workers = [
            started(stack, "dask", "worker", address, *local, "--no-nanny", "--nthreads", 1, "--name", f"w{n}")
            for n in range(2)
        ]
        client = stack.enter_context(distributed.Client(address))
        client.wait_for_workers(2, timeout=90)

        def state(dask_scheduler):
            """The worker that is fitting, and how many times the data were sent."""
            sent = sum("Parcel" in str(key) for key in dask_scheduler.tasks)
            for worker in dask_scheduler.workers.values():
                if any("Parcel" not in str(task.key) for task in worker.processing):
                    return int(worker.name[1]), sent
            return None

        search = started(stack, "cvxsvm", *words, "--scheduler", address, stdout=subprocess.PIPE, stderr=None)
        busy, sent = wait_for(lambda: client.run_on_scheduler(state))
        assert sent == 1
        workers[busy].kill()
        record = json.loads(search.communicate(timeout=120)[0])
    assert (record["verdict"], record["best_params"], record["grid"]) == (
        "verified",
        alone["best_params"],
        alone["grid"],
    )
    assert [task["objective"] for task in record["tasks"]] == approx(
        [task["objective"] for task in alone["tasks"]], rel=2e-8
    )


def test_an_address_that_is_not_a_scheduler_is_refused(refused, monkeypatch):
    monkeypatch.setattr("cvxsvm.jobs.CONNECTION_SECONDS", 0.3)
    with socket.socket() as taken:
        taken.bind(("127.0.0.1", 0))
        refused("Cannot reach", "tune", "iris", "--scheduler", f"127.0.0.1:{taken.getsockname()[1]}")
