"""The fit of a Markov chain: what it counted, its matrix, and their figures."""

from functools import cached_property
from typing import TYPE_CHECKING, Any

import numpy as np
import pandas as pd
import scipy

from pystanevt import plots
from pystanevt.checks.page import Section
from pystanevt.core.results import QUANTILES
from pystanevt.errors import InputError
from pystanevt.inputs import options
from pystanevt.inputs.clock import check_step, span_in_days
from pystanevt.inputs.columns import label_text
from pystanevt.markov import observations
from pystanevt.markov.checking import ChainChecking
from pystanevt.markov.passage import closed_classes
from pystanevt.markov.prior import square_table
from pystanevt.markov.simulation import Sequences, simulate_sequences
from pystanevt.priors import Beta, Fixed

if TYPE_CHECKING:
    from plotnine import ggplot


class MarkovFit(ChainChecking):
    """The fit of a Markov chain. It has all that a `Fit` has, and the chain's own quantities."""

    _one_scale = True

    @property
    def priors(self) -> pd.DataFrame:
        """Each cell's marginal ``prior``, and its ``source``: stated or default."""
        cells = zip(*self._prior_shapes, strict=True)
        priors = [Beta(own, rest) if own and rest else Fixed(float(own > 0)) for own, rest in cells]
        source = "default" if self.model.prior is None else "stated"
        return pd.DataFrame(
            {"prior": priors, "source": source}, pd.Index(self.model._names, name="parameter")
        )

    def counts(self) -> pd.DataFrame:
        """Return the transitions that were counted, by gap.

        Returns
        -------
        pandas.DataFrame
            Indexed by ``(gap, from)``, the gap in steps, with a column for each state reached.
        """
        moves, size = self._tallied, len(self._states)
        gaps, which = np.unique(moves.gap, return_inverse=True)
        table = np.zeros((len(gaps), size, size), np.int64)
        table[which, moves.origin, moves.destination] = moves.count
        index = pd.MultiIndex.from_product([gaps, self._states], names=["gap", "from"])
        return pd.DataFrame(table.reshape(-1, size), index, self._states.rename("to"))

    def transition_matrix(self, steps: int = 1) -> pd.DataFrame:
        """Return the posterior mean of the matrix over so many steps.

        Parameters
        ----------
        steps : int
            The number of steps. Each draw is raised to this power before the mean is taken.

        Returns
        -------
        pandas.DataFrame
            K x K, from the rows' states to the columns'. `transitions` has intervals.
        """
        gap = options.whole("steps", steps, 0, observations.MAX_GAP)
        return self.model._labelled(self._mean_powers(np.array([gap]))[0])

    def steps_in(self, span: float | str) -> int:
        """Return the number of steps in a span of time, as for ``transition_matrix(steps)``.

        Parameters
        ----------
        span : float or str
            In the time column's units; for dates, as text such as ``"1 year"``.

        Returns
        -------
        int
            The nearest whole number, and at least 1.
        """
        checked, step = check_step(span), self._clock.as_step()
        if isinstance(checked, str) and isinstance(step, str):
            return max(1, round(span_in_days(checked) / span_in_days(step)))
        if isinstance(checked, float) and not isinstance(step, str):
            return max(1, round(checked / step))
        raise InputError(f"span must be of the same kind as the step, which is {step!r}.")

    def row(self, state: Any) -> list[str]:
        """Return the names of one row's parameters, say for `plot_trace` or `plot_pairs`.

        Parameters
        ----------
        state
            The state that the moves leave.

        Returns
        -------
        list of str
        """
        size, place = len(self._states), self.model._place(state)
        return self.model._names[place * size : (place + 1) * size]

    def sequences(
        self,
        length: int,
        *,
        count: int = 1,
        start: Any = None,
        draw: int | None = None,
        seed: int | None = None,
    ) -> Sequences:
        """Simulate sequences from one draw of the matrix, as for a test of recovery.

        Parameters
        ----------
        length, count, start, seed
            As in `MarkovChain.sequences`.
        draw : int, optional
            The draw's place in `draws`. By default, one at random.

        Returns
        -------
        Sequences
            ``.data``, and the ``.matrix`` that was used.
        """
        rng = options.generator(seed)
        chosen = (
            rng.integers(self._size)
            if draw is None
            else options.whole("draw", draw, 0, self._size - 1)
        )
        return simulate_sequences(
            self.model, self._matrices[chosen].copy(), length, count, start, rng
        )

    def histograms(self, bins: int = 25) -> pd.DataFrame:
        """Return a histogram of each cell's draws: the table behind `plot_histograms`.

        Parameters
        ----------
        bins : int
            The number of bins between 0 and 1.

        Returns
        -------
        pandas.DataFrame
            ``from to lower upper share``.
        """
        edges = np.linspace(0, 1, options.whole("bins", bins, 2, 1000) + 1)
        shares = [
            np.histogram(self._flat(name), bins, (0, 1))[0] / self._size
            for name in self.model._names
        ]
        table = self._pairs.repeat(bins).to_frame(index=False)
        lower, upper = (np.tile(side, len(shares)) for side in (edges[:-1], edges[1:]))
        return table.assign(lower=lower, upper=upper, share=np.ravel(shares))

    def plot_histograms(self, bins: int = 25) -> "ggplot":
        """Plot a histogram for each cell of the matrix.

        Parameters
        ----------
        bins : int
            As in `histograms`.

        Returns
        -------
        plotnine.ggplot
        """
        if len(self._states) > 12:
            raise InputError(
                "Over 12 states do not fit in this plot. Use plot_densities(fit.row(state))."
            )
        return plots.markov.histograms(self.histograms(bins))

    def plot_transition_matrix(self, steps: int = 1) -> "ggplot":
        """Plot `transition_matrix` as a heatmap, with its values.

        Parameters
        ----------
        steps : int
            The number of steps.

        Returns
        -------
        plotnine.ggplot
        """
        return plots.markov.heatmap(
            self.transition_matrix(steps), self._allowed | (steps != 1), steps
        )

    def plot_sequence(self, series: Any = None) -> "ggplot":
        """Plot the observed states of `data` over time, with their gaps.

        Parameters
        ----------
        series : label or list, optional
            The series to show. By default, the first six.

        Returns
        -------
        plotnine.ggplot
        """
        model, data = self.model, self._data
        if self._holds_pairs(data):
            raise InputError("Only a fit of sequences has one to show; this one is of pairs.")
        table = pd.DataFrame({"state": data[model.state].array, "series": ""})
        table["time"] = data[model.time].array if model.time else self._calendar.positions(data)
        table["gap"] = self._moves_into(data).gap
        if model.series:
            known = list(data[model.series].cat.categories)
            wanted = (
                known[:6] if series is None else [label_text(s) for s in np.ravel(series).tolist()]
            )
            for name in set(wanted) - set(known):
                raise options.unknown("series", name, known)
            table["series"] = data[model.series].array
            table = table[table["series"].isin(wanted)]
        return plots.markov.sequence(table, model.time or "row", model.state, model.series)

    @property
    def _prior_shapes(self) -> tuple[np.ndarray, np.ndarray]:
        """The two shapes of each cell's marginal beta prior."""
        own = self.model._concentration
        return own.ravel(), (own @ (1 - np.eye(len(own)))).ravel()

    @cached_property
    def _prior_summary(self) -> pd.DataFrame:
        own, rest = self._prior_shapes
        mean = own / (own + rest)
        columns = {"mean": mean, "sd": np.sqrt(mean * rest / (own + rest) / (own + rest + 1))}
        for name, probability in QUANTILES.items():
            quantile = scipy.special.betaincinv(own, rest, probability)
            columns[name] = np.where((own > 0) & (rest > 0), quantile, mean)
        return pd.DataFrame(columns, pd.Index(self.model._names, name="parameter"))

    def _true_values(self, truth: Any) -> dict[str, float]:
        if np.ndim(truth) == 2:
            cells = square_table("truth", truth, self.model.states).ravel()
            truth = dict(zip(self.model._names, cells, strict=True))
        return super()._true_values(truth)

    def _description(self) -> list[str]:
        moves = self._moves
        gaps, which = np.unique(moves.gap, return_inverse=True)
        totals = np.bincount(which, moves.count).astype(int)
        by_gap = ", ".join(f"{total:,} over {gap}" for gap, total in zip(gaps, totals, strict=True))
        if len(gaps) > 5:
            by_gap = f"the median gap is {self._usual_gap:,}, and the longest {gaps[-1]:,}"
        rounded = ", to which gaps are rounded" if self.model.round_times else ""
        step = [f"One step is {self._step_in_words}{rounded}"] * (self._duration[1] != "steps")
        return [
            *self.model._equations(),
            *step,
            f"{totals.sum():,} transitions: {by_gap} step(s)",
        ]

    @property
    def _usual_gap(self) -> int:
        return int(
            np.quantile(self._moves.gap, 0.5, weights=self._moves.count, method="inverted_cdf")
        )

    @property
    def _title(self) -> str:
        return f"A Markov chain of {self.model.state}"

    def _findings(self, at: Any) -> list[Section]:
        closed = closed_classes(self._allowed)
        (length, unit), gap = self._duration, self._usual_gap
        step = (
            f"The chance of each move over the median gap, which in {unit} is {gap * length:.4g}."
        )
        future = [f"How long a visit to each state lasts, in {self._duration[1]}.", self.sojourn()]
        if sum(map(len, closed)) < len(self._states):
            future += ["The time until the chain settles for good.", self.absorption_time()]
        elif len(closed) == 1:
            future += [
                "The share of the time that is spent in each state, in the long run.",
                self.stationary(),
            ]
        counts = self.counts().groupby("from", sort=False).sum()
        return [
            (
                "Transitions",
                [
                    step,
                    self.plot_transition_matrix(gap),
                    "The moves that were seen, over all gaps.",
                    counts,
                ],
            ),
            ("What follows from them", future),
        ]
