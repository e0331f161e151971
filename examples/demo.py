"""Fit a trend to the hottest day of each Phoenix summer, and write figures to a folder."""

import sys
from pathlib import Path

import pystanevt as pse

folder = Path(sys.argv[1] if len(sys.argv) > 1 else "figures")
folder.mkdir(parents=True, exist_ok=True)

daily = pse.datasets.phoenix()
maxima = pse.block_maxima(daily.set_index("date")["tmax"], months=(7, 8))
fit = pse.GEV("tmax ~ year").fit(maxima, seed=1)

print(fit.model, fit.summary().round(3).to_string(), fit.diagnostics, sep="\n\n")
print("\nReturn levels, in degrees Fahrenheit")
print(fit.return_level([10, 100], at={"year": [1950, 1990]}).round(1).to_string(index=False))

figures = {
    "predictive": fit.plot_predictive(until=2010),
    "return_levels": fit.plot_return_levels(at={"year": [1950, 1990]}),
    "qq": fit.plot_qq(),
    "trace": fit.plot_trace(),
}
for name, figure in figures.items():
    figure.save(folder / f"{name}.png", verbose=False)
print(f"\nWrote {len(figures)} figures to {folder}")
