# %% [markdown]
# # Thresholds: every heat wave in Phoenix
#
# Forty-three summers give only 43 maxima, but about twice as many heat waves. This vignette goes
# from the daily record to return levels by way of a threshold, and then asks how much the warming
# between 1950 and 1990 changed the odds of a day of 116 °F.
#
# ## The record

# %%
import pandas as pd

import pystanevt as pse

daily = pse.datasets.phoenix()
tmax = daily.set_index("date")["tmax"]
print(f"{len(pse.audit(tmax, months=(7, 8)))} gaps or part years")

# %% [markdown]
# The record has only July and August, so we name that season, and each summer counts as a year.
# Temperatures are rounded to whole degrees, which is coarse beside excesses of two or three. The
# fits find that, and allow for it.
#
# ## Choosing a threshold
#
# Above a threshold that is high enough, the mean excess is a straight line, and the shape and the
# return level stay constant. Take the lowest from which that holds, since it keeps the most peaks.

# %%
summer = {"months": (7, 8)}
scan = pse.scan_thresholds(tmax, range(107, 115), seed=1, **summer)
scan.plot_mean_residual_life()

# %%
scan.plot_stability()

# %% [markdown]
# The shape rises until 109 °F, and is then steady within its uncertainty. We take 110.
#
# ## Heat waves, not hot days
#
# Hot days come in runs, and a run is one event. Days over the threshold that are at most three days
# apart form a cluster, of which only the peak is kept.

# %%
pse.peaks_over_threshold(tmax, 110, months=(7, 8)).tail(4)

# %% [markdown]
# The extremal index is about one over the size of a cluster. Its second estimate needs no run
# length, so it checks ours.

# %%
pse.extremal_index(tmax, 110, months=(7, 8)).round(2)

# %% [markdown]
# ## The point process
#
# The model finds those peaks itself. Its parameters are those of the yearly maximum's GEV.

# %%
process = pse.PointProcess("tmax ~ year", threshold=110, **summer).fit(daily, seed=1)
process

# %%
process.plot_qq()

# %%
process.plot_return_levels(at={"year": 1990})

# %% [markdown]
# ## Beside the yearly maxima
#
# The two routes should agree, and they do. The peaks give somewhat narrower intervals.

# %%
maxima = pse.block_maxima(tmax, months=(7, 8))
blocks = pse.GEV("tmax ~ year").fit(maxima, seed=1)
fits = {"point process": process, "yearly maxima": blocks}
pd.concat(
    {name: fit.return_level([2, 100], at={"year": 1990}) for name, fit in fits.items()}
).round(1)

# %% [markdown]
# ## A trend in what?
#
# With `rate="~ 1"`, a `GPD` keeps the rate of heat waves constant, and lets their size change.
# Fits over the same threshold can be compared. These 43 summers do not settle which kind of
# change it is.

# %%
rivals = {
    "shifting location": process,
    "growing excesses": pse.GPD("tmax ~ year", rate="~ 1", threshold=110, **summer).fit(
        daily, seed=1
    ),
    "no trend": pse.PointProcess("tmax ~ 1", threshold=110, **summer).fit(daily, seed=1),
}
pse.compare(rivals).round(1)

# %% [markdown]
# ## Attribution
#
# How much likelier was 116 °F in the climate of 1990 than in that of 1950, and how much hotter was
# an equally rare day? The covariate here is the year, so the change includes the growth of the
# city. To speak of global warming, use the global mean temperature as the covariate.

# %%
climates = {"factual": {"year": 1990}, "counterfactual": {"year": 1950}}
process.attribution(116, **climates).round(2)

# %% [markdown]
# For a day of 119 °F, some draws put the end point of 1950 below the event. Their ratio is
# infinite, and they are kept.

# %%
process.attribution(119, **climates).round(2)
