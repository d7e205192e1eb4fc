"""Archives, 10x matrices, MAT 7.3, pipes and wildcards."""

import gzip
import hashlib
import io
import os
import tarfile
import tempfile
import threading
import zipfile

import h5py
import matio
import numpy as np
import pandas as pd
import polars as pl
import pytest
from scipy import sparse
from scipy.io import mmwrite

from genesel.io.input_file import record_checksums
from genesel.io.read import read_cohort, read_expression
from genesel.utils.errors import InputError

GENES = [f"ENSG{j:011}" for j in range(120)]
SAMPLES = ["GSM1", "GSM2", "GSM3"]
COUNTS = pd.DataFrame(np.random.default_rng(0).poisson(3, (3, 120)), SAMPLES, GENES, float)


def format_sample(sample):
    return COUNTS.loc[sample].to_csv(sep="\t", header=False).encode()


def make_sample_files():
    return {f"{sample}.txt.gz": gzip.compress(format_sample(sample)) for sample in SAMPLES}


def make_tenx_files(prefix=""):
    matrix = io.BytesIO()
    mmwrite(matrix, sparse.coo_array(np.c_[COUNTS, [9, 9, 9]].T.astype(int)))
    features = "".join(f"{gene}\tSYM{j}\tGene Expression\n" for j, gene in enumerate(GENES))
    files = {
        "matrix.mtx": matrix.getvalue(),
        "features.tsv": f"{features}CD3\tCD3\tAntibody Capture\n".encode(),
        "barcodes.tsv": "\n".join(SAMPLES).encode(),
    }
    return {f"{prefix}{name}.gz": gzip.compress(content) for name, content in files.items()}


def write_archive(path, files):
    if path.suffix == ".zip":
        with zipfile.ZipFile(path, "w", zipfile.ZIP_DEFLATED) as archive:
            for name, content in files.items():
                archive.writestr(name, content)
    else:
        with tarfile.open(path, "w:gz" if path.suffix == ".tgz" else "w") as archive:
            for name, content in files.items():
                entry = tarfile.TarInfo(name)
                entry.size = len(content)
                archive.addfile(entry, io.BytesIO(content))
    return path


@pytest.fixture(params=["tar", "tgz", "zip"])
def archive_path(request, tmp_path):
    return tmp_path / f"samples.{request.param}"


def test_archive_of_samples_skips_other_files(archive_path):
    others = {"README.txt": b"Counts", "._GSM1.txt.gz": b"\0", "run.log": b"done\n"}
    others["design.csv"] = b"sample,weeks\nGSM1,3\nGSM2,4\nGSM3,5\n"
    cohort = read_cohort(
        write_archive(archive_path, others | make_sample_files()), require_labels=False
    )
    pd.testing.assert_frame_equal(cohort.X, COUNTS)
    assert any("'design.csv', 'run.log'" in note for note in cohort.notes)


def test_archive_of_quantifier_directories_names_samples_after_them(archive_path):
    files = {}
    for sample in SAMPLES:
        rows = "".join(f"{gene}\t9\t8\t0.5\t{n}\n" for gene, n in COUNTS.loc[sample].items())
        files[f"./{sample}/quant.sf"] = (
            f"Name\tLength\tEffectiveLength\tTPM\tNumReads\n{rows}".encode()
        )
        files[f"./{sample}/cmd_info.json"] = b'{"threads": "8"}'
        files[f"./{sample}/aux_info/ambig_info.tsv"] = (
            b"UniqueCount\tAmbigCount\n" + b"1\t2\n" * 120
        )
    pd.testing.assert_frame_equal(read_expression(write_archive(archive_path, files)), COUNTS)


def test_corrupt_sample_in_archive_raises(archive_path):
    files = make_sample_files()
    files["GSM2.txt.gz"] = files["GSM2.txt.gz"][:-20]
    with pytest.raises(InputError, match=r"samples\.\w+/GSM2\.txt\.gz"):
        read_expression(write_archive(archive_path, files))


def test_tar_truncated_between_members_raises(tmp_path):
    path = write_archive(tmp_path / "samples.tar", make_sample_files())
    with tarfile.open(path) as archive:
        offset = archive.getmember("GSM3.txt.gz").offset
    path.write_bytes(path.read_bytes()[:offset])
    with pytest.raises(InputError, match="truncated"):
        read_expression(path)


def test_member_names_cannot_leave_the_temporary_directory(archive_path, tmp_path, monkeypatch):
    (directory := tmp_path / "a" / "b").mkdir(parents=True)
    monkeypatch.setattr(tempfile, "tempdir", str(directory))
    names = ["../../GSM1.txt", f"{tmp_path}/GSM2.txt", "..\\..\\GSM3.txt"]
    write_archive(archive_path, dict(zip(names, map(format_sample, SAMPLES), strict=True)))
    pd.testing.assert_frame_equal(read_expression(archive_path).sort_index(), COUNTS)
    assert {*tmp_path.rglob("*")} == {archive_path, directory, directory.parent}


