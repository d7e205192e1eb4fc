"""Each reader but that of plain tables, against the library that loads the same file.

A peer returns a dense float64 array with the ids; genesel also checks and cleans the matrix.
The R inputs need Rscript.
"""

import gzip
import io
import subprocess
import tarfile
import tempfile
import warnings
import zipfile
from pathlib import Path

import anndata
import h5py
import matio
import numpy as np
import pandas as pd
import rdata
from scipy import sparse
from scipy.io import mmread, mmwrite

from genesel import read_expression
from speed.table import format_input, make_row, print_speed_table
from support.timing import measure_times


def read_table(file, **options):
    return pd.read_csv(file, sep="\t", index_col=0, **options)


def prepare_rds(X, path):
    X.T.to_csv(path, sep="\t")
    script = "p <- commandArgs(TRUE); saveRDS(as.matrix(read.delim(p, row.names = 1)), p)"
    subprocess.run(["Rscript", "-e", script, path], check=True)
    return "rdata", lambda: rdata.read_rds(path).to_pandas().T.astype(float)


def prepare_h5ad_layer(X, path):
    layers = {"counts": sparse.csr_array(X.to_numpy(np.float32))}
    anndata.AnnData(np.log1p(X), layers=layers).write_h5ad(path)

    def read_with_anndata():
        data = anndata.read_h5ad(path)
        values = data.layers["counts"].astype(float).toarray()
        return pd.DataFrame(values, data.obs_names, data.var_names, copy=False)

    return "anndata", read_with_anndata


def prepare_tenx_hdf5(X, path):
    array = sparse.csc_array(X.T.to_numpy(np.int32))
    arrays = {key: getattr(array, key) for key in ("data", "indices", "indptr", "shape")}
    ids = {"barcodes": X.index, "features/id": X.columns, "features/name": X.columns}
    with h5py.File(path, "w") as root:
        for key, data in (arrays | {key: np.array(v, "S") for key, v in ids.items()}).items():
            root.create_dataset(f"matrix/{key}", data=data, compression="gzip")

    def read_with_h5py():
        with h5py.File(path) as root:
            data, indices, offsets, _ = (root[f"matrix/{key}"][:] for key in arrays)
            samples, genes, _ = (root[f"matrix/{key}"].asstr()[:] for key in ids)
        values = sparse.csr_array((data, indices, offsets), X.shape, float).toarray()
        return pd.DataFrame(values, samples, genes)

    return "h5py", read_with_h5py


def prepare_matrix_market(X, path):
    with gzip.open(path, "wb", 1) as file:
        mmwrite(file, sparse.coo_array(X.T.to_numpy()))
    id_paths = path.with_name("barcodes.tsv"), path.with_name("features.tsv")
    for id_path, ids in zip(id_paths, X.axes, strict=True):
        id_path.write_text("".join(f"{name}\n" for name in ids))

    def read_with_scipy():
        ids = (read_table(id_path, header=None).index for id_path in id_paths)
        return pd.DataFrame(mmread(path, spmatrix=False).T.astype(float).toarray(), *ids)

    return "SciPy", read_with_scipy


def prepare_mat(X, path):
    matio.save_to_mat(str(path), {"X": X.to_numpy(float), "Y": np.arange(len(X)) % 2.0})
    return "mat-io", lambda: pd.DataFrame(matio.load_from_mat(str(path))["X"])


def format_samples(X):
    return {
        f"{name}.txt": row.to_csv(sep="\t", header=False).encode() for name, row in X.iterrows()
    }


def join_samples(files):
    return pd.concat([read_table(file, header=None) for file in files], axis=1).T.astype(float)


def prepare_tar(X, path):
    with tarfile.open(path, "w") as archive:
        for name, text in format_samples(X).items():
            entry, content = tarfile.TarInfo(f"{name}.gz"), gzip.compress(text, 1)
            entry.size = len(content)
            archive.addfile(entry, io.BytesIO(content))

    def read_with_tarfile():
        with tarfile.open(path) as archive:
            return join_samples(gzip.open(archive.extractfile(entry)) for entry in archive)

    return "tarfile, pandas", read_with_tarfile


def prepare_zip(X, path):
    with zipfile.ZipFile(path, "w", zipfile.ZIP_DEFLATED, compresslevel=1) as archive:
        for name, text in format_samples(X).items():
            archive.writestr(name, text)

    def read_with_zipfile():
        with zipfile.ZipFile(path) as archive:
            return join_samples(map(archive.open, archive.namelist()))

    return "zipfile, pandas", read_with_zipfile


