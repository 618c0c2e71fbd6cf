from ._algebra.canonical import Canonical
from ._algebra.gaussian import Gaussian
from ._algebra.measures import integrated_squared_error, kl_divergence, similarity
from ._algebra.mixture import Mixture
from ._reduction.reduce import reduce_mixture
