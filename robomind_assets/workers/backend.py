"""What the pool asks of a back end, and the ways in which one can lose a task."""

from typing import Protocol


class WorkerLostError(Exception):
    """The process that ran a task has died."""


class NodeLostError(Exception):
    """The machine that ran a task has gone."""


class MemoryKillError(Exception):
    """A task was killed to free memory."""


def long_slots(concurrency: int | None, cpus: int) -> int:
    """One more than there are cores, or an odd last task would leave the other cores idle."""
    return concurrency or cpus + 1


class Backend(Protocol):
    """Its methods are called from several threads, and leaving it cancels the calls."""

    slots: int
    long_slots: int
    """For tasks that take minutes."""

    def check(self, module: str) -> None:
        """Raise if some machine is not fit to run this module's tasks."""

    def call(self, task: bytes, timeout: int, is_long: bool = False) -> bytes:
        """Run `process.run_task` somewhere and wait for it."""
