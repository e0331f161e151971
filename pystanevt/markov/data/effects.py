"""The coefficients by which covariates act on moves."""

from collections.abc import Mapping
from dataclasses import dataclass
from typing import Self

import numpy as np
import pandas as pd

from pystanevt.errors import InputError
from pystanevt.formula.design import Design, orthogonaliser
from pystanevt.formula.terms import Formula
from pystanevt.inference.parameters import Parameter, sd_parameter
from pystanevt.markov.data.settings import StateSettings
from pystanevt.markov.data.ties import Ties, loadings
from pystanevt.priors import Normal, Prior
from pystanevt.stored import stored

# The default prior's sd for a log ratio: between two levels, or across two sds of a number.
LOG_RATIO_SD = 2.0
SMOOTH_WIDTH = 1.0
MAX_EFFECTS = 1000
NONE = -1


@stored
@dataclass(frozen=True)
class Effects:
    """Each effect belongs to one of the `columns` and to one group of moves.

    ``place`` ``(column, group)`` is its place among the ``parameters``, or `NONE`. ``loading``
    ``(group, move)`` is how much of it each move takes. ``transform`` standardises the unpenalised
    columns, and ``sds`` are the log sds of the smooths.
    """

    design: Design
    transform: np.ndarray
    place: np.ndarray
    loading: np.ndarray
    parameters: list[Parameter]
    sds: list[Parameter]

    @classmethod
    def learn(
        cls,
        settings: StateSettings,
        formula: Formula,
        ties: Ties,
        stated: Mapping[str, Prior],
        frame: pd.DataFrame,
    ) -> Self:
        """Fix the columns and their default priors by the covariates of the intervals."""
        design = Design.learn(formula, frame).continued()
        groups, rows = _groups_by_column(settings, design, ties)
        if (count := sum(map(len, groups))) > MAX_EFFECTS:
            raise InputError(
                f"The covariates have {count:,} effects on the moves, and the limit is "
                f'{MAX_EFFECTS:,}. Share them between moves, as effects="ordered" does, or use '
                "fewer terms."
            )
        names = [
            [f"beta[{column}:{label}]" if label else f"beta[{column}]" for label in labels]
            for column, labels in zip(design.names, groups, strict=False)
        ]
        two_valued, widths = _default_widths(design, frame)
        kept = two_valued | np.array([not stated.keys().isdisjoint(own) for own in names], bool)
        transform = _transform(design, frame, groups, kept)
        parameters, place = list[Parameter](), np.full((len(groups), len(rows)), NONE)
        for column, labels in enumerate(groups):
            for number, label in enumerate(labels):
                place[column, list(rows).index(label)] = len(parameters)
                if column >= len(names):  # its only prior is that of its smooth
                    parameters.append(Parameter("", Prior()))
                elif (name := names[column][number]) in stated:
                    parameters.append(Parameter(name, stated[name], 0, transform[column, column]))
                else:
                    parameters.append(Parameter(name, Normal(0, widths[column])))
        sds = [sd_parameter(f"smooth_sd[{b.name}]", stated, 1, SMOOTH_WIDTH) for b in design.bases]
        loading = np.reshape(list(rows.values()), (len(rows), settings.modelled.sum()))
        return cls(design, transform, place, loading, parameters, sds)

    def columns(self, frame: pd.DataFrame) -> np.ndarray:
        """Return the standardised unpenalised columns of complete rows, then the penalised."""
        columns, plain = self.design.full_matrix(frame)[:, 1:], slice(len(self.transform))
        columns[:, plain] = columns[:, plain] @ self.transform
        return columns

    def predictors(self, columns: np.ndarray, values: np.ndarray) -> np.ndarray:
        """Return ``(move, row, point)`` from values ``(point, baselines + effects + sds)``."""
        moves = self.loading.shape[1]
        by_group = columns @ self.table(values).swapaxes(0, 1)
        return np.tensordot(self.loading.T, by_group, 1) + values[:, :moves].T[:, None]

    def table(self, values: np.ndarray) -> np.ndarray:
        """Return the standardised effects as ``(column, group, point)``."""
        effects = values[:, self.loading.shape[1] :].T
        return np.vstack([effects, np.zeros(len(values))])[self.place]

    def slopes(self, values: np.ndarray) -> np.ndarray:
        """Return the unpenalised effects in the data's units, as ``(column, group, point)``."""
        return np.tensordot(self.transform, self.table(values)[: len(self.transform)], 1)

    def reported(self, values: np.ndarray) -> dict[str, np.ndarray]:
        """Return the slopes and the smooths' sds by name."""
        slopes, sds = self.slopes(values), np.exp(values[:, values.shape[1] - len(self.sds) :].T)
        found = {parameter.name: slopes[cell] for cell, parameter in self.named.items()}
        return found | {parameter.name: sd for parameter, sd in zip(self.sds, sds, strict=True)}

    def priors(self, stated: Mapping[str, Prior]) -> dict[str, Prior]:
        """Return each prior in the data's units. A default slope's is marginal."""
        priors = {}
        for (column, _), parameter in self.named.items():
            priors[parameter.name] = prior = parameter.prior
            if parameter.name not in stated and isinstance(prior, Normal):
                priors[parameter.name] = Normal(
                    0, prior.sd * np.linalg.norm(self.transform[column])
                )
        return priors | {parameter.name: parameter.prior for parameter in self.sds}

    @property
    def named(self) -> dict[tuple[int, int], Parameter]:
        """The unpenalised effects, by ``(column, group)``."""
        cells = np.argwhere(self.place[: len(self.transform)] != NONE).tolist()
        cells.sort(key=lambda cell: self.place[*cell])
        return {(c, group): self.parameters[self.place[c, group]] for c, group in cells}

    @property
    def penalised(self) -> list[np.ndarray]:
        """For each smooth, the places of its effects ``(column, group)``."""
        return [self.place[block.start - 1 : block.stop - 1] for block in self.design.blocks]


