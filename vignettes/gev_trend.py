# %% [markdown]
# # A GEV with a trend: Phoenix summers
#
# How hot is the hottest day of a Phoenix summer, is it getting hotter, and what temperature
# should a design allow for? The data are the daily highs at Sky Harbor airport for July and
# August, 1948 to 1990, in degrees Fahrenheit.

# %%
import numpy as np

import pystanevt as pse

daily = pse.datasets.phoenix()
maxima = pse.block_maxima(daily.set_index("date")["tmax"], months=(7, 8))
maxima.tail(3)

# %% [markdown]
# All 43 summers are complete. One with more than a tenth of its days missing would have been
# left out and named, since its maximum is likely to be too low.
#
# ## A climate that does not change
#
# The simplest model gives every summer the same GEV. With weak priors the posterior should lie
# close to the maximum-likelihood estimate, and it does.

# %%
stationary = pse.GEV("tmax ~ 1").fit(maxima, seed=1)
stationary.compare_mle().round(3)

# %% [markdown]
# ## A trend in the location

# %%
model = pse.GEV("tmax ~ year")
fit = model.fit(maxima, seed=1)
fit

# %% [markdown]
# `location[year]` is in degrees a year: about 0.7 °F a decade, with an interval clear of zero.
# `location[centre]` is the location in 1969, the middle of the record. The negative shape says
# that summer heat has an upper end point.

# %%
fit.plot_densities()

# %%
fit.plot_intervals()

# %%
fit.compare_mle().round(3)

# %% [markdown]
# ## The priors
#
# Priors that are not stated are scaled to the data. The fit shows what they came to.

# %%
fit.priors

# %% [markdown]
# Any of them can be stated, in the data's units. Far vaguer ones hardly move the answer.

# %%
vague = {
    "location[centre]": pse.Normal(100, 40),
    "location[year]": pse.Normal(0, 1),
    "log_scale[Intercept]": pse.Normal(0, 10),
    "shape": pse.Normal(0, 10),
}
pse.GEV("tmax ~ year", prior=vague).fit(maxima, seed=1).summary().round(3)

# %% [markdown]
# A multivariate normal prior may tie the parameters together.

# %%
names = ("location[centre]", "location[year]", "log_scale[Intercept]", "shape")
joint = pse.MultivariateNormal([100, 0, 0, 0], np.diag([1600, 1, 100, 100]))
pse.GEV("tmax ~ year", prior={names: joint}).fit(maxima, seed=1).summary(list(names)).round(3)

# %% [markdown]
# ## Three samplers
#
# The default is Stan's NUTS. Random-walk Metropolis moves all parameters at once, and Gibbs one at
# a time. Both tune their own steps, towards acceptance rates of 0.25 and 0.4.

# %%
metropolis = model.fit(maxima, seed=1, method="metropolis", warmup=2000, thin=5)
gibbs = model.fit(maxima, seed=1, method="gibbs")
gibbs.acceptance_rates().round(2)

# %%
fit.compare_samplers().round(3)

# %% [markdown]
# ## Did they converge?
#
# Every fit is checked, and warns if it fails. A reviewer may want to see more. Here is Metropolis,
# whose chains are the stickiest of the three, starting with the chains themselves.

# %%
metropolis.plot_trace()

# %%
metropolis.plot_gelman_rubin()

# %%
metropolis.plot_autocorrelation()

# %% [markdown]
# The trend is measured about the middle of the record, which keeps it apart from the location.

# %%
metropolis.plot_cross_correlation()

# %%
fit.plot_pairs()

# %% [markdown]
# Geweke's test compares each chain's start with its end. One z in twenty passes 1.96 by chance.

# %%
metropolis.geweke()["z"].unstack().round(2)

# %%
metropolis.plot_geweke()

# %% [markdown]
# Raftery and Lewis's method says how many draws a quantile needs: here, the 5% point to within
# 0.02.

# %%
metropolis.raftery_lewis(quantile=0.05, accuracy=0.02).groupby("parameter").max().round(1)

