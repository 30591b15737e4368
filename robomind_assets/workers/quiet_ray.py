"""Starting and joining Ray. Every private Ray name that we use is here.

Stock `ray.init()` listens on the machine's address, and its API server asks cloud metadata
services who hosts it, even with the dashboard and usage statistics off.
"""

import logging
import os
import secrets
import shlex
import signal
import tempfile
import time
from collections.abc import Callable, Iterator, Mapping
from contextlib import AbstractContextManager, ExitStack, contextmanager, suppress
from functools import partial
from subprocess import Popen
from typing import Any
from unittest.mock import patch

import ray
from ray._private import node, ray_constants, services, worker
from ray._private.resource_and_label_spec import ResourceAndLabelSpec
from ray._raylet import AuthenticationTokenLoader, Config, GcsClient  # type: ignore[attr-defined]
from ray.job_config import JobConfig

from robomind_assets.errors import MachineError, SettingError
from robomind_assets.workers.environment import worker_environment

_QUIET_ENVIRONMENT = {
    ray_constants.ENABLE_RAY_CLUSTERS_ENV_VAR: "0",  # loopback only, on Linux too
    "RAY_USAGE_STATS_ENABLED": "0",
}
_EMBEDDED_ENVIRONMENT = {
    # A Ray job's runtime environment would need the agent that we do without.
    "RAY_JOB_CONFIG_JSON_ENV_VAR": None,
    # If the GCS dies while Ray is asking it something, Ray waits this long and ends the process.
    "RAY_gcs_rpc_server_reconnect_timeout_s": "15",
}
# Only small results pass through it.
_OBJECT_STORE_BYTES = 512 * 2**20
_SYSTEM_CONFIG = {
    "enable_pipe_based_agent_to_parent_health_check": True,
    "process_group_cleanup_enabled": False,  # Workers stay in the raylet's group, to end with it.
    # Only a dashboard would read these.
    "enable_metrics_collection": False,
    "task_events_report_interval_ms": 0,
}
# A socket's path may have 103 bytes, of which Ray's own names take 64 and our folder's 13.
_TEMPORARY_PATH_BYTES = 26
_POLL_SECONDS = 0.01
_START_SECONDS = 30


@contextmanager
def quiet_node() -> Iterator[None]:
    """Within this, a Ray node started by this process stays on loopback and calls nobody."""
    with (
        _environment(_QUIET_ENVIRONMENT),
        patch.object(ray_constants, "ENABLE_RAY_CLUSTER", False),
        patch.object(node.Node, "start_api_server"),
        # On finding a TPU, it would ask Google's metadata service about it.
        patch.object(ResourceAndLabelSpec, "_get_current_node_accelerator", return_value=(None, 0)),
        # These two serve autoscaling and log forwarding, and cost a second of start-up each.
        patch.object(node.Node, "start_monitor"),
        patch.object(node.Node, "start_log_monitor"),
    ):
        yield


@contextmanager
def embedded(cpus: int) -> Iterator[Callable[[], None]]:
    """Gives a function that raises if one of Ray's own processes has died."""
    # Other users share the loopback. A token of our own also keeps Ray from saving one at home.
    secret = {"RAY_AUTH_MODE": "token", "RAY_AUTH_TOKEN": secrets.token_hex(32)}
    with _short_folder() as folder, quiet_node(), ExitStack() as stack:
        processes = _Processes(folder)
        stack.callback(processes.kill)
        session = _session(
            "local",
            _EMBEDDED_ENVIRONMENT | secret,
            num_cpus=cpus,
            num_gpus=0,
            include_dashboard=False,
            object_store_memory=_OBJECT_STORE_BYTES,
            _temp_dir=folder,
            _skip_env_hook=True,
            _system_config=dict(_SYSTEM_CONFIG),
        )
        with processes.taking_over():
            stack.enter_context(session)
        yield processes.check


def joined(address: str) -> AbstractContextManager[None]:
    """Leaving disconnects, and the cluster runs on."""
    return _session(address, {})


