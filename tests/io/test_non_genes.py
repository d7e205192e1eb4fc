"""Columns beside the genes that measure something else, and the merging of a gene's rows."""

import numpy as np
import pandas as pd
import pytest

from genesel import GenePanel, load
from genesel.data.controls import detect_spike_ins
from genesel.io.gene_list import read_candidates, read_gene_list
from genesel.io.read import read_cohort, read_expression

N_SAMPLES = 30
SYMBOLS = [
    f"{stem}{i}"
    for i in range(1, 11)
    for stem in ["ABC", "DEF", "GHK", "LMN", "PQR", "STU", "VWZ", "BCD", "EFG", "HKL", "MNP"]
]
GENE_IDS = {"symbols": SYMBOLS, "ensembl": [f"ENSG{j:011}" for j in range(len(SYMBOLS))]}
CLASSES = np.repeat(["a", "b"], N_SAMPLES // 2)


def make_frame(genes, scale="log"):
    rng = np.random.default_rng(0)
    logs = rng.uniform(4, 11, len(genes)) + rng.normal(0, 0.5, (N_SAMPLES, len(genes)))
    values = logs.round(4) if scale == "log" else rng.poisson(2**logs)
    return pd.DataFrame(values, [f"s{i}" for i in range(N_SAMPLES)], genes)


@pytest.mark.parametrize("scale", ["log", "counts"])
@pytest.mark.parametrize("naming", GENE_IDS)
@pytest.mark.parametrize(
    ("name", "decimals", "position"),
    [
        ("PSA", 1, 0),
        ("XYZ", 2, 110),
        ("tumor_size_mm", 4, 50),
        ("IL6 (pg/mL)", 4, 110),
        ("nCount_RNA", 0, 0),
    ],
)
def test_other_measurement_moves_to_the_sheet(scale, naming, name, decimals, position):
    frame = make_frame(GENE_IDS[naming], scale)
    values = np.random.default_rng(1).uniform(5, 12, N_SAMPLES).round(decimals)
    frame.insert(position, name, values)
    cohort = read_cohort(frame, CLASSES)
    assert list(cohort.X.columns) == GENE_IDS[naming]
    np.testing.assert_array_equal(cohort.samples[name].astype(float), values)
    assert any(name in note for note in cohort.notes)
    assert name in read_expression(frame, known_genes=[name])


@pytest.mark.parametrize("naming", GENE_IDS)
def test_unusually_named_genes_at_the_ends_are_kept(naming):
    genes = [
        "5S_rRNA",
        "XIST",
        *GENE_IDS[naming],
        "mCherry",
        "hsa-miR-21-5p",
        "ERCC-00002",
        "Y_RNA",
    ]
    frame = make_frame(genes)
    frame["XIST"] += 6 * (CLASSES == "a")
    assert list(read_expression(frame).columns) == genes


def test_spike_ins_are_distinguished_from_similar_genes():
    controls = [
        "ERCC-00130",
        "ERCC.00130",
        "POS_A(128)",
        "NEG_H",
        "AFFX-r2-Ec-bioB-5_at",
        "SAL-23 (control)",
    ]
    genes = ["ERCC1", "POSTN", "NEGR1", "AFFX-HUMGAPDH/M33197_5_at", "Spike"]
    assert detect_spike_ins(controls).all()
    assert not detect_spike_ins(genes).any()


def test_spike_in_that_follows_the_class_stays_out_of_the_panel():
    frame = make_frame([*SYMBOLS, "ERCC-00002"])
    frame["ERCC-00002"] += 5 * (CLASSES == "a")
    assert "ERCC-00002" not in GenePanel(n_genes=2, n_jobs=1).fit(frame, CLASSES).genes_


@pytest.mark.parametrize(
    ("rows", "expected"),
    [
        ("TP53,10,20\nTP53,1,20\nMYC,5,300", [11, 40]),
        ("TP53,100,200\nTP53,100,200\nMYC,5,300", [100, 200]),
        ("TP53,4.5,6.5\nTP53,5.5,7\nMYC,5.1,3.2", [5, 6.75]),
    ],
)
def test_repeated_counts_are_summed_unless_they_are_copies(write_file, rows, expected):
    assert read_expression(write_file(f"gene,a,b\n{rows}\n"))["TP53"].tolist() == expected


def test_model_reads_new_transcripts_by_its_own_rules(tmp_path, write_file):
    frame = make_frame([f"ENST{j:011}" for j in range(2 * len(SYMBOLS))], "counts")
    rows = "".join(f"{gene},{SYMBOLS[j // 2]}\n" for j, gene in enumerate(frame))
    annotation = write_file("id,symbol\n" + rows)
    cohort = read_cohort(frame, CLASSES, annotation=annotation, collapse_probes=True)
    np.testing.assert_array_equal(cohort.X, frame.to_numpy().reshape(N_SAMPLES, -1, 2).sum(axis=2))
    GenePanel(n_genes=2, n_jobs=1).fit(cohort.X, cohort.y).save(tmp_path / "model.genesel")
    model = load(tmp_path / "model.genesel")
    X = read_expression(frame[:1], annotation=annotation, model=model)
    pd.testing.assert_frame_equal(X, cohort.X[:1])
    pd.testing.assert_frame_equal(read_expression(cohort.X[:1], model=model), cohort.X[:1])


def test_format_1_model_keeps_the_rounded_mean(request, write_file):
    model = load(next((request.config.rootpath / "tests/models/version-1").rglob("*.genesel")))
    path = write_file("gene,a,b\nTP53,10,20\nTP53,1,30\nMYC,5,300\n")
    assert read_expression(path, model=model)["TP53"].tolist() == [6, 25]


@pytest.mark.parametrize(
    ("name", "variant"),
    [
        ("HLA-A", "HLA.A"),
        ("1007_s_at", "X1007_s_at"),
        (
            "ENST00000000001.2",
            "ENST00000000001.3|ENSG00000000009.5|-|-|A-201|A|900|protein_coding|",
        ),
    ],
)
def test_rewritten_name_matches_in_lists_and_models(name, variant):
    frame = make_frame([name, "AL627309.1", "AL627309.3"])
    model = GenePanel(panel=[variant, "al627309.3"], n_jobs=1).fit(frame, CLASSES)
    assert set(model.genes_) == {name, "AL627309.3"}
    renamed = frame.rename(columns={name: variant})
    np.testing.assert_array_equal(model.predict_proba(renamed), model.predict_proba(frame))


def test_panel_table_selects_genes_by_symbol(write_file):
    genes = read_gene_list(write_file("gene\tsymbol\tscore\n1_at\tDEF2\t0.5\nABC1\t\t0.2\n"))
    model = GenePanel(panel=genes, n_jobs=1).fit(make_frame(SYMBOLS), CLASSES)
    assert set(model.genes_) == {"DEF2", "ABC1"}


@pytest.mark.parametrize(
    ("text", "expected"),
    [
        ("TP53\nMYC\n", ["TP53", "MYC"]),
        ("7157\n4609\n1956\n", ["7157", "4609", "1956"]),
        ("probe,symbol,a,b\n1_at,TP53,1.5,2\n2_at,MYC,3,4\n", ["1_at", "2_at", "TP53", "MYC"]),
        ("sample,TP53,MYC\na,1.5,2\nb,3,4\n", ["TP53", "MYC"]),
    ],
)
def test_candidates_come_from_a_list_or_a_matrix(write_file, text, expected):
    assert read_candidates(write_file(text)) == expected
