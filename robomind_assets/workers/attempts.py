"""Trying a task until it has a result, or it is clear why it has none."""

import pickle
import re
import time
from collections import Counter
from collections.abc import Callable
from pathlib import Path
from typing import Any

from robomind_assets.errors import CrashError, MachineError
from robomind_assets.workers.backend import MemoryKillError, NodeLostError, WorkerLostError
from robomind_assets.workers.throttle import Throttle

Call = Callable[[bytes, int], bytes]

_ATTEMPTS = 3
_KERNEL_COUNTERS = Path("/proc/vmstat")


class _WorkerTracebackError(Exception):
    """Where in the worker an error was raised."""


def attempt(call: Call, throttle: Throttle, timeout: int, task: bytes) -> Any:
    lost: Counter[str] = Counter()
    while True:
        try:
            with throttle.turn() as is_alone:
                began = time.monotonic()
                return _call(call, task, timeout, is_retry=bool(lost))
        except MemoryKillError:
            lost["memory"] += is_alone
        except MemoryError:
            lost["memory"] += 1
        except NodeLostError:
            lost["node"] += 1
        except WorkerLostError:
            lost["worker"] += 1
            # Once is not proof of a hang: the task may have waited that long for a busy Ray.
            lost["time"] += time.monotonic() - began >= timeout
        if failure := _failure(lost, timeout):
            return failure


def _call(call: Call, task: bytes, timeout: int, is_retry: bool) -> Any:
    # A kill by the kernel looks like any crash. Few tasks are retried, so only they pay to tell.
    kills = _kernel_memory_kills() if is_retry else None
    try:
        result, error, traceback = pickle.loads(call(task, timeout))
    except WorkerLostError as lost:
        if is_retry and _kernel_memory_kills() != kills:
            raise MemoryKillError from lost
        raise
    if error is not None:
        raise error from _WorkerTracebackError(traceback)
    return result


def _kernel_memory_kills() -> list[str]:
    try:
        return re.findall(r"oom_kill \d+", _KERNEL_COUNTERS.read_text())
    except OSError:
        return []


def _failure(lost: Counter[str], timeout: int) -> MachineError | None:
    if lost["memory"] == _ATTEMPTS:
        return MachineError("its worker ran out of memory; free some, or lower the concurrency")
    if lost["node"] == _ATTEMPTS:
        return MachineError(f"its Ray node was lost {_ATTEMPTS} times; check the cluster")
    if lost["time"] == 2:
        return CrashError(
            f"its worker hung for {timeout} s; download it again, "
            "or retry it with --replace and a longer --file-timeout"
        )
    if lost["worker"] == _ATTEMPTS:
        return CrashError(
            f"its worker crashed {_ATTEMPTS} times; download it again, or retry it with --replace"
        )
    return None
