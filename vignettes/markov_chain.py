# %% [markdown]
# # A Markov chain with gaps
#
# A patient's severity is scored from 1 to 5 each day, and some days are missed. How does it move,
# and how well can tomorrow be forecast? We begin with simulated data, whose answer is known, and
# end with real weather.
#
# ## Two priors
#
# Each row of the transition matrix has a Dirichlet prior. The default is weak, and suits any
# states. Here we state two others. `prior=1` is uniform: every move is as likely as any other. For
# ordered states, the RBF prior says that small moves are commoner.

# %%
import pandas as pd

import pystanevt as pse

states = [1, 2, 3, 4, 5]
uniform = pse.MarkovChain(states, prior=1)
rbf = pse.MarkovChain(states, prior=pse.rbf_prior(5))
rbf

# %%
days = pd.DataFrame({"time": range(1, 201), "state": None})
uniform.sample_prior(days, seed=1).plot_histograms()

# %%
prior = rbf.sample_prior(days, seed=1)
prior.plot_histograms()

# %% [markdown]
# ## Data with a known answer
#
# Take one matrix from the RBF prior, run it for 200 days, and lose a fifth of them. The last tenth
# is kept back for scoring.

# %%
truth = prior.sequences(200, seed=3)
observed = pse.make_missing(truth.data, "state", 0.2, seed=1)
train, test = observed.query("time <= 180"), observed.query("time > 180")
fit = rbf.fit(train, seed=1)
fit.plot_sequence()

# %% [markdown]
# No observation is dropped for want of a neighbour. Two that lie m days apart inform the m-th
# power of the matrix. The fit shows what it counted.

# %%
fit.counts().groupby("gap").sum().sum(axis=1)

# %%
fit.diagnostics

# %%
fit.plot_trace(fit.row(3))

# %%
fit.plot_pairs(fit.row(3))

# %% [markdown]
# ## What was learnt?

# %%
fit.plot_transition_matrix()

# %%
fit.plot_prior_posterior()

# %% [markdown]
# Most cells have lost most of their prior variance. One is far from its prior mean: this chain
# jumps from 1 to 3 much more often than the prior expected.

# %%
fit.plot_prior_influence()

# %% [markdown]
# ## Was it right?

# %%
fit.plot_recovery(truth.matrix)

# %%
fit.plot_coverage(truth.matrix)

# %% [markdown]
# ## Missed days and days to come
#
# A missed day is judged from the observations on both sides of it.

# %%
fit.impute().head().round(2)

# %%
fit.plot_occupancy(10, start=1)

# %% [markdown]
# Each held-out day is forecast from the last one seen. A higher `lpd` and a lower `rps` are
# better. With so few days, the standard errors matter as much as the means.

# %%
fits = {"rbf": fit, "uniform": uniform.fit(train, seed=1)}
pd.concat({name: each.score_summary(test) for name, each in fits.items()}).round(3)

# %% [markdown]
# Leaving out each transition in turn uses all the days, and so tells the priors apart better.

# %%
pse.compare(fits).round(1)

# %% [markdown]
# ## Rain in Seattle
#
# Four years of days, in three classes. There are no gaps, so the draws are exact and Stan is not
# needed. The fit warns that the weather has a longer memory than a chain, and we return to that
# below.

# %%
weather = pse.datasets.seattle()
classes = ["dry", "light", "heavy"]
weather["rain"] = pd.cut(weather["precipitation"], [-1, 0, 5, 999], labels=classes)
model = pse.MarkovChain(classes, state="rain", time="date")
seattle = model.fit(weather, seed=1)
seattle

# %%
seattle.stationary().round(3)

# %% [markdown]
# How long does a spell last, and how long is the wait for heavy rain?

# %%
seattle.sojourn().round(2)

# %%
seattle.first_passage().xs("heavy", level="to").round(2)

# %% [markdown]
# How far ahead does today's weather help? Forward chaining refits the chain at a hundred dates,
# and scores the next five days beside three forecasts that need no model.

# %%
pse.cross_validate(model, weather, scheme="forward", folds=100, horizon=5, seed=1).plot()

# %% [markdown]
# But the chain never simulates a spell as long as Seattle's longest dry one.

# %%
seattle.plot_predictive_check()

# %% [markdown]
# One matrix for the whole year hides the seasons. Two fits can be compared as the arms of a trial
# would be: a dry spell lasts days longer from May to September.

# %%
seasonal = pse.MarkovChain(classes, state="rain", time="date", series="year")
weather["year"] = (weather["date"] + pd.DateOffset(months=3)).dt.year
warm = weather["date"].dt.month.between(5, 9)
summer, winter = (seasonal.fit(weather[rows], seed=1) for rows in (warm, ~warm))
summer.difference(winter, "sojourn").round(2)
