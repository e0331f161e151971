"""The parts of an extreme-value fit, as the functions that give its answers take them."""

from pystanevt.extremes.data.observations import Sample
from pystanevt.extremes.data.prepared import ExtremesData
from pystanevt.extremes.predictor.base import ExtremesPredictor
from pystanevt.model import AnyModel
from pystanevt.results.parts import FitParts

ExtremesParts = FitParts[AnyModel, ExtremesData[Sample], ExtremesPredictor[Sample]]
