"""Refit a model without some of its rows, and score its predictions of them."""

import warnings
from dataclasses import dataclass, replace
from typing import TYPE_CHECKING, Any

import numpy as np
import pandas as pd

from pystanevt import plots
from pystanevt.checks import folds as cutting
from pystanevt.checks.baselines import baseline_scores
from pystanevt.checks.scores import standard_error
from pystanevt.console import progress_bar, warn
from pystanevt.errors import ConvergenceWarning, ExtrapolationWarning, InputError, MisfitWarning
from pystanevt.inputs import options
from pystanevt.inputs.codes import Missing
from pystanevt.inputs.columns import by_position
from pystanevt.inputs.layout import Layout
from pystanevt.inputs.timeline import neighbours
from pystanevt.model import AnyModel, as_model, read_table
from pystanevt.results.parts import AnyFit

if TYPE_CHECKING:
    from plotnine import ggplot


@dataclass(frozen=True, repr=False, eq=False)
class CrossValidation:
    """The result of `cross_validate`.

    Attributes
    ----------
    scores : pandas.DataFrame
        With the data's index, a row for each forecaster and held-out observation: ``forecaster``,
        ``fold``, ``row`` (its place in the data), ``cluster`` (the rows whose errors may be
        related), ``lpd``, ``crps`` or ``rps``, and in forward chaining the ``horizon``.
    folds : pandas.DataFrame
        By fold: the rows in ``train`` and ``test``, and whether the fit was ``ok``.
    """

    scores: pd.DataFrame
    folds: pd.DataFrame

    def summary(self, *, by_horizon: bool = True) -> pd.DataFrame:
        """Return each forecaster's mean scores, with standard errors that allow for clusters.

        Parameters
        ----------
        by_horizon : bool
            Whether to keep the horizons of forward chaining apart.

        Returns
        -------
        pandas.DataFrame
            By forecaster, and by horizon if there is one: each score and its ``_se``; ``n``; and
            ``model_gain`` with its ``_se``, by how much the model's CRPS or RPS is the lower.
        """
        scores, score = self.scores.reset_index(drop=True), self._score
        own = scores.query("forecaster == 'model'").set_index(["fold", "row"])[score]
        of_model = own.reindex(pd.MultiIndex.from_frame(scores[["fold", "row"]]))
        scores["model_gain"] = scores[score] - of_model.to_numpy()

        def summarise(group: pd.DataFrame) -> pd.Series:
            found: dict[str, float] = {}
            for name in ("lpd", score, "model_gain"):
                with np.errstate(invalid="ignore"):  # an lpd of -inf has no spread
                    error = standard_error(group[name].to_numpy(), group["cluster"].to_numpy())
                found |= {name: group[name].mean(), f"{name}_se": error}
            return pd.Series(found | {"n": len(group)})

        keys = ["forecaster", "horizon"] if by_horizon and "horizon" in scores else ["forecaster"]
        groups = scores.groupby(keys, observed=True)[["lpd", score, "model_gain", "cluster"]]
        return pd.DataFrame(groups.apply(summarise)).astype({"n": int})

    def plot(self) -> "ggplot":
        """Plot `summary`.

        Returns
        -------
        plotnine.ggplot
        """
        return plots.checks.cross_validation(self.summary(), self._score)

    def __repr__(self) -> str:
        table = self.summary().to_string(float_format="{:.4g}".format)
        return f"Cross-validation over {len(self.folds)} folds\n{table}"

    @property
    def _score(self) -> str:
        return "rps" if "rps" in self.scores else "crps"


