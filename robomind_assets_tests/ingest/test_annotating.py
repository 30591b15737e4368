import json
import shutil
from collections import Counter
from itertools import pairwise

import pyarrow.parquet as pq
import pytest
from hypothesis import given
from hypothesis import strategies as st

from robomind_assets import export_version, ingest_local
from robomind_assets.errors import SettingError
from robomind_assets.ingest.annotating import fitted
from robomind_assets.source.annotations import MAX_ANNOTATION_BYTES, Annotated, read_annotations
from robomind_assets.training import ActDataset
from robomind_assets_tests.support import (
    TRAIN,
    V2,
    episodes_by_key,
    ingest,
    interrupting,
    label,
    move,
    publish,
    recording,
    robomind,
    stock_delete,
)

GRAB = [{"start": 1, "stop": 4, "text": "grab"}]


def entry(place, *steps, robot="h5_agilex_3rgb"):
    listed = [
        {
            "step_description": text,
            "start_frame": f"camera_2_front_{first:04d}.jpg",
            "end_frame": f"camera_2_front_{last:04d}.jpg",
        }
        for first, last, text in steps
    ]
    return {"id": f"{robot}/{place}/data", "response": {"task_summary": "", "steps": listed}}


def write(path, *entries):
    path.parent.mkdir(exist_ok=True)
    path.write_text(json.dumps(entries))
    return path


def steps_of(warehouse):
    return {key: row["metadata"].get("steps") for key, row in episodes_by_key(warehouse).items()}


@pytest.fixture
def grab(tmp_path):
    return write(tmp_path / "steps.json", entry(f"{TRAIN}/a", (1, 3, "grab")))


@given(st.lists(st.tuples(st.integers(0, 14), st.integers(0, 14)), max_size=6), st.integers(1, 12))
def test_a_frame_has_the_step_over_it_that_starts_last(ranges, frame_count):
    written, counts = [Annotated(*ends, str(ends)) for ends in ranges], Counter()
    steps = fitted(written, frame_count, counts)
    assert all(before.stop <= after.start for before, after in pairwise(steps))
    assert counts.total() == len(written)
    assert {frame: text for start, stop, text in steps for frame in range(start, stop)} == {
        frame: max(over, key=lambda step: (step.first, -step.last)).text
        for frame in range(frame_count)
        if (over := [step for step in written if step.first <= frame <= step.last])
    }


def test_entries_are_matched_and_counted(tree, warehouse, tmp_path):
    for place in (f"{TRAIN}/a", "task/failed_episodes/a", "task/success_episodes/val/b"):
        recording(tree / place)
    for place in ("one/cup/success_episodes/c", "two/cup/success_episodes/c"):
        recording(tree / place)
    odd = (5, 4, "back"), (6, 7, " "), (30, 40, "late"), (8, 99, "long")
    write(tmp_path / "steps/1.json", entry(f"{TRAIN}/a", (0, 0, "old")), {"id": 5})
    write(
        tmp_path / "steps/2.JSON",
        entry(f"{TRAIN}/a", (1, 3, "grab")),
        entry(f"{TRAIN}/b", *odd),
        entry(f"{TRAIN}/a", (0, 1, "not ours"), robot="h5_ur_1rgb"),
        entry("cup/success_episodes/train/b", (0, 1, "another task's")),
        entry("cup/success_episodes/train/c", (0, 1, "whose?")),
    )
    (tmp_path / "steps/._1.json").write_bytes(b"\0\5")

    result = ingest_local(tree, warehouse, annotations=tmp_path / "steps", concurrency=1)

    assert result.annotations == {
        "entries": {"matched": 2, "unmatched": 2, "ambiguous": 1, "repeated": 1, "unreadable": 1},
        "steps": {"taken": 1, "shortened": 1, "backwards": 1, "outside": 1, "unreadable": 1},
    }
    rows = [row for row in episodes_by_key(warehouse).values() if "steps" in row["metadata"]]
    assert {(row["split"], row["success"]): row["metadata"]["steps"] for row in rows} == {
        ("train", True): GRAB,
        ("eval", True): [
            {"start": 8, "stop": episodes_by_key(warehouse)["b"]["frame_count"], "text": "long"}
        ],
    }


