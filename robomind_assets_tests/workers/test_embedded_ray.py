import ipaddress
import os
import re
import signal
import subprocess
import sys
import tempfile
from contextlib import suppress
from pathlib import Path
from unittest.mock import Mock

import psutil
import pytest
import ray
from ray._private.accelerators import tpu

from robomind_assets.errors import MachineError, RobomindError
from robomind_assets_tests.support import BIN, small_tree, uploads, wait_for
from robomind_assets_tests.workers.misbehaving import act
from robomind_assets_tests.workers.pools import descendants, is_alive, leaving_no_process, pool


def named(name, processes):
    (found,) = (process for process in processes if process.name() == name)
    return found


def once_running(program, run):
    def family():
        with suppress(psutil.NoSuchProcess):
            processes = descendants(run.pid)
            if any(program in " ".join(process.cmdline()[:2]) for process in processes):
                return processes
        return None

    return wait_for(family, 60)


def folder_of(processes):
    (flag,) = (a for a in named("raylet", processes).cmdline() if a.startswith("--temp_dir="))
    folder = Path(flag.partition("=")[2])
    assert folder.is_dir()
    return folder


def test_it_stays_on_loopback_and_leaves_nothing(tmp_path, monkeypatch):
    (long := tmp_path / ("t" * 200)).mkdir()
    monkeypatch.setenv("HOME", str(long))
    monkeypatch.setenv("TMPDIR", str(long))
    monkeypatch.setattr(tempfile, "tempdir", None)
    environment, on_sigterm = dict(os.environ), signal.getsignal(signal.SIGTERM)
    with leaving_no_process() as started, pool("ray") as workers:
        assert list(workers.map(act, [], "")) == []
        assert not started(), "no work, so no Ray"
        assert list(workers.map(act, [1], "")) == [1]
        family, folder = started(), folder_of(started())
        programs = [" ".join(process.cmdline()[:3]) for process in family]
        sockets = [c for p in (psutil.Process(), *family) for c in p.net_connections("inet")]
        modes = {named(n, family).environ()["RAY_AUTH_MODE"] for n in ("raylet", "gcs_server")}
        monkeypatch.setenv("SET_MEANWHILE", "kept")

    # Not among them are dashboard.py, which calls cloud metadata addresses, and the agents.
    expected = "/gcs_server |/raylet |ray::(IDLE|run_task)|_worker.py|^/bin/sh -c trap"
    assert [program for program in programs if not re.search(expected, program)] == []
    addresses = {end.ip for socket in sockets for end in (socket.laddr, socket.raddr) if end}
    assert addresses
    assert all(ipaddress.ip_address(a.removeprefix("::ffff:")).is_loopback for a in addresses)
    assert modes == {"token"}
    wait_for(lambda: not any(map(is_alive, family)), 10)
    assert (list(long.iterdir()), folder.exists()) == ([], False)
    assert os.environ == environment | {"SET_MEANWHILE": "kept"}
    assert signal.getsignal(signal.SIGTERM) == on_sigterm


def test_it_asks_nobody_about_a_tpu(monkeypatch):
    ask = Mock(return_value=None)
    monkeypatch.setattr(tpu, "_get_tpu_metadata", ask)
    monkeypatch.setattr(tpu.TPUAcceleratorManager, "get_current_node_num_accelerators", lambda: 4)
    with pool("ray") as workers:
        assert list(workers.map(act, [1], "")) == [1]
        assert "TPU" not in ray.cluster_resources()
    ask.assert_not_called()


def test_a_failed_start_is_one_line_and_leaves_no_process(monkeypatch):
    monkeypatch.setattr("ray._private.services.RAYLET_EXECUTABLE", "/bin/false")
    with (
        leaving_no_process(),
        pool("ray") as workers,
        pytest.raises(RobomindError, match=r"^Ray's raylet has died with status 1\. .*\.$"),
    ):
        list(workers.map(act, [1], ""))


def test_any_other_error_of_rays_is_one_line(monkeypatch):
    with pool("ray") as workers:
        list(workers.map(act, [1], ""))
        monkeypatch.setattr(ray, "get", Mock(side_effect=ray.exceptions.RaySystemError("a\nb")))
        with pytest.raises(MachineError, match=r"^Ray has failed: b\. Check .*\.$"):
            list(workers.map(act, [1], ""))


@pytest.mark.parametrize("when", ["default_worker.py", "ray::run_task"])
def test_a_terminated_driver_says_nothing_and_leaves_nothing(when):
    code = "from robomind_assets_tests.workers import misbehaving as m, pools\n"
    code += "list(pools.pool('ray').map(m.act, ['hang'], ''))"
    with subprocess.Popen([sys.executable, "-c", code], stderr=subprocess.PIPE) as run:
        family = once_running(when, run)
        folder = folder_of(family)
        run.terminate()
        assert run.communicate(timeout=30)[1] == b""
    wait_for(lambda: not any(map(is_alive, family)) and not folder.exists(), 10)


@pytest.mark.parametrize("victim", ["raylet", "gcs_server"])
def test_its_death_ends_the_run_in_one_line(victim, tree, warehouse):
    small_tree(tree, episodes=40, frames=4)
    command = [BIN / "robomind", "ingest", "--input", tree, "--warehouse", warehouse]
    pipes = {"stdout": subprocess.PIPE, "stderr": subprocess.PIPE, "text": True}
    with subprocess.Popen([*command, "--concurrency", "1"], **pipes) as run:
        family = wait_for(lambda: uploads(warehouse) and descendants(run.pid))
        folder = folder_of(family)
        named(victim, family).kill()
        output, errors = run.communicate(timeout=30)
    assert (run.returncode != 0, output) == (True, "")
    lines = [line for line in errors.splitlines() if line and "%|" not in line]
    assert len(lines) == 1, errors
    assert lines[0].startswith(f"Error: Ray's {victim} has died")
    wait_for(lambda: not any(map(is_alive, family)) and not folder.exists(), 20)
