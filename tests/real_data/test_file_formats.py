"""Files from other projects, against readings that were made independently."""

import json
import os
from pathlib import Path

import numpy as np
import pandas as pd
import pytest

from genesel.data.scale import detect_scale, get_recorded_scale
from genesel.io.read import read_cohort, read_expression
from genesel.utils.errors import InputError
from support.datasets import get_data_path, load_real_dataset

FORMATS = Path(os.environ.get("GENESEL_DATA_DIR", ""), "formats")
ENTRIES = [
    e for path in sorted(FORMATS.glob("expected*.json")) for e in json.loads(path.read_bytes())
]
PLATELET_SHEET = FORMATS / "geo_series_matrix/GSE68086_series_matrix.txt"


@pytest.fixture(autouse=True)
def require_format_files():
    get_data_path("formats", "expected.json")


def parametrize_entries(role):
    entries = [entry for entry in ENTRIES if entry["role"] == role]
    return pytest.mark.parametrize("entry", entries, ids=[get_paths(e)[0].name for e in entries])


def get_paths(entry):
    return [FORMATS / name for name in np.atleast_1d(entry["file"])]


def resolve_id(names, key):
    return names[key] if isinstance(key, int) else key


def resolve_scale(X):
    return get_recorded_scale(X.attrs, X.to_numpy()) or detect_scale(X.to_numpy())


@parametrize_entries("matrix")
def test_matrix_matches_expected_reading(entry):
    if get_paths(entry)[0].suffix == ".h5ad":
        pytest.importorskip("anndata")
    X = read_expression(get_paths(entry), worksheet=entry.get("sheet"))
    # Genes that became the same date are different genes; other duplicates are merged.
    are_duplicates_merged = "n_unique_genes" in entry and "date_like_genes" not in entry
    assert X.shape == (
        entry["n_samples"],
        entry["n_unique_genes" if are_duplicates_merged else "n_genes"],
    )
    assert entry.get("first_sample") in (None, X.index[0])
    assert entry.get("first_gene") in (None, X.columns[0])
    assert entry.get("n_missing") in (None, X.isna().sum().sum())
    for sample, gene in entry.get("undetected", ()):
        assert X.loc[sample, gene] == np.inf
    sample, gene, value = entry["probe"]
    sample, gene = resolve_id(X.index, sample), resolve_id(X.columns, gene)
    assert X.loc[sample, gene] == pytest.approx(value, rel=1e-9)
    if "scale" in entry:
        assert resolve_scale(X) == entry["scale"]
    elif "value_column" in entry:
        assert X.attrs["scale"] == "counts"
    if "value_column" in entry:
        assert X.attrs["read_options"]["layer"] == entry["value_column"].removeprefix("*_")
    if "probe_tpm" in entry:
        tpm = read_expression(get_paths(entry), layer="TPM")
        assert tpm.loc[sample, gene] == entry["probe_tpm"]
    if "labels_file" in entry:
        labels = None if entry["labels_file"] == entry["file"] else FORMATS / entry["labels_file"]
        cohort = read_cohort(
            get_paths(entry), labels, entry["label_column"], worksheet=entry.get("sheet")
        )
        assert cohort.y.value_counts().to_dict() == entry["class_counts"]
        assert len(cohort.y) == entry["n_samples"] - entry.get("n_unlabelled", 0)
        assert entry.get("probe_label") in (None, cohort.y[sample])
        pd.testing.assert_frame_equal(cohort.X, X.loc[cohort.y.index])


@parametrize_entries("labels")
def test_sheet_matches_expected_class_counts(entry, tmp_path):
    (path,) = get_paths(entry)
    if entry["sample_column"] is None:
        ids = [f"s{i}" for i in range(entry["n_samples"])]
    elif path == PLATELET_SHEET:
        ids = list(np.load(get_data_path("data", "platelets.npz"))["gsm"])
    else:
        table = pd.read_csv(
            path, sep=None, engine="python", dtype=str, skiprows=4 * ("cbio" in str(path))
        )
        ids = list(table[entry["sample_column"]])
    matrix = tmp_path / "matrix.tsv"
    pd.DataFrame(0.5, pd.Index(["g1", "g2"], name="gene"), ids).to_csv(matrix, sep="\t")
    cohort = read_cohort(matrix, path, entry["label_column"], require_labels=False)
    assert len(cohort.y) == entry["n_samples"]
    assert cohort.y.value_counts().to_dict() == entry["class_counts"]
    assert cohort.y.isna().sum() == entry.get("n_unlabelled", 0)


@pytest.mark.parametrize(
    ("matrix", "labels", "column"),
    [
        ("table/pasilla_gene_counts.tsv", "table/pasilla_sample_annotation.csv", "condition"),
        (
            "table/GSE117751_expression_matrix.csv",
            "table/GSE117751_sample_data.csv",
            "Sample_Diagnosis",
        ),
        ("geo_series_matrix/GSE117751_series_matrix.txt", None, "diagnosis"),
        (
            "cbioportal/data_expression_median.txt",
            "cbioportal/data_clinical_samples.txt",
            "SUBTYPE",
        ),
        ("mat/colon.mat", None, "Y"),
        ("mat/9_Tumors.mat", None, "data[:, 0]"),
        ("xlsx/khan-missing.xlsx", None, "row 2"),
        ("xlsx/Two Class.xlsx", None, "row 1"),
    ],
)
def test_label_column_is_inferred(matrix, labels, column):
    assert read_cohort(FORMATS / matrix, labels and FORMATS / labels).y.name == column


def test_groups_come_from_the_titles_when_no_characteristic_varies():
    path = FORMATS / "geo_series_matrix/GSE42872_series_matrix.txt.gz"
    y = read_cohort(path, label_column="title group").y
    assert list(y) == ["A375 cells 24h Control"] * 3 + ["A375 cells 24h Vemurafenib"] * 3


def test_series_matrix_without_values_raises():
    with pytest.raises(InputError, match="contains no expression values"):
        read_expression(PLATELET_SHEET)


def test_cls_length_mismatch_raises():
    with pytest.raises(InputError, match=r"48 labels .* 35 samples"):
        read_cohort(FORMATS / "gct_cls/all_aml_test.gct", FORMATS / "gct_cls/Leukemia.cls")


def test_date_like_gene_names_add_note():
    cohort = read_cohort(FORMATS / "table/Severe_COVID-19_LSmeans.csv", require_labels=False)
    assert any("9 gene names turned into dates" in note for note in cohort.notes)


@pytest.mark.parametrize("has_r_names", [False, True])
def test_platelet_counts_with_the_series_matrix_give_the_published_classes(tmp_path, has_r_names):
    X, y = load_real_dataset("platelets")
    X = X.iloc[::-1, :3000]
    if has_r_names:
        X.index = X.index.str.replace(r"\W", ".", regex=True).str.replace(
            r"^(?=\d)", "X", regex=True
        )
    X.T.to_csv(tmp_path / "counts.tsv", sep="\t")
    cohort = read_cohort(tmp_path / "counts.tsv", PLATELET_SHEET, "cancer type")
    sizes = {"Lung": 60, "HC": 55, "CRC": 42, "GBM": 40, "Breast": 39, "Pancreas": 35}
    assert cohort.y.value_counts().to_dict() == sizes | {"Hepatobiliary": 14}
    assert list(cohort.y) == list(y[::-1])
    np.testing.assert_array_equal(cohort.X, X)