class _Processes:
    """The GCS and the raylet of an embedded Ray."""

    def __init__(self, folder: str) -> None:
        self._folder = folder
        self._started: dict[str, Popen[bytes]] = {}

    @contextmanager
    def taking_over(self) -> Iterator[None]:
        quickly = partial(node.wait_for_persisted_port, poll_interval_ms=5)  # type: ignore[attr-defined]
        with (
            patch.object(
                services, "start_ray_process", partial(self._start, services.start_ray_process)
            ),
            patch.object(services, "get_node", partial(self._await_raylet, services.get_node)),
            patch.object(node, "wait_for_persisted_port", quickly),
            patch.object(services, "ConsolePopen", partial(Popen, start_new_session=True)),
        ):
            yield

    def _start(self, start: Any, command: list[str], kind: str, **options: Any) -> Any:
        if kind == ray_constants.PROCESS_TYPE_RAYLET:
            command = [*command, *self._without_agents()]  # The last of a flag's values counts.
            options["env_updates"] = worker_environment()
        started = start(command, kind, **options)
        self._started[kind] = started.process
        return started

    def _without_agents(self) -> list[str]:
        """The raylet insists on two agents, which are slow to start and probe for accelerators.

        Their stand-ins wait for it to die, so they can also clear up after a killed driver.
        """
        script = 'trap "" HUP TERM; read _; kill -s TERM -- -$PPID; sleep 1; rm -rf "$0"'
        stand_in = shlex.join(["/bin/sh", "-c", script, self._folder])
        ports = ["metrics_agent", "metrics_export", "runtime_env_agent", "dashboard_agent_listen"]
        return [
            *(f"--{agent}_agent_command={stand_in}" for agent in ("dashboard", "runtime_env")),
            *(f"--{port}_port=-1" for port in ports),
        ]

    def _await_raylet(self, get_node: Any, address: str, node_id: str) -> Any:
        """Ray would look only once a second."""
        gcs, deadline = GcsClient(address=address), time.monotonic() + _START_SECONDS
        while not gcs.get_all_node_info(timeout=_START_SECONDS) and time.monotonic() < deadline:
            self.check()
            time.sleep(_POLL_SECONDS)
        return get_node(address, node_id)

    def check(self) -> None:
        for kind, process in self._started.items():
            if process.poll() is not None:
                raise MachineError(
                    f"Ray's {kind} has died with status {process.returncode}. "
                    "Check the machine's memory and run again, or use the local executor."
                )

    def kill(self) -> None:
        """Ray would miss them after a failed start, and a dead raylet's workers too."""
        for process in self._started.values():
            with suppress(ProcessLookupError, PermissionError):  # macOS gives the second.
                os.killpg(process.pid, signal.SIGKILL)
            process.wait()


def _short_folder() -> AbstractContextManager[str]:
    for parent in (os.environ.get("RAY_TMPDIR"), tempfile.gettempdir(), "/tmp", "/dev/shm"):
        if parent and len(os.fsencode(parent := os.path.realpath(parent))) <= _TEMPORARY_PATH_BYTES:
            with suppress(OSError):
                return tempfile.TemporaryDirectory("", "ray-", parent, ignore_cleanup_errors=True)
    raise SettingError(
        "Ray has nowhere to put its sockets. "
        f"Set RAY_TMPDIR to a writable folder of at most {_TEMPORARY_PATH_BYTES} characters."
    )


@contextmanager
def _session(address: str, environment: Mapping[str, str | None], **options: Any) -> Iterator[None]:
    # Ray sets this and never puts it back.
    debugger = {"PYTHONBREAKPOINT": os.environ.get("PYTHONBREAKPOINT")}
    with ExitStack() as stack:
        stack.callback(_reload_authentication)
        stack.enter_context(_environment({**environment, **debugger}))
        _reload_authentication()
        stack.callback(ray.shutdown)
        with (
            # Under `uv run`, Ray would upload the working directory and install it for each worker.
            patch.object(ray_constants, "RAY_ENABLE_UV_RUN_RUNTIME_ENV", False),
            # Or else it puts the current folder first on each worker's sys.path.
            patch.object(JobConfig, "_runtime_env_has_working_dir", return_value=True),
            # It would answer SIGTERM with a stack dump.
            patch.object(ray_constants, "RAY_DISABLE_FAILURE_SIGNAL_HANDLER", True),
            # It prints a page for each lost worker, which we report in a line.
            patch.object(worker, "listen_error_messages"),
        ):
            ray.init(address, logging_level=logging.ERROR, log_to_driver=False, **options)
        yield


def _reload_authentication() -> None:
    """Ray caches the mode and the token, which would then be forced on the next cluster."""
    Config.initialize("")
    AuthenticationTokenLoader.instance().reset_cache()


@contextmanager
def _environment(values: Mapping[str, str | None]) -> Iterator[None]:
    """Touches only these names. `patch.dict` would empty and refill it under the other threads."""
    before = {name: os.environ.get(name) for name in values}
    _set_variables(values)
    try:
        yield
    finally:
        _set_variables(before)


def _set_variables(values: Mapping[str, str | None]) -> None:
    for name, value in values.items():
        if value is None:
            os.environ.pop(name, None)
        else:
            os.environ[name] = value
