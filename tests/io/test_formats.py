"""Small files of each named format, and the tables that genesel writes."""

import subprocess
import sys

import numpy as np
import pandas as pd
import pytest
from hypothesis import given
from hypothesis import strategies as st
from scipy import sparse
from scipy.io import savemat

from genesel.io.gene_list import read_gene_list
from genesel.io.read import read_cohort, read_expression
from genesel.io.write import escape_formula, unescape_formula, write_table
from genesel.utils.errors import InputError

GCT = "#1.2\n2\t3\nName\tDescription\ta\tb\tc\np1\tTP53\t1\t2\t3\np2\tEGFR\t4\t5\t6\n"
GEO = (
    '!Series_title\t"A study"\n!Sample_title\t"one"\t"two"\n'
    '!Sample_geo_accession\t"GSM1"\t"GSM2"\n'
    '!Sample_characteristics_ch1\t"diagnosis: ill"\t"age: 7"\n'
    '!Sample_characteristics_ch1\t""\t"diagnosis: None"\n'
    '!series_matrix_table_begin\n"ID_REF"\t"GSM1"\t"GSM2"\n10\t1.5\tnull\n20\t3\t4\n'
    "!series_matrix_table_end\n"
)
PROBES = "probe,a,b\np1,1,2.5\np2,3,4.5\np3,5,6\np4,7,8\n"


def test_gct_with_cls(write_file):
    cohort = read_cohort(write_file(GCT), write_file("3 2 1\n# ill well\n0 1 0\n", "classes"))
    assert cohort.X["p2"].to_dict() == {"a": 4, "b": 5, "c": 6}
    assert list(cohort.y) == ["ill", "well", "ill"]
    assert cohort.symbols.to_dict() == {"p1": "TP53", "p2": "EGFR"}


def test_cls_codes_out_of_order_add_note(write_file):
    cohort = read_cohort(write_file(GCT), write_file("3 2 1\n# ill well\n1 0 0\n", "x.cls"))
    assert list(cohort.y) == ["well", "ill", "ill"]
    assert any("0 as 'ill'" in note for note in cohort.notes)


@pytest.mark.parametrize(
    ("text", "line"),
    [
        (GCT.replace("\tTP53", "").replace("\tEGFR", ""), 4),
        (GCT.replace("\tEGFR", ""), 5),
        (GCT.replace("\tEGFR", "").replace("6\n", "6\t\n"), 5),
        (GCT.replace("\tDescription", ""), 4),
        (GCT.replace("2\t3\nName", "3\t3\nName"), 2),
        (GCT.replace("2\t3\nName", "2\t2\nName"), 3),
        (GCT.replace("2\t3\nName", "2\t4\nName"), 3),
    ],
)
def test_malformed_gct_error_names_the_line(write_file, text, line):
    with pytest.raises(InputError, match=f"line {line}:"):
        read_expression(write_file(text))


def test_gct_without_description_column(write_file):
    text = GCT.replace("\tDescription", "").replace("\tTP53", "").replace("\tEGFR", "")
    pd.testing.assert_frame_equal(
        read_expression(write_file(text)), read_expression(write_file(GCT))
    )


def test_geo_characteristics_are_grouped_by_key(write_file):
    path = write_file(GEO)
    for cohort in (read_cohort(path), read_cohort(path, path, "diagnosis:ch1")):
        assert cohort.y.to_dict() == {"GSM1": "ill", "GSM2": "None"}
        np.testing.assert_array_equal(cohort.X, [[1.5, 3], [np.nan, 4]])


@pytest.mark.parametrize(
    ("name", "text"),
    [
        ("s1/quant.sf", "Name\tLength\tEffectiveLength\tTPM\tNumReads\n1\t9\t8\t.5\t7\n"),
        ("s1/abundance.tsv", "target_id\tlength\teff_length\test_counts\ttpm\n1\t9\t8\t7\t.5\n"),
        ("s1.ReadsPerGene.out.tab", "N_unmapped\t5\t5\t5\nN_noFeature\t9\t9\t9\n1\t7\t3\t4\n"),
        ("s1.counts.txt", "1\t7\n__no_feature\t99\n"),
        ("s1.htseq", "1\tA1BG\t7\n__no_feature\t\t99\n"),
        (
            "all.txt",
            "# run\nGeneid\tChr\tStart\tEnd\tStrand\tLength\ts1\n1\t2;2\t3;5\t4;9\t+;+\t6\t7\n",
        ),
    ],
)
def test_quantifier_output_is_read_as_counts(write_file, name, text):
    X = read_expression(write_file(text, name))
    assert X.to_dict() == {"1": {"s1": 7}}
    assert X.attrs["scale"] == "counts"


