"""Pictures of factor models, imputations and reduced mixtures. Needs the ``plot`` extra."""

from ._draws import draws
from ._factors import loadings, scree
from ._fills import imputations
from ._holes import holes
from ._mixtures import reduction

__all__ = ["draws", "holes", "imputations", "loadings", "reduction", "scree"]
