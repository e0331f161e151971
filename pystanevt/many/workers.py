"""Run batches here, on local processes or on a Dask cluster, and outlive any worker."""

import os
import threading
import time
from collections import deque
from collections.abc import Generator, Iterator
from concurrent.futures import FIRST_COMPLETED, BrokenExecutor, Future, wait
from dataclasses import dataclass
from typing import Any

from pystanevt.many.job import Job, Outcome, Task

_TRIES_ALONE = 2


@dataclass
class Workers:
    """So many local processes, or a Dask ``client``'s workers. One local worker is this process."""

    count: int
    client: Any = None
    _executor: Any = None

    def run(self, job: Job, batches: Iterator[list[Task]]) -> Generator[list[Outcome], None, None]:
        """Yield each batch's outcomes as they come. Only a few batches are in memory at once."""
        if getattr(self.client, "status", None) == "closed":  # results may outlive their cluster
            self.count, self.client = 1, None
        if self.count == 1 and self.client is None:
            yield from map(job, batches)
            return
        running: dict[Future[list[Outcome]], list[Task]] = {}
        suspects: deque[Task] = deque()
        try:
            while True:
                while (
                    not suspects
                    and len(running) < 2 * self.count
                    and (batch := next(batches, None))
                ):
                    running[self._submit(job, batch)] = batch
                if running:
                    for future in wait(running, return_when=FIRST_COMPLETED).done:
                        batch = running.pop(future)
                        if _lost_its_worker(future):
                            suspects.extend(batch)
                        else:
                            yield future.result()
                elif suspects:
                    yield self._alone(job, suspects.popleft())
                else:
                    return
        finally:
            self._stop(kill=bool(running))

    def _alone(self, job: Job, task: Task) -> list[Outcome]:
        """Run a series by itself, to learn whether it was the one that brought a worker down."""
        for _ in range(_TRIES_ALONE):
            if not _lost_its_worker(future := self._submit(job, [task])):
                return future.result()
        reason = "Its worker died each time, perhaps for lack of memory."
        return [Outcome.without_fit(task.place, task.key, "failed", reason)]

    def _submit(self, job: Job, batch: list[Task]) -> Future[list[Outcome]]:
        self._executor = self._executor or self._start()
        try:
            return self._executor.submit(job, batch)
        except BrokenExecutor:
            self._stop(kill=True)
            self._executor = self._start()
            return self._executor.submit(job, batch)

    def _start(self) -> Any:
        if self.client is not None:
            return self.client.get_executor(pure=False)
        # loky's workers never import the user's script, so it needs no __main__ guard.
        from loky import ProcessPoolExecutor

        return ProcessPoolExecutor(
            self.count,
            initializer=_follow_parent,
            initargs=(os.getpid(),),
            env={"OPENBLAS_NUM_THREADS": "1"},
        )

    def _stop(self, *, kill: bool) -> None:
        """End the workers. Those that exit by themselves remove CmdStanPy's temporary folder."""
        executor, self._executor = self._executor, None
        if executor is not None:
            executor.shutdown(
                **({"kill_workers": kill} if self.client is None else {"wait": False})
            )


def _lost_its_worker(future: Future[list[Outcome]]) -> bool:
    error = future.exception()
    return isinstance(error, BrokenExecutor) or type(error).__name__ == "KilledWorker"


def _follow_parent(parent: int) -> None:
    """End this worker when the process that started it has gone, even if that was killed."""

    def watch() -> None:
        while os.getppid() == parent:
            time.sleep(1)
        os._exit(1)

    threading.Thread(target=watch, daemon=True).start()
