"""Which failures of a request are tried again, and what is said of the others."""

import errno
import os
import random
import signal
import threading
import time
from collections.abc import Callable, Iterator
from contextlib import contextmanager
from itertools import count
from typing import Any, TypeVar

from robomind_assets.errors import BucketError, RobomindError
from robomind_assets.s3.client import client

Result = TypeVar("Result")

_ATTEMPTS = 10
_FIRST_PAUSE_SECONDS = 0.1
_LONGEST_PAUSE_SECONDS = 10
_PASSING_STATUSES = (408, 429, 500, 502, 503, 504)
_PASSING_CODES = ("ConditionalRequestConflict", "IncompleteBody", "RequestTimeout", "SlowDown")
_SETTINGS = "Check the AWS_* settings"


def retrying(request: Callable[[Any], Result], uri: str, attempts: int = 0) -> Result:
    """What `request` makes of the client. Raises FileNotFoundError, or else BucketError."""
    setting = os.environ.get("AWS_MAX_ATTEMPTS", "")
    attempts = attempts or (int(setting) if setting.isdecimal() else _ATTEMPTS)
    with off_the_clock():
        for attempt in count(1):
            try:
                return request(client())
            except RobomindError:
                raise
            except Exception as error:  # noqa: BLE001 - botocore lets urllib3's and ssl's through
                code, is_passing = code_of(error), _is_passing(error)
            # Raised out here, and with only the code: botocore's words can hold a key.
            if code in ("NoSuchKey", "404"):
                raise FileNotFoundError(errno.ENOENT, os.strerror(errno.ENOENT), uri)
            if not is_passing:
                raise BucketError(f"Cannot use {uri}: {code}. {_remedy(code)}.")
            if attempt >= attempts:
                break
            pause = min(_FIRST_PAUSE_SECONDS * 2 ** (attempt - 1), _LONGEST_PAUSE_SECONDS)
            time.sleep(pause * (1 + random.SystemRandom().random()) / 2)
    raise BucketError(
        f"Cannot reach {uri}: {code}, at attempt {attempt}. "
        "Check the network and AWS_ENDPOINT_URL, and run again."
    )


def code_of(error: Exception) -> str:
    """S3's name for what went wrong, or else the client's."""
    return _reply(error).get("Error", {}).get("Code") or type(error).__name__


def _reply(error: Exception) -> dict[str, Any]:
    return reply if isinstance(reply := getattr(error, "response", None), dict) else {}


def _is_passing(error: Exception) -> bool:
    from botocore import exceptions, parsers
    from urllib3.exceptions import HTTPError

    broken = (
        exceptions.ConnectionError,
        exceptions.HTTPClientError,
        exceptions.IncompleteReadError,
        parsers.ResponseParserError,
        HTTPError,
        ConnectionError,
        TimeoutError,
    )
    status = _reply(error).get("ResponseMetadata", {}).get("HTTPStatusCode")
    return (
        isinstance(error, broken) or status in _PASSING_STATUSES or code_of(error) in _PASSING_CODES
    )


def _remedy(code: str) -> str:
    return {
        "NoSuchBucket": "Create the bucket, or check its name and AWS_ENDPOINT_URL",
        "NoCredentialsError": "Set AWS_ACCESS_KEY_ID and AWS_SECRET_ACCESS_KEY, or AWS_PROFILE",
        "NotImplemented": "Use a server that has this part of S3, conditional puts included",
    }.get(code, f"{_SETTINGS}, and what those keys may do")


@contextmanager
def off_the_clock() -> Iterator[None]:
    """A worker's alarm blames its file for a hang, so it does not run while S3 is waited for."""
    is_main = threading.current_thread() is threading.main_thread()
    left = signal.setitimer(signal.ITIMER_REAL, 0) if is_main else (0.0, 0.0)
    try:
        yield
    finally:
        if left[0]:
            signal.setitimer(signal.ITIMER_REAL, *left)
