import errno
import os
import signal
import sys
import threading
import time
from contextlib import contextmanager
from importlib import import_module
from pathlib import Path

import pytest

from robomind_assets.errors import CrashError, MachineError, SettingError, SourceError
from robomind_assets_tests.support import wait_for
from robomind_assets_tests.workers.misbehaving import act
from robomind_assets_tests.workers.pools import BACKENDS, leaving_no_process, pool

both = pytest.mark.parametrize("kind", BACKENDS)


@pytest.fixture
def library(tmp_path, monkeypatch):
    """A folder that only the driver's sys.path names."""
    (folder := tmp_path / "library").mkdir()
    monkeypatch.syspath_prepend(folder)
    yield folder
    sys.modules.pop("tasks_of_ours", None)


@both
def test_a_task_that_kills_or_hangs_its_worker_costs_only_itself(kind, tmp_path):
    orders = [1, "crash", "greedy", "bad", tmp_path / "dies once", "imports", *range(30)]
    with pool(kind, timeout=4) as workers:
        one, crash, greedy, bad, retried, imports, *rest = workers.map(act, orders, "")
        hang, after = workers.map(act, ["hang", 3], "")
        with pytest.raises(ZeroDivisionError) as bug:
            list(workers.map(act, ["bug"], ""))
        with pytest.raises(OSError, match=os.strerror(errno.ENOSPC)):
            list(workers.map(act, ["full"], ""))
    assert (one, after, retried, imports, rest) == (1, 3, orders[4], [], list(range(30)))
    kinds = [type(error) for error in (crash, hang, greedy, bad)]
    assert kinds == [CrashError, CrashError, MachineError, SourceError]
    assert str(crash).startswith("its worker crashed 3 times;")
    assert str(hang).startswith("its worker hung for 4 s;")
    assert str(greedy).startswith("its worker ran out of memory;")
    assert "misbehaving.py" in str(bug.value.__cause__)


def test_only_a_bounded_number_of_tasks_is_started_ahead(tmp_path):
    with pool("local") as workers:
        results = workers.map(Path.touch, [tmp_path / str(n) for n in range(500)], "")
        next(results)
        list(workers.map(act, [1, 2], ""))  # Behind everything that was queued.
    assert 12 <= len(list(tmp_path.iterdir())) <= 13


@both
def test_workers_import_what_the_driver_does_but_not_the_current_folder(
    kind, library, tmp_path, monkeypatch
):
    (library / "tasks_of_ours.py").write_text(
        "import inspect, random, numpy\n"
        "from importlib.util import find_spec\n"
        "def finds(name): return bool(find_spec(name))\n"
    )
    finds = import_module("tasks_of_ours").finds
    (here := tmp_path / "here").mkdir()
    for name in ("inspect", "random", "numpy", "sitecustomize", "optional"):
        (here / f"{name}.py").write_text(f"open({str(tmp_path / 'ran')!r}, 'w')")
    monkeypatch.chdir(here)
    # As `python -c`, `python script.py` or Dagster, and `PYTHONPATH=$PYTHONPATH:x` leave them.
    monkeypatch.setattr(sys, "path", ["", str(here), *sys.path])
    monkeypatch.setattr(sys, "argv", [str(here / "script.py")])
    monkeypatch.setenv("PYTHONPATH", ":x")
    with pool(kind) as workers:
        assert list(workers.map(finds, ["optional", "h5py"], "")) == [False, True]
    assert not (tmp_path / "ran").exists()


@both
@pytest.mark.parametrize(
    ("code", "message"),
    [
        ("import absent", r"cannot import tasks_of_ours \(No module named 'absent'\)"),
        ("import os; os._exit(1)", "crash or hang as they import tasks_of_ours"),
    ],
)
def test_a_module_that_workers_cannot_import_fails_the_run(kind, code, message, library):
    (library / "tasks_of_ours.py").write_text("def same(item): return item")
    same = import_module("tasks_of_ours").same
    (library / "tasks_of_ours.py").write_text(code)
    with pool(kind) as workers, pytest.raises(SettingError, match=message):
        list(workers.map(same, range(100), ""))


@both
def test_warming_up_has_each_worker_import_the_module(kind, library, tmp_path):
    (marks := tmp_path / "marks").mkdir()
    # Each waits for the other, so that one worker cannot take every turn.
    (library / "tasks_of_ours.py").write_text(
        f"import os, time\nos.mkdir({str(marks)!r} + f'/{{os.getpid()}}')\n"
        f"while len(os.listdir({str(marks)!r})) < 2: time.sleep(0.01)"
    )
    with leaving_no_process() as started, pool(kind) as workers:
        workers.warm_up("tasks_of_ours")
        workers.warm_up("tasks_of_ours")
        wait_for(lambda: len(list(marks.iterdir())) == 2, 30)
        warm = started()
        assert list(workers.map(act, [1, 2, 3], "")) == [1, 2, 3]
        assert started() == warm


def test_warming_up_does_not_wait_and_its_error_is_raised_by_map():
    returned = threading.Event()

    @contextmanager
    def failing():
        raise SettingError(f"after it returned: {returned.wait(10)}")
        yield

    with pool(failing) as workers:
        workers.warm_up("json")
        returned.set()
        with pytest.raises(SettingError, match="after it returned: True"):
            list(workers.map(act, [1], ""))


@both
@pytest.mark.parametrize("seconds", [0, 0.4])
def test_leaving_during_a_start_leaves_no_process(kind, seconds):
    with leaving_no_process(), pool(kind) as workers:
        workers.warm_up("robomind_assets.ingest.tasks")
        time.sleep(seconds)


@both
def test_ctrl_c_during_a_start_leaves_no_process(kind, library):
    (library / "tasks_of_ours.py").write_text("import time; time.sleep(600)")

    def interrupt():
        wait_for(started)
        signal.pthread_kill(threading.main_thread().ident, signal.SIGINT)

    began = time.monotonic()
    with leaving_no_process() as started, pool(kind) as workers:
        workers.warm_up("tasks_of_ours")
        with pytest.raises(KeyboardInterrupt):  # noqa: PT012 - it may come at either line
            threading.Thread(target=interrupt).start()
            list(workers.map(act, [1], ""))
    assert time.monotonic() - began < 30
