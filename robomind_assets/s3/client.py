"""One botocore client for each process, set up by the usual AWS settings."""

import logging
import os
import threading
from concurrent.futures import ThreadPoolExecutor
from functools import cache
from typing import Any

from robomind_assets.errors import MissingExtraError

CONNECTIONS = 64
_CONNECT_SECONDS = 10
_READ_SECONDS = 30

_making = threading.Lock()


def client() -> Any:
    settings = ("ENDPOINT_URL", "ENDPOINT_URL_S3", "PROFILE", "ACCESS_KEY_ID", "SECRET_ACCESS_KEY")
    with _making:
        return _client_for(hash(tuple(os.environ.get(f"AWS_{name}") for name in settings)))


def threads() -> ThreadPoolExecutor:
    """For requests that are made at once. Its tasks must not wait for each other."""
    with _making:
        return _threads()


@cache
def _threads() -> ThreadPoolExecutor:
    return ThreadPoolExecutor(CONNECTIONS, "s3")


@cache
def _client_for(_settings: int) -> Any:
    try:
        from botocore.config import Config
        from botocore.handlers import add_expect_header
        from botocore.session import get_session
    except ImportError as error:
        raise MissingExtraError("s3") from error

    # Its debug lines hold keys, so a root logger that is set to DEBUG is not enough to get them.
    if not (log := logging.getLogger("botocore")).level:
        log.setLevel(logging.WARNING)
    config = Config(
        connect_timeout=_CONNECT_SECONDS,
        read_timeout=_READ_SECONDS,
        max_pool_connections=CONNECTIONS,
        # Ours also cover a reply's body, and know when a put may have been made.
        retries={"total_max_attempts": 1},
        parameter_validation=False,
        # Our files carry checksums, and not every server takes botocore's.
        request_checksum_calculation="when_required",
        response_checksum_validation="when_required",
        s3={"payload_signing_enabled": False},
    )
    made = get_session().create_client("s3", config=config)
    made.meta.events.unregister("before-call.s3", add_expect_header)  # A round trip for each put.
    return made


def _start_afresh() -> None:
    """A forked child shares its parent's sockets, and has none of its threads."""
    global _making
    _making = threading.Lock()
    _client_for.cache_clear()
    _threads.cache_clear()


os.register_at_fork(after_in_child=_start_afresh)
