"""The Gaussian additive model with AR(1) errors."""

from collections.abc import Mapping
from dataclasses import KW_ONLY, dataclass
from typing import Any

import pandas as pd

from pystanevt.additive.data import COEFFICIENT_SD, SMOOTH_WIDTH, AdditiveData
from pystanevt.additive.error_priors import STEADY_WIDTH, WANDERING_WIDTH
from pystanevt.additive.errors.ar1 import AR1
from pystanevt.additive.fit import AdditiveFit
from pystanevt.additive.predictor.regression import Regression
from pystanevt.additive.predictor.residuals import FitResiduals
from pystanevt.additive.predictor.rows import AdditivePredictor
from pystanevt.additive.problem.ar1 import AR1Problem
from pystanevt.errors import InputError
from pystanevt.formula.parser import parse
from pystanevt.formula.smooths.bends import Bends
from pystanevt.formula.terms import Formula
from pystanevt.inference.linear import coefficient_names
from pystanevt.inference.parameters import check_prior_names
from pystanevt.inference.sampling import Run
from pystanevt.inputs import options
from pystanevt.inputs.clock import check_step
from pystanevt.inputs.columns import column, numbers
from pystanevt.inputs.layout import Layout, check_own_time
from pystanevt.model import Model
from pystanevt.priors import Fixed, Normal, Prior, Priors


@dataclass(frozen=True, repr=False)
class GaussianAR1(Model[AdditiveData, AdditiveFit["GaussianAR1"]]):
    """A sum of linear and smooth terms, with normal errors that are correlated in time.

    Two errors of one series that lie d steps apart have the correlation rho^d.

    Parameters
    ----------
    formula : str
        Such as ``"co2 ~ s(date, k=20) + s(month, bs='cc', period=12)"``. There are also
        ``s(x, by=g)``, a curve for each group, and ``s(g, bs="re")``, random intercepts.
    time, series : str, optional
        The column of times, and the one that tells independent series apart. Without ``time``
        the rows' order is the time, and a table whose dates or years say otherwise is refused.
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

    methods = ("auto", "nuts", "importance")

    def __post_init__(self) -> None:
        self._set(step=check_step(self.step), prior=Priors(self.prior))
        options.check_columns(response=self.response, time=self.time, series=self.series)
        if self.step is not None and self.time is None:
            raise InputError("step needs a time column: name it with time=.")
        if self.rho is not None:
            self._set(rho=options.number("rho", self.rho, -1, 1))
            if "rho" in Priors(self.prior):
                raise InputError("Give rho a value or a prior, not both.")
        smooths = [f"smooth_sd[{s.name}]" for s in self._formula.smooths if not s.by]
        names = [*coefficient_names("beta", self._formula), *smooths, "sigma", "rho"]
        check_prior_names(self._stated, names, final=False)
        for name, prior in self._stated.items():
            if str(name).startswith("beta[") and not isinstance(prior, Normal | Fixed):
                raise InputError(f"{name} takes a Normal or a Fixed prior, not {prior!r}.")

    def __repr__(self) -> str:
        sd = f"sd({self.response})"
        defaults = {
            "other beta[...]": f"normal, {COEFFICIENT_SD:g} {sd} wide",
            "sigma": f"half-t, {STEADY_WIDTH if self.rho == 0 else WANDERING_WIDTH:g} {sd} wide",
            "rho": "Beta(1, 0.5) over its range, for a typical gap",
        }
        if self.rho != 0 and any(smooth.has_line for smooth in self._formula.smooths):
            defaults["sigma"] += f"; with a smooth of time, {STEADY_WIDTH:g} {sd}"
            defaults["rho"] += "; with a smooth of time, uniform"
        if self._formula.smooths:
            defaults["other smooth_sd[...]"] = f"half-t, {SMOOTH_WIDTH:g} {sd} wide"
        priors = [f"{name} ~ {prior!r}" for name, prior in self._stated.items()]
        priors += [f"{name}: {text}" for name, text in defaults.items() if name not in self._stated]
        return "\n".join([*self.equations(), "Priors", *(f"  {line}" for line in priors)])

    def equations(self) -> list[str]:
        within = f" in one {self.series}" if self.series else ""
        return [
            "Gaussian additive model with AR(1) errors",
            f"  {self.response} = mean + error, with error ~ Normal(0, sigma)",
            f"  mean ~ {self._formula}",
            f"  errors d steps apart{within} have the correlation rho^d",
        ]

    def prepare(self, data: pd.DataFrame) -> AdditiveData:
        return AdditiveData.read(
            data, self._formula, self.time, self.series, self.step, self._stated
        )

    def problem(
        self, prepared: AdditiveData, *, prior_only: bool = False, omit: int | None = None
    ) -> AR1Problem:
        return AR1Problem(prepared, prior_only=prior_only, omit=omit)

    def assemble(self, prepared: AdditiveData, run: Run) -> AdditiveFit["GaussianAR1"]:
        design, draws = prepared.mean.design, run.draws
        sds = {g: draws.flat(f"smooth_sd[{b.name}]") for b in design.bases if (g := b.smooth.group)}
        errors = AR1(draws.flat("sigma"), draws.flat("rho"))
        coefficients = prepared.mean.coefficients(draws)
        bends = tuple(
            Bends.of(basis, draws.flat(f"smooth_sd[{basis.name}]"), coefficients[block.start])
            for basis, block in zip(design.bases, design.blocks, strict=True)
        )
        regression = Regression(design, coefficients, sds, errors, bends)
        at = draws.averages
        at_mode = AR1(at["sigma"], at["rho"])
        residuals = FitResiduals(prepared, at_mode, at["coefficients"], at["root"])
        return AdditiveFit(self, prepared, run, AdditivePredictor(prepared, regression, residuals))

    def layout(self, data: pd.DataFrame, time: str | None) -> Layout:
        check_own_time(time, self.time)
        y = numbers(column(data, self.response))
        return Layout.of_series(data, y, self.time, self.series, self.step)

    @property
    def response(self) -> str:
        return self._formula.response

    @property
    def _formula(self) -> Formula:
        return parse(self.formula, response=True)

    @property
    def _stated(self) -> dict[str, Prior]:
        stated = dict(self.prior or {})
        return stated if self.rho is None else stated | {"rho": Fixed(self.rho)}
