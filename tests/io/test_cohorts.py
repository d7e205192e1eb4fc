"""Several cohorts in one read, input in memory, and survival outcomes."""

import numpy as np
import pandas as pd
import polars as pl
import pytest
from scipy import sparse

from genesel import GenePanel, GeneselWarning, SurvivalPanel
from genesel.io.read import read_cohort, read_expression
from genesel.utils.errors import InputError

SYMBOLS = [f"SYM{j}" for j in range(30)]
LEVELS = np.linspace(4, 12, 30)


def make_logs(prefix="s", genes=SYMBOLS, n_samples=8):
    values = LEVELS + np.random.default_rng(ord(prefix)).normal(0, 0.3, (n_samples, 30))
    return pd.DataFrame(values, [f"{prefix}{i}" for i in range(n_samples)], genes).round(3)


def make_labels(frame, names=("tumour", "normal"), heading="class"):
    return pd.Series(np.resize(names, len(frame)), frame.index, name=heading)


@pytest.fixture
def write_matrix(write_file):
    return lambda frame, name: write_file(frame.T.rename_axis("gene").to_csv(), name)


def test_cohorts_with_different_ids_scales_and_sheets_are_joined(write_file, write_matrix):
    array = make_logs("s", [f"{j}_at" for j in range(30)])
    counts = np.exp2(make_logs("s", [f"ENSG{j:011}" for j in range(30)])).round().iloc[:, :4:-1]
    annotations = [
        write_file("id,symbol\n" + "".join(f"ENSG{j:011},SYM{j}\n" for j in range(30)), "e.csv"),
        write_file(
            "id,symbol\n" + "".join(f"{j}_at,SYM{min(j, 28)}\n" for j in range(30)), "p.csv"
        ),
    ]
    cohort = read_cohort(
        [write_matrix(array, "array.csv"), write_matrix(counts, "rnaseq.csv")],
        [make_labels(array), make_labels(counts, ("Healthy", "Tumor"), "diagnosis")[::-1]],
        annotation=annotations,
    )
    assert list(cohort.X.columns) == SYMBOLS[5:29]
    assert cohort.X.loc["array:s1", "SYM28"] == pytest.approx(array.iloc[1, 28:].mean())
    assert cohort.X.loc["rnaseq:s1", "SYM7"] == np.log2(counts.loc["s1", f"ENSG{7:011}"] + 1)
    assert list(cohort.y) == ["tumour", "normal"] * 4 + ["normal", "tumour"] * 4
    assert list(cohort.cohorts) == list(cohort.samples["cohort"]) == ["array"] * 8 + ["rnaseq"] * 8
    assert cohort.scale == "log" and cohort.X.attrs["read_options"]["collapse_probes"]
    assert any("2 cohorts on 24 shared genes, matched by symbol" in note for note in cohort.notes)


def test_files_are_stacked_unless_genes_scales_or_sheets_differ(write_matrix):
    first, second = make_logs("a"), make_logs("b")
    sheets = [make_labels(first), make_labels(second)]

    def count_cohorts(other, labels):
        cohort = read_cohort([write_matrix(first, "a.csv"), write_matrix(other, "b.csv")], labels)
        assert list(cohort.y) == list(pd.concat(sheets))
        return 1 if cohort.cohorts is None else cohort.cohorts.nunique()

    assert count_cohorts(second.iloc[:, ::-1], pd.concat(sheets)) == 1
    assert count_cohorts(second, sheets) == 2
    assert count_cohorts(second.iloc[:, 1:], pd.concat(sheets)[::-1]) == 2
    assert count_cohorts(np.exp2(second), pd.concat(sheets)) == 2


def test_joined_sample_does_not_depend_on_the_other_samples():
    logs, linear = make_logs("a"), np.exp2(make_logs("b")) - 20
    full, part = (read_cohort([logs, linear[:n]], require_labels=False).X.loc["b0"] for n in (8, 3))
    assert np.isfinite(full).all()
    pd.testing.assert_series_equal(full, part)


def test_plain_ct_values_are_recognised_beside_another_cohort():
    logs = make_logs("a")
    X = read_cohort([logs, 36 - make_logs("b")], require_labels=False).X
    np.testing.assert_allclose(X[8:], make_logs("b") + 4)


