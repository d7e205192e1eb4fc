"""The decimal mark and thousands separator of a table are decided from all of its values."""

import numpy as np
import pytest

from genesel.io.read import read_expression
from genesel.io.text import delimited
from genesel.utils.errors import InputError

RNG = np.random.default_rng(0)
COUNTS = RNG.lognormal(5.5, 1.6, (120, 6)).round()
MATRICES = {
    "counts": (COUNTS, 0),
    "ascending counts": (np.sort(COUNTS, axis=None).reshape(COUNTS.shape), 0),
    "descending counts": (np.sort(COUNTS, axis=None)[::-1].reshape(COUNTS.shape), 0),
    "millions": (COUNTS * 301, 0),
    "intensities": (RNG.lognormal(6, 1.5, (120, 6)).round(2), 2),
    "logarithms": (RNG.uniform(2, 14, (120, 6)).round(3), 3),
}


@pytest.fixture(autouse=True)
def use_small_blocks(monkeypatch):
    monkeypatch.setattr(delimited, "_BLOCK_CHARACTERS", 2000)


def format_matrix(values, digit_count, separator, marks):
    def format_value(value):
        text = f"{value:,.{digit_count}f}".translate({ord(","): marks[:-1], ord("."): marks[-1]})
        return f'"{text}"' if separator in text else text

    rows = [["gene", *(f"s{i}" for i in range(values.shape[1]))]]
    rows += [[f"g{j}", *map(format_value, row)] for j, row in enumerate(values)]
    return "".join(separator.join(row) + "\n" for row in rows)


@pytest.mark.parametrize("marks", [".", ",", ",.", ".,", "\u202f,", "'."])
@pytest.mark.parametrize("name", MATRICES)
def test_every_locale_gives_the_same_values(write_file, name, marks):
    values, digit_count = MATRICES[name]
    for separator in ",;\t":
        X = read_expression(write_file(format_matrix(values, digit_count, separator, marks)))
        np.testing.assert_array_equal(X.T, values, err_msg=repr(separator))


@pytest.mark.parametrize(
    "text",
    [
        "gene\ta\tb\nTP53\t950\t12\nMYC\t1.278\t300\n",
        "gene\ta\tb\nTP53\t950\t12\nMYC\t1,278\t300\n",
        "gene\ta\tb\nTP53\t9.5\t12.25\nMYC\t7,125\t3.5\n",
        "gene\ta\tb\nTP53\t9.5\t12.25\nMYC\t7,5\t3.5\n",
    ],
)
def test_ambiguous_value_raises_with_its_location(write_file, text):
    with pytest.raises(InputError, match=r"line 3: in column 2 \('a'\).*decimals or thousands"):
        read_expression(write_file(text))


@pytest.mark.parametrize("mark", ["Undetermined", "No Amp", "UNDET", ">40", "no_cq"])
def test_undetected_mark_in_wide_table_is_infinite(write_file, mark):
    X = read_expression(write_file(f"gene,a,b\nTP53,21.125,{mark}\nMYC,30.5,25\n"))
    assert X["TP53"].tolist() == [21.125, np.inf]
