"""The Gaussian additive model with AR(1) errors."""

from collections.abc import Mapping
from dataclasses import KW_ONLY, dataclass
from typing import Any, cast

import pandas as pd

from pystanevt.additive.fit import AdditiveFit
from pystanevt.additive.posterior import (
    COEFFICIENT_SD,
    SIGMA_WIDTH,
    SMOOTH_WIDTH,
    AdditivePosterior,
)
from pystanevt.core.coordinates import check_prior_names
from pystanevt.core.layout import Layout
from pystanevt.core.linear import coefficient_names
from pystanevt.core.model import Model
from pystanevt.errors import InputError
from pystanevt.formula.parser import parse
from pystanevt.formula.terms import Formula
from pystanevt.inputs import options
from pystanevt.inputs.clock import check_step
from pystanevt.inputs.columns import column, numbers
from pystanevt.priors import Fixed, Normal, Prior, Priors


@dataclass(frozen=True, repr=False)
class GaussianAR1(Model[AdditiveFit]):
    """A sum of linear and smooth terms, with normal errors that are correlated in time.

    Two errors of one series that lie d steps apart have the correlation rho^d.

    Parameters
    ----------
    formula : str
        Such as ``"co2 ~ s(date, k=20) + s(month, bs='cc', period=12)"``. There are also
        ``s(x, by=g)``, a curve for each group, and ``s(g, bs="re")``, random intercepts.
    time, series : str, optional
        The column of times, and the one that tells independent series apart. Without ``time``
        the rows' order is the time.
    step : float or str, optional
        The time that one factor of rho stands for, such as ``"1 day"``. By default it is found
        from the gaps, and the fit states it.
    rho : float, optional
        Hold rho at this value. With 0 this is an ordinary additive model.
    prior : dict, optional
        Distributions by parameter, in the data's units. ``beta[...]`` takes only `Normal` and
        `Fixed`. Those left out are weak; ``fit.priors`` shows what they came to.

    Examples
    --------
    >>> import pystanevt as pse
    >>> fit = pse.GaussianAR1("flow ~ s(year)", time="year").fit(pse.datasets.nile(), seed=1)
    >>> round(float(fit.predict({"year": 1875}, kind="mean")["median"].iloc[0]), -2)
    1100.0
    """

    formula: str
    _: KW_ONLY
    time: str | None = None
    series: str | None = None
    step: Any = None
    rho: float | None = None
    prior: Mapping[str, Prior] | None = None

    _fit_class = AdditiveFit
    _methods = ("auto", "nuts", "importance")

    def __post_init__(self) -> None:
        self._set(step=check_step(self.step), prior=Priors(self.prior))
        self._check_columns(response=self._response, time=self.time, series=self.series)
        if self.step is not None and self.time is None:
            raise InputError("step needs a time column: name it with time=.")
        if self.rho is not None:
            self._set(rho=options.number("rho", self.rho, -1, 1))
            if "rho" in cast(Priors, self.prior):
                raise InputError("Give rho a value or a prior, not both.")
        smooths = [f"smooth_sd[{s.name}]" for s in self._formula.smooths if not s.by]
        names = [*coefficient_names("beta", self._formula), *smooths, "sigma", "rho"]
        check_prior_names(self._stated, names, final=False)
        for name, prior in self._stated.items():
            if str(name).startswith("beta[") and not isinstance(prior, Normal | Fixed):
                raise InputError(f"{name} takes a Normal or a Fixed prior, not {prior!r}.")

    def __repr__(self) -> str:
        sd = f"sd({self._response})"
        defaults = {
            "other beta[...]": f"normal, {COEFFICIENT_SD:g} {sd} wide",
            "sigma": f"half-t, {SIGMA_WIDTH:g} {sd} wide",
            "rho": "uniform",
        }
        if self._formula.smooths:
            defaults["other smooth_sd[...]"] = f"half-t, {SMOOTH_WIDTH:g} {sd} wide"
        priors = [f"{name} ~ {prior!r}" for name, prior in self._stated.items()]
        priors += [f"{name}: {text}" for name, text in defaults.items() if name not in self._stated]
        return "\n".join([*self._equations(), "Priors", *(f"  {line}" for line in priors)])

    def _equations(self) -> list[str]:
        within = f" in one {self.series}" if self.series else ""
        return [
            "Gaussian additive model with AR(1) errors",
            f"  {self._response} = mean + error, with error ~ Normal(0, sigma)",
            f"  mean ~ {self._formula}",
            f"  errors d steps apart{within} have the correlation rho^d",
        ]

    def _posterior(
        self, data: pd.DataFrame, *, prior_only: bool, omit: int | None = None
    ) -> AdditivePosterior:
        return AdditivePosterior(self, data, prior_only=prior_only, omit=omit)

    def _layout(self, data: pd.DataFrame, time: str | None) -> Layout:
        return Layout.of_series(self, data, time, numbers(column(data, self._response)))

    @property
    def _formula(self) -> Formula:
        return parse(self.formula, response=True)

    @property
    def _response(self) -> str:
        return cast(str, self._formula.response)

    @property
    def _stated(self) -> dict[str, Prior]:
        return {
            **cast(Priors, self.prior),
            **({} if self.rho is None else {"rho": Fixed(self.rho)}),
        }
