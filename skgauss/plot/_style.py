"""Colours, sizes and labels that the pictures share."""

import matplotlib.pyplot as plt
from matplotlib.axes import Axes

from .._support.types import Names

GREY, BLUE, RED = "0.6", "#1f6fb4", "#c8452b"
INCHES_PER_ROW, INCHES_PER_LETTER = 0.24, 0.08
_LONGEST_LABEL = 60


def new_axes(size: tuple[float, float] | None = None) -> Axes:
    return plt.subplots(figsize=size, layout="constrained")[1]


def column_label(names: Names, column: int) -> str:
    return plain_text(f"x{column}" if names is None else names[column])


def plain_text(text: str, longest: int = _LONGEST_LABEL) -> str:
    """A user's text, shortened and escaped: matplotlib would read a pair of $ as mathematics."""
    if len(text) > longest:
        half = longest // 2
        text = f"{text[: half - 1]}…{text[-half:]}"
    return text.replace("$", r"\$")
