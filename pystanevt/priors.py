"""Prior distributions, stated in the units of the data."""

from collections.abc import Iterator, Mapping
from dataclasses import astuple, dataclass, fields
from typing import Any, ClassVar

import numpy as np
import scipy

from pystanevt.errors import InputError
from pystanevt.inputs.options import number


@dataclass(frozen=True, repr=False)
class Prior:
    """A distribution for one parameter."""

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
        law = self.distribution()
        if law.cdf(lower) > 0.5:  # the upper tail keeps its precision this way round
            return law.isf(rng.uniform(law.sf(upper), law.sf(lower), size))
        return law.ppf(rng.uniform(law.cdf(lower), law.cdf(upper), size))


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


class Priors(Mapping[str, Prior]):
    """The priors that a user stated, by parameter: a copy that cannot be changed."""

    def __init__(self, stated: Mapping[str, Prior] | None) -> None:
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
