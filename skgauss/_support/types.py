"""Names for the types that recur in signatures."""

from typing import Any, TypeAlias

import numpy as np
from numpy.typing import NDArray

Array: TypeAlias = NDArray[Any]
Names: TypeAlias = tuple[str, ...] | None
Seed: TypeAlias = int | np.random.RandomState | np.random.Generator | None
# A NumPy array, a list of rows, a pandas or polars frame, or a Dask array.
TableLike: TypeAlias = Any
