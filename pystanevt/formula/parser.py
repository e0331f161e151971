"""Read a formula into terms. formulaic expands the operators; it evaluates nothing."""

import ast
import re
from collections.abc import Mapping
from dataclasses import dataclass
from functools import lru_cache
from typing import Any

from pystanevt.errors import InputError
from pystanevt.formula.expression import evaluate

MAX_LENGTH = 2000
_MAX_STARS = 8
_TOKEN = re.compile(
    r"""\s*(?: `(?P<quoted>[^`]+)`
             | (?P<literal>(?:\d+\.?\d*|\.\d+)(?:[eE][+-]?\d+)?|"\w*"|'\w*')
             | (?P<call>[^\W\d][\w.]*)\s*\(
             | (?P<keyword>\w+\s*=(?!=))
             | (?P<name>[^\W\d][\w.\u0300-\u036f]*)
             | (?P<sign>\*\*|[<>]=|\S) )""",
    re.VERBOSE,
)
_ALIAS = re.compile(r"\bv\d+\b")


@dataclass(frozen=True)
class Factor:
    """One part of a term: a column, ``C(column)``, or arithmetic on columns."""

    name: str
    node: ast.expr
    columns: Mapping[str, str]
    as_labels: bool = False

    @property
    def column(self) -> str | None:
        """The column's name, if the factor is nothing but a column."""
        return self.columns.get(self.node.id) if isinstance(self.node, ast.Name) else None

    def evaluate(self, frame: Any) -> Any:
        """Return the factor's numbers for the rows of a clean table."""
        values = {alias: frame[name].to_numpy() for alias, name in self.columns.items()}
        return evaluate(self.node, values)


Term = tuple[Factor, ...]


@dataclass(frozen=True)
class Formula:
    """A response, if there is one, and the terms beside the intercept."""

    response: str | None
    terms: tuple[Term, ...]

    @property
    def factors(self) -> list[Factor]:
        """Each distinct factor."""
        return list({factor.name: factor for term in self.terms for factor in term}.values())

    @property
    def covariates(self) -> list[str]:
        """The columns that the terms read."""
        return list(dict.fromkeys(name for f in self.factors for name in f.columns.values()))

    @property
    def term_names(self) -> list[str]:
        """The name of each term."""
        return [":".join(factor.name for factor in term) for term in self.terms]


def parse(text: Any, *, response: bool) -> Formula:
    """Return the formula in ``text``, which must have a response or must not."""
    example = '"flow ~ year"' if response else '"~ year"'
    if not isinstance(text, str) or len(text) > MAX_LENGTH:
        raise InputError(f"A formula is text of at most {MAX_LENGTH} characters, like {example}.")
    try:
        formula = _parse(text)
        if response and formula.response is None:
            raise InputError(f"It needs a response, like {example}.")
        if not response and formula.response is not None:
            raise InputError(f"It takes no response: write it like {example}.")
        if formula.response in formula.covariates:
            raise InputError("The response cannot be its own covariate.")
    except InputError as error:
        raise InputError(f"Cannot use the formula {text!r}. {error}") from None
    return formula


@lru_cache(maxsize=256)
def _parse(text: str) -> Formula:
    import formulaic

    plain, columns = _with_aliases(text)
    left, _, right = (side.strip() for side in plain.rpartition("~"))
    if left and left not in columns:
        raise InputError(
            "The response must be one column. Put a name with spaces or signs in `backticks`; "
            "to transform the response, add a column to the table."
        )
    try:
        expanded: Any = formulaic.Formula(f"~ {right}")
        terms = [[factor.expr for factor in term.factors] for term in expanded]
    except (formulaic.errors.FormulaicError, SyntaxError, RecursionError, MemoryError) as error:
        raise InputError(
            "Its terms are not well formed. Join them with +, and put a name with spaces "
            "or signs in `backticks`."
        ) from error
    if ["1"] not in terms:
        raise InputError("Every model has an intercept: leave out the 0 or the -1.")
    terms.remove(["1"])
    factors = tuple(tuple(_factor(source, columns) for source in term) for term in terms)
    return Formula(columns.get(left), factors)


def _with_aliases(text: str) -> tuple[str, dict[str, str]]:
    """Call the columns v0, v1, ..., so that no parser meets the user's own names."""
    aliases: dict[str, str] = {}
    pieces: list[str] = []
    brackets: list[bool] = []  # for each open bracket, whether it is a call's
    stars = 0
    for token in _TOKEN.finditer(text):
        piece, in_call = token[0].strip(), any(brackets)
        if token["quoted"] or (token["name"] and not (in_call and piece == "pi")):
            piece = aliases.setdefault(token["quoted"] or piece, f"v{len(aliases)}")
        elif token["call"] or piece == "(":
            brackets.append(bool(token["call"]))
        elif piece == ")":
            brackets = brackets[:-1]
        elif piece in ("^", "**"):
            if not in_call:
                raise InputError("Write a power inside I(), like I(year**2).")
            piece = "**"
        elif token["sign"] and piece not in ("+-*/,<=>=" if in_call else "~+-*:"):
            raise InputError(f"{piece!r} means nothing here. If it is in a name, use `backticks`.")
        elif not in_call and piece == "-":
            raise InputError(
                "Terms cannot be taken away, and every model has an intercept. For a difference "
                "write I(a - b); for a name with a hyphen, use `backticks`."
            )
        stars += piece == "*" and not in_call
        pieces.append(piece)
    if stars > _MAX_STARS:
        raise InputError(f"It crosses too many terms: use * at most {_MAX_STARS} times.")
    return " ".join(pieces), {alias: name for name, alias in aliases.items()}


def _factor(source: str, columns: Mapping[str, str]) -> Factor:
    name = _ALIAS.sub(lambda alias: columns.get(alias[0], alias[0]), source.replace(" ", ""))
    used = {alias: columns[alias] for alias in _ALIAS.findall(source) if alias in columns}
    if not used:
        raise InputError(f"The term {name} names no column.")
    try:
        node = ast.parse(source, mode="eval").body
        match node:
            case ast.Call(func=ast.Name(id="C"), args=[ast.Name() as inner], keywords=[]):
                return Factor(columns[inner.id], inner, used, as_labels=True)
            case ast.Call(func=ast.Name(id="C")):
                raise InputError("C() takes one column and nothing else.")
        evaluate(node, dict.fromkeys(used, 1.0))
    except (InputError, SyntaxError, RecursionError, OverflowError) as error:
        raise InputError(f"In the term {name}: {error}") from None
    return Factor(name, node, used)
