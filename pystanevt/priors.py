"""Prior distributions, stated in the units of the data."""

from collections.abc import Iterator, Mapping, Sequence
from dataclasses import astuple, dataclass, fields
from typing import Any, ClassVar

import numpy as np
import scipy

from pystanevt.errors import InputError
from pystanevt.inputs.options import number, several


@dataclass(frozen=True, repr=False)
class Prior:
    """A distribution for one parameter. This base class is flat."""

    stan_family: ClassVar[int] = 0  # its number in stan/functions/priors.stan
    _positive: ClassVar[tuple[str, ...]] = ()

    def __post_init__(self) -> None:
        for field in fields(self):
            least = 0 if field.name in self._positive else -np.inf
            name = f"{type(self).__name__}'s {field.name}"
            object.__setattr__(self, field.name, number(name, getattr(self, field.name), least))
        lower, upper = self.support
        if lower >= upper and not isinstance(self, Fixed):
            raise InputError(f"{self!r} needs lower below upper. For one value, use Fixed.")

    def __repr__(self) -> str:
        return f"{type(self).__name__}({', '.join(f'{value:.6g}' for value in astuple(self))})"

    @property
    def support(self) -> tuple[float, float]:
        """The least and the greatest value that the prior allows."""
        return -np.inf, np.inf

    def log_kernel(self, x: np.ndarray) -> np.ndarray:
        """Return the log density at ``x`` inside the support, up to a constant."""
        return np.zeros_like(x)

    def distribution(self) -> Any:
        """Return the same distribution as a frozen one of SciPy's."""
        raise NotImplementedError

    def draw(self, rng: np.random.Generator, size: int, lower: float, upper: float) -> np.ndarray:
        """Return draws from the prior, cut to lie between ``lower`` and ``upper``."""
        distribution = self.distribution()
        if distribution.cdf(lower) > 0.5:  # the upper tail keeps its precision this way round
            return distribution.isf(
                rng.uniform(distribution.sf(upper), distribution.sf(lower), size)
            )
        return distribution.ppf(rng.uniform(distribution.cdf(lower), distribution.cdf(upper), size))


@dataclass(frozen=True, repr=False)
class Normal(Prior):
    """A normal prior.

    Parameters
    ----------
    mean, sd : float
        The mean and the standard deviation.
    """

    mean: float
    sd: float
    stan_family = 1
    _positive = ("sd",)

    def log_kernel(self, x: np.ndarray) -> np.ndarray:
        return -0.5 * ((x - self.mean) / self.sd) ** 2

    def distribution(self) -> Any:
        return scipy.stats.norm(self.mean, self.sd)


@dataclass(frozen=True, repr=False)
class StudentT(Prior):
    """A Student t prior, which gives way when the data disagree with it.

    Parameters
    ----------
    df, loc, scale : float
        The degrees of freedom, the centre and the scale.
    """

    df: float
    loc: float
    scale: float
    stan_family = 2
    _positive = ("df", "scale")

    def log_kernel(self, x: np.ndarray) -> np.ndarray:
        return -0.5 * (self.df + 1) * np.log1p(((x - self.loc) / self.scale) ** 2 / self.df)

    def distribution(self) -> Any:
        return scipy.stats.t(self.df, self.loc, self.scale)


@dataclass(frozen=True, repr=False)
class Gamma(Prior):
    """A gamma prior, for a positive parameter.

    Parameters
    ----------
    shape, rate : float
        The mean is ``shape / rate``.
    """

    shape: float
    rate: float
    stan_family = 3
    _positive = ("shape", "rate")

    @property
    def support(self) -> tuple[float, float]:
        return 0.0, np.inf

    def log_kernel(self, x: np.ndarray) -> np.ndarray:
        return (self.shape - 1) * np.log(x) - self.rate * x

    def distribution(self) -> Any:
        return scipy.stats.gamma(self.shape, scale=1 / self.rate)


@dataclass(frozen=True, repr=False)
class Beta(Prior):
    """A beta prior, stretched over an interval.

    Parameters
    ----------
    a, b : float
        The mean lies ``a / (a + b)`` of the way along the interval.
    lower, upper : float
        The interval.

    Examples
    --------
    A prior for the shape of floods, with a mean of 0.1:

    >>> Beta(9, 6, -0.5, 0.5)
    Beta(9, 6, -0.5, 0.5)
    """

    a: float
    b: float
    lower: float = 0.0
    upper: float = 1.0
    stan_family = 4
    _positive = ("a", "b")

    @property
    def support(self) -> tuple[float, float]:
        return self.lower, self.upper

    def log_kernel(self, x: np.ndarray) -> np.ndarray:
        return (self.a - 1) * np.log(x - self.lower) + (self.b - 1) * np.log(self.upper - x)

    def distribution(self) -> Any:
        return scipy.stats.beta(self.a, self.b, self.lower, self.upper - self.lower)


@dataclass(frozen=True, repr=False)
class Uniform(Prior):
    """A flat prior on an interval.

    Parameters
    ----------
    lower, upper : float
        The interval.
    """

    lower: float
    upper: float
    stan_family = 5

    @property
    def support(self) -> tuple[float, float]:
        return self.lower, self.upper

    def distribution(self) -> Any:
        return scipy.stats.uniform(self.lower, self.upper - self.lower)


