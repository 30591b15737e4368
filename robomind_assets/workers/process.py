"""What runs in a worker: one task under its time limit, and the local executor's loop."""

import os
import pickle
import signal
import sys
import traceback
from collections.abc import Callable, Iterator
from contextlib import contextmanager, suppress
from importlib import import_module
from multiprocessing.connection import Connection
from typing import Any

from robomind_assets.errors import BucketError, RobomindError, SettingError

_running: dict[str, int] = {}


def pack(module: str, function: Callable[[Any], Any], argument: Any) -> bytes:
    # The call is pickled apart, so that a failure to import its module is told from any other.
    return pickle.dumps((module, pickle.dumps((function, argument))))


def time_limit() -> int:
    """Of the task that is running, in seconds."""
    return _running["timeout"]


def renew_time_limit() -> None:
    """For a long task that is getting on. It ends here if its driver has been killed."""
    if os.getppid() != _running["parent"]:
        raise SystemExit
    signal.alarm(time_limit())


@contextmanager
def without_time_limit() -> Iterator[None]:
    signal.alarm(0)
    yield
    renew_time_limit()


def run_task(task: bytes, timeout: int) -> bytes:
    """Takes what `pack` made. Gives its pickled result, or an error to raise and its traceback."""
    # With no handler the alarm ends the process, which also gets a hang out of C code.
    signal.signal(signal.SIGALRM, signal.SIG_DFL)
    _running.update(timeout=timeout, parent=os.getppid())
    signal.alarm(timeout)
    try:
        return pickle.dumps((_result(task), None, ""), pickle.HIGHEST_PROTOCOL)
    except Exception as error:  # noqa: BLE001 - raised again in the driver
        return pickle.dumps((None, error, traceback.format_exc()))
    finally:
        signal.alarm(0)


def _result(task: bytes) -> Any:
    module, call = pickle.loads(task)
    try:
        import_module(module)
    except MemoryError:
        raise
    except Exception as error:
        raise SettingError(
            f"A worker cannot import {module} ({' '.join(str(error).split())}). "
            f"Install it for {sys.executable}."
        ) from error
    function, argument = pickle.loads(call)
    try:
        return function(argument)
    except BucketError:  # The run's failure, and not this item's.
        raise
    except RobomindError as error:
        return error


def serve(connection: Connection) -> None:
    with suppress(EOFError, ConnectionError):  # The driver has gone.
        connection.send("ready")
        while True:
            connection.send_bytes(run_task(*connection.recv()))


if __name__ == "__main__":
    # The module that tasks import, and not this copy of it.
    import_module("robomind_assets.workers.process").serve(Connection(int(sys.argv[1])))
