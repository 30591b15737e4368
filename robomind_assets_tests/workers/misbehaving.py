"""Tasks for the executor tests. Workers import this, so it imports little."""

import ctypes
import os
import sys
import time
from pathlib import Path

from robomind_assets.errors import SourceError


def act(order):
    if order == "crash":
        os.kill(os.getpid(), 9)
    if order == "hang":
        ctypes.PyDLL(None).sleep(600)  # In C and holding the GIL, as a hang in HDF5 would be.
    if order == "bad":
        raise SourceError("a bad file")
    if order == "bug":
        raise ZeroDivisionError
    if order == "greedy":
        return bytes(2**60)
    if order == "full":
        Path("/dev/full").write_text("x")
    if order == "slow":
        time.sleep(1)
    if order == "imports":
        import robomind_assets.ingest.tasks  # noqa: F401

        return sorted({"dagster", "torch"} & sys.modules.keys())
    if isinstance(order, Path) and not order.exists():
        order.touch()
        os.kill(os.getpid(), 9)
    return order


def die_as_if_out_of_memory(counters):
    counters.write_text(f"oom_kill {os.getpid()}")
    os.kill(os.getpid(), 9)
