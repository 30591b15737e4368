"""Wrote format_2.tar.xz. It runs on commit 2cb16ef only: `python write_format_2.py /data`.

The warehouse has two versions, an unpublished label, and an episode that awaits its frames.
"""

import sys
from contextlib import suppress
from pathlib import Path

from robomind_assets_tests import support as s

SIZE = (8, 8)


def main(folder):
    tree, warehouse = folder / "recordings", folder / "warehouse"
    names = ("plain", "edited", "labelled", "repaired", "deleted")
    paths = {name: s.recording(tree / s.TRAIN / name, 12, SIZE) for name in names}
    s.copy_recording(paths["plain"], tree / "task/success_episodes/val/copy")
    s.recording(tree / s.TRAIN / "empty", 6, SIZE).write_bytes(b"")
    s.ingest(tree, warehouse)

    index = {key: row["episode_index"] for key, row in s.episodes_by_key(warehouse).items()}
    s.stock_update(warehouse, "episode", index["edited"], success=False, instruction="typed")
    s.stock_delete(warehouse, "episode", f"episode_index = {index['deleted']}")
    s.label(warehouse, "labelled", "--status", "invalid", "--frames", "2:6", "--reason", "blur")
    s.put_value(paths["repaired"], s.FRONT.dataset, 3, s.images_of(paths["repaired"])[9])
    s.ingest(tree, warehouse, replace=["repaired"])

    s.label(warehouse, "plain", "--status", "review", "--reason", "dark")
    s.recording(tree / s.TRAIN / "late", 6, SIZE)
    with suppress(KeyboardInterrupt), s.interrupting("frame"):
        s.ingest(tree, warehouse)


if __name__ == "__main__":
    main(Path(sys.argv[1]))
