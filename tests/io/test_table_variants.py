"""One matrix and one sheet, under different separators, encodings, compressions and layouts."""

import bz2
import csv
import gzip
import io
import lzma
import unicodedata
from compression import zstd

import numpy as np
import pandas as pd
import pytest

from genesel.io.read import read_cohort, read_expression

# No id looks like a gene or a sample, so only the sheet determines the orientation.
SAMPLES = ["Zoë 1", "007", "b-2", "NA", "1e5", "k.9"]
GENES = ["Müller", "0042", "IDS", "x|y", "null"]
CLASSES = ["None", "Contrôle", "None", "null", "Contrôle", "null"]
VALUES = np.random.default_rng(0).normal(5, 900, (6, 5)).round(2)
VALUES[[1, 5], [0, 4]] = np.nan


def make_matrix_rows(genes_in):
    cells = [["" if np.isnan(value) else str(value) for value in row] for row in VALUES]
    rows = [["id", *GENES], *([sample, *row] for sample, row in zip(SAMPLES, cells, strict=True))]
    return rows if genes_in == "columns" else transpose_rows(rows)


def make_sheet_rows():
    rows = zip(SAMPLES, CLASSES, ["50", "61", "", "47", "33", "70"], strict=True)
    return [["sample", "diagnosis", "age"], *map(list, reversed(list(rows)))]


def transpose_rows(rows):
    return [list(column) for column in zip(*rows, strict=True)]


def format_csv(rows, separator=",", end="\n", **options):
    file = io.StringIO()
    csv.writer(file, delimiter=separator, lineterminator=end, **options).writerows(rows)
    return file.getvalue()


def map_cells(rows, function):
    return [[function(cell) for cell in row] for row in rows]


def use_decimal_comma(rows):
    return map_cells(
        rows,
        lambda cell: (
            cell.replace(".", ",") if cell[-3:-2] == "." or cell[-3:-2].isdigit() else cell
        ),
    )


def pad_row(row, rows):
    return row + [""] * (len(rows[0]) - len(row))


def encode_workbook(rows):
    book = pytest.importorskip("openpyxl").Workbook()
    for row in rows:
        book.active.append([float(c) if "." in c and c != "k.9" else c or None for c in row])
    file = io.BytesIO()
    book.save(file)
    return file.getvalue()


VARIANTS = {
    "commas": format_csv,
    "tabs": lambda rows: format_csv(rows, "\t"),
    "semicolons": lambda rows: format_csv(rows, ";"),
    "spaces": lambda rows: format_csv(rows, " ", quoting=csv.QUOTE_ALL),
    "decimal comma": lambda rows: format_csv(use_decimal_comma(rows), ";"),
    "decimal comma with tabs": lambda rows: format_csv(use_decimal_comma(rows), "\t"),
    "decimal comma in quotes": lambda rows: format_csv(use_decimal_comma(rows)),
    "all quoted": lambda rows: format_csv(rows, quoting=csv.QUOTE_ALL),
    "spaces around cells": lambda rows: format_csv(map_cells(rows, lambda cell: f" {cell} ")),
    "crlf": lambda rows: format_csv(rows, end="\r\n"),
    "cr": lambda rows: format_csv(rows, end="\r"),
    "cr cr lf": lambda rows: format_csv(rows, end="\r\r\n"),
    "no last line end": lambda rows: format_csv(rows).rstrip("\n"),
    "byte-order mark": lambda rows: format_csv(rows).encode("utf-8-sig"),
    "utf-16": lambda rows: format_csv(rows, "\t", "\r\n").encode("utf-16"),
    "utf-16 without BOM": lambda rows: format_csv(rows).encode("utf-16-le"),
    "windows-1252": lambda rows: format_csv(rows).encode("cp1252"),
    "combining accents": lambda rows: unicodedata.normalize("NFD", format_csv(rows)),
    "gzip": lambda rows: gzip.compress(format_csv(rows).encode()),
    "bzip2": lambda rows: bz2.compress(format_csv(rows).encode(), 5),
    "zstd": lambda rows: zstd.compress(format_csv(rows).encode()),
    "xz": lambda rows: lzma.compress(format_csv(rows).encode()),
    "title": lambda rows: "Study of 2024, second run\n\n" + format_csv(rows),
    "title in cells": lambda rows: format_csv([pad_row(["Study"], rows), pad_row([], rows), *rows]),
    "export metadata": lambda rows: "Exported by,Lab 4\nRows,6\n\n" + format_csv(rows),
    "export metadata in cells": lambda rows: format_csv([pad_row(["Made", "today"], rows), *rows]),
    "comments": lambda rows: "# made by a script, v1\n#1,2,3\n" + format_csv(rows) + "# end\n",
    "commented header": lambda rows: "#" + format_csv(rows),
    "separator line": lambda rows: "sep=;\n" + format_csv(rows, ";"),
    "empty rows": lambda rows: format_csv([[], *rows[:3], [], pad_row([], rows), *rows[3:], [" "]]),
    "empty first column": lambda rows: format_csv([["", *row] for row in rows]),
    "trailing separators": lambda rows: format_csv([[*row, ""] for row in rows]),
    "trailing separators below": lambda rows: format_csv(
        [rows[0], *([*row, ""] for row in rows[1:])]
    ),
    "short header": lambda rows: format_csv([rows[0][1:], *rows[1:]], "\t"),
    "empty corner": lambda rows: format_csv([["", *rows[0][1:]], *rows[1:]]),
    "row numbers": lambda rows: format_csv([[str(i or ""), *row] for i, row in enumerate(rows)]),
    "ids last": lambda rows: format_csv([[*row[1:], row[0]] for row in rows]),
    "footnote": lambda rows: format_csv(rows) + "\nValues are in arbitrary units\n",
    "xlsx": encode_workbook,
    "xlsx with a title": lambda rows: encode_workbook([["Study"], [], *rows]),
}


