"""One Ray task a file, on an embedded Ray, a cluster, or the Ray that the caller has started."""

import math
import threading
import time
from collections.abc import Callable, Iterator, Sequence
from concurrent.futures import CancelledError
from contextlib import ExitStack, contextmanager
from typing import Any

import ray
from ray import exceptions

from robomind_assets.errors import MachineError, RobomindError, SettingError
from robomind_assets.workers import quiet_ray
from robomind_assets.workers.backend import (
    MemoryKillError,
    NodeLostError,
    WorkerLostError,
    long_slots,
)
from robomind_assets.workers.cluster import Cluster
from robomind_assets.workers.environment import usable_cores
from robomind_assets.workers.process import run_task

_POLL_SECONDS = 0.2
# A worker that finds no task queued is handed back to the raylet, which costs more than a task.
_SLOTS_PER_CPU = 3


@contextmanager
def ray_backend(
    address: str | None, concurrency: int | None, folders: Sequence[str]
) -> Iterator["RayBackend"]:
    """`folders` are those that every node has to see."""
    with ExitStack() as stack:
        if not ray.is_initialized() and address in (None, "local"):
            cpus = concurrency or usable_cores()
            with _as_one_line(SettingError, "Cannot start Ray", "Use the local executor."):
                check_alive = stack.enter_context(quiet_ray.embedded(cpus))
            backend = RayBackend(cpus * _SLOTS_PER_CPU, long_slots(concurrency, cpus), check_alive)
        else:
            failure = f"Cannot join the Ray cluster at {address}"
            remedy = "Start it, or unset RAY_ADDRESS to run on this machine."
            with _as_one_line(SettingError, failure, remedy):
                if address and not ray.is_initialized():
                    stack.enter_context(quiet_ray.joined(address))
                cluster = Cluster(folders)
            slots = concurrency or cluster.cpus
            backend = RayBackend(slots, slots, cluster.check_alive, cluster)
        stack.callback(backend.close)
        yield backend


@contextmanager
def _as_one_line(kind: type[RobomindError], failure: str, remedy: str) -> Iterator[None]:
    """Ray, its client and gRPC have no common base for their errors."""
    try:
        yield
    except (RobomindError, CancelledError, WorkerLostError, NodeLostError, MemoryKillError):
        raise
    except Exception as error:
        lines = str(error).strip().splitlines() or [type(error).__name__]
        raise kind(f"{failure}: {lines[-1].strip().rstrip('.')}. {remedy}") from error


class RayBackend:
    def __init__(
        self,
        slots: int,
        long_slots: int,
        check_alive: Callable[[], None],
        cluster: Cluster | None = None,
    ) -> None:
        self.slots, self.long_slots = slots, long_slots
        self._cluster = cluster
        self._check_alive = check_alive
        # Retries are ours, so that they are the same for both executors.
        self._task = ray.remote(max_retries=0)(run_task)
        # Ray cannot join the rests of two cores, so it takes halves to run three tasks on them.
        self._long_task = self._task if cluster else self._task.options(num_cpus=0.5)
        self._users = 0
        self._changed = threading.Condition()
        self._is_closed = False

    def check(self, module: str) -> None:
        if self._cluster:
            with self._using_ray():
                self._cluster.check_nodes(module, self._wait_for)

    def call(self, task: bytes, timeout: int, is_long: bool = False) -> bytes:
        function = self._long_task if is_long else self._task
        with self._using_ray():
            try:
                return self._wait_for(function.remote(task, timeout))
            except exceptions.WorkerCrashedError as error:
                raise WorkerLostError from error
            except exceptions.OutOfMemoryError as error:
                raise MemoryKillError from error
            except (exceptions.NodeDiedError, exceptions.ObjectLostError) as error:
                raise NodeLostError from error

    @contextmanager
    def _using_ray(self) -> Iterator[None]:
        with self._changed:
            if self._is_closed:
                raise CancelledError
            self._users += 1
        try:
            with _as_one_line(MachineError, "Ray has failed", "Check its nodes and run again."):
                self._check_alive()
                try:
                    yield
                finally:
                    self._check_alive()  # If Ray itself has died, that explains any other error.
        finally:
            with self._changed:
                self._users -= 1
                self._changed.notify_all()

    def _wait_for(self, reference: Any, deadline: float = math.inf) -> Any:
        while not self._is_closed:
            try:
                return ray.get(reference, timeout=_POLL_SECONDS)
            except exceptions.GetTimeoutError:
                if time.monotonic() > deadline:
                    raise
            self._check_alive()
        ray.cancel(reference, force=True)
        raise CancelledError

    def close(self) -> None:
        """Ray must not be shut down under a thread that is still using it."""
        with self._changed:
            self._is_closed = True
            self._changed.wait_for(lambda: not self._users)
