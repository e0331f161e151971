"""Bayesian time-series models on Stan: specify, fit, check, predict, score, report."""

from pystanevt import datasets
from pystanevt._version import __version__
from pystanevt.backend.cache import cache_folder
from pystanevt.backend.programs import compile_models
from pystanevt.core.diagnostics import Diagnostics
from pystanevt.core.fit import Fit
from pystanevt.core.model import Model
from pystanevt.core.storage import load
from pystanevt.errors import ConvergenceWarning, InputError, SamplingError, ToolchainError
from pystanevt.extremes.blocks import block_maxima
from pystanevt.extremes.fit import ExtremesFit
from pystanevt.extremes.gev import GEV
from pystanevt.extremes.mle import MaximumLikelihood
from pystanevt.priors import Beta, Fixed, Gamma, Normal, StudentT, Uniform

__all__ = [
    "GEV",
    "Beta",
    "ConvergenceWarning",
    "Diagnostics",
    "ExtremesFit",
    "Fit",
    "Fixed",
    "Gamma",
    "InputError",
    "MaximumLikelihood",
    "Model",
    "Normal",
    "SamplingError",
    "StudentT",
    "ToolchainError",
    "Uniform",
    "__version__",
    "block_maxima",
    "cache_folder",
    "compile_models",
    "datasets",
    "load",
]
