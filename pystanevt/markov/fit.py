"""The fit of a Markov chain."""

from typing import Any

from pystanevt.checks.page import Section
from pystanevt.fit import Fit
from pystanevt.markov import predictions, quantities, simulation, summaries
from pystanevt.markov.data.prepared import ChainData
from pystanevt.markov.kernels.passage import closed_classes
from pystanevt.markov.predictor.chain import ChainPredictor
from pystanevt.results.parts import ModelT_co


class MarkovFit(Fit[ModelT_co, ChainData, ChainPredictor]):
    """The fit of a Markov chain. It has all that a `Fit` has, and the chain's own quantities."""

    one_scale = True

    # How does the chain move?
    transition_matrix = quantities.transition_matrix
    transitions = quantities.transitions
    stationary = quantities.stationary
    sojourn = quantities.sojourn
    first_passage = quantities.first_passage
    hitting = quantities.hitting
    absorption = quantities.absorption
    absorption_time = quantities.absorption_time
    occupancy = quantities.occupancy
    difference = quantities.difference

    # Where will a series be, and where was it?
    predict = predictions.predict
    impute = predictions.impute
    simulate = predictions.simulate
    sequences = simulation.sequences

    # Other tables, and figures
    counts = summaries.counts
    steps_in = summaries.steps_in
    row = summaries.row
    histograms = summaries.histograms
    plot_histograms = summaries.plot_histograms
    plot_transition_matrix = summaries.plot_transition_matrix
    plot_occupancy = summaries.plot_occupancy
    plot_sequence = summaries.plot_sequence

    def _findings(self, at: Any) -> tuple[str, list[Section]]:
        prepared, closed = self.prepared, closed_classes(self.predictor.kernel.allowed)
        (length, unit), gap = prepared.clock.duration(prepared.time_name), prepared.median_gap
        moves = [
            f"The chance of each move over the median gap, which in {unit} is {gap * length:.4g}.",
            self.plot_transition_matrix(gap),
            "The moves that were seen, over all gaps.",
            self.counts().groupby("from", sort=False).sum(),
        ]
        future = [f"How long a visit to each state lasts, in {unit}.", self.sojourn()]
        if sum(map(len, closed)) < len(prepared.settings.states):
            future += ["The time until the chain settles for good.", self.absorption_time()]
        elif len(closed) == 1:
            long_run = "The share of the time spent in each state, in the long run."
            future += [long_run, self.stationary()]
        sections = [("Transitions", moves), ("What follows from them", future)]
        return f"A Markov chain of {prepared.settings.state}", sections
