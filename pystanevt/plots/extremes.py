"""Figures of extreme-value fits."""

import pandas as pd
import plotnine as p9

from pystanevt.plots.style import (
    BLUE,
    INK,
    RED,
    colours,
    describe_rows,
    in_full,
    in_order,
    labs,
    panels,
    theme,
)


def densities(table: pd.DataFrame, covariates: list[str], response: str) -> p9.ggplot:
    """Draw a predictive density for each set of covariates."""
    curves = table[["value", "density"]].assign(curve=in_order(describe_rows(table, covariates)))
    return (
        p9.ggplot(curves, p9.aes("value", "density", colour="curve"))
        + p9.geom_line(size=0.8, show_legend=bool(covariates))
        + p9.scale_colour_manual(colours(curves["curve"].nunique()))
        + labs(x=response, y="Predictive density", colour="")
        + theme()
    )


def return_levels(
    curve: pd.DataFrame,
    points: pd.DataFrame,
    covariates: list[str],
    response: str,
    interval: float,
    moved: str,
) -> p9.ggplot:
    """Draw return levels against periods, with the observations at their plotting positions."""
    curve, points = (
        t.assign(panel=in_order(describe_rows(t, covariates))) for t in (curve, points)
    )
    lines = curve.melt(["panel", "period"], ["median", "predictive"], "kind", "height")
    count, lowest = curve["panel"].nunique(), min(curve["median"].min(), points["level"].min())
    # Under a heavy tail, a linear axis would press the observations into one line.
    heavy = lowest > 0 and curve["upper"].max() > 20 * points["level"].median()
    curve = curve.assign(lower=curve["lower"].clip(lower=lowest / 2)) if heavy else curve
    return (
        p9.ggplot(curve, p9.aes("period"))
        + p9.geom_ribbon(p9.aes(ymin="lower", ymax="upper"), fill=BLUE, alpha=0.18)
        + p9.geom_line(p9.aes(y="height", colour="kind", linetype="kind"), lines, size=0.8)
        + p9.geom_point(p9.aes(y="level"), points, colour=INK, size=1.1)
        + p9.scale_x_log10(labels=in_full)
        + (p9.scale_y_log10 if heavy else p9.scale_y_continuous)(labels=in_full)
        + p9.scale_colour_manual([BLUE, RED])
        + labs(x="Return period (years)", y=response, colour="Level", linetype="Level")
        + labs(caption=f"Band: {interval:.0%} credible interval. Points: observations{moved}.")
        + (
            panels(count, height=3.2 if count < 4 else 2.2, scales="fixed")
            if covariates
            else theme()
        )
    )


def by_threshold(table: pd.DataFrame, response: str) -> p9.ggplot:
    """Draw each quantity with its interval against the threshold."""
    peaks = table["peaks"].iloc[[0, -1]]
    return (
        p9.ggplot(table.assign(panel=in_order(table["quantity"])), p9.aes("threshold", "median"))
        + p9.geom_ribbon(p9.aes(ymin="lower", ymax="upper"), fill=BLUE, alpha=0.18)
        + p9.geom_line(colour=BLUE)
        + p9.geom_point(colour=BLUE, size=1.4)
        + labs(x=f"Threshold of {response}", y="")
        + labs(caption="Band: 95% interval. The peaks run from {} to {}.".format(*peaks))
        + panels(table["quantity"].nunique(), height=2.8, scales="free_y")
    )
