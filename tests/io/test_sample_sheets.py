"""Sample sheets as data portals and spreadsheets distribute them."""

import numpy as np
import pandas as pd
import pytest

from genesel.io.read import read_cohort
from genesel.utils.errors import InputError

EXPECTED = {"a": "X", "b": "X", "c": "Y", "d": "Y"}
ROWS = "a,X,f\nb,X,m\nc,Y,f\nd,Y,m\n"


@pytest.fixture
def join_texts(write_file):
    def join_texts(sheet, samples="abcd", **options):
        matrix = f"gene,{','.join(samples)}\n" + "".join(
            gene + ",1.5" * len(samples) + "\n" for gene in ("TP53", "MYC")
        )
        return read_cohort(write_file(matrix), write_file(sheet, "sheet.csv"), **options)

    return join_texts


@pytest.mark.parametrize(
    ("header", "label_column"),
    [
        ("bcr_uuid,arm,gender\nbcr_uuid,treatment,sex\nCDE_ID:,CDE_ID:1,CDE_ID:2\n", "arm"),
        ("bcr_uuid,arm,gender\nbcr_uuid,treatment,sex\nCDE_ID:,CDE_ID:1,CDE_ID:2\n", "treatment"),
        ("Sample,Clinical,\n,arm,other\n", "arm"),
        ("Sample,Clinical,Clinical\nSample,arm,other\n", "arm"),
        ("Sample,Baseline,Later\nSample,status,status\n", "Baseline"),
        ("Study,Clinical,\nsample,status,status\n", "Clinical status"),
    ],
)
def test_several_header_rows(join_texts, header, label_column):
    cohort = join_texts(header + ROWS, label_column=label_column)
    assert (cohort.y.to_dict(), cohort.notes) == (EXPECTED, [])


def test_merged_cells_of_a_worksheet_are_repeated(write_file, tmp_path):
    book = pytest.importorskip("openpyxl").Workbook()
    for row in [["Study"], ["sample", "class"], ["a", "X"], ["b"], ["c", "Y"], ["d"], ["e"]]:
        book.active.append(row)
    for cells in ("A1:B1", "B3:B4", "B5:B6"):
        book.active.merge_cells(cells)
    book.save(tmp_path / "sheet.xlsx")
    cohort = read_cohort(write_file("gene,a,b,c,d,e\nTP53,1,2,3,4,5\n"), tmp_path / "sheet.xlsx")
    assert cohort.y.to_dict() == EXPECTED


@pytest.mark.parametrize("corner", ["", "Group"])
def test_merged_class_headings_above_the_sample_ids(write_file, corner):
    cohort = read_cohort(write_file(f"{corner},X,,Y,\ngene,a,b,c,d\nTP53,1,2,3,4\nMYC,5,6,7,8\n"))
    assert cohort.y.to_dict() == EXPECTED


def test_empty_cells_below_the_sample_ids_are_missing_classes(write_file):
    cohort = read_cohort(write_file("gene,a,b,c,d\nclass,X,,Y,\nTP53,1,2,3,4\nMYC,5,6,7,8\n"))
    assert cohort.y.to_dict() == {"a": "X", "c": "Y"}


def test_bracketed_placeholders_are_missing_and_reported(join_texts):
    cohort = join_texts("id,class\na,X\nb,[Unknown]\nc,Y\nd,[Not Evaluated]\n")
    assert cohort.y.to_dict() == {"a": "X", "c": "Y"}
    assert any("'[Not Evaluated]', '[Unknown]'" in note for note in cohort.notes)


