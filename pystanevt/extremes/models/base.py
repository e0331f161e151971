"""What the extreme-value models have in common."""

from abc import abstractmethod
from collections.abc import Callable, Mapping
from dataclasses import replace
from functools import cached_property, partial
from typing import Any, cast

import numpy as np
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
from pystanevt.extremes.predictor.misfit import Misfits
from pystanevt.extremes.predictor.regression import LocationScale, OnFloor, Regression
from pystanevt.extremes.records.series import holds_minima
from pystanevt.formula.parser import parse
from pystanevt.formula.smooths.bends import Bends
from pystanevt.formula.terms import Formula
from pystanevt.inference.draws import Draws
from pystanevt.inference.importance import importance_sample
from pystanevt.inference.linear import coefficient_names
from pystanevt.inference.mle import MaximumLikelihood, maximise
from pystanevt.inference.parameters import check_prior_names
from pystanevt.inference.problem import DensityProblem
from pystanevt.inference.sampling import Run
from pystanevt.inputs import options
from pystanevt.inputs.codes import Missing
from pystanevt.model import FitT_co, Model, read_table
from pystanevt.priors import Prior, Priors

_SCALARS = {"rate", "shape", "at_floor"}


class ExtremesModel(Model[ExtremesData[SampleT], FitT_co]):
    """A model of the yearly extreme, whatever it is learnt from."""

    formula: str
    minima: bool | None
    resolution: float | None
    prior: Mapping[Any, Prior] | None

    methods = ("auto", "nuts", "importance", "metropolis", "gibbs")

    def __post_init__(self) -> None:
        self._set(prior=Priors(self.prior))
        if self.minima is not None:
            self._set(minima=options.flag("minima", self.minima))
        if self.resolution is not None:
            self._set(resolution=options.number("resolution", self.resolution, -1e-300))
        settings = self.settings
        if settings.response in settings.covariates:
            raise InputError("The response cannot be a covariate of its own scale.")
        check_prior_names(settings.stated, self._prior_names(), final=False)
        if {"scale", "log_scale[Intercept]"} <= settings.stated.keys():
            raise InputError("Give a prior to 'scale' or to 'log_scale[Intercept]', not to both.")
        shape_parameter(settings.stated)

    def mle(self, data: Any, *, missing: Missing = None) -> MaximumLikelihood:
        """Fit by maximum likelihood. Fixed values and bounds hold; other priors are ignored.

        Parameters
        ----------
        data, missing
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
        prepared = self.prepare(read_table(self, data, missing))
        return maximise(self.problem(prepared).likelihood())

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
        if "log_rate" in formulas:
            lines.append(f"log(rate) ~ {formulas['log_rate']}")
        if self.settings.fixed_dispersion:
            lines.append("location / scale is constant")
        side = {None: "", True: "lower ", False: "upper "}[self.minima]
        lines.append(f"shape > 0 is a heavy {side}tail")
        return [*self._heading(), *(f"  {line}" for line in lines)]

    def __repr__(self) -> str:
        settings, sd = self.settings, f"sd({self.response})"
        defaults = {k: p for k, p in self._default_priors().items() if k not in settings.stated}
        priors = [f"{name} ~ {prior!r}" for name, prior in {**settings.prior, **defaults}.items()]
        if "location" in settings.formulas:
            priors.append(f"other location[...]: normal, {COEFFICIENT_SDS['location']:g} {sd} wide")
        if "log_rate" in settings.formulas:
            priors.append(f"other log_rate[...]: normal, {COEFFICIENT_SDS['log_rate']:g} wide")
        width = COEFFICIENT_SDS["log_scale"]
        priors.append(f"other log_scale[...]: normal, {width:g} wide, about log {sd}")
        return "\n".join([*self.equations(), "Priors", *(f"  {line}" for line in priors)])

    @abstractmethod
    def _heading(self) -> list[str]:
        """Return the model's name and the distribution of its observations."""

    def _default_priors(self) -> dict[str, Prior]:
        """Return those that do not follow the data."""
        return {"shape": SHAPE_PRIOR}

    def _regression(self, prepared: ExtremesData[SampleT], draws: Draws) -> Regression:
        """Return the distribution that each draw gives to a block's extreme."""
        settings, parts = prepared.settings, regression_draws(prepared, draws)
        gev = LocationScale(Gev, **parts, fixed_dispersion=settings.fixed_dispersion)
        return gev if settings.floor is None else OnFloor.of(gev, settings.floor)

    def _regression_and_checks(
        self, prepared: ExtremesData[SampleT], run: Run
    ) -> tuple[Regression, Callable[[], list[str]]]:
        """Return the parts of a predictor. The checks of fit are made when they are asked for."""
        return self._regression(prepared, run.draws), partial(self._misfits, prepared, run.draws)

    def _misfits(self, prepared: ExtremesData[SampleT], draws: Draws) -> list[str]:
        at_mode = self._regression(prepared, draws.typical())
        return Misfits(prepared, at_mode, self._approximate).find()

    def _approximate(self, prepared: Any) -> Regression:
        """Return a rough posterior that needs no Stan, and is the same whatever the fit's seed."""
        problem, rng = cast(DensityProblem, self.problem(prepared)), np.random.default_rng(0)
        points = importance_sample(problem.log_posterior, problem.mode, 2000, rng).points
        return self._regression(prepared, problem.draws(problem.variables(points[None]), rng))

    def _settings_for(self, data: pd.DataFrame) -> ExtremesSettings:
        """Return the settings, with the direction that the table carries unless one was stated."""
        if self.minima is None and holds_minima(data, self.response):
            return replace(self.settings, sign=-1)
        return self.settings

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
    scalars = {name: draws.flat(name) for name in draws.parameters.keys() & _SCALARS}
    designs = {label: part.design for label, part in prepared.linear.items()}
    bends = {
        label: [
            Bends.of(b, draws.flat(f"smooth_sd[{label}:{b.name}]"), coefficients[label][at.start])
            for b, at in zip(design.bases, design.blocks, strict=True)
        ]
        for label, design in designs.items()
    }
    sign = prepared.settings.sign
    return {"designs": designs, "draws": coefficients | scalars, "sign": sign, "bends": bends}
