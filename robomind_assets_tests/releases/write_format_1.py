"""Wrote format_1.tar.xz. It runs on commit 6132d78 only: `python write_format_1.py /data`.

Each warehouse has two versions, and differs in what was going on when it was left.
"""

import os
import shutil
import sys
from pathlib import Path

import h5py

from robomind_assets.lake import paimon
from robomind_assets_tests import support as s

SIZE = (8, 8)


def label(warehouse, *arguments):
    s.robomind("label", "--warehouse", warehouse, *arguments)


def killed(action, table, is_after):
    commit = paimon.commit

    def dying(raw, *args, **kwargs):
        if table not in str(raw.identifier) or is_after:
            commit(raw, *args, **kwargs)
        if table in str(raw.identifier):
            os._exit(0)

    if (child := os.fork()) == 0:
        paimon.commit = dying
        action()
        os._exit(1)
    assert os.waitpid(child, 0)[1] == 0


def main(folder):
    tree, first = folder / "recordings", folder / "labelled"
    names = ("plain", "edited", "labelled", "stuck", "broken", "deleted")
    paths = {name: s.recording(tree / s.TRAIN / name, 12, SIZE) for name in names}
    s.recording(tree / "caf\udce9/success_episodes/val/latin", 6, SIZE)
    s.copy_recording(paths["plain"], tree / "task/success_episodes/val/copy")
    s.recording(tree / s.TRAIN / "empty", 6, SIZE).write_bytes(b"")
    s.put_value(paths["broken"], s.FRONT.dataset, 3, b"cut off")
    with h5py.File(paths["stuck"], "r+") as file:
        for side in ("left", "right"):
            file[f"puppet/joint_position_{side}"][:] = 0
    (folder / "sheet.csv").write_text("task,instruction\ntask,lift\n")
    s.ingest(tree, first, instructions=folder / "sheet.csv")

    index = {key: row["episode_index"] for key, row in s.episodes_by_key(first).items()}
    s.stock_update(first, "episode", index["edited"], success=False, instruction="typed")
    s.stock_delete(first, "episode", f"episode_index = {index['deleted']}")
    label(first, "labelled", "--status", "invalid", "--frames", "0:6", "--reason", "blur")
    label(first, "labelled", "--status", "valid", "--frames", "0:2")
    s.publish(first)

    def copy(name):
        return shutil.copytree(first, folder / name)

    dark = ("plain", "--status", "review", "--reason", "dark")
    killed(lambda: label(copy("killed_labelling"), *dark), "episode", False)
    label(first, *dark)
    s.recording(tree / s.TRAIN / "late", 6, SIZE)
    killed(lambda: s.ingest(tree, copy("killed_before_commit")), "frame", False)
    killed(lambda: s.ingest(tree, copy("killed_after_commit")), "frame", True)


if __name__ == "__main__":
    main(Path(sys.argv[1]))
