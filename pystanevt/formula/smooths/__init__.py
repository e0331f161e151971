"""The kinds of smooth, one to a file. A new kind subclasses `Smooth`, and is listed here."""

from pystanevt.formula.smooths.base import Smooth
from pystanevt.formula.smooths.cyclic_spline import CyclicSpline
from pystanevt.formula.smooths.open_spline import OpenSpline
from pystanevt.formula.smooths.random_intercepts import RandomIntercepts

# Each function's kinds by their ``bs``. The first is the default.
KINDS: dict[str, dict[str, type[Smooth]]] = {
    "s": {"ps": OpenSpline, "cc": CyclicSpline, "cp": CyclicSpline, "re": RandomIntercepts},
}
