"""Figures that check a model against its data."""

import pandas as pd
import plotnine as p9

from pystanevt.plots.style import BLUE, INK, labs, theme


def qq(table: pd.DataFrame, law: str, interval: float) -> p9.ggplot:
    """Draw ordered residuals against their expected values, inside an envelope."""
    return (
        p9.ggplot(table.reset_index(drop=True), p9.aes("expected"))
        + p9.geom_ribbon(p9.aes(ymin="lower", ymax="upper"), fill=BLUE, alpha=0.18)
        + p9.geom_line(p9.aes(y="expected"), colour=BLUE)
        + p9.geom_point(p9.aes(y="residual"), colour=INK, size=1.2)
        + labs(x=f"Standard {law} quantile", y="Residual")
        + labs(
            caption=f"If the model is right, each point has a {interval:.0%} chance of the band."
        )
        + theme(5.2, 4.6)
    )