def test_unjoinable_cohorts_raise_with_the_remedy():
    first, second = make_logs("a"), make_logs("b")
    sheets = [make_labels(first), make_labels(second, ("1", "0"))]
    with pytest.raises(InputError, match=r"share 0 genes.*annotation"):
        read_cohort([first, second.add_prefix("other")], require_labels=False)
    with pytest.raises(InputError, match="State which are the same"):
        read_cohort([first, second], sheets)
    cohort = read_cohort([first, second], sheets, classes="T=tumour+1,N=normal+0")
    assert list(cohort.y) == ["T", "N"] * 8
    assert list(cohort.original_labels) == list(pd.concat(sheets))
    with pytest.raises(InputError, match="one sheet for each cohort"):
        read_cohort([first, first.iloc[:, 1:]], sheets[0])
    with pytest.raises(InputError, match="labels is given 3 times"):
        read_cohort([first, second], [*sheets, sheets[0]])


def test_frames_and_anndata_read_like_a_file(write_matrix):
    anndata = pytest.importorskip("anndata")
    frame = make_logs("p", n_samples=40)
    labels = make_labels(frame)
    expected = read_cohort(write_matrix(frame, "x.csv"), labels)
    table = frame.assign(kind=labels)
    data = anndata.AnnData(
        sparse.csr_array(frame.to_numpy() * 2),
        labels.astype("category").to_frame(),
        pd.DataFrame({"symbol": [name.lower() for name in SYMBOLS]}, SYMBOLS),
        layers={"half": frame.to_numpy()},
    )
    cohorts = [
        read_cohort(frame, labels[::-1]),
        read_cohort(frame.T, labels),
        read_cohort(frame, list(labels)),
        read_cohort(table),
        read_cohort(pl.DataFrame(table.reset_index(names="sample").to_dict("list"))),
        read_cohort(data, label_column="class", layer="half"),
    ]
    for cohort in cohorts:
        pd.testing.assert_frame_equal(cohort.X, expected.X)
        assert list(cohort.y) == list(labels)
    assert cohorts[-1].symbols["SYM3"] == "sym3"
    assert cohorts[-1].X.attrs["read_options"]["layer"] == "half"
    np.testing.assert_array_equal(read_expression(sparse.csc_array(frame.to_numpy())), frame)


def test_text_columns_of_a_frame_are_parsed_like_those_of_a_file():
    frame = pd.DataFrame({"TP53": ["21.5", "Undetermined", None], "MYC": [20, 22.5, 23]}, [*"abc"])
    cohort = read_cohort(frame, require_labels=False)
    np.testing.assert_array_equal(cohort.X["TP53"], [21.5, np.inf, np.nan])
    assert cohort.scale == "ct" and cohort.samples.columns.empty
    assert frame["TP53"].iloc[0] == "21.5"
    with pytest.raises(InputError, match="column 'TP53', row 2: '2 x'"):
        read_expression(frame.assign(TP53=["1", "2 x", "3"]))
    with pytest.raises(InputError, match="no expression values"):
        read_expression(pd.DataFrame())


def test_equal_probe_numbers_of_two_platforms_are_told_apart(write_file):
    order = np.random.default_rng(0).permutation(30)
    frames = [
        make_logs("a", list(map(str, range(100, 130)))),
        make_logs("b", (100 + order).astype(str)),
    ]
    sheets = list(map(make_labels, frames))
    assert any("correlate at only" in note for note in read_cohort(frames, sheets).notes)
    annotations = [
        write_file(
            pd.DataFrame({"id": frame.columns, "symbol": SYMBOLS}).to_csv(index=False), f"{i}.csv"
        )
        for i, frame in enumerate(frames)
    ]
    X = read_cohort(frames, sheets, annotation=annotations).X
    np.testing.assert_array_equal(X[SYMBOLS], np.vstack(frames))


def test_numbered_frame_is_paired_with_shuffled_labels_by_index():
    frame = make_logs().reset_index(drop=True)
    labels = make_labels(frame)
    assert list(read_cohort(frame, labels[::-1]).y) == list(labels)


def read_survival(states, event="status", times=(0, 2.5, 7, 9), **options):
    frame = make_logs(n_samples=4)
    sheet = pd.DataFrame({"months": times, event.partition("=")[0]: states}, frame.index)
    return read_cohort(frame, sheet, time="months", event=event, **options)


