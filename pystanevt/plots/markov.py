"""Figures of Markov models."""

from typing import Any

import numpy as np
import pandas as pd
import plotnine as p9

from pystanevt.plots.style import (
    BLUE,
    GREY,
    INK,
    colours,
    describe_rows,
    in_full,
    in_order,
    labs,
    literal,
    panels,
    round_breaks,
    theme,
)

_STATES_WITH_VALUES = 15
_BREAKS = [0, 0.05, 0.25, 0.5, 1]


def heatmap(matrix: pd.DataFrame, allowed: np.ndarray, span: str) -> p9.ggplot:
    """Draw transition matrices, their first rows on top. Impossible moves are blank."""
    size, values = len(allowed), matrix.to_numpy().ravel()
    labels = matrix.index.to_frame(index=False).take(np.arange(len(matrix)).repeat(size))
    cells = pd.DataFrame({"p": values, "text": map(_probability, values), "dark": values > 0.4})
    cells["origin"], cells["to"] = (
        in_order(labels.iloc[:, -1]),
        in_order([*matrix.columns] * len(matrix)),
    )
    cells["panel"], count = _panels(labels.iloc[:, :-1]), len(matrix) // size
    states, side = list(cells["to"].cat.categories), np.clip(2.2 + 0.5 * size, 4, 8)
    across, down = min(count, 2), -(-count // 2)
    figure = (
        p9.ggplot(cells[np.tile(allowed.ravel(), count)], p9.aes("to", "origin"))
        + p9.geom_tile(p9.aes(fill="p"), colour="white", size=0.8)
        # On a scale of square roots, a small probability can be told from none.
        + p9.scale_fill_gradient(
            "#EEF5FA", "#00466E", limits=(0, 1 + 1e-9), trans="sqrt", breaks=_BREAKS
        )
        + p9.scale_x_discrete(limits=states)
        + p9.scale_y_discrete(limits=states[::-1])
        + labs(x=f"To, after {span}", y="From", fill="Probability")
        + theme(
            side * across**0.9 + 1.4,
            side * down**0.9,
            panel_grid_major=p9.element_blank(),
            legend_position="right",
        )
    )
    if count > 1:
        figure += p9.facet_wrap("panel", ncol=across)
    if size > _STATES_WITH_VALUES:
        return figure
    text = p9.geom_text(p9.aes(label="text", colour="dark"), size=8, show_legend=False)
    return figure + text + p9.scale_colour_manual({False: INK, True: "white"})


def _probability(value: float) -> str:
    """Write a probability so that it never rounds to 0 or to 1."""
    if value in (0, 1) or 0.01 <= value <= 0.99:
        return f"{value:.2f}"
    if min(value, 1 - value) < 0.0001:
        return "<0.0001" if value < 0.5 else "1.00" if value > 1 - 1e-12 else ">0.9999"
    return f"{value:.{int(-np.floor(np.log10(min(value, 1 - value))))}f}"


def _plain(values: pd.Series) -> list[Any]:
    return [f"{value:g}" if isinstance(value, float) else value for value in values]


def _panels(settings: pd.DataFrame) -> "pd.Categorical[str]":
    """Return a label for each row's covariates, of those that vary."""
    varying = settings.loc[:, settings.nunique() > 1]
    return in_order(describe_rows(varying, list(varying.columns)))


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


def sequence(
    table: pd.DataFrame, time: str, state: str, series: str | None, *, timed: bool
) -> p9.ggplot:
    """Draw the states over time. Moves across a gap are dotted, and ``timed`` ones are steps."""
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
        + labs(x=time, y=state, caption="Dotted lines cross times at which the state is not known.")
        + theme(8, 1.3 + 1.5 * count**0.8)
    )
    for part, colour, line in (
        (links["gap"] == 1, BLUE, "solid"),
        (links["gap"] > 1, GREY, "dotted"),
    ):
        if part.any() and timed:
            figure += p9.geom_step(colour=colour, size=0.4)
        elif part.any():
            ends = p9.aes(xend="since", yend="before")
            figure += p9.geom_segment(ends, links[part], colour=colour, linetype=line, size=0.4)
    figure += p9.geom_point(colour=BLUE, size=1.1)
    return figure + p9.facet_wrap("panel", ncol=1 if count < 4 else 2) if series else figure


