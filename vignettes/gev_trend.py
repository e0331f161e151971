# %% [markdown]
# # A GEV with a trend: Phoenix summers
#
# How hot is the hottest day of a Phoenix summer, is it getting hotter, and what temperature
# should a design allow for? The data are the daily highs at Sky Harbor airport for July and
# August, 1948 to 1990, in degrees Fahrenheit.

# %%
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
# ## Did the sampler converge?
#
# Every fit is checked, and warns if it fails. The chains should also look alike.

# %%
fit.plot_trace()

# %%
fit.plot_pairs()

# %% [markdown]
# ## Does the model suit the data?
#
# If it does, the residuals follow a standard Gumbel distribution.

# %%
fit.plot_qq()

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
# Fit both models to the summers up to 1980, and score the last ten. A higher `lpd` and a lower
# `crps` are better.

# %%
train, test = maxima.query("year <= 1980"), maxima.query("year > 1980")
for formula in ("tmax ~ 1", "tmax ~ year"):
    scores = pse.GEV(formula).fit(train, seed=1).score(test)
    print(formula, scores.mean().round(2).to_dict())

# %% [markdown]
# ## Keeping the fit

# %%
fit.save("phoenix.nc")
pse.load("phoenix.nc").provenance
