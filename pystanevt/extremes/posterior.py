"""A GEV model joined to its data: standardised, given priors, and ready to sample."""

from typing import TYPE_CHECKING, Any

import numpy as np
import pandas as pd

from pystanevt.backend.nuts import Target, Tuning
from pystanevt.backend.programs import program
from pystanevt.core import laplace
from pystanevt.core.coordinates import Coordinate, check_prior_names
from pystanevt.core.linear import LinearPart
from pystanevt.core.sampling import Draws, Posterior
from pystanevt.errors import InputError
from pystanevt.extremes.density import Density
from pystanevt.extremes.distribution import SHAPE_LIMITS, l_moment_estimates
from pystanevt.formula.covariates import complete_rows, read_covariates
from pystanevt.formula.design import Design
from pystanevt.inputs.codes import measurements
from pystanevt.inputs.columns import column
from pystanevt.priors import Fixed, Normal, Prior

if TYPE_CHECKING:
    from pystanevt.extremes.gev import GEV

LOCATION_SD, LOG_SCALE_SD = 10.0, 5.0
DEFAULT_SHAPE_PRIOR = Normal(0, 0.5)
MAX_ROWS = 100_000
MAX_COEFFICIENTS = 100
_LEAST_ROWS = 5


def shape_coordinate(stated: Any) -> Coordinate:
    """Return the shape, under its stated prior or the default one."""
    return Coordinate("shape", stated.get("shape", DEFAULT_SHAPE_PRIOR), limits=SHAPE_LIMITS)


