"""What the extreme-value models have in common."""

from abc import abstractmethod
from functools import cached_property
from typing import TYPE_CHECKING, Any, ClassVar, cast

import pandas as pd

from pystanevt.core.coordinates import check_prior_names
from pystanevt.core.linear import centre_name, coefficient_names
from pystanevt.core.model import FitT, Model
from pystanevt.errors import InputError
from pystanevt.extremes import mle
from pystanevt.extremes.evidence import Evidence, Reading
from pystanevt.extremes.posterior import (
    DEFAULT_RATE_PRIOR,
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

_CONSTANT = Formula(None, ())


class ExtremesModel(Model[FitT]):
    """A model of the yearly extreme, whatever it is learnt from."""

    _methods = ("auto", "nuts", "importance", "metropolis", "gibbs")
    _excesses: ClassVar[bool] = False  # whether the threshold and a rate stand for the location

    if TYPE_CHECKING:
        formula: str
        scale: str
        minima: bool
        fixed_dispersion: bool
        blocks_per_year: float
        resolution: float | None
        prior: Any

    def __post_init__(self) -> None:
        self._set(minima=options.flag("minima", self.minima), prior=Priors(self.prior))
        if self.resolution is not None:
            self._set(resolution=options.number("resolution", self.resolution, 0))
        if (
            options.flag("fixed_dispersion", self.fixed_dispersion)
            and parse(self.scale, response=False).covariates
        ):
            raise InputError(
                "With fixed_dispersion, the formula's terms are the scale's too. Leave scale= out."
            )
        if self._response in self._covariates:
            raise InputError("The response cannot be a covariate of its own scale.")
        if self._excesses and "quantiles" in self.prior:
            raise InputError("A GPD takes no quantile prior. Use PointProcess, the same model.")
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
        defaults = {"shape": DEFAULT_SHAPE_PRIOR} | (
            {"rate": DEFAULT_RATE_PRIOR} if self._excesses else {}
        )
        stated = {
            **self.prior,
            **{name: p for name, p in defaults.items() if name not in self._stated},
        }
        priors = [f"{name} ~ {prior!r}" for name, prior in stated.items()]
        priors += [f"other location[...]: normal, {LOCATION_SD:g} {sd} wide"] * (not self._excesses)
        priors += [f"other log_scale[...]: normal, {LOG_SCALE_SD:g} wide, about log {sd}"]
        return "\n".join([*self._equations(), "Priors", *(f"  {line}" for line in priors)])

    @abstractmethod
    def _read(self, data: pd.DataFrame) -> Reading:
        """Check the user's table, and return its clean rows."""

    @abstractmethod
    def _evidence(self, reading: Reading) -> Evidence:
        """Return what the likelihood is made of."""

    @abstractmethod
    def _heading(self) -> list[str]:
        """Return the model's name and the law of its observations."""

    def _equations(self) -> list[str]:
        location, scale = self._formulas
        lines = {
            f"location ~ {location}": not (self._excesses or self.fixed_dispersion),
            f"log(scale) ~ {scale}": True,
            "location / scale is constant": self.fixed_dispersion,
            f"shape > 0 is a heavy {'lower' if self.minima else 'upper'} tail": True,
            f"values are rounded to {self.resolution or 0:g}": self.resolution,
        }
        return [*self._heading(), *(f"  {line}" for line, applies in lines.items() if applies)]

    def _posterior(self, data: pd.DataFrame, *, prior_only: bool) -> ExtremesPosterior:
        return ExtremesPosterior(self, self._read(data), prior_only=prior_only)

    def _base(self, frame: pd.DataFrame) -> Any:
        """Return what the rows' values are measured from."""
        return 0.0

    def _prior_names(self) -> list[str]:
        location, scale = self._formulas
        first = ["rate"] if self._excesses else [centre_name("location", self._location_varies)]
        names = (
            first
            + coefficient_names("location", location)[1:]
            + coefficient_names("log_scale", scale)
        )
        for label, formula in (("location", location), ("log_scale", scale)):
            names += [
                f"smooth_sd[{label}:{smooth.name}]" for smooth in formula.smooths if not smooth.by
            ]
        return names + ["scale"] * (not scale.covariates) + ["shape"]

    @property
    def _formulas(self) -> tuple[Formula, Formula]:
        """Those of the location and of the log scale."""
        main = parse(self.formula, response=True)
        if self._excesses or self.fixed_dispersion:
            return _CONSTANT, main
        return main, parse(self.scale, response=False)

    @cached_property
    def _covariates(self) -> list[str]:
        return list(
            dict.fromkeys(name for formula in self._formulas for name in formula.covariates)
        )

    @property
    def _location_varies(self) -> bool:
        return bool(parse(self.formula, response=True).covariates)

    @property
    def _response(self) -> str:
        return cast(str, parse(self.formula, response=True).response)

    @cached_property
    def _stated(self) -> dict[str, Prior]:
        """Each parameter's prior. A joint one stands under every name that it covers."""
        centres = (
            centre_name("location", self._location_varies),
            centre_name("log_scale", bool(self._formulas[1].covariates)),
        )
        stated = {}
        for key, prior in self.prior.items():
            for name in (
                (*centres, "shape")
                if key == "quantiles"
                else key
                if isinstance(key, tuple)
                else [key]
            ):
                if name in stated:
                    raise InputError(f"{name!r} has two priors. Leave one of them out.")
                if isinstance(key, tuple) and name.partition("[")[0] not in (
                    "location",
                    "log_scale",
                    "shape",
                ):
                    raise InputError(
                        "A joint prior covers location[...], log_scale[...] and shape, not "
                        f"{name!r}."
                    )
                stated[name] = prior
        return stated

    @property
    def _sign(self) -> int:
        return -1 if self.minima else 1
