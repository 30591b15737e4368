import json
import logging
import sys
import tempfile
from pathlib import Path
from unittest.mock import patch

import datasets
import numpy as np
import pyarrow as pa
import pyarrow.parquet as pq
import pytest
from hypothesis import given, settings
from hypothesis import strategies as st

from robomind_assets.analysis import diagnose, lerobot, scan_episodes
from robomind_assets.errors import MissingExtraError, SettingError, SourceError

PICTURE = {"bytes": b"\xff" * 999, "path": None}


@pytest.fixture(autouse=True, scope="module")
def private_cache(tmp_path_factory):
    with patch.object(datasets.config, "HF_DATASETS_CACHE", tmp_path_factory.mktemp("cache")):
        yield


def write_dataset(
    folder, lengths=(3, 2), vector=None, order="frame_index", shuffle=False, v3=False
):
    """Returns each episode's actions."""
    rng, vector = np.random.default_rng(lengths), vector or pa.list_(pa.float32(), 3)
    actions = [rng.normal(size=(length, 3)) for length in lengths]
    tables = []
    for episode, action in enumerate(actions):
        steps = np.arange(len(action))
        columns = {
            "action": pa.array(action.tolist(), vector),
            "observation.state": pa.array((action + 1).tolist(), vector),
            'observation.depth "image"': steps * 0.5,
            "observation.top": rng.integers(0, 255, (len(steps), 2, 2)).tolist(),
            "observation.wrist": [PICTURE] * len(steps),
            "observation.note": ["text"] * len(steps),
            "timestamp": (steps / 30).astype("f4"),
            "episode_index": np.full(len(steps), episode * 2),
            "task_index": np.full(len(steps), episode % 2),
            "next.success": (steps == steps[-1]) & (episode == 0),
            order: steps,
        }
        tables.append(pa.table(columns).take(rng.permutation(steps) if shuffle else steps))
    (folder / "data/episode_index=9").mkdir(parents=True)
    for at, table in enumerate([pa.concat_tables(tables)] if v3 else tables):
        pq.write_table(table, folder / f"data/episode_index=9/{9 - at if shuffle else at}.parquet")
    features = {
        "action": {"dtype": "float32", "shape": [3], "names": {"motors": ["a", "b", "gripper"]}},
        "observation.top": {"dtype": "video"},
        "observation.wrist": {"dtype": "image"},
    }
    (folder / "meta").mkdir()
    (folder / "meta/info.json").write_text(json.dumps({"features": features}))
    tasks = [{"task_index": 0, "task": "lift"}, {"task_index": 1, "task": "pour"}]
    if v3:
        table = pa.Table.from_pylist(tasks).rename_columns(["task_index", "__index_level_0__"])
        pq.write_table(table, folder / "meta/tasks.parquet")
    else:
        (folder / "meta/tasks.jsonl").write_text("\n".join(map(json.dumps, tasks)))
    return actions


def as_bytes(value):
    if isinstance(value, np.ndarray):
        return value.dtype, value.shape, value.tobytes()
    if isinstance(value, list):
        return list(map(as_bytes, value))
    fields = value if isinstance(value, dict) else getattr(value, "__dict__", None)
    return value if fields is None else [(name, as_bytes(item)) for name, item in fields.items()]


def without_duckdb():
    return patch.dict(sys.modules, duckdb=None)


@settings(max_examples=20)
@given(
    st.lists(st.integers(1, 6), min_size=1, max_size=4),
    st.sampled_from([pa.list_(pa.float32(), 3), pa.list_(pa.float64()), pa.list_(pa.float32())]),
    st.sampled_from(["frame_index", "index", "unrelated"]),
    st.booleans(),
    st.booleans(),
)
def test_both_paths_give_the_same_bytes_and_the_right_ones(lengths, vector, order, shuffle, v3):
    with tempfile.TemporaryDirectory() as scratch:
        actions = write_dataset(Path(scratch), lengths, vector, order, shuffle, v3)
        fast = scan_episodes(scratch)
        with without_duckdb():
            assert as_bytes(scan_episodes(scratch)) == as_bytes(fast)
    assert fast.grippers == (2,)
    for at, (episode, action) in enumerate(zip(fast.episodes, actions, strict=True)):
        assert as_bytes(episode.actions) == as_bytes(action.astype("f4"))
        assert episode.observations.keys() == {"state", 'depth "image"'}
        assert (episode.episode_index, episode.success) == (2 * at, at == 0)
        assert episode.task == ("lift", "pour")[at % 2]
        np.testing.assert_allclose(episode.timestamps, np.arange(len(action)) / 30, atol=1e-6)


def test_a_path_is_never_sql_or_a_pattern(tmp_path):
    write_dataset(tmp_path / "it's a", (9, 9, 9))
    write_dataset(tmp_path / "it's [a]*")
    assert len(scan_episodes(tmp_path / "it's [a]*").episodes) == 2


def test_a_v1_folder_goes_through_datasets(tmp_path, caplog):
    rows = {"action": [[1.0], [2.0]], "episode_index": [0, 0], "frame_index": [1, 0]}
    video = {"observation.cam": [{"path": "a.mp4", "timestamp": np.float32(0)}] * 2}
    datasets.DatasetDict(train=datasets.Dataset.from_dict(rows | video)).save_to_disk(
        tmp_path / "d"
    )
    info = json.loads((path := tmp_path / "d/train/dataset_info.json").read_text())
    info["features"]["observation.cam"] = {"_type": "VideoFrame"}
    path.write_text(json.dumps(info))
    with caplog.at_level(logging.DEBUG, lerobot.__name__):
        (episode,) = scan_episodes(tmp_path / "d").episodes
    assert (episode.actions.tolist(), episode.observations, episode.timestamps) == (
        [[2], [1]],
        {},
        None,
    )
    assert "it is a v1 dataset" in caplog.text


