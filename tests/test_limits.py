"""Past each stated limit the refusal is clear and comes before the allocation."""

import gzip
import subprocess
import sys
import zipfile

import openpyxl
import pyarrow as pa
import pyarrow.parquet as pq
import pytest

from cvxsvm import InputError, load_problem, parse_kernel
from cvxsvm.files.reading import Reading
from cvxsvm.files.svmlight import read_svmlight
from cvxsvm.files.tables.arff import read_arff
from cvxsvm.files.tables.sheets import check_reach, uncached_formulas

resource = pytest.importorskip("resource")
CASES = {
    "columns": ("open('d', 'w').write('1 1:1\\n-1 2000000000:1\\n'); load_problem('d')", "the limit is 50,000,000"),
    "table columns": ("open('d', 'w').write(('1,' * 300_000 + '1\\n') * 2); load_problem('d')", "limit for a table"),
    "classes": ("Problem(np.arange(200_000.0), np.arange(200_000))", "1,000 classes"),
    "expression length": ("parse_kernel('rbf+' * 10**6 + 'rbf')", "characters"),
    "expression depth": ("parse_kernel('exp(' * 150 + 'rbf' + ')' * 150)", "nested"),
    "kernel terms": ("k = RBF(1)\n for _ in range(50): k = k + k", "200 kernels and operations"),
    "power": ("parse_kernel('rbf^1e9')", "to 1000"),
    "feature map": ("rbf_features(np.ones((10, 100)), 1, 10)", "feature map"),
    "unreduced": ("verify(Problem(*many, 'rbf'), reduce=False)", "memory budget"),
    "whole program": ("formulations.dual(Problem(*many, 'rbf'))", "memory budget"),
    "unchecked kernel": ("Problem(*many, 'sigmoid')", "memory budget"),
    "overflow": ("Problem(*many, 'poly(degree=300, gamma=1)')", "overflows"),
    "values": ("Problem([1e200, 0], [0, 1])", "at most 1e+100"),
    "scaled sparse": ("Problem(sparse.eye_array(100_000), many[1]).scaled('standard')", "fill in"),
    "grid": ("path(Problem([0, 1], [0, 1]), np.arange(1, 10**5))", "10,000 values"),
    "packed data": ("load_problem('bomb.gz')", "unpacks to more"),
    "packed model": ("load_model('bomb.npz')", "unpacks to more"),
    "sheet": ("load_problem('far.xlsx')", "XFD1048576"),
}


@pytest.fixture(scope="module")
def messages(tmp_path_factory):
    """All the cases, in one process with 3 GB of address space and a minute of processor time."""
    folder = tmp_path_factory.mktemp("limits")
    (folder / "bomb.gz").write_bytes(gzip.compress(b"0" * 2**24) * 400)
    with (
        zipfile.ZipFile(folder / "bomb.npz", "w", zipfile.ZIP_DEFLATED) as archive,
        archive.open("weights.npy", "w") as entry,
    ):
        for _ in range(20):
            entry.write(bytes(2**24))
    book = openpyxl.Workbook()
    book.active["A1"] = book.active["XFD1048576"] = 1
    book.active.calculate_dimension = lambda: "A1"  # As some writers leave it.
    book.save(folder / "far.xlsx")
    code = (
        "import resource\nresource.setrlimit(resource.RLIMIT_AS, (3 << 30, 3 << 30))\n"
        "resource.setrlimit(resource.RLIMIT_CPU, (60, 60))\n"
        "import numpy as np\nfrom scipy import sparse\nfrom cvxsvm import *\n"
        "many = np.arange(100_000.0), np.arange(100_000) % 2\n"
    )
    for statement, _ in CASES.values():
        code += f"try:\n {statement}\n print('accepted')\nexcept InputError as error:\n print(error)\n"
    done = subprocess.run([sys.executable, "-c", code], cwd=folder, capture_output=True, text=True, check=False)
    assert done.returncode == 0, done.stderr
    return dict(zip(CASES, done.stdout.splitlines()))


@pytest.mark.parametrize("case", CASES)
def test_the_refusal_names_the_limit(messages, case):
    assert CASES[case][1] in messages[case]


def test_the_last_column_within_the_limit_is_read():
    assert read_svmlight(b"1 50000000:1\n", "d", Reading()).matrix.shape == (1, 50_000_000)


def test_an_arff_header_does_not_count_as_rows():
    header = "@relation r\n" + "".join(f"@attribute a{at} real\n" for at in range(1000))
    assert len(read_arff((header + "%\n" * 50_000 + "@data\n{0 1}\n").encode(), "d", Reading())) == 1


def test_a_deeply_nested_kernel_is_evaluated():
    # Normalizing twice changes nothing, and (3, 4) and (4, 3) have the cosine 24/25.
    kernel = parse_kernel("normalized(" * 60 + "linear" + ")" * 60)
    assert kernel([[3, 4], [4, 3]])[0, 1] == pytest.approx(24 / 25)


@pytest.mark.parametrize(
    "cell", [b'<c t="n" r="ALL1000000"><v>1</v></c>', b'<x:c r="ALL1000000" s="1"><x:v>1</x:v></x:c>']
)
def test_a_sheet_is_measured_however_its_xml_is_spelt(cell):
    with pytest.raises(InputError, match="reaches the cell ALL1000000"):
        check_reach(cell, "book")
    assert uncached_formulas(b'<x:c s="1" r="B3"><x:f>A1</x:f><x:v/></x:c>') == [(2, 1, "B3")]


def test_a_parquet_file_is_refused_before_its_text_is_unpacked(tmp_path):
    repeated = pa.DictionaryArray.from_arrays([0] * 30_000, ["x" * 100_000])  # 3 GB
    pq.write_table(pa.table({"text": repeated}), tmp_path / "d", store_schema=False)
    with pytest.raises(InputError, match="unpacks to more than 2,048 MB"):
        load_problem(tmp_path / "d")


def test_an_arff_file_has_the_limit_on_a_tables_columns():
    with pytest.raises(InputError, match="200,001 columns"):
        read_arff(b"@relation r\n" + b"@attribute a real\n" * 200_001, "d", Reading())