def _groups_by_column(
    settings: StateSettings, design: Design, ties: Ties
) -> tuple[list[list[str]], dict[str, np.ndarray]]:
    """Return the labels of the groups that each column acts on, and each group's loadings."""
    groups: list[list[str]] = [[]] * (design.width - 1)
    rows: dict[str, np.ndarray] = {}
    for effect in design.effects:
        term = effect.basis.smooth.name if effect.basis else effect.name
        tie = ties if isinstance(ties, str) else dict(ties).get(term, "each")
        own = loadings(tie, settings.states, settings.affected)
        rows |= {label: table[settings.modelled] for label, table in own.items()}
        for place in effect.places:
            groups[place - 1] = list(own)
    return groups, rows


def _default_widths(design: Design, frame: pd.DataFrame) -> tuple[np.ndarray, np.ndarray]:
    """Say which columns have two values, and return the prior sd for one sd of each column."""
    columns = design.matrix(frame)
    low, high = columns.min(axis=0), columns.max(axis=0)
    two_valued = ((columns == low) | (columns == high)).all(axis=0) & (low < high)
    share = columns.std(axis=0) / np.where(two_valued, high - low, 1)
    return two_valued, LOG_RATIO_SD * np.where(two_valued, share, 0.5)


def _transform(
    design: Design, frame: pd.DataFrame, groups: list[list[str]], kept: np.ndarray
) -> np.ndarray:
    """Make columns orthogonal only to those with the same ties, which would otherwise be mixed."""
    names = np.array(design.names, object)
    transform = np.zeros((len(names), len(names)))
    for labels in dict.fromkeys(map(tuple, groups[: len(names)])):
        alike = np.array([tuple(own) == labels for own in groups[: len(names)]])
        transform[:, alike] = orthogonaliser(design, frame, set(names[kept | ~alike]))[:, alike]
    return transform
