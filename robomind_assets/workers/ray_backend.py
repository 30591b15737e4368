"""One Ray task a file, on an embedded Ray, a cluster, or the Ray that the caller has started."""

import threading
from collections.abc import Callable, Iterator, Sequence
from contextlib import ExitStack, contextmanager, suppress
from typing import Any

import ray
from ray import exceptions
from ray.exceptions import RayError, RayTaskError
from ray.util.scheduling_strategies import NodeAffinitySchedulingStrategy

from robomind_assets import __version__
from robomind_assets.errors import SettingError
from robomind_assets.workers import process as worker
from robomind_assets.workers import quiet_ray
from robomind_assets.workers.local_backend import usable_cores
from robomind_assets.workers.pool import WorkerLostError

_PREFLIGHT_SECONDS = 120
_POLL_SECONDS = 0.2
# Any other Ray error is the cluster's, and ends the run without blaming a file.
_LOST_WORKER = (
    exceptions.WorkerCrashedError,
    exceptions.NodeDiedError,
    exceptions.OutOfMemoryError,
    exceptions.ObjectLostError,
)


@contextmanager
def ray_backend(
    address: str | None, concurrency: int | None, folders: Sequence[str]
) -> Iterator["RayBackend"]:
    """`folders` are those that every node has to see."""
    with ExitStack() as stack:
        if not ray.is_initialized() and address in (None, "local"):
            cpus = concurrency or usable_cores()
            stack.enter_context(quiet_ray.embedded(cpus))
            # One more than the workers, so that the next task is already queued.
            slots = cpus + 1
        else:
            if address and not ray.is_initialized():
                _join(stack, address)
            nodes = [n for n in ray.nodes() if n["Alive"] and n["Resources"].get("CPU", 0) >= 1]
            _check_nodes(nodes, folders)
            slots = concurrency or int(sum(node["Resources"]["CPU"] for node in nodes))
        backend = RayBackend(slots)
        stack.callback(backend.close)
        yield backend


def _join(stack: ExitStack, address: str) -> None:
    try:
        stack.enter_context(quiet_ray.joined(address))
    except (ConnectionError, ValueError, RuntimeError, RayError) as error:
        raise SettingError(
            f"Cannot join the Ray cluster at {address}: {str(error).strip().splitlines()[-1]} "
            "Start it, or unset RAY_ADDRESS to run on this machine."
        ) from error


class RayBackend:
    def __init__(self, slots: int) -> None:
        self.slots = slots
        # Retries are ours, so that they are the same for both executors.
        self._task = ray.remote(max_retries=0)(worker.run_task)
        self._waiting: set[int] = set()
        self._changed = threading.Condition()
        self._is_closed = False

    def call(self, function: Callable[[Any], Any], argument: Any, timeout: int) -> Any:
        with self._changed:
            if self._is_closed:
                raise WorkerLostError
            self._waiting.add(threading.get_ident())
        try:
            return self._wait_for(self._task.remote(function, argument, timeout))
        except RayTaskError as error:
            raise error.cause from error
        except _LOST_WORKER as error:
            raise WorkerLostError from error
        finally:
            with self._changed:
                self._waiting.remove(threading.get_ident())
                self._changed.notify_all()

    def _wait_for(self, reference: Any) -> Any:
        while not self._is_closed:
            with suppress(exceptions.GetTimeoutError):
                return ray.get(reference, timeout=_POLL_SECONDS)
        ray.cancel(reference, force=True)
        raise WorkerLostError

    def close(self) -> None:
        """Ray must not be shut down under a thread that is still using it."""
        with self._changed:
            self._is_closed = True
            self._changed.wait_for(lambda: not self._waiting)


def _check_nodes(nodes: list[dict[str, Any]], folders: Sequence[str]) -> None:
    # Nested, so that Ray sends its code: the node may not have this package.
    def find_fault(version: str, folders: Sequence[str]) -> str | None:
        from pathlib import Path

        try:
            import robomind_assets
        except ImportError as error:
            return f"cannot import robomind_assets ({error})"
        if robomind_assets.__version__ != version:
            return f"runs robomind_assets {robomind_assets.__version__}, not {version}"
        return next((f"does not see {path}" for path in folders if not Path(path).is_dir()), None)

    if not nodes:
        raise SettingError("The Ray cluster has no node with a CPU. Add one.")
    check = ray.remote(num_cpus=0)(find_fault)
    answers = [
        check.options(
            scheduling_strategy=NodeAffinitySchedulingStrategy(node["NodeID"], soft=False)
        ).remote(__version__, folders)
        for node in nodes
    ]
    ray.wait(answers, num_returns=len(answers), timeout=_PREFLIGHT_SECONDS)
    faults = []
    for node, answer in zip(nodes, answers, strict=True):
        try:
            fault = ray.get(answer, timeout=1)
        except RayError as error:
            fault = f"does not answer ({type(error).__name__})"
        if fault:
            faults.append(f"node {node['NodeManagerHostname']} ({node['NodeID'][:8]}) {fault}")
    if faults:
        raise SettingError(
            f"The Ray cluster is not ready: {'; '.join(faults)}. Every node needs this version of "
            "the package, and the input and the warehouse at the driver's paths."
        )
