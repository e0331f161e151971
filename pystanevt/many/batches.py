"""Feed a source's series to the workers in batches, and gather what comes back."""

from collections.abc import Iterator
from contextlib import closing

from pystanevt.console import progress_bar
from pystanevt.many.checkpoint import Checkpoint
from pystanevt.many.job import Job, Outcome, Task
from pystanevt.many.sources import Source
from pystanevt.many.workers import Workers

_MOST_SERIES, _MOST_ROWS = 32, 500_000


def run_job(
    job: Job, source: Source, workers: Workers, checkpoint: Checkpoint | None, progress: bool | None
) -> list[Outcome]:
    """Return each series' outcome, in the order of the labels."""
    labels, outcomes = source.labels.tolist(), []
    done = checkpoint.open(job) if checkpoint else {}
    size = max(1, min(_MOST_SERIES, len(labels) // (4 * workers.count)))

    def batches() -> Iterator[list[Task]]:
        batch: list[Task] = []
        for place, table in source.tables():
            key = checkpoint.key(labels[place], table) if checkpoint and table is not None else ""
            if table is None or key in done:
                masked = Outcome.without_fit(place, key, "masked", "")
                outcomes.append(Outcome(place, key, done[key]) if key else masked)
                bar.update()
                continue
            batch.append(Task(place, labels[place], table, key))
            if len(batch) == size or sum(len(task.table) for task in batch) > _MOST_ROWS:
                yield batch
                batch = []
        if batch:
            yield batch

    with (
        progress_bar(len(labels), "series", progress) as bar,
        closing(workers.run(job, batches())) as results,
    ):
        for finished in results:
            if checkpoint:
                checkpoint.add(finished)
            outcomes += finished
            bar.update(len(finished))
    return sorted(outcomes, key=lambda outcome: outcome.place)
