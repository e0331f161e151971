"""Print one Markdown table of every benchmark, or of those named: ``python -m benchmarks gev``."""

import importlib
import sys
import warnings

import numpy as np

import pystanevt as pse

SUITES = ["startup", "gev", "thresholds", "markov", "multistate", "additive", "many", "breadth"]


def figure(value: float) -> str:
    """Return three significant digits, or nothing for a figure that does not apply."""
    return "" if np.isnan(value) else f"{float(f'{value:.3g}'):,.10g}"


warnings.simplefilter("ignore", pse.MisfitWarning)  # some cases leave out a trend on purpose
print("| case | unit | pystanevt | peer | its figure | times better | target | met |")
print("|---|---|--:|---|--:|--:|--:|---|")
for suite in sys.argv[1:] or SUITES:
    for row in importlib.import_module(f"benchmarks.{suite}").rows():
        met = "" if np.isnan(row.target) else "yes" if row.ratio >= row.target else "**no**"
        figures = map(figure, (row.peer, row.ratio, row.target))
        cells = [row.case, row.unit, figure(row.ours), row.peer_name, *figures, met]
        print(f"| {' | '.join(cells)} |", flush=True)
