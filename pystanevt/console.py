"""Messages, warnings and progress bars, all on standard error."""

import inspect
import sys
import warnings
from typing import Any

QUIET_SECONDS = 3.0


def say(message: str, progress: bool | None = None) -> None:
    """Tell the user something, unless they asked for silence."""
    if progress is not False:
        print(f"pystanevt: {message}", file=sys.stderr, flush=True)


def warn(message: str, category: type[Warning]) -> None:
    """Warn, pointing at the line of the user's that called the package."""
    frame, level = inspect.currentframe(), 1
    while frame and frame.f_globals.get("__name__", "").startswith("pystanevt."):
        frame, level = frame.f_back, level + 1
    warnings.warn(message, category, stacklevel=level)


def progress_bar(total: int, label: str, progress: bool | None) -> Any:
    """Return a bar that shows at once (True), never (False) or on long work only (None)."""
    from tqdm import tqdm

    delay = 0 if progress else QUIET_SECONDS
    return tqdm(total=total, desc=label, delay=delay, disable=progress is False, leave=False)
