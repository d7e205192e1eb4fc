"""What the readers drop, merge, infer and reject, and the resulting notes and errors."""

import numpy as np
import pandas as pd
import pytest

from genesel.io.read import read_cohort, read_expression
from genesel.utils.diagnostics import GeneselWarning
from genesel.utils.errors import InputError

MATRIX = "gene,a,b,c,d\nTP53,1,2,3,4\nEGFR,5,6,7,8\n"
SHEET = "sample,class\na,X\nb,X\nc,Y\nd,Y\n"


@pytest.fixture
def read_texts(write_file):
    def read_texts(matrix=MATRIX, sheet=SHEET, **options):
        return read_cohort(write_file(matrix), sheet and write_file(sheet, "sheet.csv"), **options)

    return read_texts


def has_note(cohort, substring):
    return any(substring in note for note in cohort.notes)


@pytest.mark.parametrize(
    ("matrix", "message"),
    [
        (MATRIX + "KRAS,1,2,3\n", r"line 4: this row has 4 cells"),
        (MATRIX + "KRAS,1,2,3,4,5\n", r"line 4: this row has 6 cells"),
        (MATRIX + "KRAS,1,2,3\nMYC,1,2,3,4,5\n", r"line 4: this row has 4 cells"),
        (MATRIX + "KRAS,1,2 x,3,4\n", r"line 4: in column 3 \('b'\), '2 x' is not a plain number"),
        (MATRIX + "KRAS,1,2abc,3,4\n", r"line 4.*'2abc'"),
        (MATRIX + "KRAS,1,2,-inf,4\n", r"line 4.*'c'.*infinite"),
        (MATRIX + "KRAS,1,2,1e31,4\n", r"line 4.*too large"),
        (MATRIX + 'KRAS,1,2,"1,234",4\n', r"line 4.*decimals or thousands"),
        (MATRIX.replace(",", ";") + "KRAS;1;2;1.234;4\n", r"line 4.*decimals or thousands"),
        (MATRIX + '"KRAS,1,2,3,4\n"MYC,1,2,3,4\n', r"line 4.*quotation mark"),
        (MATRIX.replace("1,2,3", "bad,bad,bad"), r"line 2.*'bad'"),
        (MATRIX + MATRIX, r"line 4.*'a' is not a plain number"),
        (MATRIX.replace(",d\n", "\n"), r"line 1: the header has 4 cells"),
        (MATRIX.replace(",d\n", ",d,e\n"), r"line 1: the header has 6 cells"),
        (MATRIX.replace(",d\n", ",a\n"), r"more than one sample named 'a'"),
        (MATRIX.replace(",b,", ",,"), r"sample 2 has values but no name"),
        ("gene,a,b,c,d\n", "no expression values"),
        (SHEET, "no expression values"),
        ("", "is empty"),
        (bytes(range(256)) * 4, "neither text"),
        (b"\x1f\x8b\x08\x00 truncated", "cannot be read"),
    ],
)
def test_invalid_matrix_error_names_the_location(read_texts, matrix, message):
    with pytest.raises(InputError, match="matrix.csv.*" + message):
        read_texts(matrix)


@pytest.mark.parametrize(
    ("sheet", "options", "message"),
    [
        ("sample,class\nw,X\nx,Y\n", {}, r"has 'a', 'b', 'c'.*has 'w', 'x'"),
        (SHEET + "a,Y\n", {}, r"lists 'a' more than once"),
        (SHEET + "e,Lung, left\n", {}, r"line 6: this row has 3 cells"),
        (SHEET, {"label_column": "stage"}, r"no column 'stage'.*'class'"),
        (SHEET, {"id_column": "patient"}, r"no column 'patient'.*id_column"),
        (SHEET, {"classes": "X,Z"}, r"'Z', which no sample has.*'X', 'Y'"),
        (SHEET, {"classes": "X,W=X+Y"}, r"'X' twice"),
        ("id,arm,sex\na,X,f\nb,X,m\nc,Y,f\nd,Y,m\n", {}, r"label_column: 'arm'.*'sex'"),
        ("id,sex\na,f\nb,m\nc,f\nd,m\n", {}, r"label_column"),
        ("one,two,class\na,b,X\nb,a,Y\nc,d,X\nd,c,Y\n", {}, r"'one' and 'two'.*id_column"),
        (None, {}, r"no classes.*as labels"),
    ],
)
def test_invalid_sheet_error_names_the_remedy(read_texts, sheet, options, message):
    with pytest.raises(InputError, match=message):
        read_texts(sheet=sheet, **options)


def test_missing_file_or_directory_path_raises(tmp_path):
    with pytest.raises(InputError, match="no file"):
        read_expression(tmp_path / "absent.csv")
    with pytest.raises(InputError, match="is a directory"):
        read_expression(tmp_path)


