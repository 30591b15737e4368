"""Starting and joining Ray. Every private Ray name that we use is here.

Stock `ray.init()` listens on the machine's address, and its API server asks cloud metadata
services who hosts it, even with the dashboard and usage statistics off.
"""

import logging
import os
import secrets
from collections.abc import Iterator
from contextlib import AbstractContextManager, contextmanager
from typing import Any
from unittest.mock import patch

import ray
from ray._private import ray_constants
from ray._private.node import Node
from ray._raylet import AuthenticationTokenLoader, Config  # type: ignore[attr-defined]

_QUIET_ENVIRONMENT = {
    ray_constants.ENABLE_RAY_CLUSTERS_ENV_VAR: "0",  # loopback only, on Linux too
    "RAY_USAGE_STATS_ENABLED": "0",
    "OPENBLAS_NUM_THREADS": "1",
}
# Only small results pass through it.
_OBJECT_STORE_BYTES = 512 * 2**20


@contextmanager
def quiet_node() -> Iterator[None]:
    """Within this, a Ray node started by this process stays on loopback and calls nobody."""
    with (
        patch.dict(os.environ, _QUIET_ENVIRONMENT),
        patch.object(ray_constants, "ENABLE_RAY_CLUSTER", False),
        patch.object(Node, "start_api_server"),
        # These two serve autoscaling and log forwarding, and cost a second of start-up each.
        patch.object(Node, "start_monitor"),
        patch.object(Node, "start_log_monitor"),
    ):
        yield


@contextmanager
def _session(address: str, environment: dict[str, str], **options: Any) -> Iterator[None]:
    try:
        with (
            patch.dict(os.environ, environment),
            # Under `uv run`, Ray would upload the working directory and install it for each worker.
            patch.object(ray_constants, "RAY_ENABLE_UV_RUN_RUNTIME_ENV", False),
        ):
            _reload_authentication()
            try:
                ray.init(address, logging_level=logging.ERROR, log_to_driver=False, **options)
                yield
            finally:
                ray.shutdown()
    finally:
        _reload_authentication()


def _reload_authentication() -> None:
    """Ray caches the mode and the token, which would then be forced on the next cluster."""
    Config.initialize("")
    AuthenticationTokenLoader.instance().reset_cache()


@contextmanager
def embedded(cpus: int) -> Iterator[None]:
    # Other users share the loopback. A token of our own also keeps Ray from saving one at home.
    secret = {"RAY_AUTH_MODE": "token", "RAY_AUTH_TOKEN": secrets.token_hex(32)}
    options = {"num_cpus": cpus, "num_gpus": 0, "object_store_memory": _OBJECT_STORE_BYTES}
    with quiet_node(), _session("local", secret, include_dashboard=False, **options):
        yield


def joined(address: str) -> AbstractContextManager[None]:
    """Leaving disconnects, and the cluster runs on."""
    return _session(address, {})
