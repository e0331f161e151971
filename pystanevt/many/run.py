"""Fit one model to every series."""

import os
from collections import Counter
from typing import Any

import pandas as pd

from pystanevt.console import warn
from pystanevt.errors import ConvergenceWarning, InputError, MisfitWarning
from pystanevt.inference.sampling import Settings
from pystanevt.inputs import options
from pystanevt.inputs.codes import Missing
from pystanevt.many.batches import run_job
from pystanevt.many.checkpoint import Checkpoint
from pystanevt.many.coding import mark_other_references
from pystanevt.many.job import Job
from pystanevt.many.results import ManyFits, diagnostics_table, wanted_levels
from pystanevt.many.sources import source_of
from pystanevt.many.workers import Workers
from pystanevt.model import AnyModel, as_model

_NUMBERS_KEPT = 60_000_000
# Starting a process costs as much as fitting this many series by importance sampling.
_SERIES_FOR_A_PROCESS = 100


def fit_many(
    model: AnyModel,
    data: Any,
    *,
    by: Any,
    missing: Missing = None,
    seed: int | None = None,
    workers: int | None = None,
    client: Any = None,
    periods: Any = None,
    at: Any = None,
    checkpoint: str | os.PathLike[str] | None = None,
    chains: int = 4,
    draws: int = 1000,
    method: str = "auto",
    progress: bool | None = None,
    **settings: Any,
) -> ManyFits:
    """Fit a model to each station or grid cell on its own.

    A bad series gets a status and a reason, and the others go on. The numbers do not depend on
    the workers, the chunks or the order of the series.

    Parameters
    ----------
    model : Model
        Any model.
    data : table, xarray.DataArray or xarray.Dataset
        A long table; or an array, in memory or chunked, whose covariates are coordinates or
        variables along its time.
    by : str or list of str
        The columns, or the dimensions, that tell the series apart.
    seed : int, optional
        With a series' label, it decides that series' own seed.
    workers : int, optional
        The number of local processes. By default, one for each core if the job is large enough.
    client : dask.distributed.Client, optional
        Run on this cluster instead. Its workers need pystanevt.
    periods, at : optional
        Return levels to work out on the way, as in `ExtremesFit.return_level`. A large run cannot
        keep its draws, so asking for others later fits its series again.
    checkpoint : str or path, optional
        A folder in which finished series are saved. The same call goes on from there.
    missing, chains, draws, method, progress, **settings
        As in `Model.fit`, but ``"auto"`` tries checked importance sampling before NUTS.

    Returns
    -------
    ManyFits

    Raises
    ------
    InputError
        If no series at all can be fitted.

    Warns
    -----
    ConvergenceWarning
        If some series were refused, failed, or failed their checks of convergence.
    MisfitWarning
        If the only trouble is that the model does not suit some series.

    Examples
    --------
    >>> import pystanevt as pse
    >>> daily = pse.datasets.phoenix()
    >>> keys = [daily["date"].dt.month.rename("month"), daily["date"].dt.year.rename("year")]
    >>> many = fit_many(pse.GEV("tmax ~ year"), daily.groupby(keys).max(), by="month", seed=1)
    >>> many.diagnostics["status"].to_dict()
    {7: 'ok', 8: 'ok'}
    """
    from loky import cpu_count

    options.choice("method", method, as_model(model).methods)
    method = "importance" if method == "auto" and "importance" in model.methods else method
    source = source_of(data, by, model, missing)
    saved = None if checkpoint is None else Checkpoint(checkpoint)
    if seed is None and saved and saved.saved:
        seed = saved.saved.get("seed")
    levels = (
        None if periods is None and at is None else wanted_levels(model, source, periods, at, 0.95)
    )
    checked = Settings.read(seed, chains, draws, method, False, settings)
    job = Job(model, checked, levels, room=_NUMBERS_KEPT // len(source.labels))
    if client is not None:
        if workers is not None or not hasattr(client, "get_executor"):
            raise InputError(
                "client must be a dask.distributed.Client, and takes the place of workers."
            )
        workers = max(1, sum(client.nthreads().values()))
    elif workers is None:
        worth = len(source.labels) // (_SERIES_FOR_A_PROCESS if method == "importance" else 10)
        workers = max(1, min(cpu_count(), worth))
    pool = Workers(options.whole("workers", workers, 1, 10_000), client)
    outcomes = run_job(job, source, pool, saved, progress)
    _judge(diagnostics_table(outcomes, source), sum(o.record.get("draws ok", 0) for o in outcomes))
    mark_other_references([outcome.record for outcome in outcomes])
    return ManyFits(job, source, pool, outcomes, progress)


def _judge(table: pd.DataFrame, sound: int) -> None:
    """Warn of the series in trouble. The draws of so many are ``sound``, whatever their misfits."""
    counts = Counter(table["status"])
    troubled = table[~table["status"].isin(["ok", "masked"])]
    if not counts["ok"] + counts["doubtful"]:
        raise InputError(
            f"No series could be fitted. {next(iter(troubled['reason']), 'All are masked.')}"
        )
    if len(troubled):
        kinds = ", ".join(
            f"{count:,} {status}" for status, count in Counter(troubled["status"]).items()
        )
        warn(
            f"Of {len(table):,} series: {kinds}. See .diagnostics; for "
            f"{troubled.index[:1].tolist()[0]!r}: {troubled['reason'].iloc[0]}",
            MisfitWarning if sound + counts["masked"] == len(table) else ConvergenceWarning,
        )
