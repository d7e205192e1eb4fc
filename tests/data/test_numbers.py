import subprocess
import sys

import numpy as np
import pytest

from genesel.data.numbers import parse_numbers
from genesel.utils.errors import InputError


@pytest.mark.parametrize(
    ("texts", "expected"),
    [
        ([" 2.5", "1,2", "1,234.5", "1.234,5"], [2.5, 1.2, 1234.5, 1234.5]),
        (["\u22121 000", "1\u2019000.5", "1,00,000", "1e3"], [-1000, 1000.5, 1e5, 1000]),
        (["unknown", "1_2", "1,2,3", ""], [np.nan] * 4),
        (["1,200", "2,5"], [1.2, 2.5]),
        (["1,200", "0,950"], [1.2, 0.95]),
        (["1,200", "950.5"], [1200, 950.5]),
        (["1.200", "1.000.000"], [1200, 1e6]),
        (["1,200", "2,001", "3,000", "365", "730", "120"], [1200, 2001, 3000, 365, 730, 120]),
        (["1.200", "2.125", "3"], [1.2, 2.125, 3]),
        (["1.125", "4028"], [1.125, 4028]),
        (["\uff15\uff0e\uff18", "10\u00b2"], [5.8, np.nan]),
        ([], []),
    ],
)
def test_spelling_is_decided_from_the_whole_column(texts, expected):
    np.testing.assert_array_equal(parse_numbers(texts), expected)


@pytest.mark.parametrize(
    "texts",
    [
        ["1,200"],
        ["1,200", "2,400"] * 40,
        ["1,200", "950"],
        ["1.200", "950"],
        ["1,200", "2.5"],
        ["1.200", "1,300"],
        ["1,200", "2,5", "2.5"],
    ],
)
def test_ambiguous_column_raises(texts):
    with pytest.raises(InputError, match=r"'days'.*'1[.,]200'.*thousands"):
        parse_numbers(texts, "The column 'days'")


def test_polars_is_not_imported():
    code = "import sys, genesel.data.numbers; print('polars' in sys.modules)"
    assert subprocess.check_output([sys.executable, "-c", code], text=True).strip() == "False"
