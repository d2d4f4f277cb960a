"""The manual's examples and the notebooks run."""

import os
import re
import subprocess
import sys
from pathlib import Path

import nbformat
import pytest
from nbclient import NotebookClient

ROOT = Path(__file__).parents[1]
PAGES = [ROOT / "README.md", *sorted(ROOT.glob("docs/*.md"))]
RUNNERS = {"python": [sys.executable, "-c"], "sh": ["bash", "-eo", "pipefail", "-c"]}


def blocks(page, language):
    return "\n".join(
        re.findall(rf"^```{language}\n(.*?)^```", page.read_text(encoding="utf-8"), re.MULTILINE | re.DOTALL)
    )


@pytest.mark.parametrize(
    ("page", "language"),
    [
        pytest.param(page, language, id=f"{page.stem}-{language}")
        for page in PAGES
        for language in RUNNERS
        if blocks(page, language)
    ],
)
def test_examples_run(page, language, tmp_path):
    environment = os.environ | {
        "PATH": f"{Path(sys.executable).parent}{os.pathsep}{os.environ['PATH']}",
        "MPLBACKEND": "agg",
    }
    done = subprocess.run(
        [*RUNNERS[language], blocks(page, language)],
        cwd=tmp_path,
        env=environment,
        capture_output=True,
        text=True,
        check=False,
    )
    assert done.returncode == 0 and "cvxsvm: " not in done.stderr and "Traceback" not in done.stderr, done.stderr


def outline(text):
    """Each line's words. Times, gaps and last digits depend on the machine, and so are left out."""
    return [" ".join(re.findall(r"[^\W\d]{2,}|\d+\.\d{3}(?=\d{3})", line)) for line in text.splitlines()]


def test_the_readme_shows_real_output(cli):
    readme = ROOT / "README.md"
    words = re.search(r"bin/cvxsvm (verify .*)", readme.read_text(encoding="utf-8"))[1].split()
    printed = " ".join(outline(cli(*words).out))
    assert [line for line in outline(blocks(readme, "text")) if line not in printed] == []


def anchors(page):
    titles = re.findall(r"^#+ (.*)", page.read_text(encoding="utf-8"), re.MULTILINE)
    return {re.sub(r"[^\w -]", "", title.lower()).replace(" ", "-") for title in titles}


@pytest.mark.parametrize("page", [*PAGES, ROOT / "CHANGELOG.md"], ids=lambda page: page.stem)
def test_links_lead_somewhere(page):
    for file, anchor in re.findall(r"\]\(([^)#]*)#?([^)]*)\)", page.read_text(encoding="utf-8")):
        target = page.parent / file if file else page
        assert target.exists() and (not anchor or anchor in anchors(target)), (file, anchor)


@pytest.mark.parametrize("file", sorted(ROOT.glob("notebooks/*.ipynb")), ids=lambda file: file.stem)
def test_notebooks_run_and_draw(file, tmp_path):
    notebook = NotebookClient(nbformat.read(file, 4), timeout=120, resources={"metadata": {"path": tmp_path}}).execute()
    outputs = [output for cell in notebook.cells for output in cell.get("outputs", ())]
    assert any("image/png" in output.get("data", ()) for output in outputs)
    assert [output["text"] for output in outputs if "Warning" in output.get("text", "")] == []


@pytest.mark.parametrize("file", sorted(ROOT.glob("notebooks/*.ipynb")), ids=lambda file: file.stem)
def test_notebooks_write_cvxpy_and_can_be_read_without_running(file):
    cells = nbformat.read(file, 4).cells
    code = [cell for cell in cells if cell.cell_type == "code"]
    assert any("cp.Variable" in cell.source for cell in code)
    assert any("**Solution.**" in cell.source for cell in cells)
    assert [cell.execution_count for cell in code] == list(range(1, len(code) + 1))
    assert any("image/png" in output.get("data", ()) for cell in code for output in cell.outputs)
