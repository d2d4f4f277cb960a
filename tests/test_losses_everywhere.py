"""Each loss through each command, against scikit-learn and LIBSVM."""

import json
from pathlib import Path

import numpy as np
import pytest
from matplotlib.figure import Figure
from pytest import approx
from sklearn import metrics, svm
from sklearn.datasets import dump_svmlight_file
from sklearn.kernel_ridge import KernelRidge
from sklearn.model_selection import GridSearchCV, KFold, StratifiedKFold

import cvxsvm
from cvxsvm import InputError, Problem, plots
from tests.examples import (
    LOSSES,
    OTHER_LOSSES,
    blobs,
    gaussians,
    libsvm,
    needs_libsvm,
    sample_for,
    textbook_primal,
    write_csv,
)


def flags(loss):
    options = [(f"-{name}" if name == "C" else f"--{name}", value) for name, value in LOSSES[loss].items()]
    return ["--loss", loss, *(word for pair in options for word in pair)]


def table(loss, rows=50):
    X, y, _ = sample_for(loss, rows, 2)
    write_csv(Path("d.csv"), X, np.ones(rows, int) if y is None else y)
    return X, y


@pytest.mark.parametrize("loss", OTHER_LOSSES)
def test_from_a_table_to_predictions_and_an_audit(cli, loss):
    X, y = table(loss)
    optimum, f = textbook_primal(loss, X, y, np.ones(len(X)), **LOSSES[loss])
    record = cli("solve", "d.csv", *flags(loss), "--save", "m", "--test", "d.csv", "--json").json
    assert (record["verdict"], record["loss"], record["objective"]) == ("verified", loss, approx(optimum, rel=1e-7))
    assert len(record["multipliers"]) == len(X)
    predicted = np.array(cli("predict", "m", "d.csv").out.split()[1:], dtype=float)
    assert predicted.tolist() == cli("predict", "m", "d.csv", "--json").json["predictions"]
    if y is None or "hinge" in loss:
        assert (predicted == np.where(f > -1e-6, 1, -1)).all()
    else:
        assert predicted == approx(f, abs=1e-4) and record["metrics"]["r2"] == approx(metrics.r2_score(y, f), abs=1e-5)
        assert np.array(record["multipliers"]) @ X == approx(record["weights"], abs=1e-3)
    assert cli("audit", "m", "d.csv").status == 0

    Path("a.json").write_text(json.dumps(record))
    assert cli("audit", "a.json", "d.csv", *flags(loss)).status == 0
    assert cli("audit", "a.json", "d.csv").status == 2
    for answer, status in [
        ({"multipliers": record["multipliers"]}, 0),
        ({"w": record["weights"], "b": record["intercept"]}, 0),
        ({"w": record["weights"], "b": record["intercept"] + 0.5}, 1),
    ]:
        Path("a.json").write_text(json.dumps(answer))
        done = cli("audit", "a.json", "d.csv", *flags(loss), "--tol", "1e-3")
        assert done.status == status and ("b is wrong" in " ".join(done.out.split())) == status


@pytest.mark.parametrize("loss", OTHER_LOSSES)
def test_a_saved_kernel_model_predicts_and_passes_its_audit(cli, loss):
    X, _ = table(loss)
    fit = cvxsvm.solve(cvxsvm.load_problem("d.csv", loss=loss, kernel="rbf + linear", scale="standard", **LOSSES[loss]))
    cvxsvm.save_model(fit, "m")
    assert np.array_equal(cvxsvm.predict("m", "d.csv").predictions, fit.model.predict(X))
    audited = cli("audit", "m", "d.csv", "--json").json
    assert (audited["verdict"], audited["objective"]) == ("verified", approx(fit.objective, rel=1e-7))


@pytest.mark.filterwarnings("error:Glyph", "error:constrained_layout")
@pytest.mark.parametrize(
    ("name", "mathematics"),
    [("nu-line", "νSρ"), ("nu-tube", "CνSε"), ("median", "max(τrᵢ"), ("circle", "R²"), ("squared-hinge", "ξᵢ²")],
)
def test_a_report_has_the_losss_own_mathematics(cli, name, mathematics):
    assert cli("compare", name, "--report", "r.html").status == 0
    page = Path("r.html").read_text(encoding="utf-8")
    assert mathematics in page and "Soft margin" not in page and page.count("image/png") == 5


