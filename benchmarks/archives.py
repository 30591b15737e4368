"""From split archives to a published version, beside only unpacking them."""

import os
import shutil
import subprocess
import threading
from collections.abc import Iterator
from pathlib import Path

from benchmarks.corpora import LARGE, kept, tree_of
from benchmarks.measure import (
    BIN,
    MAIN_JOB,
    Places,
    Target,
    job_settings,
    run,
    scratch,
    show,
    touch_memory,
    warm,
)

CONTENDERS = ("tar", "robomind local", "robomind ray", "dagster local", "dagster ray")
_UNPACK = 'for first in "$0"/*.part-aa; do cat "${first%aa}"* | tar xz -C "$1" || exit; done'
_PACK = 'tar cz -C "$ROOT" "$@" | split -b 1G - "$TO"'


def _download(work: Path, count: int) -> Path:
    """Packed by stock tar, gzip and split, as RoboMIND's own is."""
    tree = tree_of(work, LARGE)
    files = sorted(str(path.relative_to(tree)) for path in tree.rglob("*.hdf5"))

    def make(folder: Path) -> None:
        folder.mkdir()
        packers = [
            subprocess.Popen(
                ["sh", "-c", _PACK, "sh", *files[at::count]],
                env=os.environ | {"ROOT": tree, "TO": folder / f"{at}.tar.gz.part-"},
            )
            for at in range(count)
        ]
        assert not any(packer.wait() for packer in packers)

    return kept(work / f"large-in-{count}", make)


def _run(contender: str, source: Path, places: Places) -> tuple[float, float]:
    """Seconds, and the most GB that it used beyond what it left."""
    program, _, mode = contender.partition(" ")
    with scratch(places.work) as home, scratch(places.memory) as folder:
        command = {
            "tar": ("sh", "-c", _UNPACK, source, folder),
            "dagster": MAIN_JOB,
            "robomind": (BIN / "robomind", "ingest"),
        }[program]
        warm(source)
        touch_memory(places.memory, 6)
        used, has_ended = [], threading.Event()

        def watch() -> None:
            while not has_ended.wait(0.05):
                used.append(shutil.disk_usage(folder).used)

        (watcher := threading.Thread(target=watch)).start()
        settings = job_settings(home, source, folder / "warehouse", mode)
        try:
            # Its scratch files go on the file system that is watched.
            seconds = run(command, settings | {"HOME": home, "TMPDIR": places.memory}).seconds
        finally:
            has_ended.set()
            watcher.join()
        return seconds, (max(used) - shutil.disk_usage(folder).used) / 1e9


def targets(places: Places) -> Iterator[Target]:
    times, most = {}, 0.0
    for count, name, bound in ((3, "three archives", 3), (1, "one archive", 2)):
        source = _download(places.work, count)
        rounds = [{c: _run(c, source, places) for c in CONTENDERS} for _ in range(places.repeats)]
        best = times[name] = {c: min(one[c][0] for one in rounds) for c in CONTENDERS}
        most = max(most, *(one[c][1] for one in rounds for c in CONTENDERS[1:]))
        for ours in CONTENDERS[1:]:
            yield Target(f"Large as {name}, {ours}, against tar", best["tar"] / best[ours], bound)
    yield Target("Disk used beyond the warehouse", most, 2, " GB", True)
    show("Archives, seconds", times, ".2f")
