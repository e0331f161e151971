"""The fits of the Markov models."""

from typing import Any

from pystanevt.checks.page import Section
from pystanevt.fit import Fit
from pystanevt.markov import cells, predictions, quantities, ratios, simulation, summaries
from pystanevt.markov import difference as differences
from pystanevt.markov import prevalence as cohorts
from pystanevt.markov import rewards as totals
from pystanevt.markov.data.base import StateDataT_co
from pystanevt.markov.data.multistate import MultiStateData
from pystanevt.markov.data.prepared import ChainData
from pystanevt.markov.findings import findings
from pystanevt.markov.predictor.base import StatePredictor
from pystanevt.results.parts import ModelT_co


class StateFit(Fit[ModelT_co, StateDataT_co, StatePredictor]):
    """What the fits of a `MarkovChain` and of a `MultiState` share, beside all that a `Fit` has."""

    # How does it move?
    transition_matrix = quantities.transition_matrix
    transitions = quantities.transitions
    stationary = quantities.stationary
    sojourn = quantities.sojourn
    first_passage = quantities.first_passage
    hitting = quantities.hitting
    absorption = quantities.absorption
    absorption_time = quantities.absorption_time
    occupancy = quantities.occupancy

    # What does that cost, and what difference does a treatment make?
    time_in_state = totals.time_in_state
    rewards = totals.rewards
    difference = differences.difference

    # Where will a series be, and where was it?
    predict = predictions.predict
    impute = predictions.impute
    simulate = predictions.simulate

    # Does the model follow the cohort?
    counts = summaries.counts
    prevalence = cohorts.prevalence
    survival = cohorts.survival

    # Figures
    plot_transition_matrix = summaries.plot_transition_matrix
    plot_occupancy = summaries.plot_occupancy
    plot_sequence = summaries.plot_sequence
    plot_prevalence = cohorts.plot_prevalence
    plot_survival = cohorts.plot_survival
    plot_ratios = ratios.plot_ratios

    def _findings(self, at: Any) -> tuple[str, list[Section]]:
        return findings(self, at)


class MarkovFit(StateFit[ModelT_co, ChainData]):
    """The fit of a `MarkovChain`. It has all that a `StateFit` has."""

    odds_ratios = ratios.odds_ratios
    sequences = simulation.sequences
    steps_in = cells.steps_in
    row = cells.row
    histograms = cells.histograms
    plot_histograms = cells.plot_histograms

    @property
    def one_scale(self) -> bool:
        """Whether all the parameters are probabilities, and so can share an axis in a figure."""
        return len(self.run.draws.parameters) == len(self.prepared.settings.names)


class MultiStateFit(StateFit[ModelT_co, MultiStateData]):
    """The fit of a `MultiState`. It has all that a `StateFit` has."""

    rates = ratios.rates
    hazard_ratios = ratios.hazard_ratios
