"""The stored format: what a pickle of a public object holds."""

from typing import Any, TypeVar

# Raise it when a stored field changes meaning, and migrate older states in `__setstate__`.
FORMAT = 1
_FORMAT_KEY = "skgauss_format"

Class = TypeVar("Class", bound=type)


def public(cls: Class) -> Class:
    """Make pickles name a class as ``skgauss.<Name>``, whichever file defines it."""
    cls.__module__ = "skgauss"
    return cls


class Stored:
    """Stamps an object's state with the format number, and refuses a newer one."""

    def _state(self) -> dict[str, Any]:
        """What to store: built-in values, NumPy arrays and public objects only."""
        return dict(self.__dict__)

    def _restore(self, state: dict[str, Any]) -> None:
        self.__dict__.update(state)

    def __getstate__(self) -> dict[str, Any]:
        return {**self._state(), _FORMAT_KEY: FORMAT}

    def __setstate__(self, state: dict[str, Any]) -> None:
        state = dict(state)
        stored_format = state.pop(_FORMAT_KEY)
        if stored_format > FORMAT:
            raise ValueError(
                f"This {type(self).__name__} was stored in format {stored_format} by a newer "
                f"skgauss; this release reads up to format {FORMAT}. Upgrade skgauss to open it."
            )
        self._restore(state)
