import os

from robomind_assets.source.discovery import discover


def touch(path):
    path.parent.mkdir(parents=True, exist_ok=True)
    path.touch()
    return path


def test_order_is_that_of_sorted_paths(tmp_path):
    paths = [touch(tmp_path / name / "data/trajectory.hdf5") for name in ("a-b", "a/z", "a_b", "B")]
    touch(tmp_path / "a/notes.txt")
    assert [tmp_path / file.source_key for file in discover(tmp_path)] == sorted(paths)


def test_links_are_followed_once_and_never_loop(tmp_path):
    root = tmp_path / "root"
    direct = touch(root / "z/id/data/trajectory.hdf5")
    touch(tmp_path / "disk/t/success_episodes/val/far/data/trajectory.hdf5")
    blob = touch(tmp_path / "cache/0af3")
    (root / "a_alias").symlink_to(root / "z")
    (root / "z/up").symlink_to(root)
    (root / "self").symlink_to(root / "self")
    (root / "elsewhere").symlink_to(tmp_path / "disk/t/success_episodes/val")
    linked = root / "u/failed_episodes/train/cached/data/trajectory.hdf5"
    linked.parent.mkdir(parents=True)
    linked.symlink_to(blob)

    found = discover(root)

    assert [file.facts for file in found] == [
        ("far", "t", "eval", True),
        ("cached", "u", "train", False),
        ("id", "z", "unassigned", None),
    ]
    assert root / found[2].source_key == direct


def test_a_folder_that_cannot_be_listed_is_returned(tmp_path, monkeypatch):
    touch(tmp_path / "locked/data/trajectory.hdf5")
    scandir = os.scandir

    def refusing(path):  # Permissions would not stop root, which CI runs as.
        if path.endswith("locked"):
            raise PermissionError
        return scandir(path)

    with monkeypatch.context() as patch:
        patch.setattr(os, "scandir", refusing)
        assert [file.source_key for file in discover(tmp_path)] == ["locked"]