def test_link_in_archive_raises(tmp_path):
    with tarfile.open(tmp_path / "samples.tar", "w") as archive:
        entry = tarfile.TarInfo("GSM1.txt")
        entry.type, entry.linkname = tarfile.SYMTYPE, "../other.txt"
        archive.addfile(entry)
    with pytest.raises(InputError, match="is a link"):
        read_expression(tmp_path / "samples.tar")


def test_archive_past_the_size_limit_raises_before_extraction(write_file):
    entry = tarfile.TarInfo("GSM1.txt")
    entry.size = 2**32
    with pytest.raises(InputError, match="unpacks to over 256 MB"):
        read_expression(write_file(gzip.compress(entry.tobuf() + b"0\n" * 10**5)))


@pytest.mark.parametrize("source", ["file", "directory", "archive"])
def test_matrix_market_reads_gene_expression(write_file, tmp_path, source):
    files = make_tenx_files("GSE1_")
    path, *_ = (write_file(content, f"run/{name}") for name, content in files.items())
    paths = {"file": path, "directory": path.parent}
    path = paths.get(source) or write_archive(tmp_path / "run.tar", files)
    cohort = read_cohort(path, require_labels=False)
    pd.testing.assert_frame_equal(cohort.X, COUNTS)
    assert (cohort.scale, cohort.symbols[GENES[5]]) == ("counts", "SYM5")
    assert read_expression(path, layer="Antibody Capture").to_dict("list") == {"CD3": [9, 9, 9]}


def test_matrix_market_with_ids_of_another_run_raises(write_file):
    files = make_tenx_files() | {"barcodes.tsv.gz": b"a\nb\n"}
    paths = [write_file(content, name) for name, content in files.items()]
    with pytest.raises(InputError, match="ids for 2 samples and 121 genes"):
        read_expression(paths[0])


@pytest.mark.parametrize(
    ("group", "id_key", "symbol_key"),
    [("matrix", "features/id", "features/name"), ("GRCh38", "genes", "gene_names")],
)
def test_tenx_hdf5(tmp_path, write_file, group, id_key, symbol_key):
    array = sparse.csc_array(COUNTS.T.to_numpy(int))
    with h5py.File(tmp_path / "x.h5", "w") as root:
        for key in ("data", "indices", "indptr", "shape"):
            root[f"{group}/{key}"] = getattr(array, key)
        for key, ids in {"barcodes": SAMPLES, id_key: GENES, symbol_key: ["TP53"] * 120}.items():
            root[f"{group}/{key}"] = np.array(ids, "S")
    path = write_file(gzip.compress((tmp_path / "x.h5").read_bytes()), "x.h5.gz")
    cohort = read_cohort(path, require_labels=False)
    pd.testing.assert_frame_equal(cohort.X, COUNTS)
    assert set(cohort.symbols) == {"TP53"}


@pytest.mark.parametrize("version", ["v7", "v7.3"])
def test_mat_with_string_variables(tmp_path, version):
    labels = np.array([["ill"], ["well"], ["ill"]], np.dtypes.StringDType())
    variables = {"X": COUNTS.to_numpy(), "Y": labels, "genes": np.array(GENES, labels.dtype)[None]}
    matio.save_to_mat(str(tmp_path / "x.mat"), variables, version=version)
    cohort = read_cohort(tmp_path / "x.mat")
    np.testing.assert_array_equal(cohort.X, COUNTS)
    assert (list(cohort.y), list(cohort.X.columns)) == (["ill", "well", "ill"], GENES)


def test_parquet_with_only_numbers(tmp_path):
    pl.DataFrame(COUNTS.to_numpy(), GENES).write_parquet(tmp_path / "x.parquet")
    np.testing.assert_array_equal(read_expression(tmp_path / "x.parquet"), COUNTS)


@pytest.mark.skipif(not hasattr(os, "mkfifo"), reason="requires named pipes")
def test_pipe_is_read_once_and_has_a_checksum(tmp_path):
    content = gzip.compress(COUNTS.T.to_csv().encode())
    os.mkfifo(path := tmp_path / "pipe")
    threading.Thread(target=path.write_bytes, args=[content], daemon=True).start()
    with record_checksums() as checksums:
        pd.testing.assert_frame_equal(read_expression(path), COUNTS)
    assert checksums == {str(path): hashlib.sha256(content).hexdigest()}


def test_wildcards_are_expanded_unless_the_file_exists(write_file, tmp_path):
    for name, content in make_sample_files().items():
        write_file(content, name)
    pd.testing.assert_frame_equal(read_expression(tmp_path / "GSM*.gz"), COUNTS)
    path = write_file(format_sample("GSM1"), "GSM[12].txt.gz")
    assert list(read_expression(path).index) == ["GSM[12]"]
    with pytest.raises(InputError, match="no file that matches"):
        read_expression(tmp_path / "*.csv")
