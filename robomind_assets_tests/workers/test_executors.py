import ipaddress
import os
import re
from functools import partial
from pathlib import Path

import psutil
import pytest
from tqdm import tqdm

from robomind_assets.workers.local_backend import LocalBackend
from robomind_assets.workers.pool import Workers
from robomind_assets.workers.ray_backend import ray_backend
from robomind_assets_tests.workers.misbehaving import act

BACKENDS = {"local": partial(LocalBackend, 2), "ray": partial(ray_backend, None, 2, [])}
quiet = partial(tqdm, disable=True)


@pytest.mark.parametrize("kind", BACKENDS)
def test_a_task_that_kills_or_hangs_its_worker_costs_only_itself(kind, tmp_path):
    orders = [1, "crash", 2, "bad", tmp_path / "dies once", "imports", *range(30)]
    with Workers(BACKENDS[kind], 8, quiet) as workers:
        one, crash, two, bad, retried, imports, *rest = workers.map(act, orders, "")
        hang, after = workers.map(act, ["hang", 3], "")
        with pytest.raises(ZeroDivisionError):
            list(workers.map(act, ["bug"], ""))
    assert (one, two, after, retried, imports, rest) == (1, 2, 3, orders[4], [], list(range(30)))
    assert "crashed 3 times" in str(crash)
    assert "hung for 8 s" in str(hang)
    assert str(bad) == "a bad file"


def test_only_a_bounded_number_of_tasks_is_started_ahead(tmp_path):
    with Workers(BACKENDS["local"], 60, quiet) as workers:
        results = workers.map(Path.touch, [tmp_path / str(n) for n in range(500)], "")
        next(results)
        list(workers.map(act, [1, 2], ""))  # Behind everything that was queued.
    assert 12 <= len(list(tmp_path.iterdir())) <= 13


def test_embedded_ray_stays_on_loopback_and_leaves_nothing(tmp_path, monkeypatch):
    monkeypatch.setenv("HOME", str(tmp_path))
    me, environment = psutil.Process(), dict(os.environ)
    before = set(me.children(recursive=True))
    with Workers(BACKENDS["ray"], 60, quiet) as workers:
        assert list(workers.map(act, [], "")) == []
        assert set(me.children(recursive=True)) == before, "no work, so no Ray"
        assert list(workers.map(act, [1], "")) == [1]
        started = set(me.children(recursive=True)) - before
        programs = [" ".join(process.cmdline()[:3]) for process in started]
        sockets = [c for process in (me, *started) for c in process.net_connections("inet")]

    # Not among them is dashboard.py, the API server, which is what calls cloud metadata addresses.
    expected = (
        "/gcs_server |/raylet |ray::(IDLE|run_task|DashboardAgent|RuntimeEnvAgent)|_worker.py"
    )
    assert [program for program in programs if not re.search(expected, program)] == []
    assert any("raylet" in program for program in programs)
    addresses = {end.ip for socket in sockets for end in (socket.laddr, socket.raddr) if end}
    assert addresses
    assert all(ipaddress.ip_address(a.removeprefix("::ffff:")).is_loopback for a in addresses)
    assert psutil.wait_procs(started, timeout=30)[1] == []
    assert (os.environ, list(tmp_path.iterdir())) == (environment, [])
