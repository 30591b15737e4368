import json
import os
import subprocess
import sys
from contextlib import suppress
from functools import partial

import psutil
import pytest

from robomind_assets.errors import SettingError
from robomind_assets.workers.ray_backend import ray_backend
from robomind_assets_tests.support import BIN, contents, ingest, small_tree, uploads, wait_for
from robomind_assets_tests.workers.cluster import LOOPBACK, running_cluster
from robomind_assets_tests.workers.pools import pool

pytestmark = pytest.mark.xdist_group("cluster")


@pytest.fixture(scope="module")
def cluster():
    with running_cluster() as process:
        yield process


def start_ingest(tree, warehouse, address, program=(BIN / "robomind",)):
    return subprocess.Popen(
        [*program, "ingest", "--input", tree, "--warehouse", warehouse],
        env=os.environ | LOOPBACK | {"RAY_ADDRESS": address},
        stdout=subprocess.PIPE,
        stderr=subprocess.PIPE,
        text=True,
    )


def test_ingest_through_the_ray_client(cluster, shared, warehouse):
    run = start_ingest(shared / "input", warehouse, cluster.client_address)
    errors = run.communicate(timeout=180)[1]
    assert run.returncode == 0, errors
    assert contents(warehouse) == contents(shared / "warehouse")


def test_nodes_with_another_version_are_named(cluster, shared, warehouse):
    code = "import robomind_assets as r; r.__version__ = '9'\n"
    code += "from robomind_assets.cli.main import main; main()"
    run = start_ingest(shared / "input", warehouse, cluster.address, (sys.executable, "-c", code))
    errors = run.communicate(timeout=180)[1]
    assert errors.count("not 9") == 2, errors
    assert "Traceback" not in errors


def test_nodes_that_cannot_import_the_tasks_are_named(cluster, tmp_path, monkeypatch):
    for name, value in LOOPBACK.items():
        monkeypatch.setenv(name, value)
    monkeypatch.setattr("ray._private.ray_constants.ENABLE_RAY_CLUSTER", False)
    monkeypatch.chdir(tmp_path)  # Ray would let workers import from here.
    (tmp_path / "tasks_of_ours.py").touch()
    with pool(partial(ray_backend, cluster.address, None, [])) as workers:
        workers.warm_up("tasks_of_ours")
        with pytest.raises(SettingError, match=r"(node .* cannot import tasks_of_ours .*){2}"):
            list(workers.map(abs, [1], ""))


def test_nodes_that_do_not_see_the_warehouse_are_named(cluster, shared, tmp_path):
    hidden = 'mount -t tmpfs tmpfs "$0" || exit 77; exec "$@"'
    program = (
        "unshare",
        "--mount",
        "--map-root-user",
        "sh",
        "-c",
        hidden,
        tmp_path,
        BIN / "robomind",
    )
    run = start_ingest(shared / "input", tmp_path / "w", cluster.address, program)
    errors = run.communicate(timeout=180)[1]
    if run.returncode == 77 or errors.startswith("unshare:"):
        pytest.skip("this user cannot mount a private file system")
    assert errors.count(f"does not see {tmp_path}/w") == 2, errors


def test_a_node_that_dies_mid_run_costs_nothing(cluster, tree, warehouse, tmp_path):
    small_tree(tree, episodes=60, frames=4)
    run = start_ingest(tree, warehouse, cluster.address)
    wait_for(lambda: uploads(warehouse))
    # Holding the workers still makes sure that the node dies with a task on it.
    family = psutil.Process(cluster.pid).children(recursive=True)
    workers = [
        process for process in family if process.name().startswith(("ray::run", "ray::IDLE"))
    ]
    for worker in workers:
        worker.suspend()
    assert not (warehouse / "robomind.db/agilex__frame/snapshot").exists()
    print(file=cluster.stdin, flush=True)
    assert cluster.stdout.readline() == "killed\n"
    for worker in workers:
        with suppress(psutil.NoSuchProcess):
            worker.resume()

    output, errors = run.communicate(timeout=300)

    assert run.returncode == 0, errors
    assert json.loads(output)["rejected"] == []
    ingest(tree, tmp_path / "local")
    assert contents(warehouse) == contents(tmp_path / "local")
    assert any(p.name() == "gcs_server" and p.is_running() for p in family), "the cluster runs on"