def occupancy(
    table: pd.DataFrame, state: str, step: float, unit: str, interval: float
) -> p9.ggplot:
    """Draw each state's probability over time, with its interval."""
    labels, curves = table.index.to_frame(index=False), table.reset_index(drop=True)
    curves = curves.assign(state=in_order(labels.iloc[:, -1]), step=labels.iloc[:, -2] * step)
    curves["panel"] = _panels(labels.iloc[:, :-2])
    count = curves["panel"].nunique()
    palette = colours(curves["state"].nunique())
    return (
        p9.ggplot(curves, p9.aes("step", fill="state"))
        + p9.geom_ribbon(p9.aes(ymin="lower", ymax="upper"), alpha=0.18)
        + p9.geom_line(p9.aes(y="mean", colour="state"), size=0.8)
        + p9.scale_colour_manual(palette)
        + p9.scale_fill_manual(palette)
        + p9.scale_x_continuous(breaks=round_breaks)
        + labs(x=unit, y="Probability")
        + labs(colour=state, fill=state, caption=f"Bands: {interval:.0%} credible intervals.")
        + (panels(count, height=3, scales="fixed") if count > 1 else theme())
    )


def prevalence(
    table: pd.DataFrame, by: str | None, state: str | None, unit: str, interval: float
) -> p9.ggplot:
    """Draw observed shares over expected ones: a panel for each ``state``, or else the survival."""
    labels, curves = table.index.to_frame(index=False), table.reset_index(drop=True)
    curves["time"] = labels.iloc[:, int(bool(by))]
    curves["group"] = in_order(_plain(labels.iloc[:, 0]) if by else [""] * len(curves))
    if state:
        curves["panel"] = in_order(f"{state} " + labels.iloc[:, -1].astype(str))
    palette, seen = colours(curves["group"].nunique()), curves.dropna()
    observed = "Points: observed" if state else "Points: Kaplan-Meier"
    caption = f"{observed}. Lines: the model, with {interval:.0%} credible intervals."
    return (
        p9.ggplot(curves, p9.aes("time", fill="group"))
        + p9.geom_ribbon(p9.aes(ymin="lower", ymax="upper"), alpha=0.2, show_legend=bool(by))
        + p9.geom_line(p9.aes(y="expected", colour="group"), size=0.7, show_legend=bool(by))
        + p9.geom_point(p9.aes(y="observed", colour="group"), seen, size=0.9, show_legend=False)
        + p9.scale_colour_manual(palette)
        + p9.scale_fill_manual(palette)
        + p9.scale_x_continuous(breaks=round_breaks)
        + p9.expand_limits(y=0)
        + labs(x=unit, y="Share of the series" if state else "Survival", caption=caption)
        + labs(colour=by or "", fill=by or "")
        + (panels(curves["panel"].nunique(), height=2.2, scales="free_y") if state else theme())
    )


def forest(table: pd.DataFrame, name: str, interval: float) -> p9.ggplot:
    """Draw ratios with their intervals on a log scale, in a panel for each term."""
    rows = table.assign(term=in_order(table["term"]))
    moves = in_order(table["moves"])
    rows["moves"] = moves.reorder_categories(moves.categories[::-1])
    terms, most = rows["term"].nunique(), rows["term"].value_counts().max()
    lines = 1 + table["moves"].str.count("\n").max()
    return (
        p9.ggplot(rows, p9.aes("median", "moves"))
        + p9.geom_vline(xintercept=1, colour=GREY, size=0.5)
        + p9.geom_segment(p9.aes(x="lower", xend="upper", yend="moves"), colour=BLUE, size=0.8)
        + p9.geom_point(colour=BLUE, size=2)
        + p9.scale_x_log10(labels=in_full)
        + p9.facet_wrap("term", ncol=1, scales="free")
        + labs(x=name, y="Move", caption=f"Medians, with {interval:.0%} credible intervals.")
        + theme(
            6.5,
            min(0.9 + terms * (0.75 + most * (0.08 + 0.16 * lines)), 24),
            panel_spacing_y=0.1 / max(terms, 2),
        )
    )
