"""Reading any content returns a result or raises InputError, in bounded time and memory."""

import contextlib
import gzip
import io
import multiprocessing
import subprocess
import sys

import numpy as np
import pandas as pd
import polars as pl
import pytest
from hypothesis import given, settings
from hypothesis import strategies as st
from scipy.io import savemat

from genesel.io.gene_list import read_gene_list
from genesel.io.read import read_cohort, read_expression
from genesel.utils.errors import InputError

TEXTS = {
    "table": "gene,note,a,b,c,d\nclass,,X,X,Y,Y\nTP53,x,1,2,3,4\nMYC,y,5.5,6,NA,8\n",
    "sheet": 'sample;class;age\na;X;1,5\nb;"X";2\nc;Y;3\nd;Y;4\n',
    "gct": "#1.3\n2\t2\t1\t1\nid\tname\ta\tb\nclass\t\tX\tY\np\tP\t1\t2\nq\tQ\t3\t4\n",
    "cls": "4 2 1\n# X Y\n0 0 1 1\n",
    "geo": '!Sample_geo_accession\t"a"\t"b"\n!Sample_characteristics_ch1\t"class: X"\t"class: Y"\n'
    '!series_matrix_table_begin\n"ID_REF"\t"a"\t"b"\n1\t2\t3\n!series_matrix_table_end\n',
    "htseq": "TP53\t1\nMYC\t2\n__no_feature\t3\n",
    "salmon": "Name\tLength\tEffectiveLength\tTPM\tNumReads\nTP53\t9\t8\t.5\t7\n",
    "wells": "Sample,Target,Ct\na,TP53,20\na,TP53,Undetermined\nb,TP53,3\n",
    "gtf": '1\ts\tgene\t1\t9\t.\t+\t.\tgene_id "TP53"; gene_name "P";\n',
}
TOKENS = [*',;\t \n\r"#!=.-|\0é', "", "1", "2,5", "NA", "inf", "1e999", "a", "class", "gene", "y"]


def make_binary_content(format_name, directory):
    frame = pd.DataFrame({"id": list("abcd"), "class": list("XXYY"), "TP53": 1.5, "MYC": range(4)})
    file = io.BytesIO()
    if format_name == "xlsx":
        pytest.importorskip("openpyxl")
        frame.to_excel(file, index=False, engine="openpyxl")
    elif format_name == "parquet":
        pl.DataFrame(frame.to_dict("list")).write_parquet(file)
    elif format_name == "mat":
        savemat(file, {"X": np.eye(4), "Y": [1, 1, 2, 2]})
    elif format_name == "h5ad":
        anndata = pytest.importorskip("anndata")
        with anndata.settings.override(allow_write_nullable_strings=True):
            anndata.AnnData(np.eye(4)).write(directory / "x.h5ad")
        return (directory / "x.h5ad").read_bytes()
    else:
        return gzip.compress(TEXTS["table"].encode(), mtime=0)
    return file.getvalue()


def mutate_content(original, fragments):
    """Return a strategy that replaces up to five slices of `original`."""
    edit = st.tuples(st.integers(0, len(original)), st.integers(0, 8) | st.none(), fragments)

    def apply_edits(edits):
        content = original
        for start, length, fragment in edits:
            length = len(fragment) if length is None else length
            content = content[:start] + fragment + content[start + length :]
        return content

    return st.lists(edit, min_size=1, max_size=5).map(apply_edits)


def read_with_every_reader(directory, content):
    path, matrix = directory / "file", directory / "matrix.csv"
    path.write_bytes(content)
    matrix.write_text(TEXTS["table"], "utf-8")
    for read in (
        lambda: read_cohort(path, require_labels=False),
        lambda: read_cohort(matrix, path),
        lambda: read_cohort(matrix, annotation=path),
    ):
        with contextlib.suppress(InputError):
            X = read().X
            assert X.size and X.index.is_unique and X.columns.is_unique
            assert not (X.to_numpy() == -np.inf).any()
    with contextlib.suppress(InputError):
        assert all(read_gene_list(path))