def test_thousands_separators_and_missing_markers_are_parsed(write_file):
    row = 'TP53,"1,234.5","1,000,000",\u22122.5,1 234.5,+1E2,#DIV/0!,NA, '
    X = read_expression(write_file(f"gene,a,b,c,d,e,f,g,h\n{row}\nMYC{',1.5' * 8}\n"))
    np.testing.assert_array_equal(X["TP53"], [1234.5, 1e6, -2.5, 1234.5, 100] + [np.nan] * 3)
    X = read_expression(write_file("gene;a;b;c\nTP53;1.234,5;7,125;3\n"))
    assert X["TP53"].tolist() == [1234.5, 7.125, 3]


def test_every_note_is_also_a_warning(read_texts):
    with pytest.warns(GeneselWarning) as caught:
        cohort = read_texts(sheet=SHEET.replace("b,X", "b,NA") + "e,Y\n")
    assert [str(warning.message) for warning in caught] == cohort.notes
    assert list(cohort.X.index) == list(cohort.y.index) == list(cohort.samples.index) == list("acd")
    assert has_note(cohort, "1 sample with no class")
    assert has_note(cohort, "1 sample not in")


def test_unlabelled_samples_are_kept_without_require_labels(read_texts):
    y = read_texts(sheet="sample,class\nb,X\n", require_labels=False).y
    assert y.fillna("?").tolist() == ["?", "X", "?", "?"]
    assert read_texts(sheet=None, require_labels=False).y is None


def test_labels_differing_in_case_or_whitespace_are_merged(read_texts):
    cohort = read_texts(sheet="sample,class\na,Lung\nb, lung \nc,Lung\nd,None\n")
    assert list(cohort.y) == ["Lung", "Lung", "Lung", "None"]
    assert has_note(cohort, "'lung' into the class 'Lung'")


@pytest.mark.parametrize("classes", ["Ill=her2++Lung, HC", {"Ill": ["HER2+", "Lung"], "HC": "HC"}])
def test_classes_are_kept_and_merged(read_texts, classes):
    cohort = read_texts(
        sheet="sample,class\na,HER2+\nb,Lung\nc,GBM\nd,HC\n", label_column="class", classes=classes
    )
    assert cohort.y.to_dict() == {"a": "Ill", "b": "Ill", "d": "HC"}
    assert has_note(cohort, "not requested: 'GBM'")


def test_duplicate_genes_are_averaged_per_sample(read_texts):
    cohort = read_texts(MATRIX + "TP53,4,NA,3.5,4\n")
    assert cohort.X["TP53"].tolist() == [2, 2, 3.25, 4]  # an integer sample stays integer
    assert has_note(cohort, "1 gene listed more than once")


def test_date_like_gene_names_are_not_merged(read_texts):
    cohort = read_texts(MATRIX + "1-Mar,1,1,1,1\n1-Mar,3,3,3,3\n")
    assert cohort.X.loc["a", ["1-Mar", "1-Mar#2"]].tolist() == [1, 3]
    assert has_note(cohort, "dates")


def test_totals_and_annotation_numbers_are_neither_genes_nor_samples(write_file):
    path = write_file(
        "Symbol,Entrez ID,Length,a,a.Detection Pval,b,logFC,Total\n"
        "TP53,7157,2500,1,0.1,2,1,3\n,1956,900,5,0.2,6,0.3,11\nTotal,,,6,,8,,14\n"
    )
    expected = pd.DataFrame([[1.0, 5], [2, 6]], ["a", "b"], ["TP53", "1956"], float)
    pd.testing.assert_frame_equal(read_expression(path), expected)


@pytest.mark.parametrize(
    ("name", "options"), [("Label", {}), ("y", {}), ("ill", {"label_column": "ILL"})]
)
def test_numeric_class_column_is_not_a_gene(read_texts, name, options):
    genes_in_columns = (
        f"sample,age,TP53,EGFR,{name}\na,50,1,5,0\nb,61,2,6,0\nc,47,3,7,1\nd,33,4,8,1\n"
    )
    for matrix in (genes_in_columns, MATRIX + f"{name},0,0,1,1\n"):
        cohort = read_texts(matrix, None, **options)
        assert list(cohort.X.columns) == ["TP53", "EGFR"]
        assert list(cohort.y) == ["0", "0", "1", "1"]


def test_gene_is_dropped_only_if_name_and_content_match_a_sheet_column(read_texts):
    sheet = "sample,ill,score,TP53\na,no,0.5,wt\nb,no,7,mut\nc,yes,2,wt\nd,yes,1,mut\n"
    cohort = read_texts(MATRIX + "ill,0,0,1,1\nscore,0.5,7,2,1\n", sheet, label_column="ill")
    assert list(cohort.X.columns) == ["TP53", "EGFR"]


def test_gene_constant_within_each_class_adds_note(read_texts):
    rows = "".join(f"s{i},{'XY'[i % 2]},{i * 0.7},{i % 2}\n" for i in range(14))
    assert has_note(
        read_texts("sample,class,g1,flag\n" + rows, None), "'flag' has one value in each class"
    )