def test_without_an_intercept_the_report_shows_none():
    page = cvxsvm.solve(cvxsvm.load_problem("overlap", intercept=False)).to_html()
    assert "yᵢ(w·φ(xᵢ)) ≥ 1 − ξᵢ" in page and 'subject to 0 ≤ λᵢ ≤ Cᵢ"' in page


def test_the_tube_and_the_circle_are_drawn_where_they_lie():
    """The bundled problems derive the line 0.9x + 1000, and the centre (2, 1.5) with the radius 2.5."""
    ax = plots.tube(cvxsvm.solve(cvxsvm.load_problem("tube")), Figure().add_subplot())
    x, y = ax.collections[-1].get_paths()[0].vertices.T
    assert np.abs(y - 0.9 * x - 1000) == approx(0.1)
    ax = plots.boundary(cvxsvm.solve(cvxsvm.load_problem("circle")), Figure().add_subplot())
    assert np.linalg.norm(ax.collections[1].get_paths()[0].vertices - (2, 1.5), axis=1) == approx(2.5, abs=1e-3)
    with pytest.raises(InputError, match="Only a regression"):
        plots.tube(cvxsvm.solve(cvxsvm.load_problem("circle")))


def test_a_gap_in_a_regressions_rows_or_text_in_its_truth(cli):
    """The rows are those of the bundled problem `ridge`, whose f is 2x + 2."""
    Path("d.csv").write_text("x,y\n-1,0\n0,1\n1,5\n")
    cli("solve", "d.csv", "--loss", "squared", "--save", "m")
    Path("new.csv").write_text("x,y\n2,soon\n,7\n")
    record = cli("predict", "m", "new.csv", "--missing", "drop", "--json").json
    assert (
        record["predictions"] == [approx(6), None] and record["metrics"] == {} and "not scored" in record["notes"][-1]
    )
    assert cli("predict", "m", "new.csv", "--missing", "drop").out.splitlines()[2] == '""'


@pytest.mark.parametrize(("kernel", "rows"), [("linear", 60), ("linear", 700), ("rbf(0.5)", 60), ("rbf(0.5)", 400)])
@pytest.mark.parametrize("loss", OTHER_LOSSES)
def test_a_path_is_the_separate_fits(loss, kernel, rows):
    X, y, s = sample_for(loss, rows, 2)
    problem = Problem(X, y, kernel, loss=loss, sample_weight=s, **LOSSES[loss])
    values = [0.01, 0.3, 10] if "C" in LOSSES[loss] else [0.6, 0.7, 0.9]
    path = cvxsvm.path(problem, **{"Cs" if "C" in LOSSES[loss] else "nus": values})
    assert path.verdict == "verified" and path.hard_from is None
    fits = [cvxsvm.solve(problem.at(value)) for value in values]
    assert {fit.verdict for fit in fits} == {"verified"}
    assert [point.objective for point in path.points] == approx([fit.objective for fit in fits], rel=1e-7)


@pytest.mark.parametrize("loss", ["nu-hinge", "nu-epsilon", "squared", "svdd"])
def test_the_default_path_is_shown_and_drawn(cli, loss):
    table(loss)
    done = cli("path", "d.csv", "--loss", loss, "--plot", "p.png")
    assert done.status == 0 and ("too small" in " ".join(done.out.split())) == (loss == "nu-hinge")
    points = cli("path", "d.csv", "--loss", loss, "--json").json["points"]
    if loss == "svdd":  # At most the share ν are outliers, and at least that share are support vectors.
        assert points and all(point["errors"] <= 50 * point["nu"] <= len(point["support"]) + 1e-9 for point in points)


@pytest.mark.parametrize("kernel", ["linear", "rbf"])
@pytest.mark.parametrize(
    ("settings", "theirs", "scoring"),
    [
        ({"loss": "epsilon"}, svm.SVR(tol=1e-7), None),
        ({"loss": "nu-epsilon", "nu": 0.3}, svm.NuSVR(nu=0.3, tol=1e-7), "neg_mean_absolute_error"),
    ],
)
def test_a_regressions_search_is_scikit_learns(settings, theirs, scoring, kernel):
    X, y, _ = sample_for("epsilon", 400)
    folds, Cs = KFold(3, shuffle=True, random_state=0), [0.05, 0.5, 2]
    search = GridSearchCV(theirs.set_params(kernel=kernel), {"C": Cs}, cv=folds, scoring=scoring).fit(X, y)
    ours = cvxsvm.tune(Problem(X, y, kernel, **settings), Cs, "scale" if kernel == "rbf" else None, 3, scoring)
    assert ours.scores.mean(axis=2)[:, 0] == approx(search.cv_results_["mean_test_score"], abs=5e-4)
    assert ours.verdict == "verified" and ours.best_params == search.best_params_


