"""What the extreme-value models have in common."""

from abc import abstractmethod
from collections.abc import Mapping
from functools import cached_property
from typing import Any

import pandas as pd

from pystanevt.errors import InputError
from pystanevt.extremes.data.observations import Sample
from pystanevt.extremes.data.prepared import (
    COEFFICIENT_SDS,
    SHAPE_PRIOR,
    ExtremesData,
    SampleT,
    shape_parameter,
)
from pystanevt.extremes.data.settings import ExtremesSettings
from pystanevt.extremes.distributions.gev import Gev
from pystanevt.extremes.predictor.regression import LocationScale
from pystanevt.formula.parser import parse
from pystanevt.formula.terms import Formula
from pystanevt.inference.draws import Draws
from pystanevt.inference.linear import coefficient_names
from pystanevt.inference.mle import MaximumLikelihood, maximise
from pystanevt.inference.parameters import check_prior_names
from pystanevt.inputs import options
from pystanevt.inputs.columns import as_table
from pystanevt.model import FitT_co, Model
from pystanevt.priors import Prior, Priors


class ExtremesModel(Model[ExtremesData[SampleT], FitT_co]):
    """A model of the yearly extreme, whatever it is learnt from."""

    formula: str
    minima: bool
    resolution: float | None
    prior: Mapping[Any, Prior] | None

    methods = ("auto", "nuts", "importance", "metropolis", "gibbs")

    def __post_init__(self) -> None:
        self._set(minima=options.flag("minima", self.minima), prior=Priors(self.prior))
        if self.resolution is not None:
            self._set(resolution=options.number("resolution", self.resolution, 0))
        settings = self.settings
        if settings.response in settings.covariates:
            raise InputError("The response cannot be a covariate of its own scale.")
        check_prior_names(settings.stated, self._prior_names(), final=False)
        if {"scale", "log_scale[Intercept]"} <= settings.stated.keys():
            raise InputError("Give a prior to 'scale' or to 'log_scale[Intercept]', not to both.")
        shape_parameter(settings.stated)

    def mle(self, data: pd.DataFrame) -> MaximumLikelihood:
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
        return maximise(self.problem(self.prepare(as_table(data))).likelihood())

    @cached_property
    @abstractmethod
    def settings(self) -> ExtremesSettings:
        """What the model hands to its parts."""

    @property
    def response(self) -> str:
        return parse(self.formula, response=True).response

    def equations(self) -> list[str]:
        formulas, lines = self.settings.formulas, []
        if "location" in formulas and not self.settings.fixed_dispersion:
            lines.append(f"location ~ {formulas['location']}")
        lines.append(f"log(scale) ~ {formulas['log_scale']}")
        if self.settings.fixed_dispersion:
            lines.append("location / scale is constant")
        lines.append(f"shape > 0 is a heavy {'lower' if self.minima else 'upper'} tail")
        if self.resolution:
            lines.append(f"values are rounded to {self.resolution:g}")
        return [*self._heading(), *(f"  {line}" for line in lines)]

    def __repr__(self) -> str:
        settings, sd = self.settings, f"sd({self.response})"
        defaults = {k: p for k, p in self._default_priors().items() if k not in settings.stated}
        priors = [f"{name} ~ {prior!r}" for name, prior in {**settings.prior, **defaults}.items()]
        if "location" in settings.formulas:
            priors.append(f"other location[...]: normal, {COEFFICIENT_SDS['location']:g} {sd} wide")
        width = COEFFICIENT_SDS["log_scale"]
        priors.append(f"other log_scale[...]: normal, {width:g} wide, about log {sd}")
        return "\n".join([*self.equations(), "Priors", *(f"  {line}" for line in priors)])

    @abstractmethod
    def _heading(self) -> list[str]:
        """Return the model's name and the distribution of its observations."""

    def _default_priors(self) -> dict[str, Prior]:
        """Return those that do not follow the data."""
        return {"shape": SHAPE_PRIOR}

    def _settings(self, formulas: dict[str, Formula], **more: Any) -> ExtremesSettings:
        sign, prior = -1 if self.minima else 1, Priors(self.prior)
        return ExtremesSettings(
            self.response, formulas, sign, prior, self.resolution or 0.0, **more
        )

    def _location_and_scale(
        self, scale: str, fixed_dispersion: bool, **more: Any
    ) -> ExtremesSettings:
        """Return the settings of a model whose formula is that of the GEV's location."""
        main, log_scale = parse(self.formula, response=True), parse(scale, response=False)
        formulas = {"location": main, "log_scale": log_scale}
        if options.flag("fixed_dispersion", fixed_dispersion):
            if log_scale.covariates:
                raise InputError(
                    "With fixed_dispersion, the formula's terms are the scale's too. "
                    "Leave scale= out."
                )
            formulas = {"location": Formula(), "log_scale": main}
        return self._settings(formulas, fixed_dispersion=bool(fixed_dispersion), **more)

    def _prior_names(self) -> list[str]:
        settings, names = self.settings, []
        for label, formula in settings.formulas.items():
            names += coefficient_names(label, formula, settings.varies(label))
            names += [f"smooth_sd[{label}:{s.name}]" for s in formula.smooths if not s.by]
        if not settings.varies("log_scale"):
            names.append("scale")
        return [*names, *self._default_priors()]


def regression_draws(prepared: ExtremesData[Sample], draws: Draws) -> dict[str, Any]:
    """Return the arguments that every `Regression` takes, but for its distribution."""
    coefficients = {label: part.coefficients(draws) for label, part in prepared.linear.items()}
    scalars = {name: draws.flat(name) for name in ("rate", "shape") if name in draws.parameters}
    designs = {label: part.design for label, part in prepared.linear.items()}
    return {"designs": designs, "draws": coefficients | scalars, "sign": prepared.settings.sign}


def gev_regression(prepared: ExtremesData[Sample], draws: Draws) -> LocationScale:
    """Return the GEV that each draw gives to a block."""
    proportional = prepared.settings.fixed_dispersion
    return LocationScale(Gev, **regression_draws(prepared, draws), fixed_dispersion=proportional)
