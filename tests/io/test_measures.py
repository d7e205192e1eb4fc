"""Files with several measures for each sample."""

from pathlib import Path

import numpy as np
import pandas as pd
import polars as pl
import pytest
from scipy import sparse

from genesel.io.formats.registry import read_matrices
from genesel.io.read import read_cohort, read_expression
from genesel.io.records import ReadOptions
from genesel.utils.errors import InputError

GENES = [f"ENSG{j:011}" for j in range(30)]
SAMPLES = ["S1", "S1_2", "T.b"]
COUNTS = pd.DataFrame(np.random.default_rng(0).poisson(500, (3, 30)), SAMPLES, GENES, float)
TPM = COUNTS / 8 + 0.0625


def format_columns(columns):
    """Return a TSV whose columns are (headings, values) pairs."""
    first = (["gene_id"] * len(columns[0][0]), GENES)
    cells = ([*headings, *map(str, values)] for headings, values in [first, *columns])
    return "".join("\t".join(row) + "\n" for row in zip(*cells, strict=True))


def format_star_counts(first, second):
    rows = [f"{name}\t9\t9000\t9000\n" for name in ("N_unmapped", "N_noFeature")]
    return "".join(rows + [f"{gene}\t100\t{first}\t{second}\n" for gene in GENES])


@pytest.mark.parametrize(
    "build_headings",
    [
        lambda sample, measure: [sample, measure],
        lambda sample, measure: [measure, sample],
        lambda sample, measure: [sample * (measure == "TPM"), measure],
        lambda sample, measure: [f"{sample}_{measure}"],
        lambda sample, measure: [f"{measure}.{sample}"],
    ],
    ids=["two rows", "measures first", "merged cells", "suffix", "prefix"],
)
def test_one_measure_of_each_sample_is_read(write_file, build_headings):
    measures = {"TPM": TPM, "read_count": COUNTS, "conf_hi": 2 * TPM}
    columns = [(build_headings(s, m), X.loc[s]) for s in SAMPLES for m, X in measures.items()]
    path = write_file(format_columns(columns))
    cohort = read_cohort(path, require_labels=False)
    pd.testing.assert_frame_equal(cohort.X, COUNTS)
    assert (cohort.scale, cohort.y) == ("counts", None)
    assert any("read 'read_count' by default, not 'TPM'" in note for note in cohort.notes)
    pd.testing.assert_frame_equal(read_expression(path, layer="tpm"), TPM)


@pytest.mark.parametrize(
    "headings", [["a_count", "a_2_count", "b_count"], ["a_signal", "b_signal", "reference"]]
)
def test_headings_with_one_measure_stay_samples(write_file, headings):
    path = write_file(format_columns([([h], COUNTS.iloc[i]) for i, h in enumerate(headings)]))
    assert list(read_expression(path).index) == headings
    with pytest.raises(InputError, match="has one measure"):
        read_expression(path, layer="tpm")


def test_coordinates_beside_methylation_values_are_not_samples(write_file):
    measures = {"Beta_value": TPM / 128, "Genomic_Coordinate": COUNTS}
    columns = [([s, m], X.loc[s]) for s in SAMPLES for m, X in measures.items()]
    pd.testing.assert_frame_equal(read_expression(write_file(format_columns(columns))), TPM / 128)


def test_stringtie_chromosomes_are_not_values(write_file):
    rows = [
        f"G{j}\tSYM{j}\t{1 if j < 1200 else 'X'}\t+\t1\t9\t2.5\t3.5\t{j}.5\n" for j in range(1300)
    ]
    text = "Gene ID\tGene Name\tReference\tStrand\tStart\tEnd\tCoverage\tFPKM\tTPM\n" + "".join(
        rows
    )
    cohort = read_cohort(write_file(text, "s1/gene_abund.tab"), require_labels=False)
    assert list(cohort.X.index) == ["s1"]
    np.testing.assert_array_equal(cohort.X.iloc[0], np.arange(1300) + 0.5)
    assert (cohort.scale, cohort.symbols["G7"]) == ("linear", "SYM7")


@pytest.mark.parametrize(
    ("strands", "options", "layer", "count"),
    [
        ([(3, 95), (5, 90)], {}, "stranded_second", 95),
        ([(95, 3)], {}, "stranded_first", 95),
        ([(48, 52)], {}, "unstranded", 100),
        ([(3, 95), (48, 52)], {}, "unstranded", 100),
        ([(3, 95)], {"uses_format_1_rules": True}, "unstranded", 100),
        ([(3, 95)], {"model_layer": "unstranded"}, "unstranded", 100),
        ([(3, 95)], {"layer": "stranded_first"}, "stranded_first", 3),
    ],
)
def test_star_strand_is_the_same_for_all_files(write_file, strands, options, layer, count):
    paths = [write_file(format_star_counts(*pair), f"s{i}.tab") for i, pair in enumerate(strands)]
    matrices = read_matrices(paths, ReadOptions(**options))
    assert {matrix.layer for matrix in matrices} == {layer}
    assert matrices[0].values.tolist() == [[count] * 30]


