"""The likelihoods of the Markov regressions, row by row with SciPy."""

import itertools

import numpy as np
from scipy import linalg, special


def generator(rates, size):
    """Return Q from rates by the places ``(from, to)``."""
    table = np.zeros((size, size))
    for move, rate in rates.items():
        table[move] = rate
    return table - np.diag(table.sum(axis=1))


def visits_log_likelihood(data, rates_of, states, exact=(), sets=None):
    """Return each label's log chance, given those before it. ``rates_of(row)`` gives Q."""
    timed, terms = np.isin(states, exact), []
    for _, series in data.sort_values("years").groupby("id"):
        chances = 1.0 * np.equal(states, series["state"].iloc[0])
        for before, row in itertools.pairwise(series.itertuples()):
            rates = rates_of(before)
            unseen = rates * (~timed | np.eye(len(states), dtype=bool))
            chances = chances @ linalg.expm(unseen * (row.years - before.years))
            if row.state in exact and row.state != before.state:
                chances = chances @ rates.clip(0)
            if isinstance(row.state, str):
                chances = chances * np.isin(states, (sets or {}).get(row.state, [row.state]))
                terms.append(np.log(chances.sum()))
                chances /= chances.sum()
    return np.array(terms)


def chain_log_likelihood(data, log_odds_of):
    """The same for a chain with a row for every step. ``log_odds_of(row)`` gives a K x K table."""
    terms = []
    for _, series in data.sort_values("time").groupby("id"):
        states = np.arange(3)
        chances = 1.0 * (states == series["state"].iloc[0])
        for before, row in itertools.pairwise(series.itertuples()):
            chances = chances @ special.softmax(log_odds_of(before), axis=1)
            if not np.isnan(row.state):
                terms.append(np.log(chances[int(row.state)]))
                chances = 1.0 * (states == row.state)
    return np.array(terms)
