"""Noticing runs that were killed. Dagster would count them as running for good."""

from collections.abc import Iterator
from contextlib import contextmanager
from pathlib import Path

import dagster as dg

from robomind_assets.lake.storage import flock

_GOING = [dg.DagsterRunStatus.STARTED, dg.DagsterRunStatus.CANCELING]


def _sign_of_life(instance: dg.DagsterInstance, run_id: str) -> Path:
    return Path(instance.storage_directory(), run_id, "alive.lock")


@contextmanager
def showing_life(instance: dg.DagsterInstance, run_id: str) -> Iterator[None]:
    """The kernel drops this lock when the run's process dies, however that happens."""
    path = _sign_of_life(instance, run_id)
    path.parent.mkdir(parents=True, exist_ok=True)
    # Under another name until it is locked, or it could be taken for a dead run's.
    with flock.locked(draft := path.with_suffix(".new"), "", lambda _: None):
        draft.rename(path)
        try:
            yield
        finally:
            path.unlink(missing_ok=True)


def end_dead_runs(instance: dg.DagsterInstance) -> list[str]:
    """A run on a machine with another storage folder has no lock here, and is left alone."""
    dead = []
    for run in instance.get_runs(dg.RunsFilter(statuses=_GOING)):
        path = _sign_of_life(instance, run.run_id)
        if not flock.is_locked(path) and path.exists() and not flock.is_locked(path):
            instance.report_run_failed(run, "Its process was killed. What it committed is kept.")
            path.unlink()
            dead.append(run.run_id)
    return dead
