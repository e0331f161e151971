"""A fit as ArviZ holds one."""

from collections.abc import Iterator, Mapping
from typing import TYPE_CHECKING

import numpy as np

from pystanevt.chunks import check_size, chunks
from pystanevt.results.parts import AnyFit

if TYPE_CHECKING:
    import xarray as xr


def to_arviz(fit: AnyFit) -> "xr.DataTree":
    """Return the fit as an ArviZ DataTree.

    Returns
    -------
    xarray.DataTree
        Groups ``posterior``, ``sample_stats``, ``log_likelihood`` and ``observed_data``.
    """
    import xarray as xr

    observed, run = fit.predictor.observed(), fit.run
    advice = "Fit with fewer draws, or use draws()."
    check_size("The pointwise log likelihood", len(observed) * run.draws.size, advice)
    pointwise = np.empty((len(observed), *run.draws.shape))
    for places, values in log_likelihood_parts(fit, np.arange(len(observed))):
        pointwise[places] = values.reshape(-1, *run.draws.shape)
    attrs = {name: str(value) for name, value in run.provenance.items()}

    def group(arrays: Mapping[str, np.ndarray], *dims: str, copy: bool = True) -> xr.Dataset:
        # A slash would be read as a path in the tree.
        variables = {
            name.replace("/", "\N{DIVISION SLASH}"): (dims, values.copy() if copy else values)
            for name, values in arrays.items()
        }
        dataset = xr.Dataset(variables, attrs=attrs)
        return dataset.assign_coords({dim: np.arange(n) for dim, n in dataset.sizes.items()})

    response, by_draw = str(observed.name), ("chain", "draw")
    log_likelihood = {response: np.moveaxis(pointwise, 0, -1)}
    groups = {
        "posterior": group(run.draws.parameters, *by_draw),
        "sample_stats": group(run.statistics or {"diverging": run.diverging}, *by_draw),
        "log_likelihood": group(log_likelihood, *by_draw, "row", copy=False),
        "observed_data": group({response: observed.to_numpy()}, "row"),
    }
    return xr.DataTree.from_dict(groups)


def log_likelihood_parts(fit: AnyFit, terms: np.ndarray) -> Iterator[tuple[slice, np.ndarray]]:
    """Yield the log likelihood ``(term, sample)`` of a few terms at a time, with their places."""
    for part in chunks(len(terms), fit.run.draws.size, 200_000):
        yield part, fit.predictor.log_likelihood(terms[part])