def test_undetermined_is_not_missing(write_file):
    cohort = read_cohort(write_file("sample,class,TP53,MYC\na,X,Undetermined,\nb,Y,21.5,30\n"))
    np.testing.assert_array_equal(cohort.X, [[np.inf, np.nan], [21.5, 30]])
    assert cohort.scale == cohort.X.attrs["scale"] == "ct"


def test_long_table_is_pivoted_and_replicates_are_averaged(write_file):
    text = (
        "Block Type,96-Well\nChemistry,TAQMAN\n\nWell,Sample Name,Target Name,Group,CT,Ct Mean\n"
        "1,a,TP53,X,20,20.5\n2,a,TP53,X,21,20.5\n3,a,MYC,X,Undetermined,\n4,a,MYC,X,Undetermined,\n"
        "5,b,TP53,Y,Undetermined,35\n6,b,TP53,Y,35,35\n7,,,,,\n"
    )
    cohort = read_cohort(write_file(text))
    np.testing.assert_array_equal(cohort.X, [[20.5, np.inf], [35, np.nan]])
    assert (cohort.y.to_dict(), cohort.scale) == ({"a": "X", "b": "Y"}, "ct")


def test_workbook_with_matrix_and_sample_sheet(tmp_path):
    pytest.importorskip("openpyxl")
    path = tmp_path / "book.xlsx"
    with pd.ExcelWriter(path) as book:
        pd.DataFrame({"id": [2, 1], "class": ["Y", "X"]}).to_excel(book, sheet_name="Samples")
        pd.DataFrame({"gene": ["TP53"], 1: [0.1], 2: [7]}).to_excel(book, sheet_name="Values")
    cohort = read_cohort(path, path)
    pd.testing.assert_frame_equal(cohort.X, read_expression(path, worksheet="values"))
    assert cohort.X.to_dict() == {"TP53": {"1": 0.1, "2": 7}}
    assert cohort.y.to_dict() == {"1": "X", "2": "Y"}
    with pytest.raises(InputError, match="worksheet to one of 'Samples', 'Values'"):
        read_expression(path, worksheet="Counts")


@pytest.mark.parametrize("layout", ["X and Y", "transposed", "sparse", "class first", "class last"])
def test_mat(tmp_path, layout):
    X, y = np.random.default_rng(0).normal(size=(6, 9)), np.array([1, 2, 1, 2, 2, 1])
    variables = {
        "X and Y": {"X": X, "Y": y[:, None]},
        "transposed": {"data": X.T, "labels": y.astype(str).astype(object)},
        "sparse": {"fea": sparse.csc_matrix(X), "gnd": y},
        "class first": {"data": np.c_[y, X]},
        "class last": {"data": np.c_[X, y]},
    }
    savemat(tmp_path / "x.mat", variables[layout])
    cohort = read_cohort(tmp_path / "x.mat")
    np.testing.assert_array_equal(cohort.X, X)
    assert list(cohort.y) == list(y.astype(str))


def test_infinite_value_in_binary_file_raises(tmp_path):
    savemat(tmp_path / "x.mat", {"X": [[1.5, 2], [-np.inf, 3]]})
    with pytest.raises(InputError, match=r"'sample_2', gene 'gene_1'.*infinite"):
        read_expression(tmp_path / "x.mat")


@pytest.mark.parametrize("array_type", [np.array, sparse.csr_matrix, sparse.csc_matrix])
def test_h5ad(tmp_path, array_type):
    anndata = pytest.importorskip("anndata")
    obs = pd.DataFrame(
        {"condition": pd.Categorical.from_codes([0, -1, 1], pd.Index(["X", "Y"], object))},
        pd.Index(list("abc"), object),
    )
    var = pd.DataFrame(
        {"gene_symbols": ["TP53", "MYC"]}, pd.Index(["e1", "e2"], object), dtype=object
    )
    anndata.AnnData(array_type(np.float32([[0, 1], [2, 0], [3, 4]])), obs, var).write(
        tmp_path / "x.h5ad"
    )
    cohort = read_cohort(tmp_path / "x.h5ad")
    assert cohort.X.to_dict("index") == {"a": {"e1": 0, "e2": 1}, "c": {"e1": 3, "e2": 4}}
    assert cohort.symbols.to_dict() == {"e1": "TP53", "e2": "MYC"}