def cross_validate(
    model: AnyModel,
    data: pd.DataFrame,
    *,
    scheme: str = "kfold",
    folds: int | None = None,
    horizon: int = 1,
    initial: float = 0.5,
    time: str | None = None,
    missing: Missing = None,
    seed: int | None = None,
    progress: bool | None = None,
    **settings: Any,
) -> CrossValidation:
    """Score a model on rows that it has not seen, beside three simple forecasts.

    Each fold is fitted from its training rows alone, so its knots, its scaling and its default
    priors know nothing of the others. The historical and persistence forecasts are learnt for
    each series.

    Parameters
    ----------
    model : Model
        Any model. A threshold model needs a whole, dated record, and is cut between years.
    data : pandas.DataFrame
        As in `Model.fit`.
    scheme : {"kfold", "series", "forward"}
        Hold out random blocks, or for serial data stretches of time; whole series; or the future.
    folds : int, optional
        Their number: by default 10, or one for each series up to 20.
    horizon : int
        Going forward, score each of so many steps after the training rows.
    initial : float
        Going forward, the share of the times that the first fold is fitted to.
    time : str, optional
        For a `GEV`, the column that orders its rows. By default ``year``, if there is one.
    missing, seed, progress, **settings
        As in `Model.fit`.

    Returns
    -------
    CrossValidation

    Examples
    --------
    >>> import pystanevt as pse
    >>> model = pse.GaussianAR1("flow ~ year", time="year")
    >>> result = cross_validate(model, pse.datasets.nile(), scheme="forward", folds=3, seed=1)
    >>> list(result.summary().index.levels[0])
    ['model', 'uniform', 'historical', 'persistence']
    """
    table, rng = read_table(as_model(model), data, missing), options.generator(seed)
    count = None if folds is None else options.whole("folds", folds, 2, 10_000)
    layout = model.layout(by_position(table), time)
    if options.choice("scheme", scheme, ("kfold", "series", "forward")) == "forward":
        share = options.number("initial", initial, 0, 1)
        cuts = cutting.forward(layout, count, options.whole("horizon", horizon), share)
    elif horizon != 1:
        raise InputError('A horizon needs scheme="forward".')
    elif initial != 0.5:
        raise InputError(
            'initial is the share that the first fold sees. It needs scheme="forward".'
        )
    else:
        cuts = (cutting.k_fold if scheme == "kfold" else cutting.by_series)(layout, count, rng)
    model.problem(model.prepare(table))  # bad rows are named by their own labels, at once
    cuts = [fold for fold in cuts if _can_be_scored(layout, fold)]
    model, scores, verdicts = replace(model, **layout.settings), [], []
    with progress_bar(len(cuts), "folds", progress) as bar:
        for number, fold in enumerate(cuts):
            try:
                found, ok = _score_fold(model, layout, fold, int(rng.integers(2**31)), settings)
            except InputError as error:
                raise InputError(f"In fold {number}: {error}") from None
            scores.append(found.assign(fold=number))
            verdicts.append((fold.train.sum(), fold.test.sum(), ok))
            bar.update()
    if not sum(map(len, scores)):
        raise InputError("No held-out row could be scored. Use more folds, or a longer horizon.")
    result = _labelled(pd.concat(scores), layout)
    checks = pd.DataFrame(verdicts, columns=["train", "test", "ok"]).rename_axis("fold")
    if not checks["ok"].all():
        failed = options.listing(checks.index[~checks["ok"]])
        message = f"The fits of folds {failed} failed their checks. Fit the model to see why."
        warn(message, ConvergenceWarning)
    return CrossValidation(result.set_axis(table.index[result["row"]]), checks)


def _can_be_scored(layout: Layout, fold: cutting.Fold) -> bool:
    observed = np.flatnonzero(~np.isnan(layout.y))
    held_out = observed[fold.test[observed]]
    if layout.states:  # a state needs one before it
        before = neighbours(layout.series, np.asarray(layout.times), observed, held_out)[0]
        held_out = held_out[before >= 0]
    return bool(len(held_out))


def _score_fold(
    model: AnyModel, layout: Layout, fold: cutting.Fold, seed: int, settings: dict[str, Any]
) -> tuple[pd.DataFrame, bool]:
    test, stepwise = layout.data[fold.test], bool(layout.states) and fold.ahead is None
    with warnings.catch_warnings():
        warnings.simplefilter("ignore", ConvergenceWarning)
        warnings.simplefilter("ignore", ExtrapolationWarning)
        warnings.simplefilter("ignore", MisfitWarning)  # the scores show what a misfit costs
        fit: AnyFit = model.fit(layout.data[fold.train], seed=seed, progress=False, **settings)
        scores = fit.predictor.forecast(test, stepwise=stepwise).scores().dropna()
    found = {"model": scores}
    if len(scores):
        train = fit.predictor.scored_index().to_numpy()
        found |= baseline_scores(layout, train, scores.index.to_numpy(), stepwise=stepwise)
    table = pd.concat(found, names=["forecaster", "row"]).reset_index()
    if fold.ahead is not None:
        table["horizon"] = fold.ahead[table["row"].to_numpy(int)].astype(int)
    return table, fit.run.diagnostics.ok


def _labelled(scores: pd.DataFrame, layout: Layout) -> pd.DataFrame:
    rows = scores["row"].to_numpy(int)
    serial = layout.series[rows] if layout.series.any() else scores["fold"].to_numpy()
    names = pd.Categorical(scores["forecaster"], ["model", "uniform", "historical", "persistence"])
    clusters = serial if layout.blocks is None else layout.blocks[rows]
    scores = scores.assign(forecaster=names, row=rows, cluster=clusters)
    first = ["forecaster", "fold", "row", "cluster"]
    return scores[first + [name for name in scores if name not in first]]
