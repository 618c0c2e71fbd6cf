"""Factor analysis, imputation and mixture reduction over an exact Gaussian algebra."""

from ._algebra.canonical import Canonical
from ._algebra.gaussian import Gaussian
from ._algebra.measures import integrated_squared_error, kl_divergence, similarity
from ._algebra.mixture import Mixture
from ._estimators.conditioner import GaussianConditioner
from ._estimators.conversion import from_sklearn, to_sklearn
from ._estimators.factor_analysis import FactorAnalysisEM
from ._estimators.factor_comparison import compare_factors
from ._estimators.latent_correlation import latent_correlation
from ._estimators.multiple_imputation import multiple_impute
from ._estimators.reducer import MixtureReducer
from ._estimators.regressor import ConditionalRegressor
from ._factors.summary import FactorSummary
from ._imputation.pooling import PooledEstimate, pool
from ._imputation.wald import WaldTest
from ._reduction.reduce import reduce_mixture
from ._support.report import Report
from ._support.storage import empty_instance
from ._support.version import __version__ as __version__

__all__ = [
    "Canonical",
    "ConditionalRegressor",
    "FactorAnalysisEM",
    "FactorSummary",
    "Gaussian",
    "GaussianConditioner",
    "Mixture",
    "MixtureReducer",
    "PooledEstimate",
    "Report",
    "WaldTest",
    "compare_factors",
    "empty_instance",
    "from_sklearn",
    "integrated_squared_error",
    "kl_divergence",
    "latent_correlation",
    "multiple_impute",
    "pool",
    "reduce_mixture",
    "similarity",
    "to_sklearn",
]
