"""Where the coordinates that a model is fitted to came from."""

from dataclasses import dataclass, replace

import numpy as np

from .._support.types import Array


@dataclass(frozen=True)
class Origins:
    """What a model needs to know about the columns behind a table's coordinates."""

    owners: Array  # (q,), the column that each belongs to
    is_discrete: Array  # (q,)
    is_related: Array  # (q,): whether other columns determine it
    # False where some column is plainly not normal, so that the ensemble need not prove its worth.
    may_be_gaussian: bool = True
    # Whether every column has been found to be normal, and none to be determined.
    is_all_normal: bool = False
    # Whether the members are to be added up into one mixture, and not used as a committee.
    is_one_mixture: bool = True

    @classmethod
    def of_numbers(cls, is_binary: Array) -> "Origins":
        """Those of columns that are their own coordinates."""
        return cls(np.arange(len(is_binary)), is_binary, np.zeros_like(is_binary))

    def take(self, index: Array) -> "Origins":
        return replace(
            self,
            owners=self.owners[index],
            is_discrete=self.is_discrete[index],
            is_related=self.is_related[index],
        )