@dataclass(frozen=True, repr=False)
class Fixed(Prior):
    """Hold a parameter at one value. A GEV with ``{"shape": Fixed(0)}`` is a Gumbel.

    Parameters
    ----------
    value : float
        The value.
    """

    value: float

    @property
    def support(self) -> tuple[float, float]:
        return self.value, self.value

    def draw(self, rng: np.random.Generator, size: int, lower: float, upper: float) -> np.ndarray:
        return np.full(size, self.value)


@dataclass(frozen=True, repr=False)
class MultivariateNormal(Prior):
    """A joint normal prior for an extreme-value model. Its key is a tuple of parameters.

    Parameters
    ----------
    mean : list of float
        A mean for each parameter, in the key's order.
    covariance : array
        Their covariance matrix.

    Examples
    --------
    >>> names = ("location[Intercept]", "log_scale[Intercept]", "shape")
    >>> prior = {names: MultivariateNormal([110, 1, 0], np.diag([100, 4, 0.1]))}
    """

    mean: Any
    covariance: Any

    def __post_init__(self) -> None:
        mean = several("mean", self.mean)
        square = np.shape(self.covariance) == (len(mean),) * 2
        matrix = several("covariance", np.ravel(self.covariance)).reshape(np.shape(self.covariance))
        if not (square and np.allclose(matrix, matrix.T, atol=0) and _positive_definite(matrix)):
            raise InputError(
                f"covariance must be a symmetric, positive definite {len(mean)} x {len(mean)} "
                "matrix."
            )
        object.__setattr__(self, "mean", tuple(mean.tolist()))
        object.__setattr__(self, "covariance", tuple(map(tuple, matrix.tolist())))

    def __repr__(self) -> str:
        means, sds = (
            ", ".join(f"{v:.4g}" for v in part)
            for part in (self.mean, np.sqrt(np.diag(self.covariance)))
        )
        return f"MultivariateNormal(means {means}; sds {sds})"


def _positive_definite(matrix: np.ndarray) -> bool:
    sds = np.sqrt(np.maximum(matrix.diagonal(), 1e-300))
    return bool(np.linalg.eigvalsh(matrix / sds / sds[:, None]).min() > 1e-12)


@dataclass(frozen=True, repr=False)
class QuantilePrior(Prior):
    """An expert's beliefs about three return levels (Coles and Tawn). Its key is ``"quantiles"``.

    It takes the place of the priors of the location, the scale and the shape. With covariates,
    it speaks of the yearly maximum at their means.

    Parameters
    ----------
    gammas : list of Gamma
        For the first level, for the step from it to the second, and from that to the third.
    periods : list of float
        The three return periods, in years.

    Examples
    --------
    A 10-year level near 60, then steps of about 40 and 80:

    >>> prior = {"quantiles": QuantilePrior([Gamma(30, 0.5), Gamma(8, 0.2), Gamma(4, 0.05)])}
    """

    gammas: Any
    periods: Sequence[float] = (10, 100, 1000)

    def __post_init__(self) -> None:
        periods = several("periods", self.periods, 1)
        if len(periods) != 3 or (np.diff(periods) <= 0).any():
            raise InputError(f"periods must be three rising return periods, not {self.periods!r}.")
        if np.shape(self.gammas) != (3,) or not all(
            isinstance(part, Gamma) for part in self.gammas
        ):
            raise InputError("gammas must be three pse.Gamma: for a level, and for two steps.")
        object.__setattr__(self, "gammas", tuple(self.gammas))
        object.__setattr__(self, "periods", tuple(periods.tolist()))

    def __repr__(self) -> str:
        periods = ", ".join(f"{period:g}" for period in self.periods)
        return f"QuantilePrior({list(self.gammas)}, periods {periods})"


class Priors(Mapping[Any, Prior]):
    """The priors that a user stated, by parameter: a copy that cannot be changed."""

    def __init__(self, stated: Mapping[Any, Prior] | None = None) -> None:
        example = 'like {"shape": pse.Normal(0, 0.5)}'
        if not isinstance(stated, Mapping | None):
            raise InputError(f"prior must map parameters to distributions, {example}.")
        self._stated = dict(stated or {})
        for name, prior in self._stated.items():
            if not isinstance(prior, Prior):
                raise InputError(
                    f"The prior of {name!r} must be a distribution, {example}, not {prior!r}. "
                    "To hold it at one value, use pse.Fixed."
                )
            size = len(prior.mean) if isinstance(prior, MultivariateNormal) else None
            if (len(set(name)) if isinstance(name, tuple) else None) != size:
                raise InputError(
                    "A MultivariateNormal, and nothing else, is keyed by a tuple of as many "
                    f"parameters as it has means; {name!r} has {prior!r}."
                )
            if isinstance(prior, QuantilePrior) != (name == "quantiles"):
                raise InputError('A QuantilePrior, and nothing else, has the key "quantiles".')

    def __getitem__(self, name: str) -> Prior:
        return self._stated[name]

    def __iter__(self) -> Iterator[str]:
        return iter(self._stated)

    def __len__(self) -> int:
        return len(self._stated)

    def __hash__(self) -> int:
        return hash(frozenset(self._stated.items()))

    def __repr__(self) -> str:
        return repr(self._stated)