@pytest.mark.parametrize(("kernel", "rows"), [("linear", 90), ("rbf", 90), ("rbf", 450)])
def test_a_search_under_a_squared_loss_is_kernel_ridges(kernel, rows):
    X, y, _ = sample_for("squared", rows)
    folds = KFold(3, shuffle=True, random_state=0)
    search = GridSearchCV(KernelRidge(kernel=kernel, gamma=0.5), {"alpha": [5, 0.05]}, cv=folds).fit(X, y)
    ours = cvxsvm.tune(Problem(X, y, kernel, gamma=0.5, loss="squared", intercept=False), [0.1, 10], cv=3)
    assert ours.scores.mean(axis=2)[:, 0] == approx(search.cv_results_["mean_test_score"], abs=2e-4)
    assert ours.verdict == "verified"


@pytest.mark.parametrize("classes", [2, 3])
def test_a_search_over_nu_is_scikit_learns(classes):
    X, y = blobs(150, 3, classes)
    folds, nus = (
        StratifiedKFold(3, shuffle=True, random_state=0),
        [0.51, 0.71, 0.91],
    )  # νS/2 is no whole number, so b is unique.
    theirs = svm.NuSVC(gamma=0.3, tol=1e-8, break_ties=True)
    search = GridSearchCV(theirs, {"nu": nus}, cv=folds).fit(X, y)
    ours = cvxsvm.tune(Problem(X, y, "rbf(0.3)", loss="nu-hinge"), nus=nus, cv=3)
    assert ours.scores.mean(axis=2)[:, 0] == approx(search.cv_results_["mean_test_score"])
    assert ours.verdict == "verified" and ours.best_params == search.best_params_


def test_a_search_passes_over_a_nu_that_is_too_small(cli):
    write_csv(Path("d.csv"), *gaussians(200, 2, 0.5))
    record = cli("tune", "d.csv", "--loss", "nu-hinge", "--json", "--plot", "p.png").json
    assert record["verdict"] == "verified" and record["best_params"]["nu"] > 0.5
    assert [point["score"] for point in record["grid"] if point["nu"] <= 0.2] == [None] * 3
    assert "too small" in cli("tune", "d.csv", "--loss", "nu-hinge", "--nu", "0.1,0.2").err


@pytest.mark.parametrize("kernel", ["linear", "rbf"])
@pytest.mark.parametrize(
    ("make", "loss"),
    [(svm.NuSVC, "nu-hinge"), (svm.SVR, "epsilon"), (svm.NuSVR, "nu-epsilon"), (svm.OneClassSVM, "one-class")],
)
def test_scikit_learns_models_are_audited_under_their_own_loss(make, loss, kernel):
    X, y, _ = sample_for(loss, 80)
    tight, loose = (
        make(kernel=kernel, tol=tol, **LOSSES[loss]).fit(X, y) for tol in (1e-9, 1e3 if loss == "one-class" else 0.5)
    )
    found = cvxsvm.audit(tight, X, y, tol=1e-5)
    assert (found.verdict, found.problem.loss.name) == ("verified", loss)
    assert cvxsvm.audit(loose, X, y, tol=1e-5).verdict == "failed"
    with pytest.raises(InputError, match="not rows of these data"):
        cvxsvm.audit(tight, X + 0.01, y)
    with pytest.raises(InputError, match="cannot be audited as svdd"):
        cvxsvm.audit(tight, X, y, loss="svdd")


def test_liblinears_models_are_audited():
    X, y, _ = sample_for("epsilon", 80)
    settings = {"tol": 1e-10, "max_iter": 10**6, "random_state": 0}
    assert cvxsvm.audit(svm.LinearSVR(fit_intercept=False, **settings).fit(X, y), X, y).verdict == "verified"
    assert "penalises the intercept" in cvxsvm.audit(svm.LinearSVR(**settings).fit(X, y + 20), X, y + 20).causes[0]
    fit = svm.LinearSVC(fit_intercept=False, **settings).fit(X, y > 4)
    assert "loss='squared-hinge'" in cvxsvm.audit(fit, X, y > 4).causes[0]
    assert cvxsvm.audit(fit, X, y > 4, loss="squared-hinge", intercept=False).verdict == "verified"


