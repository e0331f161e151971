"""Figures of many series."""

import numpy as np
import pandas as pd
import plotnine as p9

from pystanevt.plots.style import BLUE, colours, in_order, labs, panels, round_breaks, theme


def map_of(table: pd.DataFrame, x: str, y: str, title: str) -> p9.ggplot:
    """Draw a value at each place."""
    table = table.dropna(subset=["median"])
    table, numeric = (
        table.assign(panel=in_order(table["panel"])),
        table["median"].dtype.kind in "fiu",
    )
    count = table["panel"].nunique()
    if numeric:
        scale = p9.scale_fill_cmap("viridis")
    else:
        table = table.assign(median=in_order(table["median"].replace("", "none")))
        scale = p9.scale_fill_manual(colours(table["median"].nunique()))
    cells = table["x"].nunique() * table["y"].nunique()
    gridded = (
        cells <= 4 * len(table) / count and min(table["x"].nunique(), table["y"].nunique()) > 1
    )
    marks = (
        p9.geom_tile()
        if gridded
        else p9.geom_point(
            size=np.clip(40 / np.sqrt(len(table) / count), 1, 4), colour="white", stroke=0.3
        )
    )
    layout = (
        panels(count, height=3, scales="fixed") if table["panel"].iloc[0] else [theme(6.4, 4.6)]
    )
    if table["x"].dtype.kind in "fiu":
        layout.append(p9.scale_x_continuous(breaks=round_breaks))
    if x.lower().startswith("lon") and y.lower().startswith("lat"):
        layout.append(p9.coord_fixed(1 / max(np.cos(np.radians(table["y"].mean())), 0.2)))
    return (
        p9.ggplot(table, p9.aes("x", "y", fill="median"))
        + marks
        + scale
        + labs(x=x, y=y, fill=title)
        + layout
        + p9.theme(legend_position="right")
    )


def intervals(table: pd.DataFrame, title: str) -> p9.ggplot:
    """Draw each series' median and interval, the largest on top."""
    table = table.assign(panel=in_order(table["panel"])).sort_values(
        ["panel", "median"], ignore_index=True
    )
    table = table.assign(series=in_order(table["series"]))
    figure = (
        p9.ggplot(table, p9.aes("median", "series"))
        + p9.geom_segment(p9.aes(x="lower", xend="upper", yend="series"), colour=BLUE, alpha=0.6)
        + p9.geom_point(colour=BLUE, size=1.3)
        + labs(x=f"{title}: median and credible interval", y="")
        + theme(7, 1.4 + 0.13 * table["series"].nunique(), axis_text_y=p9.element_text(size=7))
    )
    return (
        figure + p9.facet_wrap("panel", nrow=1, scales="free_x")
        if table["panel"].iloc[0]
        else figure
    )
