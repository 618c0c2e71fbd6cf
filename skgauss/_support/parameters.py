"""Checks of scalar arguments, with messages that say what is allowed."""

from collections.abc import Collection
from numbers import Integral, Real
from typing import Any

import numpy as np

from .types import Seed


def check_option(name: str, value: Any, options: Collection[Any], other: str = "") -> None:
    """Require one of `options`; `other` describes what else the caller would have taken."""
    if not any(isinstance(value, type(option)) and value == option for option in options):
        allowed = ([other] if other else []) + [repr(option) for option in options]
        raise ValueError(f"{name} must be {' or '.join(allowed)}; got {value!r}.")


def check_flag(name: str, value: Any) -> None:
    if not isinstance(value, bool | np.bool_):
        raise ValueError(f"{name} must be True or False; got {value!r}.")


def check_count(name: str, value: Any, options: Collection[Any] = (), least: int = 1) -> None:
    """Require an integer of at least `least`, or one of `options`."""
    if isinstance(value, bool) or not isinstance(value, Integral) or int(value) < least:
        check_option(name, value, options, f"an integer of at least {least}")


def check_number(
    name: str, value: Any, options: Collection[Any] = (), most: float = np.inf
) -> None:
    """Require a number from 0 to `most`, or one of `options`."""
    if isinstance(value, bool) or not isinstance(value, Real) or not 0 <= float(value) <= most:
        span = "of at least 0" if most == np.inf else f"from 0 to {most:g}"
        check_option(name, value, options, f"a number {span}")


def check_probability(name: str, value: Any) -> None:
    if not isinstance(value, Real) or not 0 < float(value) < 1:
        raise ValueError(f"{name} must lie strictly between 0 and 1, such as 0.95; got {value!r}.")


def check_seed(random_state: Any) -> None:
    if not isinstance(random_state, np.random.RandomState | np.random.Generator):
        check_count("random_state", random_state, [None], least=0)


def generator(random_state: Seed) -> np.random.Generator:
    """A generator for draws that users see: `None` gives fresh ones at every call."""
    if isinstance(random_state, np.random.RandomState):
        random_state = int(random_state.randint(2**31))
    check_seed(random_state)
    return np.random.default_rng(random_state)


def fitting_generator(random_state: Seed) -> np.random.Generator:
    """A generator for the inside of a method: `None` is a fixed seed, so results repeat."""
    return generator(0 if random_state is None else random_state)
