"""A worker process of the local executor, and the time limit that every worker runs under."""

import signal
import sys
from collections.abc import Callable
from contextlib import suppress
from multiprocessing.connection import Connection
from typing import Any

from robomind_assets.errors import RobomindError


def run_task(function: Callable[[Any], Any], argument: Any, timeout: int) -> Any:
    """The task's result, or the error that is its input's fault. Other errors end the run."""
    # With no handler the alarm ends the process, which also gets a hang out of C code.
    signal.signal(signal.SIGALRM, signal.SIG_DFL)
    signal.alarm(timeout)
    try:
        return function(argument)
    except RobomindError as error:
        return error
    finally:
        signal.alarm(0)


def _serve(connection: Connection) -> None:
    # Ctrl-C reaches the whole process group, and it is the driver that decides what stops.
    signal.signal(signal.SIGINT, signal.SIG_IGN)
    with suppress(EOFError, ConnectionError):  # The driver has gone.
        connection.send("ready")
        while True:
            task = connection.recv()
            try:
                outcome: tuple[Any, Exception | None] = run_task(*task), None
            except Exception as error:  # noqa: BLE001 - raised again in the driver
                outcome = None, error
            connection.send(outcome)


if __name__ == "__main__":
    _serve(Connection(int(sys.argv[1])))