@pytest.mark.parametrize(
    ("occurred", "censored", "event"),
    [
        (1.0, 0.0, "status"),
        (True, False, "status"),
        ("Dead", "alive", "status"),
        ("1:DECEASED", "0:LIVING", "status"),
        ("1:Recurred/Progressed", "0:DiseaseFree", "status"),
        ("relapse", "censored", "status"),
        ("relapse", "no relapse", "status"),
        (2, 1, "status=2"),
        ("1:DECEASED", "0:LIVING", "status=deceased"),
        (0, 1, "censored=0"),
    ],
)
def test_event_spellings_are_read_and_reported(occurred, censored, event):
    cohort = read_survival([occurred, censored, censored, occurred], event)
    assert cohort.y.to_dict("list") == {"time": [0, 2.5, 7, 9], "event": [True, False, False, True]}
    assert any("as the event (2 samples)" in note for note in cohort.notes)


@pytest.mark.parametrize(
    ("states", "options", "message"),
    [
        ([1, 2, 1, 2], {}, "ambiguous.*event='status=2'"),
        ([1, 0, 1, 0], {"event": "censored"}, "ambiguous"),
        (["dead", "alive", "alive with relapse", "dead"], {}, "ambiguous"),
        ([1, 2, 1, 2], {"event": "status=3"}, "names '3'"),
        ([1, 0, 1, 0], {"times": [1, -2, 3, 4]}, "sample 's1', which is negative"),
        ([1, 0, 1, 0], {"times": [1, ">60", 3, 4]}, "not a number"),
        ([1, 0, 1, 0], {"label_column": "status"}, "Pass one of them"),
    ],
)
def test_invalid_outcome_raises(states, options, message):
    with pytest.raises(InputError, match=message):
        read_survival(states, **options)


def test_samples_without_an_outcome_are_dropped_and_counted():
    states, times = ["dead", "unknown", "alive", "dead"], [1, 2, 3, "[Not Available]"]
    cohort = read_survival(states, times=times)
    assert list(cohort.X.index) == list(cohort.y.index) == ["s0", "s2"]
    assert any("Dropped 2 samples" in note for note in cohort.notes)
    assert read_survival(states, times=times, require_labels=False).y["time"].count() == 2


def test_outcome_columns_of_the_matrix_are_not_genes(write_file):
    table = make_logs().assign(T1=np.arange(8) + 0.125, E1=[0, 1] * 4)
    cohort = read_cohort(write_file(table.to_csv()), time="T1", event="E1")
    assert list(cohort.X.columns) == SYMBOLS
    assert list(cohort.y["time"]) == list(table["T1"])


def test_time_units_of_cohorts_are_converted_or_refused():
    frames = [make_logs("a"), make_logs("b")]
    sheets = [
        pd.DataFrame({"t": np.arange(8) * unit, "e": [0, 1] * 4}, frame.index)
        for frame, unit in zip(frames, (1, 365.25), strict=True)
    ]
    with pytest.raises(InputError, match="units seem to differ"):
        read_cohort(frames, sheets, time="t", event="e")
    headings = ["os_years", "os_days"]
    sheets = [sheet.rename(columns={"t": h}) for sheet, h in zip(sheets, headings, strict=True)]
    y = read_cohort(frames, sheets, time=headings, event="e").y
    np.testing.assert_allclose(y["time"], np.tile(np.arange(8), 2))


def test_time_given_as_the_class_column_names_time_and_event():
    frame = make_logs(n_samples=20)
    with pytest.raises(InputError, match=r"time='days'.*event"):
        read_cohort(frame, pd.Series(np.arange(20) * 31, frame.index, name="days"), "days")


def test_model_identifies_the_class_column_of_a_sheet():
    X = make_logs(n_samples=20)
    sheet = pd.DataFrame({"dx": make_labels(X), "smoker": make_labels(X, (0, 0, 1))})
    sheet["site"] = np.resize(["north", "north", "south", "south"], 20)
    model = GenePanel(n_genes=2).fit(X, sheet["dx"].str.upper())
    assert read_cohort(X, sheet, model=model, require_labels=False).y.name == "dx"
    coded = GenePanel(n_genes=2).fit(X, make_labels(X, (0, 1)))
    with pytest.raises(InputError, match="ambiguous"):
        read_cohort(X, sheet, model=coded, require_labels=False)

    outcome = pd.DataFrame({"time": np.arange(1.0, 21), "event": True}, X.index)
    survival_model = SurvivalPanel(n_genes=2).fit(X, outcome)
    with pytest.warns(GeneselWarning, match="set time and event"):
        assert read_cohort(X, sheet, model=survival_model, require_labels=False).y is None