def test_library_of_the_opposite_strand_to_the_model_raises(write_file):
    with pytest.raises(InputError, match="only 3% of its reads in 'stranded_second'"):
        read_matrices(
            [write_file(format_star_counts(95, 3))], ReadOptions(model_layer="stranded_second")
        )


def test_heading_shared_by_all_files_is_not_a_sample(write_file):
    paths = [write_file(format_columns([(["htseq"], COUNTS.loc[s])]), f"{s}.txt") for s in SAMPLES]
    pd.testing.assert_frame_equal(read_expression(paths), COUNTS)


@pytest.mark.parametrize("is_file", [False, True])
def test_anndata_layers(tmp_path, is_file):
    anndata = pytest.importorskip("anndata")
    data = anndata.AnnData(TPM)
    data.raw = data.copy()
    data.X = np.log2(data.X)
    data.layers["counts"] = sparse.csr_matrix(COUNTS.to_numpy())
    data = data[:, :20].copy()
    if is_file:
        data.write_h5ad(tmp_path / "x.h5ad")
        data = tmp_path / "x.h5ad"
    X = read_expression(data)
    np.testing.assert_array_equal(X, COUNTS.iloc[:, :20])
    assert (X.attrs["scale"], X.attrs["read_options"]["layer"]) == ("counts", "counts")
    np.testing.assert_array_equal(read_expression(data, layer="raw.X"), TPM)
    np.testing.assert_array_equal(read_expression(data, layer="X"), np.log2(TPM.iloc[:, :20]))
    if isinstance(data, Path):
        (matrix,) = read_matrices([data], ReadOptions(uses_format_1_rules=True))
        np.testing.assert_array_equal(matrix.values, np.log2(TPM.iloc[:, :20]))


@pytest.mark.parametrize(
    "header",
    [
        "gene_id,count(a),count(b),FPKM(a),FPKM(b)",
        "gene_id,a [counts],b [counts],a [TPM],b [TPM]",
        "gene_id,a - Total counts,b - Total counts,a - TPM,b - TPM",
        "gene_id,a_gProcessedSignal,b_gProcessedSignal,a_gIsSaturated,b_gIsSaturated",
        "gene_id,a,b,padj,stat",
        "gene_id,a,b,adj.P.Val,B",
    ],
)
def test_other_measures_and_test_statistics_are_not_samples(write_file, header):
    X = read_expression(write_file(f"{header}\nTP53,100,200,0.5,1.5\nMYC,300,400,0.25,2.5\n"))
    assert X.T.to_dict("list") == {"a": [100, 300], "b": [200, 400]}


def test_measures_beside_featurecounts_columns_are_not_samples(write_file):
    text = "gene_id,chr,strand,start,end,length,cov.a,FPKM.a,cov.b,FPKM.b\nTP53,1,+,1,9,8,1,2,3,4\n"
    assert read_expression(write_file(text))["TP53"].to_dict() == {"a": 2, "b": 4}


@pytest.mark.parametrize(
    ("header", "keys"),
    [("gene,variable,value", ["a_0", "a_1", "b_0"]), ("gene,condition,replicate,FPKM", None)],
)
def test_long_table_without_a_sample_heading_is_pivoted(write_file, header, keys):
    keys = keys or ["a,0", "a,1", "b,0"]
    rows = [f"G{j},{key},{10 * i + j}.5\n" for i, key in enumerate(keys) for j in (1, 2)]
    X = read_expression(write_file(f"{header}\n{''.join(rows)}"))
    assert X["G2"].to_dict() == {"a_0": 2.5, "a_1": 12.5, "b_0": 22.5}


def test_second_header_row_of_firehose_adds_no_annotation_note(write_file):
    header = "Hybridization REF,a,a,b,b\ngene,raw_counts,RPKM,raw_counts,RPKM\n"
    cohort = read_cohort(write_file(f"{header}TP53,1,0.5,2,1.5\n"), require_labels=False)
    assert cohort.X["TP53"].to_dict() == {"a": 1, "b": 2}
    assert not any("annotation" in note for note in cohort.notes)


@pytest.mark.parametrize("heading", ["feature_types", "feature_type"])
def test_antibody_features_of_anndata_are_not_genes(heading):
    var = pd.DataFrame({heading: ["Antibody Capture", "Gene Expression"]}, ["CD4_adt", "CD4"])
    data = pytest.importorskip("anndata").AnnData(np.array([[1.0, 2], [3, 4]]), var=var)
    assert read_expression(data).to_dict("list") == {"CD4": [2, 4]}


def test_numbers_stored_as_text_in_parquet_are_values(tmp_path):
    frame = pl.DataFrame({"gene": ["TP53", "MYC"], "a": [20.5, 30], "b": ["21.5", "Undetermined"]})
    frame.write_parquet(tmp_path / "x.parquet")
    X = read_expression(tmp_path / "x.parquet")
    assert (X.loc["b"].tolist(), X.attrs["scale"]) == ([21.5, np.inf], "ct")
