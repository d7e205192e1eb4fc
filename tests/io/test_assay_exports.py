"""Exports of qPCR instruments and nCounter, and the refusal of proteomics vendor tables."""

from pathlib import Path

import numpy as np
import pandas as pd
import pytest

from genesel.io.read import read_cohort, read_expression
from genesel.utils.errors import InputError

# Sample, target and Ct of each well; None did not amplify.
WELLS = [
    ("a", "TP53", 20.125),
    ("a", "TP53", 21.125),
    ("a", "MYC", None),
    ("a", "MYC", None),
    ("b", "TP53", None),
    ("b", "TP53", 35.5),
    ("b", "MYC", 28.25),
]
EXPECTED = {"a": {"TP53": 20.625, "MYC": np.inf}, "b": {"TP53": 35.5, "MYC": 28.25}}


def format_rows(rows, separator=","):
    return "".join(separator.join(map(str, row)) + "\n" for row in rows)


def make_quantstudio_tables():
    results = [["Well", "Omit", "Sample Name", "Target Name", "Task", "CT", "Ct Mean"]]
    results += [[1, "false", s, g, "UNKNOWN", ct or "Undetermined", 9] for s, g, ct in WELLS]
    results += [[8, "true", "b", "MYC", "UNKNOWN", 5, 9], [9, "false", "c", "MYC", "NTC", 39, 9]]
    return {
        "Sample Setup": [
            ["Well", "Sample Name", "Target Name", "Task"],
            [1, "a", "MYC", "UNKNOWN"],
        ],
        "Amplification Data": [
            ["Well", "Cycle", "Target Name", "Rn"],
            *[[1, 2, "MYC", 0.5]] * 1100,
        ],
        "Results": [*results, [], ["Analysis Type", "Singleplex"]],
        "Technical Analysis": [["Sample Name", "Target Name", "Ct Mean"], ["a", "MYC", 9]],
    }


def make_quantstudio_rows():
    sections = make_quantstudio_tables().items()
    return [["* Block Type = 96"], *(r for name, t in sections for r in [[], [f"[{name}]"], *t])]


def make_sds_rows():
    rows = [["SDS 2.3 RQ Results", 1.2], [], ["#", "Sample", "Detector", "Ct", "?Ct", "Omit"]]
    rows += [[1, s, g, *([ct, 2] if ct else [])] for s, g, ct in WELLS]
    return [*rows, [], ["PlateID", "NAP", "LPL"], ["AF22", "x", "y"]]


def make_cfx_rows(mark="N/A"):
    rows = [["", "Well", "Fluor", "Target", "Content", "Sample", "Cq", "Cq Mean"]]
    rows += [["", "A01", "SYBR", g, "Unkn-01", s, ct or mark, ct or 0] for s, g, ct in WELLS]
    return [*rows, ["", "H12", "SYBR", "MYC", "Std-02", "dilution", 15.5, 15.5]]


def make_fluidigm_rows():
    rows = [["Export Type", "Table Results"], [], ["Experiment Information"] * 6]
    rows += [["Chamber", "Sample", "Sample", "EvaGreen", "Ct", "Ct"]]
    rows += [["ID", "Name", "Type", "Name", "Value", "Quality"]]
    return rows + [["S01-A01", s, "Unknown", g, ct or 999, 1] for s, g, ct in WELLS]


def make_plate_rows():
    """Two plates in one file, with their columns in different orders."""
    rows = [["Sample", "Gene", "C(t)"], *([s, g, ct or "-"] for s, g, ct in WELLS[:4])]
    rows += [[], ["Gene", "Sample", "C(t)"]]
    return rows + [row for s, g, ct in WELLS[4:] for row in ([g, s, ct or "-"], [])]


def make_heat_map_rows():
    header = [["", "", 1, 2, 3], ["", "", "TP53", "TP53", "MYC"]]
    rows = [["FAM-MGB Ct"], *header, [1, "a", 20.125, 21.125, 999], [2, "b", 999, 35.5, 28.25]]
    return [*rows, [], ["Quality Results"], *header, [1, "a", 1, 1, 0]]