def test_stored_episodes_need_no_files(tree, warehouse, grab):
    recording(tree / TRAIN / "a")
    ingest(tree, warehouse)
    shutil.rmtree(tree)
    command = "ingest", "--warehouse", warehouse, "--annotations", grab
    assert json.loads(robomind(*command).stdout)["tag"] == V2
    assert steps_of(warehouse) == {"a": GRAB}
    assert not json.loads(robomind(*command).stdout)["published"]

    write(grab, entry(f"{TRAIN}/a"))
    with interrupting("episode"):
        robomind(*command, fails=True)
    publish(warehouse)
    assert steps_of(warehouse) == {"a": []}


def test_steps_last_as_long_as_their_recording(tree, warehouse, grab, tmp_path):
    path, kept = recording(tree / TRAIN / "a"), {"a": GRAB, "b": None}
    recording(tree / TRAIN / "b")
    ingest(tree, warehouse, annotations=grab)
    (ledger,) = warehouse.rglob("ledger")
    shutil.rmtree(ledger)
    assert not ingest(tree, warehouse).published

    path = move(path, tree / "other/success_episodes/val")
    ingest(tree, warehouse)
    label(warehouse, "a", "--clear")
    stock_delete(warehouse, "episode", "source_episode_key = 'a'")
    ingest(tree, warehouse, replace="a")
    assert steps_of(warehouse) == kept

    export_version(warehouse, shipped := tmp_path / "shipped", format="warehouse", concurrency=1)
    assert not publish(shipped).published
    assert steps_of(shipped) == kept

    recording(path.parent.parent)
    ingest(tree, warehouse, replace="a")
    assert steps_of(warehouse) == {"a": None, "b": None}


def test_steps_reach_samples_and_exports(tree, warehouse, grab, tmp_path):
    recording(tree / TRAIN / "a", frames=6)
    ingest(tree, warehouse)
    with pytest.raises(SettingError, match="has steps"):
        export_version(warehouse, tmp_path / "out", steps=True)
    label(warehouse, "a", "--instruction", "tidy")
    label(warehouse, "a", "--status", "invalid", "--frames", "2:3")
    ingest(tree, warehouse, annotations=grab)
    steps = {s["frame_index"]: s["step"] for s in ActDataset(warehouse) if s["step"] != ""}
    assert steps == {1: "grab", 3: "grab"}

    out = tmp_path / "out"
    robomind("export", "--warehouse", warehouse, "--output", out, "--steps", "--concurrency", 1)
    rows = pq.read_table(out / "data").to_pylist()
    assert [row["task_index"] for row in rows] == [0, 1, 1, *[0] * (len(rows) - 3)]
    episodes = pq.read_table(out / "meta/episodes")
    assert episodes["tasks"].to_pylist() == [["tidy", "grab"], ["grab", "tidy"]]
    with pytest.raises(SettingError):
        export_version(warehouse, out)


@pytest.mark.parametrize(
    ("data", "cause"),
    [
        (b'[{"id": "a"', "is not JSON"),
        (b"\xff\xfe\xfd", "is not JSON"),
        (b"[" * 10**5, "is not JSON"),
        (b'{"episodes": []}', "has no entry"),
        (b" " * (MAX_ANNOTATION_BYTES + 1), "is over 32 MiB"),
    ],
    ids=["cut", "binary", "deep", "other", "large"],
)
def test_a_bad_file_is_named(tmp_path, data, cause):
    (tmp_path / "bad.json").write_bytes(data)
    with pytest.raises(SettingError, match=f"bad.json {cause}"):
        read_annotations(tmp_path)