@pytest.mark.parametrize(
    "annotation",
    [
        "symbol,note,probe\nTP53,x,p1\nTP53,y,p2\nMYC,z,p3\nNA,z,p4\n",
        "p1\tTP53\np2\tTP53\np3\tMYC\n",
        "^PLATFORM = GPL1\n!Platform_title = A chip, v2\n#ID = Probe, set\n#Gene Symbol = \n"
        "!platform_table_begin\nID\tGene Title\tGene Symbol\n"
        "p1\tp53\tTP53\np2\tp53\tTP53 /// TP53\np3\tmyc\tMYC\np4\t\t---\n!platform_table_end\n",
        "ID\tgene_assignment\np1\tNM_1 // TP53 // p53 /// NM_2 // TP53 // p53\n"
        "p2\tNM_1 // TP53 // p53\np3\tNM_3 // MYC // myc\np4\t---\n",
        "#!genome-build 38\n"
        + "".join(
            f'1\tsrc\tgene\t1\t9\t.\t+\t.\tgene_id "{gene}"; gene_name "{symbol}";\n'
            for gene, symbol in [("p1", "TP53"), ("p2", "TP53"), ("p3", "MYC")]
        ),
    ],
    ids=["table", "two columns", "platform", "gene assignment", "gtf"],
)
def test_annotation(write_file, annotation):
    options = {"annotation": write_file(annotation, "annotation"), "require_labels": False}
    symbols = read_cohort(write_file(PROBES), **options).symbols
    assert symbols.to_dict() == {"p1": "TP53", "p2": "TP53", "p3": "MYC"}
    X = read_cohort(write_file(PROBES), collapse_probes=True, **options).X
    assert X.to_dict("list") == {"TP53": [2, 3.5], "MYC": [5, 6]}


def test_annotation_ignores_ensembl_versions_and_must_match_an_id(write_file):
    annotation = write_file("gene_id,gene_name\nENSG00000141510.18,TP53\n", "annotation.csv")
    matrix = write_file("gene,a\nENSG00000141510.16,1\n")
    cohort = read_cohort(matrix, annotation=annotation, require_labels=False)
    assert cohort.symbols.to_dict() == {"ENSG00000141510.16": "TP53"}
    with pytest.raises(InputError, match=r"no symbol for any id .*'p1'"):
        read_expression(write_file(PROBES), annotation=annotation)
    with pytest.raises(InputError, match="as annotation"):
        read_expression(write_file(PROBES), collapse_probes=True)


@pytest.mark.parametrize(
    "text",
    [
        "007\r\n\r\n HLA A|1 \r\n007\r\n",
        "# my genes\nGene\n007\nHLA A|1",
        "007, HLA A|1\n",
        "symbol\tgene\tclass\nA\t007\tX\nA\t007\tY\nB\tHLA A|1\tX\n",
        '"","x"\n"1","007"\n"2","HLA A|1"\n',
    ],
)
def test_gene_lists(write_file, text):
    assert read_gene_list(write_file(text)) == ["007", "HLA A|1"]


@pytest.mark.parametrize("text", ["", "# nothing\n", "u,v\nA,B\n"])
def test_invalid_gene_list_raises(write_file, text):
    with pytest.raises(InputError, match=r"matrix\.csv"):
        read_gene_list(write_file(text))


def test_written_formulas_are_escaped_and_round_trip(tmp_path):
    names = ["=1+1", "+A", "-2+3", "@x", "'=1", "-1", "Müller", '"q"', "<script>", "$x_1$"]
    frame = pd.DataFrame({"gene": names, "=a": -1.5, "@b": 2})
    write_table(frame, tmp_path / "panel.tsv")
    header, *rows = (
        line.split("\t") for line in (tmp_path / "panel.tsv").read_text("utf-8").splitlines()
    )
    assert header == ["gene", "'=a", "'@b"]
    assert [row[0] for row in rows[:6]] == ["'=1+1", "'+A", "'-2+3", "'@x", "''=1", "-1"]
    assert rows[0][1:] == ["-1.5", "2"]
    assert read_gene_list(tmp_path / "panel.tsv") == names
    write_table(
        pd.DataFrame({"sample": ["@b", "=a"], "class": pd.Categorical(["=Y", "-X"])}),
        tmp_path / "sheet.tsv",
    )
    cohort = read_cohort(tmp_path / "panel.tsv", tmp_path / "sheet.tsv")
    assert list(cohort.X.columns) == names
    assert cohort.y.to_dict() == {"=a": "-X", "@b": "=Y"}


@given(st.text("'=+-@ \t1a"))
def test_unescape_formula_inverts_escape_formula(text):
    assert unescape_formula(escape_formula(text)) == text


def test_readers_do_not_import_sklearn_scipy_or_anndata():
    code = "import sys, genesel.io.read; print(*{'sklearn', 'scipy', 'anndata'} & {*sys.modules})"
    assert subprocess.check_output([sys.executable, "-c", code], text=True).strip() == ""