def test_a_model_without_support_vectors_is_audited_exported_and_read(tmp_path):
    X, y = np.c_[:3], [1, 1.02, 1.1]
    assert cvxsvm.audit(svm.SVR().fit(X, y), X, y).verdict == "verified"
    cvxsvm.export_libsvm(cvxsvm.SVR().fit(X, y), tmp_path / "m")
    assert cvxsvm.load_model(tmp_path / "m").predict(X) == approx([1.05] * 3)  # Any b in [1, 1.1] holds every row.


def svmlight(loss):
    X, y, _ = sample_for(loss, 90)
    dump_svmlight_file(X, np.ones(90) if y is None else y, "d", zero_based=False)
    return X


@needs_libsvm
@pytest.mark.parametrize("kernel", ["linear", "rbf"])
@pytest.mark.parametrize("loss", OTHER_LOSSES)
def test_svm_predict_reads_our_export(cli, refused, loss, kernel):
    X = svmlight(loss)
    cli("solve", "d", "--kernel", kernel, *flags(loss), "--save", "m")
    if (loss, kernel) == ("svdd", "linear"):
        return refused("LIBSVM has no svdd", "export", "m", "exported")
    assert cli("export", "m", "exported").status == 0
    dump_svmlight_file(X + 0.05, np.ones(90), "new", zero_based=False)  # No row lies on a boundary.
    libsvm("svm-predict", "new", "exported", "out")
    for model in ("m", "exported"):
        assert cvxsvm.predict(model, "new").predictions == approx(np.loadtxt("out"), abs=1e-9)
    return None


@needs_libsvm
@pytest.mark.parametrize("kernel", [0, 2])
@pytest.mark.parametrize(("number", "loss"), [(1, "nu-hinge"), (2, "one-class"), (3, "epsilon"), (4, "nu-epsilon")])
def test_we_read_and_audit_what_svm_train_writes(cli, number, loss, kernel):
    X, options = svmlight(loss), LOSSES[loss]
    words = [
        word for name, value in options.items() for word in ({"C": "-c", "nu": "-n", "epsilon": "-p"}[name], value)
    ]
    libsvm("svm-train", "-s", number, "-t", kernel, "-e", 1e-8, *words, "d", "m")
    dump_svmlight_file(X + 0.05, np.ones(90), "new", zero_based=False)
    libsvm("svm-predict", "new", "m", "out")
    assert cvxsvm.predict("m", "new").predictions == approx(np.loadtxt("out"), abs=1e-9)
    for stated in (flags(loss), []):
        record = cli("audit", "m", "d", "--tol", "1e-4", "--json", *stated).json
        assert record["verdict"] == "verified" and {name: record[name] for name in options} == approx(options, rel=1e-4)


def test_our_export_of_a_linear_model_is_audited_once_C_is_given(cli, refused):
    svmlight("hinge")
    cli("solve", "d", "-C", "2", "--save", "m")
    cli("export", "m", "exported")
    refused("holds no C", "audit", "exported", "d")
    assert cli("audit", "exported", "d", "-C", "2").status == 0


def test_the_causes_under_other_losses():
    X, y, _ = sample_for("nu-hinge", 200)
    assert "early stop" in cvxsvm.audit(svm.NuSVC(tol=0.1).fit(X, y), X, y).causes[0]
    assert "epsilon = 0.1, not 0.5" in cvxsvm.audit(svm.SVR().fit(X, y), X, y, epsilon=0.5).causes[0]


def test_a_quantile_is_tuned_and_tested_by_its_own_loss(cli):
    X, y = table("quantile", 200)
    record = cli("tune", "d.csv", "--loss", "quantile", "--quantile", "0.9", "--test", "d.csv", "--json").json
    assert record["scoring"] == "neg_mean_pinball_loss" and record["metrics"]["share_below"] == approx(0.9, abs=0.02)
    loss = metrics.mean_pinball_loss(y, X @ record["weights"] + record["intercept"], alpha=0.9)
    assert record["verdict"] == "verified" and record["metrics"]["neg_mean_pinball_loss"] == approx(-loss)
