"""Figures of Markov chains."""

import numpy as np
import pandas as pd
import plotnine as p9

from pystanevt.plots.style import (
    BLUE,
    GREY,
    INK,
    colours,
    in_order,
    labs,
    literal,
    round_breaks,
    theme,
)

_STATES_WITH_VALUES = 15


def heatmap(matrix: pd.DataFrame, allowed: np.ndarray, steps: int) -> p9.ggplot:
    """Draw a transition matrix, its first row on top. Forbidden cells are blank."""
    cells = pd.DataFrame({"p": matrix.stack()}).reset_index()
    cells = cells.assign(origin=in_order(cells["from"]), to=in_order(cells["to"]))
    cells = cells.assign(text=cells["p"].map("{:.2f}".format), dark=cells["p"] > 0.55)
    states, side = list(cells["to"].cat.categories), np.clip(2.2 + 0.42 * len(matrix), 4, 8)
    figure = (
        p9.ggplot(cells[allowed.ravel()], p9.aes("to", "origin"))
        + p9.geom_tile(p9.aes(fill="p"), colour="white", size=0.8)
        + p9.scale_fill_gradient("#EEF5FA", "#00466E", limits=(0, 1 + 1e-9))
        + p9.scale_x_discrete(limits=states)
        + p9.scale_y_discrete(limits=states[::-1])
        + labs(x="To" if steps == 1 else f"To, {steps} steps later", y="From", fill="Probability")
        + theme(side + 1.4, side, panel_grid_major=p9.element_blank(), legend_position="right")
    )
    if len(matrix) > _STATES_WITH_VALUES:
        return figure
    values = p9.geom_text(p9.aes(label="text", colour="dark"), size=8, show_legend=False)
    return figure + values + p9.scale_colour_manual({False: INK, True: "white"})


def histograms(table: pd.DataFrame) -> p9.ggplot:
    """Draw a histogram for each cell, laid out as the matrix."""
    bars = table.assign(
        origin=in_order("from " + table["from"].astype(str)),
        to=in_order("to " + table["to"].astype(str)),
    )
    side = np.clip(1.5 + 1.1 * table["to"].nunique(), 4.5, 11)
    return (
        p9.ggplot(bars, p9.aes(xmin="lower", xmax="upper", ymin=0, ymax="share"))
        + p9.geom_rect(fill=BLUE)
        + p9.facet_grid("origin", "to", scales="free_y")
        + p9.scale_x_continuous(breaks=[0, 0.5, 1], labels=["0", "0.5", "1"])
        + p9.scale_y_continuous(breaks=[])
        + labs(x="Transition probability", y="Share of draws")
        + theme(side + 0.5, side * 0.8, panel_spacing=0.015)
    )


def sequence(table: pd.DataFrame, time: str, state: str, series: str | None) -> p9.ggplot:
    """Draw the states over time. Moves across a gap are dotted."""
    states = table["state"].cat.categories
    seen = table.dropna().sort_values(["series", "time"]).reset_index(drop=True)
    seen = seen.assign(
        level=seen["state"].cat.codes, panel=in_order(f"{series} " + seen["series"].astype(str))
    )
    links = seen.assign(since=seen["time"].shift(), before=seen["level"].shift()).query("gap > 0")
    count = seen["panel"].nunique()
    figure = (
        p9.ggplot(seen, p9.aes("time", "level"))
        + p9.scale_y_continuous(
            breaks=range(len(states)),
            labels=[literal(s) for s in states],
            limits=(-0.2, len(states) - 0.8),
        )
        + labs(x=time, y=state, caption="Dotted lines cross missed steps.")
        + theme(8, 1.3 + 1.5 * count**0.8)
    )
    for part, colour, line in (
        (links["gap"] == 1, BLUE, "solid"),
        (links["gap"] > 1, GREY, "dotted"),
    ):
        if part.any():
            ends = p9.aes(xend="since", yend="before")
            figure += p9.geom_segment(ends, links[part], colour=colour, linetype=line, size=0.4)
    figure += p9.geom_point(colour=BLUE, size=1.1)
    return figure + p9.facet_wrap("panel", ncol=1 if count < 4 else 2) if series else figure


def occupancy(
    table: pd.DataFrame, state: str, step: float, unit: str, interval: float
) -> p9.ggplot:
    """Draw each state's probability over time, with its interval."""
    curves = table.reset_index()
    curves = curves.assign(state=in_order(curves["state"]), step=curves["step"] * step)
    palette = colours(curves["state"].nunique())
    return (
        p9.ggplot(curves, p9.aes("step", fill="state"))
        + p9.geom_ribbon(p9.aes(ymin="lower", ymax="upper"), alpha=0.18)
        + p9.geom_line(p9.aes(y="mean", colour="state"), size=0.8)
        + p9.scale_colour_manual(palette)
        + p9.scale_fill_manual(palette)
        + p9.scale_x_continuous(breaks=round_breaks)
        + labs(x=f"Time ahead, in {unit}", y="Probability")
        + labs(colour=state, fill=state, caption=f"Bands: {interval:.0%} credible intervals.")
        + theme()
    )
