"""Pictures, the HTML report, and users' text in all of them."""

import io
import shutil
from pathlib import Path

import numpy as np
import pytest
from matplotlib.figure import Figure
from matplotlib.text import Text
from pytest import approx

import cvxsvm
from cvxsvm import Problem, plots
from tests.examples import LINE, blobs, gaussians, write_csv

pytestmark = pytest.mark.filterwarnings("error:Glyph", "error:constrained_layout")
LABELS, NAMES = ["<img src=x>", "$a_", "[/b]", "_$x^$ 猫 قط\x1b[31m"], ["$b^{$", "<script>alert(1)</script>"]


@pytest.fixture
def hostile(tmp_path):
    X, y = blobs(40, 2, 4)
    return write_csv(tmp_path / "[red]<b>.csv", X, np.array(LABELS)[y], NAMES)


def drawn(plot, result, **settings):
    ax = Figure().add_subplot()
    assert plot(result, ax, **settings) is ax
    ax.figure.savefig(io.BytesIO(), format="png")
    return ax


def test_the_boundary_marks_free_and_bound_support_vectors():
    ax = drawn(plots.boundary, cvxsvm.solve(cvxsvm.load_problem("overlap")))
    free, bound = (np.asarray(rings.get_offsets()) for rings in ax.collections[-2:])
    assert free == approx(np.array([[0, -1], [3, 1]])) and bound[:, 0] == approx([1, 0.5])


def test_more_features_get_a_view_that_says_so():
    ax = drawn(plots.boundary, cvxsvm.solve(Problem(*gaussians(20_000, 5, 1))))
    assert "a view of 5 features" in ax.get_title() and "of 20,000 rows drawn" in ax.get_title()
    assert sum(len(each.get_offsets()) for each in ax.collections) < 5000


def test_the_witnesss_star_is_the_common_point():
    ax = drawn(plots.witness, cvxsvm.solve(Problem([(0, 0), (2, 2), (0, 2), (2, 0)], [0, 0, 1, 1], C=np.inf)))
    assert np.asarray(ax.collections[-1].get_offsets()) == approx(np.array([[1, 1]]))
    with pytest.raises(cvxsvm.InputError, match="no witness"):
        plots.witness(cvxsvm.solve(Problem(*LINE)))


@pytest.mark.parametrize("name", ["alternating", "contradiction", "not-separable", "xor", "wine"])
def test_degenerate_results_can_be_drawn(cli, name):
    assert cli("compare", name, "--plot", "p.svg").status == (1 if name == "not-separable" else 0)
    assert "<svg" in Path("p.svg").read_text(encoding="utf-8")


@pytest.mark.parametrize("command", [["solve"], ["path"], ["tune", "--kernel", "rbf"], ["compare", "--ridge"]])
def test_users_text_stays_text_in_the_terminal_and_the_plots(cli, hostile, command):
    done = cli(*command, hostile, "--plot", "p.png")
    assert done.status == 0 and all(label in done.out for label in LABELS[:3]) and "\x1b" not in done.out
    assert Path("p.png").read_bytes().startswith(b"\x89PNG")


def test_plots_show_labels_as_they_are(hostile):
    ax = drawn(plots.boundary, cvxsvm.solve(cvxsvm.load_problem(hostile)))
    texts = {text.get_text(): text for text in ax.findobj(Text)}
    assert all(not texts[each].get_parse_math() for each in (*LABELS[:3], *NAMES))
    assert any(text.startswith("_$x^$") for text in texts)


def test_results_display_as_tables_in_jupyter(hostile):
    fragment = cvxsvm.solve(cvxsvm.load_problem(hostile))._repr_html_()
    assert "<table>" in fragment and "&lt;img src=x&gt;" in fragment and "<img" not in fragment


def test_an_unknown_picture_format_is_refused_before_the_work(refused):
    refused(".png", "solve", "line", "--plot", "p.docx")


@pytest.fixture(scope="module")
def browser():
    playwright = pytest.importorskip("playwright.sync_api")
    if not (path := shutil.which("chromium")):
        pytest.skip("Chromium is not installed")
    with playwright.sync_playwright() as driver:
        yield driver.chromium.launch(executable_path=path)


@pytest.mark.parametrize("command", ["verify", "compare", "solve", "audit", "path", "tune"])
def test_a_report_opens_in_a_browser(cli, hostile, browser, command):
    cli("solve", hostile, "--save", "m")
    assert cli(command, *["m"] * (command == "audit"), hostile, "--report", "r.html").status == 0
    page, faults, requests = browser.new_page(), [], []
    page.on("console", faults.append)
    page.on("pageerror", faults.append)
    page.on("dialog", faults.append)
    page.on("request", lambda request: requests.append(request.url))
    page.goto(address := Path("r.html").absolute().as_uri())
    assert not faults and [url for url in requests if not url.startswith("data:")] == [address]
    widths = page.evaluate("[...document.images].map(image => image.naturalWidth)")
    assert len(widths) >= 4 and min(widths) > 100 and page.locator("script").count() == 0
    text = page.inner_text("body")
    assert all(label in text for label in LABELS[:3]) and "[red]<b>.csv" in text
    assert (
        text.index("VERIFIED")
        < text.index("Formulations")
        < text.index("Pictures")
        < text.index(f"cvxsvm {command} '" if command != "audit" else "cvxsvm audit m")
    )