def make_replicate_rows():
    rows = [["a", "TP53", 20.125, 21.125], ["a", "MYC", "-", "-"], ["b", "TP53", "-", 35.5]]
    return [["Sample", "Gene", "Ct 1", "Ct 2"], *rows, ["b", "MYC", 28.25, ""]]


def assert_expected_cycles(path):
    cohort = read_cohort(path, require_labels=False)
    assert (cohort.X.to_dict("index"), cohort.scale, cohort.y) == (EXPECTED, "ct", None)
    return " ".join(cohort.notes)


@pytest.mark.parametrize("separator", [",", "\t", ";"])
@pytest.mark.parametrize(
    "make_rows",
    [
        make_quantstudio_rows,
        make_sds_rows,
        make_cfx_rows,
        make_fluidigm_rows,
        make_heat_map_rows,
        make_plate_rows,
        make_replicate_rows,
    ],
)
def test_instrument_export(write_file, make_rows, separator):
    text = format_rows(make_rows(), separator)
    assert_expected_cycles(write_file(text.replace(".", ",") if separator == ";" else text))


@pytest.mark.parametrize("mark", ["", "NaN", "No Ct", "negative", ">40", "0", "-1", "999"])
def test_every_mark_of_no_amplification_is_undetected(write_file, mark):
    notes = assert_expected_cycles(write_file(format_rows(make_cfx_rows(mark))))
    assert "3 wells with no amplification" in notes


def test_results_worksheet_is_selected_and_dropped_wells_are_reported(tmp_path):
    book = pytest.importorskip("openpyxl").Workbook()
    for name, rows in make_quantstudio_tables().items():
        worksheet = book.create_sheet(name)
        for row in [["Block Type", "96-Well"], [], *rows[:30]]:
            worksheet.append(row)
    book.save(tmp_path / "run.xlsx")
    notes = assert_expected_cycles(tmp_path / "run.xlsx")
    assert "1 well of controls" in notes
    assert "1 well marked as omitted" in notes


def test_legacy_xls_workbook():
    """The file has the worksheets of `make_quantstudio_tables`, cut to 30 rows, written by xlwt."""
    assert_expected_cycles(Path(__file__).with_name("quantstudio.xls"))


def test_samples_of_one_name_in_two_conditions_are_not_averaged(write_file):
    rows = [["Well", "Target", "Sample", "Biological Set Name", "Cq"]]
    rows += [["A1", "MYC", 1, name, ct] for name, ct in (("ill", 20), ("ill", 22), ("well", 30))]
    X = read_expression(write_file(format_rows(rows)))
    assert X["MYC"].to_dict() == {"ill_1": 21, "well_1": 30}


def test_error_names_the_line_after_plain_and_quoted_wells(write_file):
    text = "Well,Sample,Target,Ct\n" + ("1,a,MYC,20\n" * 3 + '2,"b",MYC,20\n') * 2
    with pytest.raises(InputError, match="line 11: the Ct '2x'"):
        read_expression(write_file(text + "1,a,MYC,20\n1,a,MYC,2x\n"))


def test_amplification_status_overrides_the_ct(write_file):
    text = "Well,Sample,Target,Amp Status,Cq\n1,a,MYC,No Amp,7.5\n2,a,TP53,Amp,20\n"
    assert read_expression(write_file(text)).loc["a"].tolist() == [np.inf, 20]


def test_delta_ct_is_negated(write_file):
    X = read_expression(write_file("Sample,Target,\u0394Ct\na,MYC,-1.5\na,TP53,2\n"))
    assert (X.loc["a"].tolist(), X.attrs["scale"]) == ([1.5, -2], "log")


def test_dyes_name_the_genes_if_no_well_has_a_target(write_file):
    text = "Well,Fluor,Target,Sample,Cq\nA1,FAM,,a,20\nA1,VIC,,a,30\n"
    assert read_expression(write_file(text)).loc["a"].to_dict() == {"FAM": 20, "VIC": 30}


@pytest.mark.parametrize("gene", ["CP", "Cp"])
def test_wide_table_with_gene_cp_is_not_pivoted(write_file, gene):
    X = read_expression(write_file(f"sample,target,TP53,{gene}\na,X,1,2\nb,Y,3,4\n"))
    assert X.to_dict("list") == {"TP53": [1, 3], gene: [2, 4]}


