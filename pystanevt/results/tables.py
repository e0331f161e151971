"""The shapes in which every family hands over derived quantities and simulations."""

from typing import TYPE_CHECKING

import numpy as np
import pandas as pd

from pystanevt.inputs import options
from pystanevt.predictive.mixtures import draw_quantiles
from pystanevt.results.parts import AnyFit

if TYPE_CHECKING:
    import xarray as xr

INTERVAL = ["median", "lower", "upper"]


def interval_table(values: np.ndarray, interval: float) -> pd.DataFrame:
    """Return ``median lower upper`` for each quantity's draws ``(quantity, sample)``."""
    ends = options.interval_probabilities(interval)
    return pd.DataFrame(draw_quantiles(values, ends), columns=INTERVAL)


def beside(rows: pd.DataFrame, columns: pd.DataFrame) -> pd.DataFrame:
    """Return rows of covariates, each repeated equally, and then our own columns.

    A covariate that has the name of one of those gets ``_at``, so that neither hides the other.
    """
    repeated = rows.take(np.arange(len(rows)).repeat(len(columns) // len(rows)))
    renamed = repeated.rename(columns={name: f"{name}_at" for name in columns.columns})
    return renamed.reset_index(drop=True).join(columns.reset_index(drop=True))


def per_draw_table(
    fit: AnyFit, values: np.ndarray, labels: pd.Index | pd.DataFrame
) -> pd.DataFrame:
    """Return draws ``(quantity, sample)`` by ``(chain, draw)``, with a column for each quantity.

    ``labels`` tell the quantities apart. A table of several columns gives a MultiIndex.
    """
    if isinstance(labels, pd.DataFrame):
        labels = labels.set_index(list(labels.columns)).index
    return pd.DataFrame(values.T, index=fit.run.draws.index, columns=labels)


def labelled_samples(values: np.ndarray, index: pd.Index, name: str) -> "xr.DataArray":
    """Return simulated values ``(sample, row)`` labelled with the rows' index."""
    import xarray as xr

    rows = index.to_flat_index().rename("row")
    return xr.DataArray(values, dims=("sample", "row"), coords={"row": rows}, name=name)
