"""The generalised extreme-value model of block maxima or minima."""

from collections.abc import Mapping
from dataclasses import KW_ONLY, dataclass
from typing import cast

import pandas as pd

from pystanevt.core.coordinates import check_prior_names
from pystanevt.core.linear import coefficient_names
from pystanevt.core.model import Model
from pystanevt.errors import InputError
from pystanevt.extremes import mle
from pystanevt.extremes.fit import ExtremesFit
from pystanevt.extremes.posterior import (
    DEFAULT_SHAPE_PRIOR,
    LOCATION_SD,
    LOG_SCALE_SD,
    ExtremesPosterior,
    shape_coordinate,
)
from pystanevt.formula.parser import parse
from pystanevt.formula.terms import Formula
from pystanevt.inputs import options
from pystanevt.inputs.columns import as_table
from pystanevt.priors import Prior, Priors


@dataclass(frozen=True, repr=False)
class GEV(Model[ExtremesFit]):
    """The generalised extreme-value distribution, with covariates in its location and log scale.

    A positive shape is a heavy tail; SciPy's ``c`` is minus the shape.

    Parameters
    ----------
    formula : str
        The response and the location's terms, such as ``"tmax ~ year"`` or ``"flow ~ 1"``.
    scale : str
        The terms of the log scale.
    minima : bool
        Whether the data are block minima. Locations and levels keep the data's sign, and the
        shape describes the lower tail.
    blocks_per_year : float
        12 for monthly maxima, 0.5 for those of two years. Return periods are always in years.
    prior : dict, optional
        Distributions by parameter, in the data's units, such as ``{"shape": Normal(0, 0.2)}``.
        Those left out are weak; ``fit.priors`` shows what they came to.

    Examples
    --------
    >>> import pystanevt as pse
    >>> daily = pse.datasets.phoenix()
    >>> maxima = pse.block_maxima(daily.set_index("date")["tmax"], months=(7, 8))
    >>> fit = pse.GEV("tmax ~ year").fit(maxima, seed=1)
    >>> round(float(fit.return_level(100, at={"year": 1990})["median"].iloc[0]))
    120
    """

    formula: str
    _: KW_ONLY
    scale: str = "~ 1"
    minima: bool = False
    blocks_per_year: float = 1
    prior: Mapping[str, Prior] | None = None

    _fit_class = ExtremesFit

    def __post_init__(self) -> None:
        self._set(
            minima=options.flag("minima", self.minima),
            blocks_per_year=options.number("blocks_per_year", self.blocks_per_year, 0),
            prior=Priors(self.prior),
        )
        if self._response in self._formulas[1].covariates:
            raise InputError("The response cannot be a covariate of its own scale.")
        check_prior_names(self._stated, self._prior_names(), final=False)
        if {"scale", "log_scale[Intercept]"} <= self._stated.keys():
            raise InputError("Give a prior to 'scale' or to 'log_scale[Intercept]', not to both.")
        shape_coordinate(self._stated)

    def mle(self, data: pd.DataFrame) -> mle.MaximumLikelihood:
        """Fit by maximum likelihood. Fixed values and bounds hold; other priors are ignored.

        Parameters
        ----------
        data : pandas.DataFrame
            As in `fit`.

        Returns
        -------
        MaximumLikelihood
            ``.estimates``, with ``estimate`` and ``se`` by parameter, and ``.log_likelihood``.

        Raises
        ------
        SamplingError
            If the likelihood has no maximum inside the bounds.
        """
        return mle.maximise(self._posterior(as_table(data), prior_only=False))

    def __repr__(self) -> str:
        sd = f"sd({self._response})"
        defaults = {
            "location": f"{LOCATION_SD:g} {sd} wide",
            "log_scale": f"{LOG_SCALE_SD:g} wide, about log {sd}",
        }
        priors = [f"{name} ~ {prior!r}" for name, prior in self._stated.items()]
        priors += [f"shape ~ {DEFAULT_SHAPE_PRIOR!r}"] * ("shape" not in self._stated)
        priors += [f"other {name}[...]: normal, {width}" for name, width in defaults.items()]
        return "\n".join([*self._equations(), "Priors", *(f"  {line}" for line in priors)])

    def _equations(self) -> list[str]:
        location, scale = self._formulas
        kind, tail = ("minima", "lower") if self.minima else ("maxima", "upper")
        return [
            f"GEV of block {kind}, {self.blocks_per_year:g} a year",
            f"  {self._response} ~ GEV(location, scale, shape); shape > 0 is a heavy {tail} tail",
            f"  location ~ {location}",
            f"  log(scale) ~ {scale}",
        ]

    def _posterior(self, data: pd.DataFrame, *, prior_only: bool) -> ExtremesPosterior:
        return ExtremesPosterior(self, data, prior_only=prior_only)

    def _prior_names(self) -> list[str]:
        location, scale = self._formulas
        names = coefficient_names("location", location) + coefficient_names("log_scale", scale)
        return names + ["scale"] * (not scale.covariates) + ["shape"]

    @property
    def _formulas(self) -> tuple[Formula, Formula]:
        return parse(self.formula, response=True), parse(self.scale, response=False)

    @property
    def _response(self) -> str:
        return cast(str, self._formulas[0].response)

    @property
    def _stated(self) -> Priors:
        return cast(Priors, self.prior)

    @property
    def _sign(self) -> int:
        return -1 if self.minima else 1
