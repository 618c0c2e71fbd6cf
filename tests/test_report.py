"""How a report reads."""

from xml.etree import ElementTree

import numpy as np
import pandas as pd
import pytest

from skgauss import Report

COLUMNS = {
    "kind": ["number", None, "category"],
    "count": [1200, np.nan, 3],
    "error": [12345.67, 3.2e-7, 0.5],
}


def test_text_is_aligned_and_leaves_nan_blank():
    assert repr(Report("Title", ["a", "bb", 3], COLUMNS, ["A note."])).splitlines() == [
        "Title",
        "        kind  count     error",
        "-----------------------------",
        "a     number  1,200  12,345.7",
        "bb                    3.2e-07",
        "3   category      3     0.500",
        "A note.",
    ]


def test_columns_are_arrays_and_make_a_frame():
    report = Report("Title", "abc", COLUMNS)
    np.testing.assert_array_equal(report["count"], COLUMNS["count"])
    pd.testing.assert_frame_equal(report.to_pandas(), pd.DataFrame(COLUMNS, index=list("abc")))
    with pytest.raises(KeyError, match="it has"):
        report["skill"]
    with pytest.raises(ValueError, match="each of the 2 labels"):
        Report("Title", "ab", COLUMNS)


def test_a_long_table_is_abridged_only_in_print():
    report = Report("Title", range(1500), {"x": np.arange(1500)})
    assert repr(report).endswith("... and 1,400 more")
    assert report._repr_html_().count("<tr>") == 102
    assert len(report.to_pandas()) == 1500


def test_html_keeps_text_as_text():
    text = "<i>$a & $b"
    table = ElementTree.fromstring(Report(text, [text], {text: [text]}, [text])._repr_html_())
    assert list(table.itertext()) == [text] * 5
    assert set(table.get("class").split()) == {"tex2jax_ignore", "mathjax_ignore"}
