"""Records from files that pandas read with its defaults."""

import io

import pandas as pd
import pytest

import pystanevt as pse

DAYS = pd.DataFrame({"date": pd.date_range("2001", "2002-12-31"), "y": range(730)})
TEXT = DAYS.to_csv(index=False, lineterminator="\n")


def maxima(text: str) -> list[float]:
    return pse.block_maxima(pd.read_csv(io.StringIO(text)))["y"].tolist()


def test_a_trailing_separator_is_ignored():
    assert maxima(TEXT.replace("\n", ",\n")) == [364, 729]


@pytest.mark.parametrize(
    ("text", "cause"),
    [
        (TEXT.replace(",", ";"), "sep=';'"),
        (TEXT.replace(",", "\t"), "wrong separator"),
        ("Daily rain,\n" + TEXT, "lines above its header"),
    ],
    ids=["semicolons", "tabs", "title"],
)
def test_a_misread_file_is_named(text, cause):
    with pytest.raises(pse.InputError, match=cause):
        maxima(text)