@pytest.mark.parametrize("source", ["lab/cups", "hf://lab/cups", "hf://datasets/lab/cups/"])
def test_a_hub_id_makes_the_real_call_which_is_served_from_a_folder(tmp_path, monkeypatch, source):
    write_dataset(tmp_path / "hub/lab/cups")
    load_dataset = datasets.load_dataset
    monkeypatch.setattr(
        "huggingface_hub.snapshot_download", lambda name, **_: tmp_path / "hub" / name
    )
    monkeypatch.setattr(
        datasets, "load_dataset", lambda name, **k: load_dataset(str(tmp_path / "hub" / name), **k)
    )
    local = scan_episodes(tmp_path / "hub/lab/cups")
    assert as_bytes(scan_episodes(source).episodes) == as_bytes(local.episodes)


def test_a_mistyped_folder_is_not_taken_for_a_hub_id(tmp_path, monkeypatch):
    (tmp_path / "data").mkdir()
    monkeypatch.chdir(tmp_path)
    for source, cause in (
        ("data/warehous", "does not exist, though the folder data does"),
        ("hf://data/warehous", "no folder here, and the Hub did not give it"),
        ("dta/warehouse", "no folder here, and the Hub did not give it"),
        ("dta/ware--house", "no folder here, and cannot be a Hub id"),
    ):
        with pytest.raises(SettingError, match=cause):
            scan_episodes(source)
    monkeypatch.setitem(sys.modules, "datasets", None)
    with pytest.raises(MissingExtraError, match=r"no folder here.*pip install"):
        scan_episodes("dta/warehouse")


@pytest.mark.parametrize(
    ("name", "cause"),
    [
        ("meta/info.json", "info.json is not as LeRobot"),
        ("data/episode_index=9/1.parquet", "1.parquet"),
    ],
)
def test_a_damaged_file_is_named(tmp_path, name, cause):
    write_dataset(tmp_path)
    (tmp_path / name).write_bytes(b"{")
    with pytest.raises(SourceError, match=cause):
        scan_episodes(tmp_path)


def test_ragged_vectors_are_refused(tmp_path):
    write_dataset(tmp_path, (1,))
    ragged = pa.table({"action": [[1.0], [1.0, 2.0, 3.0]], "episode_index": [0, 0]})
    pq.write_table(ragged, next(tmp_path.rglob("0.parquet")))
    with pytest.raises(SourceError, match=r"action .* different lengths"):
        scan_episodes(tmp_path)


def test_a_folder_that_holds_less_than_its_metadata_counts(tmp_path):
    write_dataset(tmp_path, (3, 4, 5))
    for number, path in enumerate(sorted(tmp_path.glob("data/*/*.parquet"))):
        rows = pq.ParquetFile(path).read().drop_columns("episode_index")
        pq.write_table(rows.append_column("episode_index", [[number] * len(rows)]), path)
    info = json.loads((tmp_path / "meta/info.json").read_text())
    info |= {"total_episodes": 3, "total_frames": 12, "total_videos": 3, "fps": None}
    info["splits"] = {"train": "0:2", "val": "2:3"}
    (tmp_path / "meta/info.json").write_text(json.dumps(info))
    lengths = (json.dumps({"episode_index": at, "length": at + 3}) for at in range(3))
    (tmp_path / "meta/episodes.jsonl").write_text("\n".join(lengths))
    whole = scan_episodes(tmp_path)
    assert (whole.shortfalls, [e.split for e in whole.episodes]) == ((), ["train", "train", "eval"])

    next(tmp_path.rglob("1.parquet")).unlink()
    pq.write_table(pq.ParquetFile(path).read()[:2], path)
    (tmp_path / "videos").mkdir()
    (finding,) = diagnose(scan_episodes(tmp_path)).shared
    assert finding.reason == (
        "it holds only 2 of the 3 episodes and 5 of the 12 frames and 0 of the 3 videos that "
        "meta/info.json counts; missing episodes: 1; episodes cut short: 2"
    )


def test_language_columns_with_json_are_passed_over(tmp_path):
    (actions,) = write_dataset(tmp_path, (3,))
    rows = pq.ParquetFile(path := next(tmp_path.rglob("0.parquet"))).read()
    calls = pa.ListArray.from_arrays([0, 1, 2, 3], pa.array(["{}"] * 3, pa.json_()))
    events = pa.ListArray.from_arrays([0, 1, 1, 3], pa.StructArray.from_arrays([calls], ["calls"]))
    declared = {
        "_type": "List",
        "feature": {"calls": {"_type": "List", "feature": {"_type": "Json"}}},
    }
    metadata = {"huggingface": json.dumps({"info": {"features": {"language_events": declared}}})}
    pq.write_table(
        rows.append_column("language_events", events).replace_schema_metadata(metadata), path
    )
    fast = scan_episodes(tmp_path)
    with without_duckdb():
        assert as_bytes(scan_episodes(tmp_path)) == as_bytes(fast)
    assert as_bytes(fast.episodes[0].actions) == as_bytes(actions.astype("f4"))


def test_a_local_folder_asks_for_the_smaller_extra(tmp_path):
    write_dataset(tmp_path)
    with (
        patch.dict(sys.modules, duckdb=None, datasets=None),
        pytest.raises(MissingExtraError, match="'duckdb' extra"),
    ):
        scan_episodes(tmp_path)
