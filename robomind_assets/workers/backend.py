"""What the pool asks of a back end, and the ways in which one can lose a task."""

from typing import Protocol


class WorkerLostError(Exception):
    """The process that ran a task has died."""


class NodeLostError(Exception):
    """The machine that ran a task has gone."""


class MemoryKillError(Exception):
    """A task was killed to free memory."""


class Backend(Protocol):
    """Its methods are called from `slots` threads, and leaving it cancels the calls."""

    slots: int

    def check(self, module: str) -> None:
        """Raise if some machine is not fit to run this module's tasks."""

    def call(self, task: bytes, timeout: int) -> bytes:
        """Run `process.run_task` somewhere and wait for it."""
