"""Figures that check a model against its data."""

import pandas as pd
import plotnine as p9

from pystanevt.plots.style import BLUE, GREY, INK, PALETTE, in_order, labs, theme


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


def prior_influence(table: pd.DataFrame) -> p9.ggplot:
    """Draw each parameter's distance from its prior against its shrinkage."""
    points = table.assign(name=in_order(table.index)).reset_index(drop=True)
    figure = (
        p9.ggplot(points, p9.aes("shrinkage", "distance"))
        + p9.geom_hline(yintercept=2, colour=GREY, linetype="dashed")
        + p9.expand_limits(x=(0, 1), y=(0, 2))
        + labs(x="Shrinkage: 1 - posterior variance / prior variance", colour="")
        + labs(y="Distance from the prior mean, in prior sds")
        + labs(
            caption="Left: the data said little. Above the line: the data and the prior disagree."
        )
        + theme()
    )
    if len(points) > len(PALETTE):
        return figure + p9.geom_point(colour=BLUE, size=2, alpha=0.7)
    coloured = p9.geom_point(p9.aes(colour="name"), size=3, alpha=0.8)
    return figure + coloured + p9.scale_colour_manual(PALETTE)


def coverage(table: pd.DataFrame) -> p9.ggplot:
    """Draw the share of true values covered against the width of the interval."""
    return (
        p9.ggplot(table, p9.aes("interval"))
        + p9.geom_ribbon(p9.aes(ymin="lower", ymax="upper"), fill=BLUE, alpha=0.18)
        + p9.geom_line(p9.aes(y="interval"), colour=BLUE)
        + p9.geom_point(p9.aes(y="coverage"), colour=INK)
        + labs(x="Probability of the central interval", y="Share of true values inside")
        + labs(caption="Band: 95% of outcomes, if the parameters were independent.")
        + theme(5.2, 4.6)
    )
