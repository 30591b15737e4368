import pickle
import time
from contextlib import nullcontext

import pytest

from robomind_assets.errors import MachineError
from robomind_assets.workers import attempts, throttle
from robomind_assets.workers.backend import MemoryKillError, NodeLostError
from robomind_assets_tests.workers.misbehaving import act, die_as_if_out_of_memory
from robomind_assets_tests.workers.pools import pool


@pytest.fixture(autouse=True)
def short_pauses(monkeypatch):
    monkeypatch.setattr(throttle, "_PAUSES", [pause / 50 for pause in throttle._PAUSES])


def test_the_run_fails_when_rays_monitor_kills_every_task(monkeypatch, capfd):
    monkeypatch.setenv("RAY_memory_usage_threshold", "0.01")
    results = []
    with (
        pool("ray") as workers,
        pytest.raises(MachineError, match=r"memory.*lower the concurrency"),
    ):
        results.extend(workers.map(act, ["slow"] * 10_000, ""))
    assert {type(result) for result in results} <= {MachineError}
    assert capfd.readouterr() == ("", "")


class SmallMachine:
    """Has memory for two tasks, and none for one that is huge. Its node dies under a cursed one."""

    slots = long_slots = 16

    def __init__(self):
        self.running = []
        self.kills = 0

    def check(self, module):
        pass

    def call(self, task, timeout):
        self.running.append(task)
        try:
            time.sleep(0.002)
            if len(self.running) > 2 or b"huge" in task:
                self.kills += 1
                raise MemoryKillError
            if b"cursed" in task:
                raise NodeLostError
            function, argument = pickle.loads(pickle.loads(task)[1])
            return pickle.dumps((function(argument), None, ""))
        finally:
            self.running.remove(task)


def test_fewer_tasks_run_at_once_until_they_fit():
    machine = SmallMachine()
    with pool(lambda: nullcontext(machine)) as workers:
        assert list(workers.map(act, range(200), "")) == list(range(200))
        assert 0 < machine.kills < 60
        *huge, cursed, small = workers.map(act, ["huge", "huge", "cursed", 1], "")
    assert ([type(error) for error in (*huge, cursed)], small) == ([MachineError] * 3, 1)
    assert all("out of memory" in str(error) for error in huge)
    assert "node was lost 3 times" in str(cursed)


def test_a_worker_that_the_kernel_kills_for_memory_has_not_crashed(tmp_path, monkeypatch):
    (counters := tmp_path / "vmstat").write_text("oom_kill 1")
    monkeypatch.setattr(attempts, "_KERNEL_COUNTERS", counters)
    with pool("local") as workers:
        (error,) = workers.map(die_as_if_out_of_memory, [counters], "")
    assert type(error) is MachineError
    assert "out of memory" in str(error)
