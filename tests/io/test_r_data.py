"""Files written by R, with the script in r_data/."""

import gzip
import struct
from pathlib import Path

import numpy as np
import pandas as pd
import pytest

from genesel.io.read import read_cohort, read_expression
from genesel.utils.errors import InputError

DIRECTORY = Path(__file__).with_name("r_data")
GENES = [f"ENSG{j:011}" for j in range(1, 13)]
COUNTS = pd.DataFrame(7.0 * np.arange(1, 49).reshape(4, 12), list("abcd"), GENES)
SYMBOLS = {gene: f"SYM{j}" for j, gene in enumerate(GENES, 1)}
CLASSES = {"a": "ill", "b": "well", "c": "ill", "d": "well"}


@pytest.mark.parametrize("name", ["matrix", "transposed", "sparse", "triplets", "frame"])
def test_matrix_is_read_with_its_names(name):
    pd.testing.assert_frame_equal(read_expression(DIRECTORY / f"{name}.rds"), COUNTS)


@pytest.mark.parametrize("name", ["dge_list", "expression_set", "experiment", "ranged_experiment"])
def test_object_is_read_with_its_sample_table_and_symbols(name):
    cohort = read_cohort(DIRECTORY / f"{name}.rds", label_column="group")
    pd.testing.assert_frame_equal(cohort.X, COUNTS)
    assert cohort.y.to_dict() == CLASSES
    assert cohort.symbols.to_dict() == SYMBOLS
    assert cohort.samples["age"].fillna("").tolist() == ["50", "", "61", "47"]
    assert set(cohort.samples["site"]) == {"Zürich"}


def test_layer_selects_an_assay():
    X = read_expression(DIRECTORY / "experiment.rds", layer="TPM")
    pd.testing.assert_frame_equal(X, COUNTS / 8)
    with pytest.raises(InputError, match="one of 'tpm', 'counts'"):
        read_expression(DIRECTORY / "experiment.rds", layer="fpkm")


def test_workspace_joins_its_sample_table_by_name_and_runs_no_code(tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)
    cohort = read_cohort(DIRECTORY / "workspace.rda", label_column="group")
    pd.testing.assert_frame_equal(cohort.X, COUNTS)
    assert cohort.y.to_dict() == CLASSES
    assert not list(tmp_path.iterdir())


def test_sample_table_in_another_order_is_joined_by_name():
    assert read_cohort(DIRECTORY / "reordered.rda", label_column="group").y.to_dict() == CLASSES


def test_integer_row_names_are_gene_ids():
    assert list(read_expression(DIRECTORY / "integer_ids.rds").columns[:2]) == ["7159", "7161"]


def test_two_unrelated_matrices_require_layer():
    with pytest.raises(InputError, match="layer to one of 'train', 'test'"):
        read_expression(DIRECTORY / "two_matrices.rda")
    assert list(read_expression(DIRECTORY / "two_matrices.rda", layer="test").index) == ["c", "d"]


@pytest.mark.parametrize("name", ["sheet.rds", "dge_list.rds", "workspace.rda"])
def test_r_file_is_a_sample_sheet(name):
    assert read_cohort(DIRECTORY / "matrix.rds", DIRECTORY / name, "group").y.to_dict() == CLASSES


def test_integer_na_is_missing():
    X = read_expression(DIRECTORY / "missing.rds")
    assert np.argwhere(X.isna()).tolist() == [[0, 1]]


def test_twice_compressed_file_is_read(write_file):
    path = write_file(gzip.compress((DIRECTORY / "matrix.rds").read_bytes()), "GSE1.rds.gz")
    pd.testing.assert_frame_equal(read_expression(path), COUNTS)


def test_truncated_file_raises(write_file):
    content = gzip.decompress((DIRECTORY / "experiment.rds").read_bytes())
    for size in range(20, len(content), 97):
        with pytest.raises(InputError, match="R data"):
            read_expression(write_file(content[:size]))


def test_declared_length_is_not_allocated(write_file):
    content = b"X\n" + struct.pack(">5i", 2, 0x40000, 0x20300, 19, 2**31 - 1)
    with pytest.raises(InputError, match="truncated or corrupt"):
        read_expression(write_file(content))
