# %% [markdown]
# # Additive models with AR(1) errors
#
# A smooth curve through data whose errors are correlated in time: what the correlation does to
# the curve's uncertainty, how to simulate from the model, and how to tell when it is wrong.
# We start with made-up data, where the truth is known, and end with the CO2 record.
#
# ## Independent errors
#
# The mean is a parabola, and the errors have an sd of 100. With `rho=0` this is an ordinary
# additive model.

# %%
import numpy as np
import pandas as pd

import pystanevt as pse

rng = np.random.default_rng(1)
data = pd.DataFrame({"x": rng.uniform(0, 1000, 100)})
data["truth"] = 0.001 * data["x"] ** 2
data["y"] = rng.normal(data["truth"], 100)
plain = pse.GaussianAR1("y ~ s(x)", rho=0).fit(data, seed=1)
plain.plot_predictive()

# %% [markdown]
# The inner band is for the curve, and the outer one for a new observation. A snapshot is one
# simulated data set, beside the fitted value and its standard error.

# %%
plain.snapshot(seed=1).head().round(1)

# %% [markdown]
# ## Correlated errors
#
# Now each error has a correlation of 0.95 with that of the row before, and the same sd as before.
# There is no time column, so the rows' order is the time.

# %%
data["y"] = data["truth"] + pse.simulate_ar1(100, rho=0.95, sd=100, seed=3)
fit = pse.GaussianAR1("y ~ s(x)").fit(data, seed=1)
fit

# %% [markdown]
# A hundred rows so strongly correlated hold only a few independent values, and the fit says so.
# That shows in the curve: its shape is well known, but its height is not. A model that ignores
# the correlation is far surer of the height than it has a right to be.

# %%
ignoring = pse.GaussianAR1("y ~ s(x)", rho=0).fit(data, seed=1)
for name, each in {"AR(1)": fit, "independent": ignoring}.items():
    band = each.predict(kind="mean")
    print(f"{name}: the 95% band is {band.eval('upper - lower').mean():.0f} wide")

# %%
fit.plot_predictive()

# %% [markdown]
# Series that the fit simulates should look like the observed one, and have its autocorrelation.

# %%
fit.plot_snapshots()

# %%
fit.plot_residual_autocorrelation()

# %% [markdown]
# ## Envelopes
#
# `simulate` gives the full draws, and `predictive_quantiles` their summary at any probabilities.

# %%
grid = pd.DataFrame({"x": np.linspace(50, 950, 100)})
fit.predictive_quantiles([0.05, 0.5, 0.95], grid).iloc[::33].round()

# %% [markdown]
# Each sample has its own curve, rho and sigma. `hold=True` keeps rho and sigma at their estimates,
# which narrows the envelope. Drawing each row's mean on its own, or setting rho to zero, leaves
# the envelope much as it is, but the samples are no longer series like the data.

# %%
ways = {
    "default": {},
    "hold": {"hold": True},
    "pointwise": {"mean_draws": "pointwise"},
    "rho = 0": {"rho": 0},
}
for name, options in ways.items():
    draws = fit.simulate(grid, seed=1, **options)
    width = draws.quantile(0.975, "sample") - draws.quantile(0.025, "sample")
    print(
        f"{name}: {float(width.mean()):.0f} wide; a typical step is "
        f"{float(abs(draws.diff('row')).median()):.0f}"
    )

# %% [markdown]
# ## When the spread is not constant
#
# These two responses are about as noisy overall, but the noise of the second grows with x.

# %%
rng = np.random.default_rng(2)
data["even"] = rng.normal(data["x"], 1000)
data["fanning"] = rng.normal(data["x"], 1.725 * data["x"])
even = pse.GaussianAR1("even ~ s(x)", rho=0).fit(data, seed=1)
fanning = pse.GaussianAR1("fanning ~ s(x)", rho=0).fit(data, seed=1)
even.plot_predictive()

# %%
fanning.plot_predictive()

# %% [markdown]
# The second envelope is too wide on the left and too narrow on the right. The checks pass the
# first model, and say what is wrong with the second.

# %%
print("The first passes:", even.residual_checks()["ok"].all())
print(*fanning.residual_checks().query("not ok")["finding"], sep="\n")

# %%
fanning.plot_residual_spread()

# %% [markdown]
# ## Carbon dioxide at Mauna Loa
#
# Monthly means from 1958, as a trend plus a yearly cycle. The last two years are held out.

# %%
months = pse.datasets.co2().resample("MS", on="date").mean().reset_index()
months["month"] = months["date"].dt.month
train, test = months[:-24], months[-24:]
model = pse.GaussianAR1("co2 ~ s(date, k=20) + s(month, bs='cc', period=12)", time="date")
co2 = model.fit(train, seed=1)
co2

# %%
co2.plot_terms()

# %%
co2.edf().round(1)

# %%
co2.correlation_time().round(1)

# %% [markdown]
# The slope of the trend is the growth rate, in ppm a year. This band is simultaneous: it holds
# the whole curve with a probability of 95%.

# %%
co2.plot_derivatives("s(date)", simultaneous=True)

# %% [markdown]
# ## Gaps and forecasts
#
# A missing month is predicted from the observations on either side. In the gap of 1964, the
# prediction is surest next to them.

# %%
co2.impute().round(2)

# %% [markdown]
# A forecast is `kind="conditional"`: this very series, at future rows. The trend may go on bending
# as it has so far, so the band widens. The fit warns that it extrapolates, as we want it to here.

# %%
import warnings

warnings.simplefilter("ignore", pse.ExtrapolationWarning)
co2.plot_predictive(months[-72:], kind="conditional")

# %% [markdown]
# Forecasts of one month ahead score better than those made once for the whole two years.

# %%
pd.concat({kind: co2.score_summary(test, kind=kind) for kind in ("conditional", "one_step")}).round(
    2
)

# %% [markdown]
# ## Is it the better model?
#
# With each month predicted from all the others, correlated errors do far better than
# independent ones.

# %%
independent = pse.GaussianAR1(model.formula, time="date", rho=0).fit(train, seed=1)
pse.compare({"AR(1)": co2, "independent": independent}).round(1)

# %%
co2.plot_calibration()

# %% [markdown]
# Forward chaining refits the model at twelve dates, each time with knots that know nothing of the
# future, and scores the next six months.

# %%
forward = pse.cross_validate(model, months, scheme="forward", folds=12, horizon=6, seed=1)
forward.summary().loc[["model", "persistence"], ["lpd", "crps", "crps_se"]].round(2)