class ExtremesPosterior(Posterior):
    """The posterior of a GEV regression."""

    program_name = "gev"

    def __init__(self, model: "GEV", data: pd.DataFrame, *, prior_only: bool) -> None:
        self.prior_only = prior_only
        self.stated = stated = model._stated
        self.data, self.notes = _usable_rows(model, data)
        designs = [Design.learn(formula, self.data) for formula in model._formulas]
        _check_counts(len(self.data), sum(len(design.names) for design in designs) + 3)
        y = self.data[model._response].to_numpy()
        if np.ptp(y) == 0:
            raise InputError(
                f"{model._response!r} is constant, always {y[0]:g}: nothing can be fitted."
            )

        # One order, whatever the order of the rows, so that a seed gives the same draws.
        order = np.lexsort([y, *(x for design in designs for x in design.matrix(self.data).T)])
        rows, y = self.data.iloc[order], y[order]
        origin, self.unit = y.mean(), y.std()
        self.location = LinearPart.build(
            "location", designs[0].formula, rows, stated,
            origin=origin, unit=model._sign * self.unit, default_sd=LOCATION_SD,
        )  # fmt: skip
        self.log_scale = LinearPart.build(
            "log_scale", designs[1].formula, rows, stated,
            origin=np.log(self.unit), unit=1.0, default_sd=LOG_SCALE_SD,
        )  # fmt: skip
        self.constant_scale = not designs[1].names
        self.coordinates = [
            *self.location.coordinates, *self.log_scale.coordinates, shape_coordinate(stated)
        ]  # fmt: skip
        names = [coordinate.name for coordinate in self.coordinates]
        check_prior_names(stated, names + ["scale"] * self.constant_scale, final=True)
        priors = self.location.priors(stated) | self.log_scale.priors(stated)
        if "scale" in stated:
            on_scale = Coordinate("scale", stated["scale"], np.log(self.unit), on_exp=True)
            self.coordinates[-2] = on_scale
            priors = self.location.priors(stated) | {"scale": stated["scale"]}
        priors["shape"] = self.coordinates[-1].prior
        if all(coordinate.fixed for coordinate in self.coordinates) and not prior_only:
            raise InputError("Every parameter is fixed, so there is nothing to fit.")

        x = self.location.columns(rows)[:, 1:]
        if np.std(y - origin - x @ np.linalg.lstsq(x, y - origin)[0]) < 1e-10 * self.unit:
            raise InputError("The covariates give the response exactly, so it has no scale.")

        used = slice(0 if prior_only else None)
        self.density = Density(
            ((y - origin) / self.location.unit)[used],
            self.location.columns(rows)[used],
            self.log_scale.columns(rows)[used, 1:],
            self.coordinates,
        )
        self.state = {
            "location": self.location.design.state(),
            "scale": self.log_scale.design.state(),
            "priors": priors,
        }

    @property
    def width(self) -> int:
        return len(self.coordinates) + 10

    def report(self, theta: np.ndarray) -> dict[str, np.ndarray]:
        """Return the parameters in the data's units, from ``theta`` of shape ``(..., size)``."""
        scale_at = len(self.location.coordinates)
        reported = self.location.report(theta[..., :scale_at]).parameters
        reported |= self.log_scale.report(theta[..., scale_at:-1]).parameters
        if self.constant_scale:
            reported["scale"] = np.exp(reported["log_scale[Intercept]"])
        reported["shape"] = theta[..., -1]
        for name, prior in self.stated.items():
            if isinstance(prior, Fixed):
                reported[name] = np.full(theta.shape[:-1], prior.value)
        return {name: np.ascontiguousarray(values) for name, values in reported.items()}

    def guess(self) -> laplace.Ellipse:
        """Return theta by least squares and L-moments, with a rough sd for each coefficient."""
        y, x = self.density.y, self.density.x_location
        theta, scale_at = np.zeros(len(self.coordinates)), x.shape[1]
        if self.prior_only:
            return laplace.Ellipse(theta, np.eye(len(theta)))
        theta[:scale_at] = np.linalg.lstsq(x, y)[0]
        # A record event would drag the slopes about, so they are fitted again with it cut back.
        residuals = y - x @ theta[:scale_at]
        for _ in range(3):
            tamed = np.clip(residuals, *np.sort(residuals)[[len(y) // 20, -1 - len(y) // 10]])
            theta[:scale_at] += np.linalg.lstsq(x, tamed)[0]
            residuals = y - x @ theta[:scale_at]
        location, scale, theta[-1] = l_moment_estimates(residuals)
        theta[0] += location
        theta[scale_at] = np.log(scale)
        spread = np.where(np.arange(len(theta)) < scale_at, scale, 1.0) / np.sqrt(len(y))
        return laplace.Ellipse(theta, np.diag(spread))

    def peak(self) -> laplace.Ellipse:
        """Return the posterior's mode and curvature, in the numbers that the samplers move."""
        guess, moving = self.guess(), self.density.moving
        start = laplace.Ellipse(
            self.density.unconstrain(guess.centre), guess.root[np.ix_(moving, moving)]
        )
        return laplace.find_peak(self.density.log_posterior, start, step=0.3)[0]

    def nuts_target(self, chains: int, rng: np.random.Generator) -> tuple[Target, Tuning]:
        # With the covariance found here, NUTS has only its step size to learn.
        height, ellipse = self.density.log_posterior, self.peak()
        for _ in range(4):
            ellipse, share = laplace.match_moments(height, ellipse, 400, rng)
            if share > 0.5:
                break
        starts = [{"free": free} for free in laplace.dispersed_starts(height, ellipse, chains, rng)]
        target = Target(program("gev"), self.density.stan_data(), starts, ellipse.covariance)
        return target, Tuning(100, learn_metric=False) if share > 0.1 else Tuning(500, 0.9)

    def from_stan(self, output: np.ndarray, rng: np.random.Generator) -> Draws:
        theta = self.density.constrain(output.reshape(-1, output.shape[-1]))
        return Draws(self.report(theta.reshape(*output.shape[:2], -1)))

    def exact(self, shape: tuple[int, int], rng: np.random.Generator) -> Draws | None:
        if not self.prior_only:
            return None
        theta = [coordinate.draw(rng, shape[0] * shape[1]) for coordinate in self.coordinates]
        return Draws(self.report(np.stack(theta, axis=-1).reshape(*shape, -1)))

    def problems(self, draws: Draws) -> list[str]:
        shape, coordinate = draws.parameters["shape"], self.coordinates[-1]
        return [
            _pressed_bound(bound, coordinate.prior)
            for bound in coordinate.range
            if not coordinate.fixed and np.mean(np.abs(shape - bound) < shape.std() / 4) > 0.025
        ]


def _pressed_bound(bound: float, prior: Prior) -> str:
    advice = (
        "Look for a cap, ties or an error in the data, or state a tighter prior for the shape."
        if bound in SHAPE_LIMITS
        else f"Widen its prior, {prior!r}, unless you are sure of that bound."
    )
    return f"The shape presses on its bound of {bound:g}, so the results depend on it. {advice}"


def _usable_rows(model: "GEV", data: pd.DataFrame) -> tuple[pd.DataFrame, list[str]]:
    if len(data) > MAX_ROWS:
        raise InputError(
            f"There are {len(data):,} rows, and the limit is {MAX_ROWS:,}. A GEV takes one row "
            "for each block: for a daily or hourly record, call block_maxima first."
        )
    response = measurements(column(data, model._response))
    frame = read_covariates(data, model._formulas).assign(**{model._response: response})
    rows = complete_rows(frame)
    if len(rows) < _LEAST_ROWS:
        raise InputError(
            f"Only {len(rows)} of {len(frame)} rows have all of {list(frame)}: too few to fit. "
            f"At least {_LEAST_ROWS} are needed."
        )
    unobserved = int(np.isnan(response).sum())
    counts = {
        f"{model._response!r}": unobserved,
        "a covariate": len(frame) - len(rows) - unobserved,
    }
    return rows, [
        f"Left out {n} row(s) where {what} is missing." for what, n in counts.items() if n
    ]


def _check_counts(rows: int, coefficients: int) -> None:
    if coefficients > MAX_COEFFICIENTS:
        raise InputError(
            f"The model has {coefficients} coefficients, and the limit is {MAX_COEFFICIENTS}. "
            "Simplify the formulas, or fit the groups one by one."
        )
    if rows <= coefficients:
        raise InputError(
            f"{rows} rows are too few for {coefficients} coefficients. Use fewer terms."
        )
