"""Figures of the draws of any fit."""

import itertools

import numpy as np
import pandas as pd
import plotnine as p9

from pystanevt.plots.style import BLUE, GREY, RED, colours, in_order, labs, panels, theme

_POINTS_IN_PAIRS = 1500


def trace(draws: pd.DataFrame) -> p9.ggplot:
    """Draw each chain's course, a panel for each parameter."""
    long = draws.rename_axis(columns="parameter").melt(ignore_index=False).reset_index()
    long = long.assign(panel=in_order(long["parameter"]), chain=in_order(long["chain"]))
    return (
        p9.ggplot(long, p9.aes("draw", "value", colour="chain"))
        + p9.geom_path(size=0.25, alpha=0.7)
        + p9.scale_colour_manual(colours(long["chain"].nunique()))
        + p9.guides(colour=p9.guide_legend(override_aes={"size": 1.5, "alpha": 1}))
        + labs(x="Draw", y="", colour="Chain")
        + panels(draws.shape[1], scales="free_y")
    )


def densities(table: pd.DataFrame) -> p9.ggplot:
    """Draw a density for each parameter."""
    return (
        p9.ggplot(table.assign(panel=in_order(table["parameter"])), p9.aes("value", "density"))
        + p9.geom_area(fill=BLUE, alpha=0.25, position="identity")
        + p9.geom_line(colour=BLUE)
        + labs(x="", y="Density")
        + panels(table["parameter"].nunique())
    )


def intervals(summary: pd.DataFrame, *, one_scale: bool) -> p9.ggplot:
    """Draw medians and intervals by parameter, with any ``truth``, and by ``source`` if given.

    Unless the parameters share ``one_scale``, each has its own axis.
    """
    table = summary.reset_index().rename(columns={"q2.5": "lower", "q97.5": "upper"})
    names = in_order(table["parameter"])
    sources = in_order(table.get("source", ["posterior"] * len(table)))
    count, several = len(names.categories), len(sources.categories) > 1
    height = -0.36 * (sources.codes - sources.codes.mean()) - one_scale * names.codes
    table = table.assign(panel=names, source=sources, y=height)
    figure = (
        p9.ggplot(table, p9.aes(y="y", yend="y", colour="source"))
        + p9.geom_segment(p9.aes(x="lower", xend="upper"), size=0.7, show_legend=False)
        + p9.geom_segment(p9.aes(x="q25", xend="q75"), size=2.2, show_legend=several)
        + p9.geom_point(p9.aes(x="q50"), fill="white", size=2.4, show_legend=False)
        + p9.scale_colour_manual({"posterior": BLUE, "prior": GREY})
        + labs(x="Median, with 50% and 95% intervals", y="", colour="")
    )
    if "truth" in table:
        figure += p9.geom_point(p9.aes(x="truth"), colour=RED, shape="D", size=2)
        figure += labs(caption="Diamonds are the true values.")
    if one_scale:
        axis = p9.scale_y_continuous(breaks=list(-np.arange(count)), labels=list(names.categories))
        return figure + axis + theme(7, 1.4 + 0.22 * count)
    axis = p9.scale_y_continuous(breaks=[], limits=(-0.5, 0.5))
    return figure + axis + panels(count, height=0.85, scales="free_x")


def pairs(draws: pd.DataFrame, diverging: np.ndarray) -> p9.ggplot:
    """Draw each parameter against each later one, with divergent draws in red."""
    kept = diverging | (np.arange(len(draws)) % -(-len(draws) // _POINTS_IN_PAIRS) == 0)
    shown = draws[kept].reset_index(drop=True)
    long = pd.concat(
        pd.DataFrame({"across": a, "down": b, "x": shown[a], "y": shown[b], "bad": diverging[kept]})
        for a, b in itertools.combinations(draws, 2)
    ).reset_index(drop=True)
    long = long.assign(across=in_order(long["across"]), down=in_order(long["down"]))
    side = max(4.5, 1 + 1.7 * (draws.shape[1] - 1))
    figure = (
        p9.ggplot(long, p9.aes("x", "y"))
        + p9.geom_point(colour="none", fill=BLUE, size=1.1, alpha=0.3)
        + p9.facet_grid("down", "across", scales="free")
        + labs(x="", y="", caption="Divergent draws are red." if diverging.any() else "")
        + theme(side + 0.5, side, panel_spacing=0.02)
    )
    return figure + p9.geom_point(data=long[long["bad"]], colour=RED) if diverging.any() else figure
