"""Whether the nodes of a Ray that we did not start are fit for our tasks."""

import time
from collections.abc import Callable, Sequence
from pathlib import Path
from typing import Any

import ray
from ray.exceptions import RayError
from ray.util.scheduling_strategies import NodeAffinitySchedulingStrategy

from robomind_assets import __version__
from robomind_assets.errors import MachineError, RobomindError, SettingError
from robomind_assets.s3.address import is_uri, parse_uri
from robomind_assets.s3.bucket import Bucket

_PREFLIGHT_SECONDS = 120
_CENSUS_SECONDS = 5


class Cluster:
    def __init__(self, folders: Sequence[str]) -> None:
        self._folders = folders
        self._nodes = _working_nodes()
        self._counted_at = time.monotonic()
        self.cpus = int(sum(node["Resources"]["CPU"] for node in self._nodes))

    def check_alive(self) -> None:
        """Without a node, tasks would wait for ever."""
        if time.monotonic() > self._counted_at + _CENSUS_SECONDS:
            self._counted_at = time.monotonic()
            _working_nodes()

    def check_nodes(self, module: str, wait_for: Callable[[Any, float], Any]) -> None:
        # Nested, so that Ray sends its code: the node may not have this package.
        def find_fault(version: str, module: str, folders: Sequence[str]) -> str | None:
            from importlib import import_module

            try:
                if (theirs := import_module("robomind_assets").__version__) != version:
                    return f"runs robomind_assets {theirs}, not {version}"
                import_module(module)
            except Exception as error:  # noqa: BLE001 - a broken package may raise anything
                return f"cannot import {module} ({' '.join(str(error).split())})"
            look = import_module("robomind_assets.workers.cluster").fault_with
            return next(filter(None, map(look, folders)), None)

        check = ray.remote(num_cpus=0, max_retries=2)(find_fault)
        answers = [
            check.options(
                scheduling_strategy=NodeAffinitySchedulingStrategy(node["NodeID"], soft=False)
            ).remote(__version__, module, self._folders)
            for node in self._nodes
        ]
        deadline = time.monotonic() + _PREFLIGHT_SECONDS
        faults = []
        for node, answer in zip(self._nodes, answers, strict=True):
            try:
                fault = wait_for(answer, deadline)
            except RayError as error:
                fault = f"does not answer ({type(error).__name__})"
            if fault:
                faults.append(f"node {node['NodeManagerHostname']} ({node['NodeID'][:8]}) {fault}")
        if faults:
            raise SettingError(
                f"The Ray cluster is not ready: {'; '.join(faults)}. Every node needs this version "
                "of the package, the same folders at the driver's paths, and its own AWS settings "
                "for a bucket."
            )


def fault_with(folder: str) -> str | None:
    """Why this node cannot use a folder, or a prefix in a bucket."""
    if not is_uri(folder):
        return None if Path(folder).is_dir() else f"does not see {folder}"
    name, prefix = parse_uri(folder)
    try:
        # The driver has written its lock there, or has found recordings.
        if next(Bucket(name).list(prefix, page_keys=1), None):
            return None
    except RobomindError as error:
        return f"does not see {folder} ({error})"
    return f"does not see {folder}"


def _working_nodes() -> list[dict[str, Any]]:
    nodes = [n for n in ray.nodes() if n["Alive"] and n["Resources"].get("CPU", 0) >= 1]
    if not nodes:
        raise MachineError("The Ray cluster has no live node with a CPU. Add one.")
    return nodes
