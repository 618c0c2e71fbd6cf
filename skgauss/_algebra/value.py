"""What makes the algebra's objects immutable values."""

from typing import Any, NoReturn

import numpy as np

from .._support.storage import Stored
from .._support.types import Array, Names

_MOST_SHOWN = 4


class Value(Stored):
    """Cannot be changed, and equals another of its class that holds the same numbers."""

    def __setattr__(self, name: str, value: Any) -> NoReturn:
        raise AttributeError(f"A {type(self).__name__} is immutable: build a new one instead.")

    def __delattr__(self, name: str) -> NoReturn:
        self.__setattr__(name, None)

    def __eq__(self, other: object) -> bool:
        if not isinstance(other, Value) or type(other) is not type(self):
            return NotImplemented
        ours, theirs = self._state(), other._state()
        return ours.keys() == theirs.keys() and all(
            np.array_equal(ours[key], theirs[key]) for key in ours
        )

    def __hash__(self) -> int:
        return hash(tuple(np.shape(value) for value in self._state().values()))


def read_only(array: Array) -> Array:
    view = array.view()
    view.flags.writeable = False
    return view


def show_columns(names: Names, n_columns: int) -> str:
    """The part of a `repr` that describes the columns."""
    if names is None or n_columns > _MOST_SHOWN:
        return f"n_columns={n_columns}"
    return f"names={names!r}"


def show_vector(vector: Array) -> str:
    shown = ", ".join(f"{value:.4g}" for value in vector[:_MOST_SHOWN])
    return f"[{shown}{', ...' if len(vector) > _MOST_SHOWN else ''}]"
