"""The register of the dataclasses that a saved fit may hold. Loading builds no others."""

from typing import Any, TypeVar

ClassT = TypeVar("ClassT", bound=type[Any])

STORED_CLASSES: dict[str, type[Any]] = {}


def stored(cls: ClassT) -> ClassT:
    """Let a dataclass be saved. Its name and its fields then belong to the file format."""
    # A user's class never takes the place of one of ours that has the same name.
    if STORED_CLASSES.get(cls.__name__, cls).__module__ == cls.__module__:
        STORED_CLASSES[cls.__name__] = cls
    return cls
