# %% [markdown]
# # Many sites
#
# One model at every cell of a grid, or at every station of a network, with the whole posterior at
# each. The data are simulated, so that the maps can be held against the truth.
#
# ## A grid of daily temperatures
#
# Sixty years on 12 by 16 cells. It is cooler in the north, it warms faster in the east, a corner is
# sea, and one cell's record starts late.

# %%
import numpy as np
import pandas as pd
import xarray as xr

import pystanevt as pse

rng = np.random.default_rng(1)
days = pd.date_range("1961", "2020-12-31")
time = xr.DataArray(days, {"time": days})
lat, lon = (
    xr.DataArray(v, {name: v})
    for name, v in {"lat": np.arange(40.0, 52), "lon": np.arange(16.0)}.items()
)
warming = 0.004 * lon  # degrees a year
season = -9 * np.cos(2 * np.pi * (time.dt.dayofyear - 15) / 365)
climate = season + 40 - 0.5 * lat + warming * (time.dt.year - 1990)
tmax = (climate + rng.normal(0, 3, climate.shape)).rename("tmax").where(lat - lon < 47)
tmax.loc[{"time": slice("1985"), "lat": 45, "lon": 8}] = np.nan

# %% [markdown]
# `block_maxima` takes the array as it takes a Series. A chunked one would stay lazy.

# %%
maxima = pse.block_maxima(tmax)
dict(maxima.sizes)

# %% [markdown]
# ## Fit every cell
#
# Each cell is fitted by importance sampling, in about a hundredth of a second. One whose weights
# fail their checks goes to NUTS by itself. Return levels that are named now are worked out on the
# way, so that no draws need be kept.

# %%
wanted = {"periods": 100, "at": {"year": [1961, 2020]}}
grid = pse.fit_many(pse.GEV("tmax ~ year"), maxima, by=["lat", "lon"], seed=1, **wanted)
grid

# %%
grid.plot_map("location[year]")

# %% [markdown]
# The results are Datasets on the same coordinates, so they can be set beside the truth.

# %%
trend = grid.summary().sel(parameter="location[year]")
covered = ((trend["q2.5"] < warming) & (warming < trend["q97.5"])).where(trend["mean"].notnull())
print(f"The 95% interval holds the true trend in {float(covered.mean()):.0%} of the cells.")

# %%
grid.plot_map(grid.return_level(**wanted))

# %% [markdown]
# Any cell's whole fit can be had. This is the one with the short record.

# %%
grid[45.0, 8.0].plot_predictive()

# %% [markdown]
# ## Stations in a long table
#
# Twenty of the cells stand in for stations. At one, the thermometer was stuck; at another, a code
# for missing data was left in. Neither stops the others.

# %%
import warnings

cells = maxima.isel(lat=slice(0, 8, 2), lon=slice(0, 15, 3)).to_dataframe().reset_index()
cells["station"] = cells["lat"].map("{:.0f}N".format) + cells["lon"].map(" {:.0f}E".format)
cells.loc[cells["station"] == "40N 3E", "tmax"] = 31.0
cells.loc[cells["station"].eq("42N 6E") & cells["year"].eq(1977), "tmax"] = -9999
with warnings.catch_warnings(action="ignore", category=pse.ConvergenceWarning):
    stations = pse.fit_many(pse.GEV("tmax ~ year"), cells, by="station", seed=1)
for station, reason in stations.diagnostics.query("status != 'ok'")["reason"].items():
    print(f"{station}: {reason}")

# %%
stations.plot_intervals(stations.return_level(100, at={"year": 2020}))

# %% [markdown]
# ## Larger runs
#
# `checkpoint="folder"` saves each batch, so that a run that is killed goes on where it stopped, and
# `client=` runs it on a Dask cluster. The numbers are the same either way.
