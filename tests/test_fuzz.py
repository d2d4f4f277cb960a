"""Whatever the parsers are given, the end is a result or an InputError. CVXSVM_FUZZ sets the number of inputs."""

import io
import json
import os
from dataclasses import replace
from pathlib import Path

import numpy as np
import pandas as pd
import pytest
from hypothesis import given, settings
from hypothesis import strategies as st
from scipy.io import savemat

import cvxsvm
from benchmarks import exact, hostile
from benchmarks.hunt.cases import Case
from benchmarks.hunt.fits import Fault, predicted_objective
from cvxsvm import InputError
from cvxsvm.files.catalogue import KEYS
from tests.examples import LINE, blobs
from tests.test_tables import FORMS

fuzz = settings(max_examples=int(os.environ.get("CVXSVM_FUZZ", "150")))
FIXTURES = Path(__file__).parent / "fixtures"
NUMBERS = ["0", "1", "2", "-1", "0.5", "1e400", "1e-320", "1e300", "999", "9" * 400]
WORDS = [
    "rbf",
    "linear",
    "poly",
    "laplacian",
    "sigmoid",
    "precomputed",
    "exp",
    "series",
    "columns",
    "normalized",
    "damped",
]
expressions = st.recursive(
    st.sampled_from(WORDS + NUMBERS),
    lambda inner: (
        st.builds("({}{}{})".format, inner, st.sampled_from("+-*/^,%"), inner)
        | st.builds(
            "{}({})".format,
            st.sampled_from(WORDS),
            st.lists(inner | inner.map("gamma={}".format), max_size=3).map(",".join),
        )
    ),
    max_leaves=6,
)
values = st.recursive(
    st.none()
    | st.booleans()
    | st.sampled_from([0, 1, -1, 2, 10**30, 0.5, 1e308, "", "rbf", "all", "size", "iris", "a\0"]),
    lambda inner: (
        st.lists(inner, max_size=4) | st.dictionaries(st.sampled_from(["1", "name", "objective"]), inner, max_size=2)
    ),
    max_leaves=6,
)
PIECES = [
    b"",
    b"\0",
    b"\xff",
    b'"',
    b"\n",
    b"\r",
    b",",
    b";",
    b" ",
    b"-",
    b"9" * 30,
    b"nan",
    b"[",
    b":",
    b"=",
    b"e",
    b".",
]
edits = st.lists(st.tuples(st.floats(0, 1), st.integers(0, 12), st.sampled_from(PIECES)), min_size=1, max_size=3)


def edited(data, changes):
    for place, removed, added in changes:
        at = int(place * len(data))
        data = data[:at] + added + data[at + removed :]
    return data


def assert_result_or_refusal(work):
    try:
        assert str(work())
    except InputError as error:
        assert 10 < len(str(error)) < 3000


@fuzz
@given(expressions | st.text(max_size=20))
def test_kernel_expressions(text):
    assert_result_or_refusal(lambda: cvxsvm.solve(cvxsvm.Problem(*LINE, text)))


def toml(value):
    if isinstance(value, dict):
        return "{" + ", ".join(f"{key} = {toml(each)}" for key, each in value.items()) + "}"
    return (
        "[" + ", ".join(map(toml, value)) + "]"
        if isinstance(value, list)
        else "nan"
        if value is None
        else json.dumps(value)
    )


@fuzz
@given(st.dictionaries(st.sampled_from(KEYS), values, max_size=2), st.none() | edits)
def test_problem_files(tmp_path, entries, changes):
    content = "".join(f"{key} = {toml(value)}\n" for key, value in ({"X": [0, 1, 3], "y": [1, 1, 2]} | entries).items())
    (tmp_path / "p.toml").write_bytes(edited(content.encode(), changes or []))
    assert_result_or_refusal(lambda: cvxsvm.solve(cvxsvm.load_problem(tmp_path / "p.toml")))


@fuzz
@given(st.sampled_from(["linear", "rbf"]), st.data())
def test_model_files(tmp_path, name, data):
    arrays = dict(np.load(FIXTURES / f"version-1-{name}.npz"))
    description = part = json.loads(arrays["description"].tobytes())
    key, how = data.draw(st.sampled_from(sorted(arrays))), data.draw(st.sampled_from(["array", "description", "bytes"]))
    if how == "array":
        arrays[key] = data.draw(
            st.sampled_from([np.ravel, np.negative, np.transpose, np.int64, np.sum, lambda a: a[:0], lambda a: a + 9])
        )(arrays[key])
    while how == "description":
        key = data.draw(st.sampled_from(sorted(part) if isinstance(part, dict) else range(len(part))))
        if not (isinstance(part[key], dict | list) and part[key] and data.draw(st.booleans())):
            part[key] = data.draw(values)
            arrays["description"] = np.frombuffer(json.dumps(description).encode(), np.uint8)
            break
        part = part[key]
    np.savez(stream := io.BytesIO(), **arrays)
    (tmp_path / "m").write_bytes(edited(stream.getvalue(), data.draw(edits) if how == "bytes" else []))
    assert_result_or_refusal(lambda: cvxsvm.predict(tmp_path / "m", FIXTURES / "rows.csv"))
    assert_result_or_refusal(lambda: cvxsvm.audit(tmp_path / "m", FIXTURES / "rows.csv"))


