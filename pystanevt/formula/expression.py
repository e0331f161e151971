"""Arithmetic inside a formula. It is interpreted from a short list, never run as code."""

import ast
from collections.abc import Callable, Mapping
from typing import Any

import numpy as np

from pystanevt.errors import InputError
from pystanevt.inputs.options import unknown

FUNCTIONS: dict[str, Callable[..., Any]] = {
    "I": np.positive,
    "abs": np.abs,
    "cos": np.cos,
    "exp": np.exp,
    "log": np.log,
    "log10": np.log10,
    "log1p": np.log1p,
    "max": np.maximum,
    "min": np.minimum,
    "sin": np.sin,
    "sqrt": np.sqrt,
}
_OPERATORS: dict[type, Callable[..., Any]] = {
    ast.Add: np.add,
    ast.Sub: np.subtract,
    ast.Mult: np.multiply,
    ast.Div: np.divide,
    ast.Pow: np.power,
    ast.USub: np.negative,
    ast.Gt: np.greater,
    ast.GtE: np.greater_equal,
    ast.Lt: np.less,
    ast.LtE: np.less_equal,
}


def evaluate(node: ast.expr, values: Mapping[str, Any]) -> Any:
    """Return the value of an expression, given those of its names."""
    operands: list[ast.expr]
    match node:
        case ast.Constant(value=int() | float() as constant):
            return float(constant)
        case ast.Name(id="pi"):
            return np.pi
        case ast.Name(id=name) if name in values:
            return values[name]
        case ast.UnaryOp(op=operator, operand=operand) if type(operator) in _OPERATORS:
            function, operands = _OPERATORS[type(operator)], [operand]
        case ast.BinOp(left=left, op=operation, right=right) if type(operation) in _OPERATORS:
            function, operands = _OPERATORS[type(operation)], [left, right]
        case ast.Compare(left=left, ops=[test], comparators=[right]) if type(test) in _OPERATORS:
            function, operands = _OPERATORS[type(test)], [left, right]
        case ast.Call(func=ast.Name(id=name), args=operands, keywords=[]):
            if name not in FUNCTIONS:
                raise unknown("formula function", name, [*FUNCTIONS, "C", "s"])
            function = FUNCTIONS[name]
            if len(operands) != (wanted := 2 if name in ("max", "min") else 1):
                raise InputError(f"{name}() takes {wanted} argument(s), not {len(operands)}.")
        case _:
            raise InputError("Only columns, numbers, + - * / **, < > and functions may be used.")
    with np.errstate(all="ignore"):
        return np.asarray(function(*(evaluate(item, values) for item in operands)), dtype=float)