def assert_expected_cohort(cohort):
    pd.testing.assert_frame_equal(cohort.X, pd.DataFrame(VALUES, SAMPLES, GENES))
    assert cohort.y.to_dict() == dict(zip(SAMPLES, CLASSES, strict=True))
    values = cohort.X.to_numpy()
    assert values.flags.f_contiguous
    assert np.shares_memory(values, cohort.X.to_numpy())


@pytest.mark.parametrize("genes_in", ["rows", "columns"])
@pytest.mark.parametrize("variant", VARIANTS)
def test_matrix_variant_gives_same_cohort(write_file, variant, genes_in):
    matrix = write_file(VARIANTS[variant](make_matrix_rows(genes_in)))
    assert_expected_cohort(
        read_cohort(matrix, write_file(format_csv(make_sheet_rows()), "sheet.csv"))
    )


@pytest.mark.parametrize("variant", VARIANTS)
def test_sheet_variant_gives_same_cohort(write_file, variant):
    sheet = write_file(VARIANTS[variant](make_sheet_rows()), "sheet.csv")
    cohort = read_cohort(write_file(format_csv(make_matrix_rows("rows"))), sheet)
    assert_expected_cohort(cohort)
    assert cohort.get_column(" AGE").fillna("?").tolist() == ["50", "61", "?", "47", "33", "70"]


@pytest.mark.parametrize(
    "rows",
    [
        transpose_rows(make_sheet_rows()),
        [["Title"], *transpose_rows(make_sheet_rows())],
        [row[:2] for row in make_sheet_rows()[1:]],
        [["diagnosis"], *(row[:2] for row in make_sheet_rows()[1:])],
        [["Clinic", "", "Other"], *make_sheet_rows()],
        [[row[0].upper(), *row[1:]] for row in make_sheet_rows()],
        [*make_sheet_rows(), make_sheet_rows()[1]],
    ],
    ids=["on columns", "titled", "no header", "short", "two headers", "capitals", "repeated row"],
)
def test_sheet_layout_gives_same_cohort(write_file, rows):
    matrix = write_file(format_csv(make_matrix_rows("columns")))
    assert_expected_cohort(read_cohort(matrix, write_file(format_csv(rows), "sheet.csv")))


@pytest.mark.parametrize("genes_in", ["rows", "columns"])
@pytest.mark.parametrize("index", [1, 3, 6])
def test_classes_inside_the_matrix(write_file, genes_in, index):
    rows = make_matrix_rows("rows")
    rows.insert(index, ["Class", *CLASSES])
    assert_expected_cohort(
        read_cohort(write_file(format_csv(rows if genes_in == "rows" else transpose_rows(rows))))
    )


@pytest.mark.parametrize("genes_in", ["rows", "columns"])
def test_parquet(tmp_path, genes_in):
    pl = pytest.importorskip("polars")
    values, header, ids = (
        (VALUES.T, SAMPLES, GENES) if genes_in == "rows" else (VALUES, GENES, SAMPLES)
    )
    frame = pl.DataFrame(values, header, orient="row").with_columns(
        __index_level_0__=pl.Series(ids)
    )
    frame.write_parquet(tmp_path / "x[1].parquet")
    pl.DataFrame({"sample": SAMPLES, "class": CLASSES}).write_parquet(tmp_path / "sheet.parquet")
    assert_expected_cohort(read_cohort(tmp_path / "x[1].parquet", tmp_path / "sheet.parquet"))


def test_labels_as_series_or_dataframe(write_file):
    matrix = write_file(format_csv(make_matrix_rows("rows")))
    assert_expected_cohort(read_cohort(matrix, pd.Series(CLASSES, SAMPLES)[::-1]))
    assert_expected_cohort(read_cohort(matrix, pd.DataFrame({"kind": CLASSES, "who": SAMPLES})))


@pytest.mark.parametrize("shape", [(30, 9000), (9000, 30)])
def test_table_of_many_blocks_is_read_exactly(tmp_path, shape):
    pl = pytest.importorskip("polars")
    values = np.random.default_rng(1).lognormal(0, 8, shape)
    values[-1, -1] = values[len(values) // 2, 0] = np.nan
    frame = pl.DataFrame(values, [f"c{j}" for j in range(shape[1])], orient="row").fill_nan(None)
    frame.insert_column(0, pl.Series("id", [f"r{i}" for i in range(shape[0])]))
    frame.write_csv(tmp_path / "x.tsv", separator="\t", null_value="n/a")
    np.testing.assert_array_equal(read_expression(tmp_path / "x.tsv", genes_in="columns"), values)


@pytest.mark.parametrize("compress", [bytes, gzip.compress])
@pytest.mark.parametrize("encoding", ["utf-8", "cp1252", "utf-16"])
def test_accents_after_3_mb_of_ascii_keep_classes_distinct(write_file, encoding, compress):
    rows = "".join(f"s{i},{'x' * 1000},A,1\n" for i in range(3000))
    content = f"sample,note,class,TP53\n{rows}u,x,Bé,2\nv,x,Bè,3\n".encode(encoding)
    cohort = read_cohort(write_file(compress(content)))
    assert cohort.y.value_counts().to_dict() == {"A": 3000, "Bé": 1, "Bè": 1}


def test_compression_is_detected_from_content_not_extension(write_file):
    assert read_expression(write_file("gene,a\nTP53,1\n", "matrix.csv.gz")).loc["a", "TP53"] == 1