def make_rcc(sample_id, count, code_class="Endogenous"):
    return (
        f"<Header>\nFileVersion,1.7\n</Header>\n\n<Sample_Attributes>\nID,{sample_id}\n"
        "</Sample_Attributes>\n\n<Lane_Attributes>\nID,4\nCartridgeID,C1\n</Lane_Attributes>\n\n"
        f"<Code_Summary>\nCodeClass,Name,Accession,Count\n{code_class},miR-1|0.01,M1,{count}\n"
        "Housekeeping,ACTB,NM_2,900\nPositive,POS_A(128),ERCC_1,5000\nSpikeIn,ath-miR159a,M2,7\n"
        "</Code_Summary>\n\n<Messages>\n</Messages>\n"
    )


@pytest.mark.parametrize("ids", [["x_01", "x_02"], ["P1", "P2"]])
def test_rcc_files_join_by_file_name_or_sample_id(write_file, ids):
    paths = [write_file(make_rcc(f"P{i}", 10 * i), f"x_0{i}.RCC") for i in (1, 2)]
    cohort = read_cohort(paths, pd.Series(["X", "Y"], ids))
    assert cohort.X["miR-1"].to_dict() == dict(zip(ids, [10, 20], strict=True))
    assert list(cohort.X.columns[1:]) == ["ACTB", "POS_A(128)", "ath-miR159a (control)"]
    assert (cohort.scale, list(cohort.samples["cartridge"])) == ("counts", ["C1", "C1"])
    assert any("2 probes of a control class" in note for note in cohort.notes)


@pytest.mark.parametrize(
    "text",
    [
        "File Name,,,a,b\nLane ID,,,1,2\nFOV Count,,,280,280\nBinding Density,,,0.5,0.7\n"
        "Messages,,,,\nCode Class,Name,Accession,,\n"
        "Endogenous,TP53,NM_1,150,20\nNegative,NEG_A(0),E_1,3,4\n",
        "Probe Name,Accession #,Class Name,Avg Count,%CV,a,b\nBinding Density,,,,,0.5,0.7\n"
        "TP53,NM_1,Endogenous,85,9.5,150,20\nNEG_A(0),E_1,Negative,3.5,2.5,3,4\n",
        "Lane ID,,,1,2\nCodeClass,Name,Accession,a,b\n"
        "Endogenous,TP53,NM_1,150,20\nNegative,NEG_A(0),E_1,3,4\n",
    ],
)
def test_nsolver_lane_rows_and_statistics_are_not_values(write_file, text):
    cohort = read_cohort(write_file(text), require_labels=False)
    assert cohort.X.to_dict() == {"TP53": {"a": 150, "b": 20}, "NEG_A(0)": {"a": 3, "b": 4}}
    assert (cohort.scale, cohort.y) == ("counts", None)


@pytest.mark.parametrize(
    ("text", "message"),
    [
        ("Well,Sample,Target,Ct\n1,a,MYC,20\n2,b,MYC,2x.5\n", r"line 3.*'2x\.5'"),
        ("Well,Sample,Target,Ct\n1,a,MYC,20,5\n", "line 2.*5 cells"),
        ("Well,Sample,Ct,Ct Mean\n1,a,20,20\n2,b,21,21\n", "names no targets"),
        ("Well,Cycle,Target Name,Rn\n1,1,MYC,0.5\n1,2,MYC,0.6\n", "Export the results"),
        ("Sample,Target,Ct\na,MYC,-1.5\nb,MYC,-2\n", "'Delta Ct'"),
        (make_rcc("P1", 5)[:-60], "incomplete RCC"),
        (make_rcc("P1", 5, "Endogenous1s"), "PlexSet"),
        ("SampleID,OlinkID,Assay,LOD,NPX\na,OID1,IL6,1.5,4.5\n", "Olink"),
        ("Assay,IL6,QC\nOlinkID,OID1,\na,4.5,0.1\nLOD,1.5,\n", "Olink"),
        ("Protein IDs,Peptides,LFQ intensity a,Reverse\nP1,3,5000,\n", "MaxQuant"),
    ],
)
def test_unreadable_export_raises_with_the_cause(write_file, text, message):
    with pytest.raises(InputError, match=message):
        read_expression(write_file(text))
