"""Which moves share a coefficient: the argument ``effects``."""

from collections.abc import Iterable, Mapping, Sequence
from typing import Any

import numpy as np

from pystanevt.errors import InputError
from pystanevt.formula.terms import Formula
from pystanevt.inputs import options
from pystanevt.inputs.columns import label_text
from pystanevt.markov.data.settings import place_of

Move = tuple[Any, Any]
Tie = str | tuple[tuple[Move, ...], ...]
Ties = str | tuple[tuple[str, Tie], ...]

_KINDS = ("each", "ordered")
_EXAMPLE = "{'arm': [[(1, 2), (2, 3)], [(2, 1), (3, 2)]]}"


def own_moves(name: str, moves: Any, states: Sequence[Any]) -> tuple[Move, ...]:
    """Return pairs of states under the states' own labels."""
    listed: list[Any] = list(moves) if isinstance(moves, Iterable) else [None]
    if not all(map(_is_move, listed)):
        raise InputError(f'{name} must list pairs of states, like [("ill", "well")].')
    places = [(place_of(origin, states), place_of(to, states)) for origin, to in listed]
    ordered = sorted(places) if isinstance(moves, set) else places
    return tuple((states[origin], states[to]) for origin, to in ordered)


def check_ties(effects: Any, formula: Formula, states: Sequence[Any], moves: list[Move]) -> Ties:
    """Return ``effects`` in a form that cannot be changed. Only ``moves`` can have an effect."""
    if isinstance(effects, str):
        if options.choice("effects", effects, _KINDS) != "each" and not formula.covariates:
            raise InputError("effects does nothing without covariates. Name them with covariates=.")
        return effects
    if not isinstance(effects, Mapping | tuple):
        raise InputError(
            f'effects must be "each", "ordered", or map terms to the groups of moves that share a '
            f"coefficient, like {_EXAMPLE}."
        )
    terms, checked = formula.term_names + [smooth.name for smooth in formula.smooths], []
    for term, tie in dict(effects).items():
        if term not in terms:
            error = options.unknown("term of the covariates called", term, terms)
            raise InputError(f"{error} effects maps terms to groups of moves, like {_EXAMPLE}.")
        checked.append((term, _checked_tie(term, tie, states, moves)))
    return tuple(checked)


def loadings(tie: Tie, states: Sequence[Any], moves: list[Move]) -> dict[str, np.ndarray]:
    """Return how much of each coefficient every move ``(from, to)`` takes, by its label."""
    size = len(states)
    if tie == "ordered":
        return {"": np.arange(size, dtype=float) - np.arange(size)[:, None]}
    groups = [] if isinstance(tie, str) else list(tie)
    groups += [(move,) for move in moves if not any(move in group for group in groups)]
    found = {}
    for group in sorted(groups, key=lambda group: moves.index(group[0])):
        label = "+".join(",".join(map(label_text, move)) for move in group)
        found[label] = np.zeros((size, size))
        for origin, to in group:
            found[label][states.index(origin), states.index(to)] = 1
    return found


def _checked_tie(term: str, tie: Any, states: Sequence[Any], moves: list[Move]) -> Tie:
    if isinstance(tie, str):
        return options.choice("kind of effect", tie, _KINDS)
    name = f"Each group of effects[{term!r}]"
    groups = [tie] if not isinstance(tie, list | tuple) or all(map(_is_move, tie)) else tie
    own = [own_moves(name, group, states) for group in groups]
    listed = [move for group in own for move in group]
    options.check_known("move with an effect", listed, moves)
    if len(set(listed)) < len(listed) or not all(own):
        raise InputError(f"In effects[{term!r}], no group may be empty, and no move come twice.")
    return tuple(tuple(sorted(group, key=moves.index)) for group in own)


def _is_move(item: Any) -> bool:
    listed = isinstance(item, list | tuple | np.ndarray) and len(item) == 2
    return listed and not any(isinstance(end, list | tuple | np.ndarray) for end in item)
