"""A sample with its designs, its standardisation and its priors."""

from abc import ABC, abstractmethod
from collections.abc import Mapping
from dataclasses import dataclass
from typing import Generic, Self, TypeVar, cast

import numpy as np
import pandas as pd

from pystanevt.errors import InputError
from pystanevt.extremes.data.observations import Observations, Sample
from pystanevt.extremes.data.peaks import Peaks
from pystanevt.extremes.data.settings import ExtremesSettings
from pystanevt.extremes.distributions.gev import SHAPE_LIMITS
from pystanevt.formula.covariates import distinct_rows, in_value_order
from pystanevt.formula.design import Design
from pystanevt.inference.linear import LinearPredictor
from pystanevt.inference.parameters import (
    Parameter,
    ParameterTable,
    check_prior_names,
    sd_parameter,
)
from pystanevt.priors import Beta, Gamma, Normal, Prior
from pystanevt.stored import stored

# The default priors. Those of the location are in sds of the response.
COEFFICIENT_SDS = {"location": 10.0, "log_scale": 5.0, "log_rate": 5.0}
SMOOTH_WIDTHS = {"location": 1.0, "log_scale": 0.5, "log_rate": 1.0}
SHAPE_PRIOR, RATE_PRIOR = Normal(0, 0.5), Gamma(0.5, 0.01)
FLOOR_PRIOR = Beta(0.5, 5)
MAX_COEFFICIENTS = 100

SampleT = TypeVar("SampleT", bound=Sample)
SampleT_co = TypeVar("SampleT_co", bound=Sample, covariant=True)


def shape_parameter(stated: Mapping[str, Prior]) -> Parameter:
    """Return the shape, under its stated prior or the default one."""
    return Parameter("shape", stated.get("shape", SHAPE_PRIOR), limits=SHAPE_LIMITS)


@dataclass(frozen=True)
class ExtremesData(ABC, Generic[SampleT_co]):
    """The prepared data of an extreme-value model.

    Values are standardised as ``sign * (value - base - origin) / unit``.
    """

    settings: ExtremesSettings
    sample: SampleT_co
    origin: float
    unit: float
    linear: dict[str, LinearPredictor]
    table: ParameterTable
    priors: dict[str, Prior]

    @classmethod
    def build(
        cls,
        settings: ExtremesSettings,
        sample: Sample,
        designs: Mapping[str, Design] | None = None,
    ) -> Self:
        """Standardise a sample and resolve its priors. The designs are learnt, unless given."""
        events, stated = sample.observations.events, settings.stated
        # Sorted, so that the order of the rows cannot change the draws.
        y = np.sort(events.values - cls.base(sample, events.frame))
        if y[0] == y[-1]:
            raise InputError(
                f"{settings.response!r} is constant, always {events.values[0]:g}: nothing can be "
                "fitted."
            )
        origin, unit = y.mean() if "location" in settings.formulas else 0.0, y.std()
        rows = cls._design_rows(sample.observations, settings.covariates)
        rows = rows.iloc[in_value_order(rows)]
        scalings = {"location": (origin, settings.sign * unit), "log_scale": (np.log(unit), 1.0)}
        scalings["log_rate"] = 0.0, 1.0
        linear = {
            label: LinearPredictor.build(
                label,
                designs[label] if designs else Design.learn(formula, rows).continued(),
                rows,
                stated,
                origin=scalings[label][0],
                unit=scalings[label][1],
                default_sd=COEFFICIENT_SDS[label],
                centred=settings.varies(label),
            )
            for label, formula in settings.formulas.items()
        }
        table = _parameter_table(cls._leading_blocks(settings), linear, settings)
        _check_counts(len(events), table)
        slopes = {name: p for part in linear.values() for name, p in part.priors(stated).items()}
        priors = {p.name: slopes.get(p.name, p.prior) for p in table.parameters if p.name}
        return cls(settings, cast("SampleT_co", sample), origin, unit, linear, table, priors)

    @staticmethod
    @abstractmethod
    def base(sample: Sample, frame: pd.DataFrame) -> np.ndarray | float:
        """Return what the values of some rows are measured from."""

    @staticmethod
    @abstractmethod
    def _design_rows(observations: Observations, covariates: list[str]) -> pd.DataFrame:
        """Return the rows that fix the means of the columns and the knots of the smooths."""

    @staticmethod
    def _leading_blocks(settings: ExtremesSettings) -> dict[str, list[Parameter]]:
        """Return any parameters that come before those of the formulas."""
        return {}

    @property
    def rows(self) -> pd.DataFrame:
        return self.sample.rows

    @property
    def stated(self) -> dict[str, Prior]:
        return self.settings.stated

    @property
    def scaled(self) -> list[str]:
        return [name for name in self.priors if name not in ("shape", "rate", "at_floor")]

    @property
    def series(self) -> None:
        return None

    def describe(self) -> list[str]:
        settings, lines = self.settings, [self.sample.describe()]
        if settings.resolution:
            lines.append(f"Values are rounded to {settings.resolution:g}")
        if settings.floor is not None:
            lines.append(f"No value can be under {settings.floor:g}")
        return lines


