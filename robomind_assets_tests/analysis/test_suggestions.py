"""From suggestions to labels, and what is left to say after those."""

import csv
import json

import h5py
import numpy as np

from robomind_assets.analysis import scan_episodes
from robomind_assets.sample.tree import AGILEX
from robomind_assets_tests.support import (
    INGEST,
    ingest,
    key_of,
    label,
    put_value,
    read_dataset,
    robomind,
    small_tree,
    stock_delete,
)


def diagnosed(warehouse):
    report, sheet = warehouse.parent / "report.html", warehouse.parent / "suggestions.csv"
    files = ("--report", report, "--suggestions", sheet)
    summary = json.loads(robomind("diagnose", warehouse, "--unpublished", "--json", *files).stdout)
    return summary, sheet, list(csv.DictReader(sheet.read_text().splitlines()))


def wait_and_grasp(path, before, after):
    """The arms wait, move and stop. Then a gripper closes, and the puppet's does 5 frames later."""
    rng = np.random.default_rng(0)
    with h5py.File(path, "r+") as file:
        for name in AGILEX.datasets.values():
            values, dtype = file[name][()], file[name].dtype
            length = len(values)
            at = np.arange(-before, length + 40 + after)
            # The cameras go on, or the ingest would flag them as frozen.
            values = values[at.clip(0, length - 1) if values.ndim == 2 else at % length]
            if values.ndim == 2:
                values += rng.normal(0, 1e-4, values.shape)
            if name.endswith("joint_position_left"):
                closed = before + length + (34 if "master" in name else 39)
                values[:, 6] *= np.interp(np.arange(len(values)), (closed - 10, closed), (1, 0))
            del file[name]
            file.create_dataset(name, data=values, dtype=dtype)
    return before + length + 40


def test_trimming_keeps_every_grasp_and_is_suggested_once(tree, warehouse):
    files = small_tree(tree, episodes=4, frames=40)
    stops = {key_of(path): wait_and_grasp(path, 60, 60) for path in files}
    ingest(tree, warehouse)
    stock_delete(warehouse, "frame", "frame_index >= 3 and frame_index < 9")
    label(
        warehouse, key_of(files[0]), "--status", "review", "--frames", "20:22", "--reason", "mine"
    )

    summary, sheet, rows = diagnosed(warehouse)
    assert (summary["outliers"], summary["shared"], len(summary["idle"])) == (0, [], 9)
    assert {row["frames"] for row in rows if row["reason"] == "idle start"} == {
        "[0:45]",
        "[0:20]",
        "[22:45]",
    }
    label(warehouse, "--csv", sheet)

    for episode in scan_episodes(warehouse, unpublished=True).episodes:
        kept = episode.frame_indices[episode.frame_quality == 0]
        assert kept.tolist() == list(range(45, stops[episode.key] + 15))
    summary, _, rows = diagnosed(warehouse)
    assert (summary["outliers"], rows) == (0, [])


def test_what_is_labelled_is_handled(tree, warehouse):
    files = small_tree(tree, episodes=12, frames=100)
    files = [
        files[at] for at in (0, 1, 10, 2, 11)
    ]  # Of both tasks, in which most episodes stay sound.
    cut, flagged, fine, broken, fresh = map(key_of, files[:5])
    for path in (*files[:3], files[4]):
        put_value(path, "master/joint_position_left", (50, 2), 2.0)
    put_value(files[3], "puppet/joint_position_right", (30, 1), np.nan)
    ingest(tree, warehouse)
    label(warehouse, cut, "--status", "invalid", "--frames", "50:51", "--reason", "glitch")
    label(warehouse, flagged, "--status", "review", "--reason", "jumps")
    label(warehouse, fine, "--status", "valid", "--reason", "meant")

    summary, sheet, rows = diagnosed(warehouse)
    handled = {record["episode_key"]: record for record in summary["handled"]}
    assert {key: record["handled"] for key, record in handled.items()} == {
        cut: "invalid: glitch",
        flagged: "review: jumps",
        fine: "valid: meant",
        broken: "invalid: NaN or Inf",
    }
    (flaw,) = handled[broken]["flaws"]
    assert (flaw["frames"], flaw["joints"]) == ([[30, 31]], ["right_2"])
    assert (summary["outliers"], summary["worst"][0]["episode_key"]) == (1, fresh)
    assert [row["episode_key"] for row in rows] == [fresh]
    assert "invalid: glitch" in (warehouse.parent / "report.html").read_text()
    label(warehouse, "--csv", sheet)
    assert diagnosed(warehouse)[2] == []


def test_suggestions_undo_no_unpublished_verdict_and_lose_no_file(tree, warehouse, tmp_path):
    files = small_tree(tree, episodes=6, frames=40)
    bad, fine, dropped, mended, fresh = map(key_of, files[:5])
    for path in files[:5]:
        put_value(path, "puppet/joint_position_left", (20, 2), 3.0)
    ingest(tree, warehouse)
    label(warehouse, bad, "--status", "invalid", "--reason", "jumps")
    label(warehouse, fine, "--status", "valid", "--reason", "fine")
    robomind("drop", "--warehouse", warehouse, dropped, "--yes")
    sound = read_dataset(files[3], "puppet/joint_position_left")[[19, 21], 2].mean()
    put_value(files[3], "puppet/joint_position_left", (20, 2), sound)
    ingest(tree, warehouse, INGEST, replace=[mended])
    sheet, copy = tmp_path / "mine.csv", tmp_path / "mine.1.csv"
    sheet.write_text("pruned by hand")
    command = ("diagnose", warehouse, "--report", tmp_path / "r.html", "--suggestions", sheet)

    said = robomind(*command).stdout

    assert [row["episode_key"] for row in csv.DictReader(sheet.read_text().splitlines())] == [fresh]
    assert copy.read_text() == "pruned by hand"
    assert all(text in said for text in ("5 outliers", f"{sheet} (1 row", f"kept as {copy}"))
    assert "1 more handled" in robomind(*command, "--unpublished", "--worst", "1").stdout
    assert sorted(tmp_path.glob("mine*")) == [copy, sheet]
