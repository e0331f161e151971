"""Every public name keeps its arguments. `public_api.txt` changes only with the changelog."""

import dataclasses
import inspect
from functools import cached_property
from pathlib import Path

import pystanevt as pse

PINNED = Path(__file__).with_name("public_api.txt")
# What a model offers to the package, and not to its users.
MODEL_HOOKS = {"prepare", "problem", "assemble", "equations", "layout"}
MODEL_HOOKS |= {"prepare_simulated", "named_values", "response", "settings", "peak_settings"}
FIT_PARTS = {"model", "prepared", "run", "predictor"}


def arguments(function, skip=0):
    """The signature without annotations, which are free to become more exact."""
    parameters = list(inspect.signature(function).parameters.values())[skip:]
    return str(inspect.Signature([p.replace(annotation=p.empty) for p in parameters]))


def members(name, item):
    if issubclass(item, pse.Model | pse.priors.Prior) and not inspect.isabstract(item):
        yield name + arguments(item)
    elif issubclass(item, pse.Fit):
        assert {field.name for field in dataclasses.fields(item)} == FIT_PARTS
    elif dataclasses.is_dataclass(item):
        yield from (f"{name}.{field.name}" for field in dataclasses.fields(item))
    if issubclass(item, pse.priors.Prior | Exception):
        yield f"{name} is a {item.__base__.__name__}"
        return
    # What a family shares with its parent is pinned there.
    parents = [p for p in (pse.ExtremesFit, pse.Fit, pse.Model) if p in item.__mro__[1:]]
    for key, member in inspect.getmembers(item):
        if key[0] == "_" or any(getattr(parent, key, None) is member for parent in parents):
            continue
        if issubclass(item, pse.Model) and key in MODEL_HOOKS:
            continue
        if inspect.isfunction(member):
            yield f"{name}.{key}{arguments(member, skip=1)}"
        elif isinstance(member, property | cached_property):
            yield f"{name}.{key}"


def public_api():
    items = {name: getattr(pse, name) for name in pse.__all__}
    items |= {f"datasets.{name}": getattr(pse.datasets, name) for name in pse.datasets.__all__}
    for name, item in items.items():
        if inspect.isclass(item):
            yield from members(name, item)
        else:
            yield name + (arguments(item) if callable(item) else "")


def test_public_names_and_signatures_are_the_pinned_ones():
    assert sorted(set(public_api())) == PINNED.read_text("utf-8").splitlines()