@pytest.fixture(scope="module")
def exported(tmp_path_factory):
    file = tmp_path_factory.mktemp("export") / "m"
    cvxsvm.export_libsvm(cvxsvm.solve(cvxsvm.Problem(*blobs(6, 1, 3), "poly")), file)
    return file.read_bytes()


@fuzz
@given(changes=edits)
def test_libsvm_model_files(tmp_path, exported, changes):
    (tmp_path / "m").write_bytes(edited(exported, changes))
    assert_result_or_refusal(lambda: cvxsvm.predict(tmp_path / "m", [[1.0]]))


@fuzz
@given(st.sampled_from([*FORMS.values(), "1 1:2 3:4\n-1 2:1\n", "1,a\n2,b\n"]), edits)
def test_data_files(tmp_path, content, changes):
    (tmp_path / "d").write_bytes(edited(content if isinstance(content, bytes) else content.encode(), changes))
    assert_result_or_refusal(lambda: cvxsvm.load_problem(tmp_path / "d", scale="standard", missing="median"))


@pytest.mark.parametrize(
    ("family", "solver", "count", "least_verified"),
    [
        ("small", "native", 300, 0.9),
        ("small", "clarabel", 60, 0.85),
        ("small", "osqp", 30, 0.8),
        ("composed kernels", "native", 30, 0.7),
        ("rounded kernels", "native", 30, 0.4),
        ("large", "native", 4, 0.7),
        ("crowded margins", "clarabel", 3, 1),
        ("constraints", "native", 24, 0.8),
        ("convex problems", "native", 24, 0.7),
        ("audits of arrays", "native", 60, 0.15),
        ("audits of estimators", "native", 8, 0.5),
        ("after the fit", "native", 3, 1),
        ("other losses", "native", 100, 0.8),
        ("other losses", "clarabel", 40, 0.8),
        ("tasks together", "native", 16, 0.8),
        ("tasks together, other losses", "native", 20, 0.8),
        ("small, exact", "native", 120, 0.9),
        ("composed kernels, exact", "native", 20, 0.9),
        ("other losses, exact", "native", 120, 0.9),
        ("scaled, exact", "native", 10, 0.8),
        ("verify and compare", "native", 20, 0.7),
        ("command line", "native", 30, 0.7),
        ("estimators", "native", 21, 0.7),
        ("path", "native", 10, 0.7),
        ("tune", "native", 8, 0.7),
        ("features together", "native", 20, 0.6),
    ],
)
def test_no_hostile_problem_gets_a_false_verdict(family, solver, count, least_verified):
    outcomes = [hostile.FAMILIES[family][0](seed, solver) for seed in range(count)]
    assert outcomes.count("verified") >= least_verified * count


def test_the_exact_recheck_can_fail():
    X, y = LINE[0][:, None], LINE[1].astype(float)
    case, model = Case(X, y, np.ones(4), 1.0, ("linear",)), cvxsvm.solve(cvxsvm.Problem(X, y)).model
    longer = replace(model, weights=np.array([[1.5]]), intercepts=np.array([-3.0]))
    assert predicted_objective(case, longer) == 1.125
    assert exact.dual_value(X, y, case.costs, 1.0, ("linear",), np.array([0, 0.5, 0.5, 0])) == 0.5
    assert exact.hulls_meet(X, y[[0, 2, 1, 3]], ("linear",)) and not exact.hulls_meet(X, y, ("linear",))
    with pytest.raises(Fault, match="another function"):
        predicted_objective(replace(case, kernel=("rbf", 2.0)), cvxsvm.solve(cvxsvm.Problem(X, y, "rbf(1)")).model)


@pytest.mark.parametrize("form", ["to_excel", "to_parquet"])
def test_binary_tables_with_one_byte_changed(tmp_path, form):
    getattr(pd.DataFrame({"a": [1.5, 2], "y": ["u", "v"]}), form)(stream := io.BytesIO())
    data = stream.getvalue()
    for at in range(4, len(data), len(data) // 40):
        (tmp_path / "d").write_bytes(data[:at] + b"\xff" + data[at + 1 :])
        assert_result_or_refusal(lambda: cvxsvm.load_problem(tmp_path / "d"))


def test_matlab_files_with_one_byte_changed(tmp_path):
    savemat(stream := io.BytesIO(), {"X": np.eye(2), "y": [1, 2]})
    data = stream.getvalue()
    for at in range(128, len(data)):
        (tmp_path / "d").write_bytes(data[:at] + b"\x0e" + data[at + 1 :])
        assert_result_or_refusal(lambda: cvxsvm.load_problem(tmp_path / "d"))
