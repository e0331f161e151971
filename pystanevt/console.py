"""Messages and progress bars, all on standard error."""

import sys
from typing import Any

QUIET_SECONDS = 3.0


def say(message: str, progress: bool | None = None) -> None:
    """Tell the user something, unless they asked for silence."""
    if progress is not False:
        print(f"pystanevt: {message}", file=sys.stderr, flush=True)


def progress_bar(total: int, label: str, progress: bool | None) -> Any:
    """Return a bar that shows at once (True), never (False) or on long work only (None)."""
    from tqdm import tqdm

    delay = 0 if progress else QUIET_SECONDS
    return tqdm(total=total, desc=label, delay=delay, disable=progress is False, leave=False)
