"""Figures of convergence."""

import numpy as np
import pandas as pd
import plotnine as p9

from pystanevt.plots.style import (
    BLUE,
    GREY,
    INK,
    ORANGE,
    RED,
    colours,
    in_order,
    labs,
    panels,
    theme,
)


def _by_chain(table: pd.DataFrame, x: str, y: str) -> p9.ggplot:
    """Start a figure with a panel for each parameter and a colour for each chain."""
    long = table.reset_index()
    long = long.assign(panel=in_order(long["parameter"]), chain=in_order(long["chain"]))
    return (
        p9.ggplot(long, p9.aes(x, y, colour="chain"))
        + p9.scale_colour_manual(colours(long["chain"].nunique()))
        + labs(colour="Chain")
        + panels(long["panel"].nunique(), scales="fixed")
    )


def gelman_rubin(table: pd.DataFrame) -> p9.ggplot:
    """Draw the scale reduction and its upper limit as the chains grow."""
    long = table.reset_index().melt(["draws", "parameter"], var_name="line")
    return (
        p9.ggplot(
            long.assign(panel=in_order(long["parameter"])),
            p9.aes("draws", "value", linetype="line"),
        )
        + p9.geom_hline(yintercept=1, colour=GREY)
        + p9.geom_line(colour=BLUE)
        + p9.scale_linetype_manual(["solid", "dashed"], labels=["estimate", "97.5% limit"])
        + labs(x="Draws in each chain", y="Potential scale reduction", linetype="")
        + panels(long["parameter"].nunique(), scales="fixed")
    )


def autocorrelation(table: pd.DataFrame) -> p9.ggplot:
    """Draw each chain's autocorrelation against the lag."""
    figure = _by_chain(table.melt(ignore_index=False), "lag", "value")
    return (
        figure
        + p9.geom_hline(yintercept=0, colour=GREY)
        + p9.geom_line()
        + labs(x="Lag", y="Autocorrelation")
    )


def geweke(table: pd.DataFrame) -> p9.ggplot:
    """Draw Geweke's z against the draws discarded."""
    return (
        _by_chain(table.dropna(), "discarded", "z")
        + p9.geom_hline(yintercept=[-1.96, 1.96], colour=GREY, linetype="dashed")
        + p9.geom_point(size=1.1)
        + labs(
            x="Draws discarded",
            y="Geweke's z",
            caption="About 95% of the points should lie between the lines.",
        )
    )


def ranks(table: pd.DataFrame, draws: int) -> p9.ggplot:
    """Draw each chain's share of the draws in each band of ranks."""
    even = table["share"].mean()
    lines = even + np.array([-1.96, 1.96]) * np.sqrt(even * (1 - even) / draws)
    return (
        _by_chain(table, "rank", "share")
        + p9.geom_hline(yintercept=list(lines), colour=GREY, linetype="dashed")
        + p9.geom_step(direction="mid")
        + p9.expand_limits(y=0)
        + labs(
            x="Rank among all draws",
            y="Share of the chain",
            caption="Independent draws would mostly keep between the lines.",
        )
    )


def cross_correlation(table: pd.DataFrame) -> p9.ggplot:
    """Draw the correlations as a heatmap."""
    cells = pd.DataFrame({"r": table.stack()}).rename_axis(["down", "across"]).reset_index()
    cells = cells.assign(
        down=in_order(cells["down"]),
        across=in_order(cells["across"]),
        text=cells["r"].map("{:.2f}".format),
    )
    side = np.clip(3 + 0.3 * len(table), 4.2, 9)
    figure = (
        p9.ggplot(cells, p9.aes("across", "down"))
        + p9.geom_tile(p9.aes(fill="r"), colour="white")
        + p9.scale_fill_gradient2(RED, "#F7F7F7", "#56B4E9", limits=(-1.001, 1.001))
        + p9.scale_y_discrete(limits=list(cells["down"].cat.categories[::-1]))
        + labs(x="", y="", fill="Correlation")
        + theme(
            side + 1.8,
            side,
            legend_position="right",
            axis_text_x=p9.element_text(rotation=40, ha="right"),
            panel_grid_major=p9.element_blank(),
        )
    )
    return (
        figure + p9.geom_text(p9.aes(label="text"), size=8, colour=INK)
        if len(table) <= 12
        else figure
    )


def tree_depths(table: pd.DataFrame, limit: int) -> p9.ggplot:
    """Draw how often each chain reached each depth."""
    long = table.melt(ignore_index=False).reset_index()
    return (
        p9.ggplot(
            long.assign(depth=in_order(long["depth"]), chain=in_order(long["chain"])),
            p9.aes("depth", "value", fill="chain"),
        )
        + p9.geom_col(position="dodge")
        + p9.scale_fill_manual(colours(len(table)))
        + labs(x="Tree depth", y="Draws", fill="Chain", caption=f"The limit was {limit}.")
        + theme(6, 3.6)
    )


def energy(curves: pd.DataFrame, bfmi: float) -> p9.ggplot:
    """Draw the densities of the energy and of its changes."""
    return (
        p9.ggplot(
            curves.reset_index(drop=True).assign(of=in_order(curves["of"])),
            p9.aes("value", "density", fill="of"),
        )
        + p9.geom_area(alpha=0.4, position="identity")
        + p9.scale_fill_manual([BLUE, ORANGE])
        + labs(
            x="Centred energy",
            y="Density",
            fill="",
            caption=f"The least BFMI is {bfmi:.2f}; under 0.3 is a bad sign.",
        )
        + theme(6, 3.6)
    )
