"""A folder of finished series, from which a run goes on where it stopped."""

import hashlib
import json
import os
import secrets
from pathlib import Path
from typing import Any

import pandas as pd

from pystanevt._version import __version__
from pystanevt.errors import InputError
from pystanevt.many.job import Job, Outcome
from pystanevt.results.encoding import Arrays, encode
from pystanevt.results.storage import write_whole


class Checkpoint:
    """``run.json`` says what is being fitted, and each ``batch-*.json`` holds some records."""

    def __init__(self, folder: str | os.PathLike[str]) -> None:
        self.folder = Path(folder).expanduser()
        self._run = self.folder / "run.json"
        self.saved = self._read(self._run) if self._run.exists() else None

    def open(self, job: Job) -> dict[str, Any]:
        """Claim the folder for this job, and return the records that it has by key."""
        arrays = Arrays()
        asked = encode([job.model, vars(job.settings), job.levels, __version__], arrays)
        text = json.dumps([asked, [values.tolist() for values in arrays.joined().values()]])
        run: dict[str, Any] = {
            "seed": job.settings.seed,
            "job": hashlib.sha256(text.encode()).hexdigest(),
        }
        if self.saved not in (None, run):
            raise InputError(
                f"{self.folder} holds a run with another model, seed, options or version of "
                "pystanevt. Repeat those, or choose another folder."
            )
        self.folder.mkdir(parents=True, exist_ok=True)
        write_whole(self._run, json.dumps(run).encode())
        return {
            key: record
            for path in self.folder.glob(f"batch-{run['job'][:8]}-*.json")
            for key, record in self._read(path).items()
        }

    def add(self, outcomes: list[Outcome]) -> None:
        """Save some series, but not those that failed: they will be tried again."""
        records = {
            each.key: each.record
            for each in outcomes
            if each.record["diagnostics"]["status"] != "failed"
        }
        job = self._read(self._run)["job"][:8]
        write_whole(
            self.folder / f"batch-{job}-{secrets.token_hex(8)}.json", json.dumps(records).encode()
        )

    @staticmethod
    def key(label: Any, table: pd.DataFrame) -> str:
        """Return a digest of a series, so that one whose rows have changed is fitted again."""
        # A model may read the index, unless it is only a numbering of the rows.
        read = any(table.index.names) or table.index.dtype.kind != "i"
        rows = pd.util.hash_pandas_object(table, index=read).to_numpy()
        # The order of a factor's levels, and what the table says of itself, change a fit too.
        levels = [
            list(values.cat.categories) for _, values in table.select_dtypes("category").items()
        ]
        meaning = repr((label, list(table), levels, table.attrs))
        return hashlib.sha256(meaning.encode() + rows.tobytes()).hexdigest()

    @staticmethod
    def _read(path: Path) -> dict[str, Any]:
        try:
            return json.loads(path.read_bytes())
        except ValueError as error:
            raise InputError(
                f"{path} is damaged, or is not part of a checkpoint. Delete it."
            ) from error