@pytest.mark.parametrize(
    ("matrix_ids", "sheet_ids"),
    [
        ("X1.a X2.b X3.c X4.d", "1-a 2-b 3-c 4-d"),
        ("001 002 003 010", "1 2 3 10.0"),
        ("bam/p_sorted.bam bam/q_sorted.bam bam/r_sorted.bam bam/s_sorted.bam", "p q r s"),
        ("p q r s", "p_rna q_rna r_rna s_rna"),
    ],
)
def test_rewritten_sample_ids_match_and_add_note(read_texts, matrix_ids, sheet_ids):
    sheet = "".join(
        f"{name},{y}\n" for name, y in reversed(list(zip(sheet_ids.split(), "XXYY", strict=True)))
    )
    cohort = read_texts(
        MATRIX.replace("a,b,c,d", matrix_ids.replace(" ", ",")), "sample,class\n" + sheet
    )
    assert cohort.y.to_dict() == dict(zip(matrix_ids.split(), "XXYY", strict=True))
    assert has_note(cohort, "paired 4 samples")


def test_ids_with_different_suffixes_do_not_match(read_texts):
    with pytest.raises(InputError, match="No sample"):
        read_texts(MATRIX.replace("a,b,c,d", "a_T,b_T,c_T,d_T"), "sample,class\na_N,X\nb_N,Y\n")


def test_row_index_is_not_used_as_sample_ids(read_texts):
    matrix = MATRIX.replace("a,b,c,d", "1,2,3,4")
    cohort = read_texts(matrix, ",patient,class\n1,3,X\n2,1,Y\n3,9,X\n4,2,Y\n")
    assert cohort.y.to_dict() == {"1": "Y", "2": "Y", "3": "X"}


def test_ambiguous_orientation_requires_genes_in(write_file):
    path = write_file(",p,q,r\nu,1,2,3\nv,4,5,6\n")
    with pytest.raises(InputError, match="genes_in='rows'"):
        read_expression(path)
    assert list(read_expression(path, genes_in="columns").columns) == ["p", "q", "r"]


@pytest.mark.parametrize(
    "text",
    [
        "id,new\n7157,1.5\n1956,2\n",
        "gene,patient\n7157,1.5\n1956,2\n",
        "new\n7157,1.5\n1956,2\n",
        "7157,1.5\n1956,2\n",
        "symbol,entrez,new\nTP53,7157,1.5\nEGFR,1956,2\n",
        "who,7157,1956\nnew,1.5,2\n",
        "7157,1956\n1.5,2\n",
    ],
)
def test_known_genes_determine_layout_of_single_sample_table(write_file, text):
    X = read_expression(write_file(text), known_genes=["1956", "7157"])
    assert X.to_dict("records") == [{"7157": 1.5, "1956": 2}]


def test_last_text_column_is_the_class_in_table_without_ids(write_file):
    cohort = read_cohort(write_file("u,v,w,kind\n" + "1.5,2,3,X\n4,5,6,Y\n" * 3))
    assert cohort.X.iloc[0].to_dict() == {"u": 1.5, "v": 2, "w": 3}
    assert list(cohort.y) == list("XYXYXY")


def test_files_are_concatenated_by_gene_id(write_file):
    first, second = write_file(MATRIX), write_file("gene,e\nEGFR,10\nTP53,9\n", "second.csv")
    assert read_expression([first, second]).loc["e"].to_dict() == {"TP53": 9, "EGFR": 10}
    with pytest.raises(InputError, match="more than one sample named 'a'"):
        read_expression([first, first])
    with pytest.raises(InputError, match=r"third\.csv lacks 1 gene .*'EGFR'"):
        read_expression([first, write_file("gene,e\nTP53,9\n", "third.csv")])


def test_rows_below_header_are_kept_or_reported(read_texts):
    assert has_note(
        read_texts(MATRIX.replace("1,2,3,4", "bad,bad,bad,bad")), "'TP53' as annotation"
    )
    cohort = read_texts(MATRIX.replace("TP53", "#1").replace("EGFR", "#2"))
    assert list(cohort.X.columns) == ["#1", "#2"]


def test_serial_index_column_is_not_a_sample(write_file):
    rows = "".join(f"g{i},{i + 1},5,7\n" for i in range(12))
    assert list(read_expression(write_file("gene,No.,a,b\n" + rows)).index) == ["a", "b"]


def test_note_common_to_all_files_is_listed_once_with_its_parameter(write_file):
    text = ",{0}1,{0}2\nu,1,2\nv,3,4\nw,5,6\n"
    paths = [write_file(text.format(prefix), f"{prefix}.csv") for prefix in "pq"]
    (note,) = read_cohort(paths, require_labels=False).notes
    assert note.startswith("Each of the 2 files: read the 3 rows as genes")
    assert note.render(lambda parameter: f"<{parameter.name}>").endswith("set <genes_in>.")