@settings(max_examples=4 * settings().max_examples)
@given(
    st.binary() | st.lists(st.sampled_from(TOKENS), max_size=40).map(lambda w: "".join(w).encode())
)
def test_arbitrary_bytes_give_a_result_or_input_error(tmp_path, content):
    read_with_every_reader(tmp_path, content)


@pytest.mark.parametrize("format_name", TEXTS)
@given(data=st.data())
def test_corrupt_text_gives_a_result_or_input_error(tmp_path, format_name, data):
    text = data.draw(mutate_content(TEXTS[format_name], st.sampled_from(TOKENS)))
    read_with_every_reader(tmp_path, text.encode())


@pytest.mark.parametrize("format_name", ["gzip", "xlsx", "parquet", "mat", "h5ad"])
def test_corrupt_binary_file_gives_a_result_or_input_error(tmp_path, format_name):
    # Each MAT file is read by a new process.
    @settings(max_examples=settings().max_examples // (5 if format_name == "mat" else 1))
    @given(mutate_content(make_binary_content(format_name, tmp_path), st.binary(max_size=4)))
    def check_content(content):
        read_with_every_reader(tmp_path, content)

    check_content()


def test_mat_file_that_crashes_scipy_raises_input_error(write_file, tmp_path):
    content = bytearray(make_binary_content("mat", tmp_path))
    content[177] = 255  # the type of the values of X
    with pytest.raises(InputError, match="cannot be read as a MAT file"):
        read_expression(write_file(bytes(content)))


@pytest.mark.skipif(sys.platform != "linux", reason="other systems do not fork by default")
@pytest.mark.filterwarnings("ignore:.*fork")
def test_read_after_fork_raises_instead_of_deadlocking(write_file):
    path = write_file(TEXTS["table"])
    read_expression(path)
    with (
        multiprocessing.get_context("fork").Pool(1) as pool,
        pytest.raises(InputError, match="spawn"),
    ):
        pool.apply_async(read_expression, [path]).get(60)


MEMORY_LIMIT_SCRIPT = """
import resource, sys
resource.setrlimit(resource.RLIMIT_AS, (2 << 30, 2 << 30))
from genesel import InputError, read_expression
try:
    read_expression(sys.argv[1])
except InputError as error:
    print(error)
"""


@pytest.mark.skipif(sys.platform != "linux", reason="RLIMIT_AS is enforced only on Linux")
def test_gzip_of_huge_table_raises_under_memory_limit(write_file):
    header = b"gene" + b"".join(b",s%d" % i for i in range(5000)) + b"\n"
    rows = gzip.compress((b"g" + b",0" * 5000 + b"\n") * 1000)
    path = write_file(gzip.compress(header) + rows * 150)
    message = subprocess.check_output([sys.executable, "-c", MEMORY_LIMIT_SCRIPT, path], text=True)
    assert "too large for the memory" in message


@pytest.mark.parametrize(
    ("content", "limit"),
    [
        (gzip.compress(b"1," * 2**20) * 2000, "1,000,000 genes"),
        (b"#1.2\n900000\t2000\nName\n", "1,000,000,000"),
        (b"sample,TP53\n" + b"".join(b"GSM%d,1\n" % i for i in range(20_001)), "20,000"),
    ],
    ids=["unterminated line", "declared size", "samples"],
)
def test_input_over_size_limit_raises(write_file, content, limit):
    with pytest.raises(InputError, match=limit):
        read_expression(write_file(content))


def test_worksheet_with_huge_bounding_box_raises(tmp_path):
    book = pytest.importorskip("openpyxl").Workbook()
    book.active["A1"] = book.active["XFD1048576"] = 1
    book.save(tmp_path / "far.xlsx")
    with pytest.raises(InputError, match="too large"):
        read_expression(tmp_path / "far.xlsx")