@stored
@dataclass(frozen=True)
class GevData(ExtremesData[SampleT_co]):
    """For a regression of the GEV's location and log scale."""

    @staticmethod
    def base(sample: Sample, frame: pd.DataFrame) -> float:
        return 0.0

    @staticmethod
    def _design_rows(observations: Observations, covariates: list[str]) -> pd.DataFrame:
        rows = observations.events.frame[covariates]
        if not len(observations.levels):
            return rows
        rows = pd.concat([rows, observations.levels.frame[covariates]])
        return rows if observations.maxima or not covariates else rows.iloc[distinct_rows(rows)[0]]


@stored
@dataclass(frozen=True)
class GpdData(ExtremesData[Peaks]):
    """For a rate of peaks, and a regression of the log scale of their excesses."""

    @staticmethod
    def base(sample: Sample, frame: pd.DataFrame) -> np.ndarray:
        return frame[cast(Peaks, sample).settings.threshold_column].to_numpy()

    @staticmethod
    def _design_rows(observations: Observations, covariates: list[str]) -> pd.DataFrame:
        return observations.events.frame[covariates]

    @staticmethod
    def _leading_blocks(settings: ExtremesSettings) -> dict[str, list[Parameter]]:
        if "log_rate" in settings.formulas:
            return {}
        prior = settings.stated.get("rate", RATE_PRIOR)
        return {"log_rate": [Parameter("rate", prior, on_exp=True)]}


def _parameter_table(
    leading: dict[str, list[Parameter]],
    linear: dict[str, LinearPredictor],
    settings: ExtremesSettings,
) -> ParameterTable:
    blocks, sds, stated = dict(leading), [], settings.stated
    for label, part in linear.items():
        # A penalised coefficient has no name, and no prior but that of its smooth.
        penalised = [Parameter("", Prior())] * (part.design.width - len(part.parameters))
        blocks[label] = part.parameters + penalised
        for basis in part.design.bases:
            name = f"smooth_sd[{label}:{basis.name}]"
            sds.append(sd_parameter(name, stated, abs(part.unit), SMOOTH_WIDTHS[label]))
    blocks["log_smooth_sd"] = sds
    if settings.floor_reached:
        prior = stated.get("at_floor", FLOOR_PRIOR)
        blocks["at_floor"] = [Parameter("at_floor", prior, limits=(0.0, 1.0))]
    blocks["shape"] = [shape_parameter(stated)]
    names = [parameter.name for block in blocks.values() for parameter in block if parameter.name]
    if not linear["log_scale"].design.formula.covariates:
        names.append("scale")
    check_prior_names(stated, names, final=True)
    if "scale" in stated:
        origin = linear["log_scale"].origin
        blocks["log_scale"][0] = Parameter("scale", stated["scale"], origin, on_exp=True)
    return ParameterTable(blocks)


def _check_counts(events: int, table: ParameterTable) -> None:
    coefficients = [p for p in table.parameters if not p.name.startswith("smooth_sd[")]
    if len(coefficients) > MAX_COEFFICIENTS:
        raise InputError(
            f"The model has {len(coefficients)} coefficients, and the limit is {MAX_COEFFICIENTS}. "
            "Simplify the formulas, or fit the groups one by one."
        )
    if events <= (unpenalised := sum(bool(p.name) for p in coefficients)):
        raise InputError(
            f"{events} rows are too few for {unpenalised} coefficients. Use fewer terms."
        )