def prepare_measures(X, path):
    measures = {"count": X.T, "TPM": (X.T / 7).round(3)}
    table = pd.concat([frame.add_suffix(f"_{name}") for name, frame in measures.items()], axis=1)
    table.to_csv(path, sep="\t", index_label="gene_id")
    return "pandas", lambda: read_table(path).filter(like="_count").T.astype(float)


def prepare_wells(X, path):
    """Write two wells for each value, as QuantStudio does."""
    wells = X.stack().repeat(2).rename_axis(["Sample Name", "Target Name"]).reset_index(name="CT")
    wells.insert(0, "Well", np.arange(len(wells)) % 384 + 1)
    wells["CT"] = wells["CT"].astype(object).replace(np.inf, "Undetermined")
    wells = wells.assign(Task="UNKNOWN", Reporter="FAM", Omit="false")
    text = wells.to_csv(sep="\t", index=False)
    path.write_text(f"* Block Type = 384-Well Block\n\n[Results]\n{text}")

    def read_with_pandas():
        table = read_table(path, skiprows=3, na_values="Undetermined")
        means = table.groupby(["Sample Name", "Target Name"])["CT"].mean()
        return means.unstack().fillna(np.inf)

    return "pandas", read_with_pandas


def prepare_rcc(X, path):
    for name, row in X.iterrows():
        rows = "".join(f"Endogenous,{gene},NM_1.1,{count}\n" for gene, count in row.items())
        path.with_name(f"{name}.RCC").write_text(
            f"<Sample_Attributes>\nID,{name}\n</Sample_Attributes>\n\n"
            f"<Code_Summary>\nCodeClass,Name,Accession,Count\n{rows}</Code_Summary>\n"
        )

    def read_with_pandas():
        files = sorted(path.parent.glob(path.name))
        lanes = (pd.read_csv(file, skiprows=5, nrows=X.shape[1], index_col=1) for file in files)
        return pd.concat([lane["Count"] for lane in lanes], axis=1).T.astype(float)

    return "pandas", read_with_pandas


def prepare_gds(X, path):
    table = X.T.rename_axis("ID_REF")
    table.insert(0, "IDENTIFIER", table.index)
    path.write_text(
        f"^SUBSET = GDS1_1\n!subset_description = a\n!subset_sample_id = {','.join(X.index)}\n"
        f"!dataset_table_begin\n{table.to_csv(sep='\t')}!dataset_table_end\n"
    )
    return "pandas", lambda: read_table(path, skiprows=4, nrows=len(table))[X.index].T.astype(float)


FORMATS = {
    "x.rds": prepare_rds,
    "x.h5ad": prepare_h5ad_layer,
    "x.h5": prepare_tenx_hdf5,
    "matrix.mtx.gz": prepare_matrix_market,
    "v7.3.mat": prepare_mat,
    "x.tar": prepare_tar,
    "x.zip": prepare_zip,
    "measures.tsv": prepare_measures,
    "x.soft": prepare_gds,
    "wells.txt": prepare_wells,
    "*.RCC": prepare_rcc,
}
DEFAULT_SHAPES = (12, 2_000), (100, 20_000)
SHAPES = {"wells.txt": ((12, 16), (500, 96)), "*.RCC": ((12, 800), (300, 800))}


def make_matrix(name, shape):
    rng = np.random.default_rng(0)
    values = rng.poisson(rng.lognormal(1, 3, shape[1]).clip(0, 1e5), shape)
    if name == "wells.txt":
        values = rng.normal(28, 4, shape).round(3)
        values[values > 35] = np.inf
    samples = [f"GSM{1000 + i}" for i in range(shape[0])]
    return pd.DataFrame(values, samples, [f"ENSG{j:011}" for j in range(shape[1])])


def compare_readers(name, shape):
    X = make_matrix(name, shape)
    with tempfile.TemporaryDirectory() as directory, warnings.catch_warnings(action="ignore"):
        path = Path(directory, name)
        peer, read_with_peer = FORMATS[name](X, path)
        peer_times, expected = measure_times(read_with_peer)
        times, actual = measure_times(lambda: read_expression(path))
    np.testing.assert_array_equal(actual, expected)
    yield make_row(format_input(name, X), peer, peer_times, times)


if __name__ == "__main__":
    cases = [(name, shape) for name in FORMATS for shape in SHAPES.get(name, DEFAULT_SHAPES)]
    print_speed_table("Reading other formats", compare_readers, cases)
