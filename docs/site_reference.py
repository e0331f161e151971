"""A Griffe extension that describes the public names as they are once pystanevt is imported.

The source text is not enough: fits bind plain functions as their methods, and a docstring may be
completed on import. A class shows the members that tests/public_api.txt lists for it, which leaves
out the models' hooks, the parts of a fit, and whatever a parent class documents.
"""

import inspect
import re
from collections.abc import Callable
from functools import cached_property
from pathlib import Path
from typing import Any

import griffe

import pystanevt as pse

PUBLIC_API = (Path(__file__).parent.parent / "tests" / "public_api.txt").read_text("utf-8")


class ImportedObjects(griffe.Extension):
    """Replaces what Griffe read from the source with descriptions of the imported objects."""

    def on_package(self, *, pkg: griffe.Module, **kwargs: Any) -> None:
        if pkg.name == pse.__name__:
            _describe_module(pkg, pse)


def _describe_module(described: griffe.Module, module: Any) -> None:
    described.docstring = _docstring(module)
    for name in module.__all__:
        item = getattr(module, name)
        if inspect.ismodule(item):
            _describe_module(described[name], item)
        elif callable(item):
            described.del_member(name)
            described.set_member(name, (_class if inspect.isclass(item) else _function)(name, item))


def _class(name: str, item: type) -> griffe.Class:
    described = griffe.Class(name, docstring=_docstring(item))
    # Users make models and priors, but only receive results, whose constructors stay hidden.
    if re.search(rf"^{name}\(", PUBLIC_API, re.MULTILINE):
        constructor = griffe.Function("__init__", parameters=_parameters(item))
        described.set_member("__init__", constructor)
        _correct_defaults(described)
    # A dataclass's fields are passed over, since the class's own docstring lists them.
    for key in re.findall(rf"^{name}\.(\w+)", PUBLIC_API, re.MULTILINE):
        member = getattr(item, key, None)
        if inspect.isfunction(member):
            described.set_member(key, _function(key, member, skip=1))
        elif isinstance(member, property | cached_property):
            described.set_member(key, _property(key, member))
    return described


def _function(name: str, item: Callable[..., Any], skip: int = 0) -> griffe.Function:
    """Describe a function without its first ``skip`` parameters, such as a method's fit."""
    described = griffe.Function(
        name, parameters=_parameters(item, skip), docstring=_docstring(item)
    )
    _correct_defaults(described)
    return described


def _correct_defaults(described: griffe.Class | griffe.Function) -> None:
    """Give each parameter in the docstring the default that the signature has.

    Where a docstring lists several on one line, Griffe gives them all the first one's default.
    """
    parameters = described.parameters
    for section in described.docstring.parsed if described.docstring else []:
        if section.kind is griffe.DocstringSectionKind.parameters:
            for entry in section.value:
                if entry.name in parameters:
                    entry.default = parameters[entry.name].default


def _property(name: str, item: Any) -> griffe.Attribute:
    described = griffe.Attribute(name, docstring=_docstring(item))
    described.labels.add("property")
    return described


def _parameters(item: Callable[..., Any], skip: int = 0) -> griffe.Parameters:
    described = [
        griffe.Parameter(
            parameter.name,
            kind=griffe.ParameterKind(parameter.kind.description),
            default=None if parameter.default is parameter.empty else repr(parameter.default),
        )
        for parameter in inspect.signature(item).parameters.values()
    ]
    return griffe.Parameters(*described[skip:])


def _docstring(item: Any) -> griffe.Docstring | None:
    text = inspect.getdoc(item)
    return (
        griffe.Docstring(text, parser="numpy", parser_options={"warnings": False}) if text else None
    )
