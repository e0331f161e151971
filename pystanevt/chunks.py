"""Keep work over rows and draws within a bounded amount of memory."""

from collections.abc import Iterator

from pystanevt.errors import InputError

MAX_NUMBERS = 250_000_000  # 2 GB
_CHUNK_NUMBERS = 16_000  # small enough to stay in the processor's cache


def chunks(count: int, width: int, numbers: int = _CHUNK_NUMBERS) -> Iterator[slice]:
    """Cut ``count`` items of ``width`` numbers each into slices of a convenient size."""
    size = max(1, numbers // max(width, 1))
    return (slice(start, min(start + size, count)) for start in range(0, count, size))


def check_size(what: str, count: int, advice: str) -> None:
    """Refuse a result of too many numbers, before any memory is taken."""
    if count > MAX_NUMBERS:
        raise InputError(
            f"{what} would hold {count:,} numbers, and the limit is {MAX_NUMBERS:,}. {advice}"
        )
