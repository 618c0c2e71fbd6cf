"""Warnings that point at the user's own line."""

import inspect
import warnings

# A fit is reached through pipelines, searches and decorators, whose lines the user did not write.
_MACHINERY = ("skgauss", "sklearn", "joblib", "contextlib")


def warn(message: str, category: type[Warning] = UserWarning) -> None:
    frame, level = inspect.currentframe(), 1
    while frame and frame.f_globals.get("__name__", "").partition(".")[0] in _MACHINERY:
        frame, level = frame.f_back, level + 1
    warnings.warn(message, category, stacklevel=level)
