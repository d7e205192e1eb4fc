import io
import json
import zipfile
from pathlib import Path

import numpy as np
import pandas as pd
import pytest
from hypothesis import given
from hypothesis import strategies as st

import genesel
from genesel import GenePanel, InputError
from genesel.model import archive
from support.datasets import (
    make_count_dataset,
)

# These files stand for users' saved models, and are never regenerated.
FIXTURES = sorted(Path(__file__).parents[1].glob("models/version-*/*.genesel"))


@pytest.fixture(scope="module")
def saved_path(tmp_path_factory):
    path = tmp_path_factory.mktemp("model") / "model.genesel"
    GenePanel(n_genes=3).fit(*make_count_dataset()).save(path)
    return path


def modify_archive(saved_path, change):
    """Return a copy of a model file, with `change` applied to its members."""
    with zipfile.ZipFile(saved_path) as zip_file:
        members = {name: zip_file.read(name) for name in zip_file.namelist()}
    change(members)
    with zipfile.ZipFile(
        path := saved_path.with_name("changed"), "w", zipfile.ZIP_DEFLATED
    ) as zip_file:
        for name, content in members.items():
            zip_file.writestr(name, content)
    return path


def encode_array(array):
    np.save(buffer := io.BytesIO(), array)
    return buffer.getvalue()


@pytest.mark.parametrize("path", FIXTURES, ids=lambda path: f"{path.parent.name}-{path.stem}")
def test_released_model_predicts_as_before(path, tmp_path):
    X = pd.read_csv(path.with_name("samples.tsv"), sep="\t", index_col=0)
    expected = pd.read_csv(path.with_suffix(".tsv"), sep="\t", index_col=0)
    clinical = None
    if path.stem == "clinical":
        clinical = pd.read_csv(path.with_name("clinical-variables.tsv"), sep="\t", index_col=0)
    genesel.load(path).save(tmp_path / "resaved")
    for model_path in (path, tmp_path / "resaved"):
        prediction = genesel.predict(genesel.load(model_path), X, clinical=clinical)
        table = prediction.predictions[expected.columns]
        pd.testing.assert_frame_equal(table, expected, check_dtype=False, atol=1e-5)


def test_saving_again_gives_the_same_bytes(saved_path, tmp_path):
    genesel.load(saved_path).save(tmp_path / "again")
    assert (tmp_path / "again").read_bytes() == saved_path.read_bytes()


@pytest.mark.parametrize("labels", [[3, 7], [False, True], ["1", "None"], [1.0, 2.0]])
def test_classes_keep_their_type(labels, tmp_path):
    GenePanel().fit(make_count_dataset()[0], np.repeat(labels, 20)).save(tmp_path / "model")
    assert repr(genesel.load(tmp_path / "model").classes_.tolist()) == repr(labels)


def test_newer_format_raises_input_error(saved_path):
    future = modify_archive(
        saved_path, lambda m: m.update({"model.json": json.dumps({"format_version": 99})})
    )
    with pytest.raises(InputError, match=r"format 99.*Upgrade"):
        genesel.load(future)


def test_oversized_archive_raises_input_error(saved_path, monkeypatch):
    monkeypatch.setattr(archive, "MAX_BYTES", 2**20)
    with pytest.raises(InputError, match="over 1 MiB"):
        genesel.load(
            modify_archive(saved_path, lambda members: members.update(padding=bytes(2**21)))
        )


def test_pickled_array_is_not_executed(saved_path, tmp_path):
    class Touch:
        def __reduce__(self):
            return Path.touch, (tmp_path / "ran",)

    pickled = {"model.classes.npy": encode_array(np.array([Touch()]))}
    with pytest.raises(InputError, match="corrupt"):
        genesel.load(modify_archive(saved_path, lambda members: members.update(pickled)))
    assert not (tmp_path / "ran").exists()


@pytest.mark.parametrize(
    ("member", "array"),
    [
        ("model.class_gene_mask.npy", np.ones((2, 4), bool)),
        ("model.classes.npy", np.array(["A", "B", "C"])),
        ("model.normaliser.scaler.columns.npy", np.array([0, 1, 10**6])),
        ("model.normaliser.scaler.spread.npy", np.zeros(3)),
        ("model.normaliser.scaler.mean.npy", np.full(3, np.nan)),
        ("model.normaliser.scaler.mean.npy", np.array(["a", "b", "c"])),
    ],
)
def test_inconsistent_array_raises_input_error(saved_path, member, array):
    with pytest.raises(InputError, match="corrupt"):
        genesel.load(
            modify_archive(
                saved_path, lambda members: members.update({member: encode_array(array)})
            )
        )


@given(st.floats(0, 1, exclude_max=True))
def test_truncated_file_raises_input_error(saved_path, fraction):
    content = saved_path.read_bytes()
    (path := saved_path.with_name("truncated")).write_bytes(content[: int(fraction * len(content))])
    with pytest.raises(InputError, match="corrupt"):
        genesel.load(path)
