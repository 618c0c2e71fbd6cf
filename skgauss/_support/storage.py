"""The stored format: what a pickle of a public object holds."""

from typing import Any, SupportsIndex, TypeVar

# Raise it when a stored field changes meaning, and migrate older states in `__setstate__`.
FORMAT = 2
_FORMAT_KEY = "skgauss_format"

Class = TypeVar("Class", bound=type)


_PUBLIC_CLASSES: dict[str, type] = {}


def public(cls: Class) -> Class:
    """Make pickles name a class as ``skgauss.<Name>``, whichever file defines it.

    Its `__module__` must stay true, because that is how `inspect` finds its source.
    """
    _PUBLIC_CLASSES[_public_name(cls)] = cls
    return cls


def _public_name(cls: type) -> str:
    return f"skgauss.{cls.__name__}"


def empty_instance(name: str) -> Any:
    """The object that a pickle restores its state into. Stored files call this; you need not.

    Parameters
    ----------
    name : str
        A public class, such as ``"skgauss.Gaussian"``.
    """
    if name not in _PUBLIC_CLASSES:
        raise ValueError(f"This release has no {name}. Upgrade skgauss to open the file.")
    return object.__new__(_PUBLIC_CLASSES[name])


# `inspect` finds a function by its code, so this one can be stored under its public name.
empty_instance.__module__ = "skgauss"


class Stored:
    """Stamps an object's state with the format number, and refuses a newer one."""

    def _state(self) -> dict[str, Any]:
        """What to store: built-in values, NumPy arrays and public objects only."""
        return dict(self.__dict__)

    def _restore(self, state: dict[str, Any]) -> None:
        self.__dict__.update(state)

    def __reduce_ex__(self, protocol: SupportsIndex) -> str | tuple[Any, ...]:
        name = _public_name(type(self))
        if _PUBLIC_CLASSES.get(name) is not type(self):
            # A user's subclass is stored under its own name.
            return super().__reduce_ex__(protocol)
        return empty_instance, (name,), self.__getstate__()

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