# %% [markdown]
# Rank plots are a sharper check than traces. Tree depth and energy are NUTS's own.

# %%
fit.plot_ranks()

# %%
fit.plot_tree_depths()

# %%
fit.plot_energy()

# %% [markdown]
# ## Does the model suit the data?
#
# If it does, the residuals follow a standard Gumbel distribution.

# %%
fit.plot_qq()

# %% [markdown]
# Data that the fit simulates should resemble the real ones.

# %%
fit.plot_predictive_check()

# %% [markdown]
# ## Summers past and to come
#
# The 90% band should hold about nine summers in ten. Beyond 1990 it assumes that the straight
# line goes on, which the data cannot tell us.

# %%
fit.plot_predictive(until=2010)

# %%
band = fit.predict(maxima, interval=0.9)
print(f"{maxima['tmax'].between(band['lower'], band['upper']).mean():.0%} lie in the 90% band")

# %%
fit.plot_predictive_densities({"year": [1950, 1990, 2010]})

# %% [markdown]
# Draws answer questions that no table foresaw. What was the chance, as of 1990, of 120 °F or
# more in some July or August of the next twenty years?

# %%
future = fit.simulate({"year": range(1991, 2011)}, seed=1)
print(f"{float((future.max('row') >= 120).mean()):.0%}")

# %% [markdown]
# ## Return levels
#
# Under a trend, a return level belongs to a year. `median`, `lower` and `upper` say what we know
# of the true level. `predictive` is the level whose chance of being passed is 1/T once that
# uncertainty is allowed for: it is the one to design to.

# %%
fit.return_level([10, 100], at={"year": [1950, 1990]}).round(1)

# %%
fit.plot_return_levels(at={"year": [1950, 1990]})

# %% [markdown]
# The other way round: how rare was the record of 118 °F? Some draws put it beyond the end point
# of the climate of 1950, and so give an infinite period.

# %%
fit.return_period(118, at={"year": [1950, 1990]}).round(2)

# %% [markdown]
# ## Does the trend predict better?
#
# DIC and WAIC are quoted as deviances, so lower is better.

# %%
fits = {"stationary": stationary, "trend": fit}
for name, each in fits.items():
    print(f"{name}: DIC {each.dic().deviance:.1f}, WAIC {each.waic().deviance:.1f}")

# %% [markdown]
# Both flatter a model whose end point is held up by a single summer. `compare` leaves out each
# summer in turn, and refits where that matters. The trend leads, but by less than a standard
# error.

# %%
pse.compare(fits).round(1)

# %% [markdown]
# Forward chaining is the test of a forecast: fit the past, and score the next summer.

# %%
forward = pse.cross_validate(model, maxima, scheme="forward", folds=20, seed=1)
forward.summary().round(2)

# %% [markdown]
# ## The point process, and an expert's prior
#
# Yearly maxima leave out the second heat wave of a hot summer. A point process uses every one over
# a threshold, and has the same parameters, trend included. The vignette on thresholds has more.

# %%
settings = {"threshold": 110, "months": (7, 8)}
process = pse.PointProcess("tmax ~ year", **settings).fit(daily, seed=1)
process.summary().round(3)

# %% [markdown]
# An expert may know little of shapes, but something of levels. Suppose that one puts the 10-year
# level at 116 ± 3 °F, the 100-year level about 2.5 °F higher, and the 1,000-year level 1.5 °F above
# that.

# %%
expert = pse.QuantilePrior([pse.Gamma(1500, 1500 / 116), pse.Gamma(5, 2), pse.Gamma(3, 2)])
informed = pse.PointProcess("tmax ~ year", prior={"quantiles": expert}, **settings)
informed.fit(daily, seed=1).return_level([10, 100, 1000], at={"year": 1969}).round(1)

# %% [markdown]
# ## Keeping the fit, and sending it
#
# The report is one page with the verdict of the checks, the levels and the figures.

# %%
fit.report("phoenix.html")
fit.save("phoenix.nc")
pse.load("phoenix.nc").provenance
