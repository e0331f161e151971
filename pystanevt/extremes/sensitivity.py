"""How much a design value leans on the shape's prior and on the record event."""

from collections.abc import Mapping
from dataclasses import replace
from typing import Any

import numpy as np
import pandas as pd

from pystanevt.extremes.evidence import Reading
from pystanevt.extremes.levels import ReturnLevels
from pystanevt.extremes.posterior import ExtremesPosterior
from pystanevt.inputs import options
from pystanevt.priors import Beta, Fixed, Normal, Prior

SHAPE_PRIORS = {
    "wide shape prior": Normal(0, 2),
    "narrow shape prior": Normal(0, 0.15),
    "flood shape prior": Beta(9, 6, -0.5, 0.5),
    "Gumbel": Fixed(0),
}


class Sensitivity(ReturnLevels):
    """The part of an extreme-value fit that refits it under other assumptions."""

    def sensitivity(
        self,
        period: float = 100,
        *,
        at: Any = None,
        shape_priors: Mapping[str, Prior] | None = None,
        interval: float = 0.95,
    ) -> pd.DataFrame:
        """Refit under other priors for the shape, and without the record event.

        Parameters
        ----------
        period : float
            The return period of the design value, in years.
        at, interval
            As in `return_level`.
        shape_priors : dict, optional
            Priors by name. By default Normal(0, 2), Normal(0, 0.15), the prior of Martins and
            Stedinger for floods, and a Gumbel; none where a joint prior covers the shape.

        Returns
        -------
        pandas.DataFrame
            By case: the columns of `return_level`; ``change``, in the predictive level from that
            of this fit; the median ``shape``; and ``ok``, whether the refit passed its checks.
        """
        period, model, reading = options.number("period", period, 1), self.model, self._reading
        own = self.return_level(period, at=at, interval=interval)
        if shape_priors is None:
            shape_priors = (
                {} if "shape" in model._stated and "shape" not in model.prior else SHAPE_PRIORS
            )
        cases = {
            name: (replace(model, prior={**model.prior, "shape": prior}), reading)
            for name, prior in shape_priors.items()
        }
        cases["without the record event"] = model, self._without_record()
        fits = {"as fitted": self} | {
            name: self._refit(other, ExtremesPosterior(other, rows, prior_only=False), "importance")
            for name, (other, rows) in cases.items()
        }
        tables = {
            name: fit.return_level(period, at=at, interval=interval).assign(
                change=lambda table: table["predictive"] - own["predictive"],
                shape=np.median(fit._flat("shape")),
                ok=fit.diagnostics.ok,
            )
            for name, fit in fits.items()
        }
        return pd.concat(tables, names=["case"]).droplevel(1)

    def _without_record(self) -> Reading:
        reading = self._reading
        numbered = replace(reading, data=reading.data.reset_index(drop=True))
        events = self.model._evidence(numbered).events
        others = (
            numbered.data.index != events.frame.index[np.argmax(self.model._sign * events.values)]
        )
        units = {"units": reading.kept["units"][others]} if "units" in reading.kept else {}
        return replace(reading, data=reading.data[others], kept=reading.kept | units)
