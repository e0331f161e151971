"""Read a formula into terms. formulaic expands the operators; it evaluates nothing."""

import ast
import re
from collections.abc import Mapping
from dataclasses import replace
from functools import lru_cache
from typing import Any

from pystanevt.errors import InputError
from pystanevt.formula.expression import evaluate
from pystanevt.formula.factors import Factor
from pystanevt.formula.smooths import KINDS
from pystanevt.formula.smooths.base import Smooth
from pystanevt.formula.terms import Formula, Term
from pystanevt.inputs import options

MAX_LENGTH = 2000
_MAX_STARS = 8
_TOKEN = re.compile(
    r"""\s*(?: `(?P<quoted>[^`]+)`
             | (?P<literal>(?:\d+\.?\d*|\.\d+)(?:[eE][+-]?\d+)?|"[\w .]*"|'[\w .]*')
             | (?P<call>[^\W\d][\w.]*)\s*\(
             | (?P<keyword>\w+\s*=(?!=))
             | (?P<name>[^\W\d][\w.\u0300-\u036f]*)
             | (?P<sign>\*\*|[<>]=|\S) )""",
    re.VERBOSE,
)
_ALIAS = re.compile(r"\bv\d+\b")


def parse(text: Any, *, response: bool) -> Formula:
    """Return the formula in ``text``, which must have a response or must not."""
    example = '"flow ~ year"' if response else '"~ year"'
    if not isinstance(text, str) or len(text) > MAX_LENGTH:
        raise InputError(f"A formula is text of at most {MAX_LENGTH} characters, like {example}.")
    try:
        formula = _parse(text)
        if response and not formula.response:
            raise InputError(f"It needs a response, like {example}.")
        if not response and formula.response:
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
    smooths, plain_terms = [], []
    for term in terms:
        if not any(source.partition("(")[0] in KINDS for source in term):
            plain_terms.append(tuple(_factor(source, columns) for source in term))
        elif len(term) > 1:
            raise InputError("A smooth cannot be crossed. For one in each group, write s(x, by=g).")
        else:
            smooths.append(_smooth(term[0], columns))
    return Formula(columns.get(left, ""), _with_groups(plain_terms, smooths), _named_apart(smooths))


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
    name = _in_users_words(source, columns)
    used = {alias: columns[alias] for alias in _ALIAS.findall(source) if alias in columns}
    if not used:
        raise InputError(f"The term {name} names no column.")
    try:
        node = ast.parse(source, mode="eval").body
        match node:
            case ast.Call(func=ast.Name(id="C"), args=[ast.Name() as inner], keywords=[]):
                return Factor(columns[inner.id], inner.id, used, as_labels=True)
            case ast.Call(func=ast.Name(id="C")):
                raise InputError("C() takes one column and nothing else.")
        evaluate(node, dict.fromkeys(used, 1.0))
    except (InputError, SyntaxError, RecursionError, OverflowError) as error:
        raise InputError(f"In the term {name}: {error}") from None
    return Factor(name, ast.unparse(node), used)


def _in_users_words(source: str, columns: Mapping[str, str]) -> str:
    return _ALIAS.sub(lambda alias: columns.get(alias[0], alias[0]), source.replace(" ", ""))


def _smooth(source: str, columns: Mapping[str, str]) -> Smooth:
    function = source.partition("(")[0]
    try:
        call = ast.parse(source, mode="eval").body
        if not isinstance(call, ast.Call):
            raise InputError("A smooth must stand by itself.")
        given = {str(keyword.arg): keyword.value for keyword in call.keywords}
        bs = given.pop("bs", ast.Constant(next(iter(KINDS[function]))))
        bs_name = options.choice("bs", getattr(bs, "value", "without quotes"), KINDS[function])
        kind = KINDS[function][bs_name]
        if len(call.args) != kind.arity:
            count = "one covariate" if kind.arity == 1 else f"{kind.arity} covariates"
            raise InputError(
                f"{function}() takes {count}, and then its options by name, like k=20."
            )
        options.check_known(f'option of bs="{bs_name}" called', given, ["bs", *kind.options])
        variables = [_factor(ast.unparse(argument), columns) for argument in call.args]
        name = f"{function}({','.join(variable.name for variable in variables)})"
        settings = {key: _setting(key, node, columns) for key, node in given.items()}
        return kind.read(name, variables, settings)
    except (InputError, SyntaxError, RecursionError, OverflowError) as error:
        raise InputError(f"In the term {_in_users_words(source, columns)}: {error}") from None


def _setting(key: str, node: ast.expr, columns: Mapping[str, str]) -> Any:
    """Return the value of a smooth's option: a factor, a constant, or arithmetic on constants."""
    if key == "by":
        return _factor(ast.unparse(node), columns)
    return node.value if isinstance(node, ast.Constant) else float(evaluate(node, {}))


def _with_groups(terms: list[Term], smooths: list[Smooth]) -> tuple[Term, ...]:
    """Give each ``by`` factor a term: the smooths are centred, and leave its levels to it."""
    groups = {smooth.by.name: smooth.by for smooth in smooths if smooth.by}
    terms = [tuple(groups.get(factor.name, factor) for factor in term) for term in terms]
    present = [term[0].name for term in terms if len(term) == 1]
    present += [smooth.group for smooth in smooths if smooth.group]
    return (*terms, *((by,) for name, by in groups.items() if name not in present))


def _named_apart(smooths: list[Smooth]) -> tuple[Smooth, ...]:
    """Add its period to the name of a cycle that shares its covariate with another smooth."""

    def keys(items: list[Smooth]) -> list[tuple[str, str | None]]:
        return [(smooth.name, smooth.by.name if smooth.by else None) for smooth in items]

    named = [
        replace(smooth, name=f"{smooth.name[:-1]},period={smooth.written_period})")
        if smooth.period and keys(smooths).count(key) > 1
        else smooth
        for smooth, key in zip(smooths, keys(smooths), strict=True)
    ]
    for key in keys(named):
        if keys(named).count(key) > 1:
            raise InputError(f"It has {key[0]} twice. Drop one.")
    return tuple(named)