def test_rows_of_each_file_are_merged_unless_their_classes_differ(join_texts):
    sheet = "Source Name,Characteristics[sex],Comment[FASTQ_URI],lane,Factor Value[disease]\n"
    sheet += "".join(
        f"{sample},{'fm'[sample in 'ac']},{sample}_{mate}.fq,{mate},{label}\n"
        for sample, label in EXPECTED.items()
        for mate in (1, 2)
    )
    cohort = join_texts(sheet)
    assert cohort.y.to_dict() == EXPECTED
    assert cohort.samples.loc["a", "lane"] == "1; 2"
    for options in ({}, {"label_column": "Factor Value[disease]"}):
        with pytest.raises(InputError, match="'a' more than once"):
            join_texts(sheet + "a,m,a_3.fq,3,Y\n", **options)


@pytest.mark.parametrize(
    ("matrix_suffixes", "sheet_suffixes"),
    [
        (["-01A-11R-A20K-07", "-01B-12R-A21K-07"], ["", ""]),
        (["-01A-11R-A20K-07", "-03B-12R-A21K-07"], ["-01", "-03"]),
        (["-11A", "-11B"], ["", ""]),
        (["", ""], ["-01A", "-06A"]),
    ],
)
def test_barcodes_of_different_lengths_match(join_texts, matrix_suffixes, sheet_suffixes):
    samples = [f"TCGA-AB-100{i}{s}".replace("-", ".") for i, s in enumerate(matrix_suffixes)]
    rows = [f"TCGA-AB-100{i}{s},{'XY'[i]}\n" for i, s in enumerate(sheet_suffixes)]
    assert list(join_texts("id,class\n" + "".join(rows[::-1]), samples).y) == ["X", "Y"]


def test_normal_tissue_does_not_get_the_class_of_its_patient(join_texts):
    samples = ["TCGA-AB-1000-01A", "TCGA-AB-1000-11A", "TCGA-AB-1001-01A", "TCGA-AB-1001-06A"]
    cohort = join_texts("patient,class\nTCGA-AB-1000,X\nTCGA-AB-1001,Y\n", samples)
    assert cohort.y.to_dict() == {samples[0]: "X", samples[2]: "Y", samples[3]: "Y"}
    sheet = "patient,sample,class\n" + "".join(
        f"{sample[:12]},{sample[:15]},{label}\n"
        for sample, label in zip(samples, "TNTM", strict=True)
    )
    assert list(join_texts(sheet, samples).y) == list("TNTM")


def test_dataset_subsets_become_columns(write_file):
    text = "^DATASET = GDS1\n" + "".join(
        f"^SUBSET = 1\n!subset_description = {name}\n!subset_sample_id = {ids}\n"
        "!subset_type = disease state\n"
        for name, ids in (("ill, early", "GSM3,GSM1"), ("well", "GSM2"))
    )
    text += "!dataset_table_begin\nID_REF\tIDENTIFIER\tGSM1\tGSM2\tGSM3\tGSM4\tGene ID\n"
    path = write_file(text + "1_at\tTP53\t1\t2\t3\t4\t7157\n!dataset_table_end\n")
    for labels in (None, write_file(path.read_text(), "copy.soft")):
        cohort = read_cohort(path, labels)
        assert cohort.y.to_dict() == {"GSM1": "ill, early", "GSM2": "well", "GSM3": "ill, early"}
        assert cohort.X.to_dict("list") == {"1_at": [1, 2, 3]}


def test_column_that_starts_empty_is_classified_by_its_later_cells(write_file):
    table = pd.DataFrame({"sample": [f"s{i}" for i in range(1104)], "TP53": 1.5})
    table["arm"] = [""] * 1100 + list("XYXY")
    table["MYC"] = [np.nan] * 1100 + [1, 2, 3, 4]
    cohort = read_cohort(write_file(table.to_csv(index=False)), label_column="arm")
    assert cohort.X.to_dict("list") == {"TP53": [1.5] * 4, "MYC": [1, 2, 3, 4]}
    assert list(cohort.y) == list("XYXY")
    with pytest.raises(InputError, match=r"line 1105.*'4x'"):
        read_cohort(write_file(table.to_csv(index=False).replace("4.0", "4x")), label_column="arm")
