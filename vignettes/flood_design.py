# %% [markdown]
# # A design flood for the Salt River
#
# A structure on the Salt River in Arizona is to last fifty years. What flow should it pass? The
# data are 75 yearly peaks near Roosevelt, in cubic feet a second. Desert floods have a very heavy
# tail, so the answer is uncertain, and it matters what else we know.
#
# ## The gauged record alone

# %%
import pandas as pd

import pystanevt as pse

peaks = pse.datasets.salt_river()
gauged = pse.GEV("flow ~ 1").fit(peaks, seed=1)
gauged

# %%
gauged.plot_return_levels(longest=200)

# %% [markdown]
# The many small floods call for a very heavy tail, yet the largest three lie under the curve. So
# the gauge alone may well overstate the rare floods.

# %%
gauged.return_level([10, 50, 100]).set_index("period").round(-3)

# %% [markdown]
# ## What does the answer lean on?
#
# One call refits the model under other priors for the shape, and without the record flood. Here
# the prior matters far more than the record does: the choice must be argued, and reported.

# %%
gauged.sensitivity(100)[["median", "predictive", "change", "shape", "ok"]].round(2)

# %% [markdown]
# ## History
#
# Floods from before the gauge are the best evidence on the tail. The figures here are made up, to
# show the method. Suppose that the town's papers go back to 1870 and would have reported any flood
# over 120,000 cfs, and that they report just one, of between 130,000 and 170,000. That is one more
# row, with bounds, and 53 years in which nothing passed the threshold.

# %%
old_flood = pd.DataFrame({"year": [1891], "low": [130_000], "high": [170_000]})
extended = pd.concat([old_flood, peaks], ignore_index=True)
model = pse.GEV("flow ~ 1", bounds=("low", "high"), history={"years": 53, "threshold": 120_000})
historical = model.fit(extended, seed=1)
historical.plot_return_levels(longest=200)

# %% [markdown]
# ## An expert
#
# Suppose instead that a regional study puts the 10-year flood near 55,000 cfs, the 100-year flood
# about 120,000 higher, and the 1,000-year flood 300,000 above that. A gamma prior's mean is its
# first number over its second; the larger the first, the surer the expert. This fit warns of a
# misfit, since the expert pulls the distribution away from the gauged floods.

# %%
gammas = [pse.Gamma(16, 16 / 55_000), pse.Gamma(8, 8 / 120_000), pse.Gamma(4, 4 / 300_000)]
expert = pse.GEV("flow ~ 1", prior={"quantiles": pse.QuantilePrior(gammas)}).fit(peaks, seed=1)
fits = {"gauge": gauged, "with history": historical, "with an expert": expert}
pd.concat({name: fit.return_level(100) for name, fit in fits.items()}).drop(columns="period").round(
    -3
)

# %% [markdown]
# ## From a return period to a risk
#
# A 100-year flood has a chance of 39% in fifty years. The risk that a spillway for 250,000 cfs is
# overtopped in that time is itself uncertain; `predictive` is that chance with all allowed for.

# %%
historical.exceedance_risk(250_000, years=50).round(2)

# %% [markdown]
# The other way round: the flow that keeps the risk to a half, or to a fifth.

# %%
historical.design_life_level([0.5, 0.2], years=50).round(
    {"median": -3, "lower": -3, "upper": -3, "predictive": -3}
)

# %% [markdown]
# ## Is the river changing?
#
# With a fixed dispersion, floods of all sizes grow by one factor. The record shows no such trend.

# %%
trend = pse.GEV("flow ~ year", fixed_dispersion=True).fit(peaks, seed=1)
pse.compare({"constant": gauged, "trend": trend}).round(1)

# %% [markdown]
# Under a trend, a design life is a list of years. Allowing for one hardly moves the level, but
# widens its interval.

# %%
life = {"year": range(2000, 2050)}
levels = {
    "constant": gauged.design_life_level(0.5, years=50),
    "trend": trend.design_life_level(0.5, at=life),
}
pd.concat(levels).drop(columns=["risk", "years"]).round(-3)

# %% [markdown]
# ## The report

# %%
historical.report("salt_river.html", title="Salt River near Roosevelt: design flood")
