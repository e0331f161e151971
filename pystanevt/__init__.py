"""Bayesian time-series models on Stan: specify, fit, check, predict, score, report."""

from pystanevt import datasets
from pystanevt._version import __version__
from pystanevt.additive.errors.ar1 import simulate_ar1
from pystanevt.additive.fit import AdditiveFit
from pystanevt.additive.models import GaussianAR1
from pystanevt.backend.cache import cache_folder
from pystanevt.backend.programs import compile_models
from pystanevt.checks.compare import compare
from pystanevt.checks.criteria import Criterion
from pystanevt.checks.cross_validation import CrossValidation, cross_validate
from pystanevt.checks.simulation import SimulationCalibration, simulation_calibration
from pystanevt.errors import (
    ConvergenceWarning,
    ExtrapolationWarning,
    InputError,
    MisfitWarning,
    SamplingError,
    ToolchainError,
)
from pystanevt.extremes.fit import ExtremesFit, ThresholdFit
from pystanevt.extremes.models.gev import GEV
from pystanevt.extremes.models.thresholds import GPD, PointProcess
from pystanevt.extremes.records.blocks import block_maxima
from pystanevt.extremes.records.peaks import audit, extremal_index, peaks_over_threshold
from pystanevt.extremes.records.usgs import read_usgs_peaks
from pystanevt.extremes.scan import ThresholdScan, scan_thresholds
from pystanevt.fit import Fit
from pystanevt.inference.diagnostics import Diagnostics
from pystanevt.inference.mle import MaximumLikelihood
from pystanevt.loading import load
from pystanevt.many.results import ManyFits
from pystanevt.many.run import fit_many
from pystanevt.markov.fit import MarkovFit, MultiStateFit, StateFit
from pystanevt.markov.models.chain import MarkovChain
from pystanevt.markov.models.multistate import MultiState
from pystanevt.markov.prior import rbf_prior
from pystanevt.markov.simulation import Sequences, make_missing
from pystanevt.model import Model
from pystanevt.priors import (
    Beta,
    Fixed,
    Gamma,
    MultivariateNormal,
    Normal,
    QuantilePrior,
    StudentT,
    Uniform,
)

__all__ = [
    "GEV",
    "GPD",
    "AdditiveFit",
    "Beta",
    "ConvergenceWarning",
    "Criterion",
    "CrossValidation",
    "Diagnostics",
    "ExtrapolationWarning",
    "ExtremesFit",
    "Fit",
    "Fixed",
    "Gamma",
    "GaussianAR1",
    "InputError",
    "ManyFits",
    "MarkovChain",
    "MarkovFit",
    "MaximumLikelihood",
    "MisfitWarning",
    "Model",
    "MultiState",
    "MultiStateFit",
    "MultivariateNormal",
    "Normal",
    "PointProcess",
    "QuantilePrior",
    "SamplingError",
    "Sequences",
    "SimulationCalibration",
    "StateFit",
    "StudentT",
    "ThresholdFit",
    "ThresholdScan",
    "ToolchainError",
    "Uniform",
    "__version__",
    "audit",
    "block_maxima",
    "cache_folder",
    "compare",
    "compile_models",
    "cross_validate",
    "datasets",
    "extremal_index",
    "fit_many",
    "load",
    "make_missing",
    "peaks_over_threshold",
    "rbf_prior",
    "read_usgs_peaks",
    "scan_thresholds",
    "simulate_ar1",
    "simulation_calibration",
]
