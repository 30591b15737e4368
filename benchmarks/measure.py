"""Timing commands, and printing targets beside what was measured."""

import os
import shutil
import subprocess
import sys
import tempfile
import time
from collections.abc import Callable, Iterator, Mapping, Sequence
from contextlib import contextmanager
from dataclasses import dataclass
from pathlib import Path
from typing import NamedTuple

from tabulate import tabulate

BIN = Path(sys.executable).parent
PROJECT = Path(__file__).parent.parent
DEFINITIONS = "robomind_assets.definitions"
MAIN_JOB = (
    BIN / "dagster",
    *("asset", "materialize", "-m", DEFINITIONS),
    *("--select", "*", "--partition", "new"),
)

Command = Sequence[str | Path]


@dataclass(frozen=True)
class Places:
    work: Path
    """On disk. Corpora stay here between runs."""
    memory: Path
    """On tmpfs."""
    repeats: int
    input: Path | None
    lerobot: Path | None
    footage: Path | None
    is_full: bool


class Cost(NamedTuple):
    seconds: float
    peak_mb: float
    output: str


class Target(NamedTuple):
    name: str
    measured: float
    bound: float
    unit: str = "x"
    is_ceiling: bool = False

    @property
    def is_met(self) -> bool:
        return self.measured <= self.bound if self.is_ceiling else self.measured >= self.bound


# A child's peak memory starts at its parent's, so a parent that has imported nothing measures it.
_LAUNCHER = """import os, subprocess, sys, time
began = time.perf_counter()
_, status, usage = os.wait4((child := subprocess.Popen(sys.argv[1:])).pid, 0)
print(f"\\n{time.perf_counter() - began} {usage.ru_maxrss / 1024}")
sys.exit(status != 0)"""


def run(command: Command, environment: Mapping[str, str | Path] = {}) -> Cost:
    """The whole process, start-up included. Peak memory is that of its largest process."""
    variables = {k: v for k, v in os.environ.items() if not k.startswith(("ROBOMIND_", "RAY_ADD"))}
    done = subprocess.run(
        [sys.executable, "-S", "-c", _LAUNCHER, *command],
        env={**variables, **environment},
        cwd=PROJECT,
        capture_output=True,
        text=True,
    )
    if done.returncode:
        raise RuntimeError(f"{command} failed:\n{done.stdout[-2000:]}{done.stderr[-4000:]}")
    output, _, cost = done.stdout.rstrip().rpartition("\n")
    seconds, peak = map(float, cost.split())
    return Cost(seconds, peak, output)


def best_times(repeats: int, **calls: Callable[[], object]) -> dict[str, float]:
    """In turns, so that a slow spell of the machine falls on all of them."""
    times: dict[str, list[float]] = {name: [] for name in calls}
    for _ in range(repeats):
        for name, call in calls.items():
            began = time.perf_counter()
            call()
            times[name].append(time.perf_counter() - began)
    return {name: min(seconds) for name, seconds in times.items()}


@contextmanager
def scratch(parent: Path) -> Iterator[Path]:
    with tempfile.TemporaryDirectory(prefix="robomind-bench-", dir=parent) as folder:
        yield Path(folder)


def warm(*folders: Path) -> None:
    """Bring their files into the page cache."""
    with open(os.devnull, "wb") as nowhere:  # noqa: PTH123
        for path in (path for folder in folders for path in folder.rglob("*") if path.is_file()):
            with path.open("rb") as file:
                while os.sendfile(nowhere.fileno(), file.fileno(), None, 2**30):
                    pass


def touch_memory(tmpfs: Path, gigabytes: float) -> None:
    """A virtual machine's first touch of a page costs several times as much as later ones."""
    block = bytes(10**6)
    with tempfile.TemporaryFile(dir=tmpfs) as file:
        for _ in range(round(1000 * gigabytes)):
            file.write(block)


def chill(folder: Path) -> None:
    """Drop its files from the page cache."""
    for path in folder.rglob("*.hdf5"):
        with path.open("rb") as file:
            os.fsync(file.fileno())
            os.posix_fadvise(file.fileno(), 0, 0, os.POSIX_FADV_DONTNEED)


def job_settings(home: Path, source: Path, warehouse: Path, executor: str) -> dict[str, str | Path]:
    shutil.copy(PROJECT / "dagster.yaml", home)
    names = ("DAGSTER_HOME", "ROBOMIND_INPUT", "ROBOMIND_WAREHOUSE", "ROBOMIND_EXECUTOR")
    return dict(zip(names, (home, source, warehouse, executor), strict=True))


def show(title: str, rows: Mapping[str, Mapping[str, object]], number: str = ".1f") -> None:
    table = [{"": name, **cells} for name, cells in rows.items()]
    print(f"\n{title}\n\n{tabulate(table, 'keys', 'github', number)}", flush=True)


def _rounded(figure: float) -> str:
    return f"{figure:.{0 if figure >= 50 else 1 if figure >= 2 else 2}f}"


def show_targets(targets: Sequence[Target]) -> None:
    rows = {
        target.name: {
            "Target": f"{'at most ' * target.is_ceiling}{target.bound:g}{target.unit}",
            "Measured": f"{_rounded(target.measured)}{target.unit}",
            "Met": "yes" if target.is_met else "NO",
        }
        for target in targets
    }
    show("Targets", rows)
