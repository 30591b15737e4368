"""Files that are unusual and still recordings."""

import h5py
import numpy as np
import pytest

from robomind_assets.training import ActDataset
from robomind_assets_tests.support import (
    DEPTH,
    FRONT,
    SIZE,
    TRAIN,
    VECTOR_DATASETS,
    episodes_by_key,
    images_of,
    ingest,
    put_dataset,
    put_value,
    read_dataset,
    recording,
    robomind,
    stock_rows,
    stock_stats,
)

MASTER = "master/joint_position_left"


def frames_by_key(warehouse):
    found = {}
    for row in stock_rows(warehouse, "frame"):
        found.setdefault(row["episode_id"], []).append(row)
    return found


def test_other_encodings_give_the_same_as_a_clean_file(tree, warehouse):
    paths = {name: recording(tree / TRAIN / name) for name in ("f32", "gzip", "scalar", "fixed")}
    expected = {name: (read_dataset(p, MASTER), images_of(p)) for name, p in paths.items()}
    for name in VECTOR_DATASETS:
        put_dataset(paths["f32"], name, read_dataset(paths["f32"], name).astype(">f4"))
    expected["f32"] = expected["f32"][0].astype("f4"), expected["f32"][1]
    for name in (MASTER, FRONT.dataset):
        put_dataset(paths["gzip"], name, read_dataset(paths["gzip"], name), compression="gzip")
    put_dataset(paths["scalar"], "language_raw", "pour")
    put_dataset(paths["fixed"], "language_raw", np.array([b"pour"], "S20"))
    put_dataset(paths["fixed"], "language_distilbert", np.full((1, 1, 768), 0.25, "f2"))

    assert ingest(tree, warehouse).rejected == []

    episodes = episodes_by_key(warehouse)
    assert episodes["scalar"]["instruction"] == episodes["fixed"]["instruction"] == "pour"
    assert episodes["fixed"]["metadata"]["instruction_embedding"] == [0.25] * 768
    for name, rows in frames_by_key(warehouse).items():
        assert [row["action_joint_position_left"] for row in rows] == expected[name][0].tolist()
        assert [row[FRONT.column] for row in rows] == expected[name][1]
        assert {row["quality_status"] for row in rows} == {0}
    robomind("verify", "--warehouse", warehouse, "--input", tree)


def test_pixel_arrays_and_padded_jpegs_are_valid_and_readable(tree, warehouse):
    array, padded, strings = (recording(tree / TRAIN / n) for n in ("array", "padded", "strings"))
    rng = np.random.default_rng(0)
    pixels = rng.integers(0, 255, (len(images_of(array)), *SIZE, 3), np.uint8)
    put_dataset(array, FRONT.dataset, pixels, chunks=(5, 8, 8, 1), compression="gzip")
    put_dataset(array, DEPTH.dataset, pixels[..., 0] * np.uint16(200))
    jpegs = {
        path: [image.ljust(3000, b"\0") for image in images_of(path)] for path in (padded, strings)
    }
    put_dataset(padded, FRONT.dataset, [np.frombuffer(image, "u1") for image in jpegs[padded]])
    put_dataset(strings, FRONT.dataset, np.array(jpegs[strings], "S3000"))

    ingest(tree, warehouse)

    frames = frames_by_key(warehouse)
    stored = [[row[FRONT.column] for row in rows] for rows in frames.values()]
    assert stored == [[frame.tobytes() for frame in pixels], *jpegs.values()]
    dataset = ActDataset(warehouse, depth=True)
    assert len(dataset) == sum(map(len, stored))
    np.testing.assert_array_equal(dataset[3]["images"][0].permute(1, 2, 0), pixels[3])
    np.testing.assert_array_equal(dataset[3]["depth"][0], pixels[3, ..., 0] * 200.0)
    assert dataset[-1]["images"].shape == (3, 3, *SIZE)


def test_bare_buffers_among_jpegs_are_valid_and_true_colour(tree, warehouse):
    path = recording(tree / TRAIN / "a", frames=6, size=(480, 640))
    put_value(path, FRONT.dataset, 0, bytes([250, 0, 0]) * 307_200)
    put_value(path, DEPTH.dataset, 0, bytes([7]) * 307_200)
    ingest(tree, warehouse)
    sample = ActDataset(warehouse, depth=True)[0]
    assert sample["frame_index"] == 0
    assert (sample["images"][0, :, 9, 9].tolist(), sample["depth"][0, 9, 9]) == ([250, 0, 0], 7)
    assert stock_rows(warehouse, "info")[0]["features"][FRONT.column]["shape"] == [480, 640, 3]


@pytest.mark.filterwarnings("ignore:overflow encountered in cast")  # The test's own float32 cast.
def test_broken_frames_are_flagged_kept_and_left_out_of_statistics(tree, warehouse):
    path = recording(tree / TRAIN / "a", frames=20)
    put_value(path, FRONT.dataset, 0, b"")
    put_value(path, FRONT.dataset, 2, images_of(path)[2][:-40])
    put_value(path, DEPTH.dataset, 3, b"not an image")
    put_value(path, MASTER, (5, 0), np.nan)
    put_value(path, "puppet/joint_effort_right", (6, 6), np.inf)
    put_value(path, MASTER, (7, 1), 1e300)

    ingest(tree, warehouse)

    rows = stock_rows(warehouse, "frame")
    assert [r["frame_index"] for r in rows if r["quality_status"] == 2] == [0, 2, 3, 5, 6, 7]
    assert [row[FRONT.column] for row in rows] == images_of(path)
    np.testing.assert_array_equal(
        [r["action"][:7] for r in rows], read_dataset(path, MASTER).astype("f4")
    )
    valid = [row["action"] for row in rows if row["quality_status"] == 0]
    np.testing.assert_allclose(stock_stats(warehouse)["mean"], np.mean(valid, axis=0))
    assert episodes_by_key(warehouse)["a"]["quality_status"] == 0
    robomind("verify", "--warehouse", warehouse, "--input", tree)


def test_stuck_arms_and_odd_sizes_are_marked_for_review(tree, warehouse):
    recording(tree / TRAIN / "a_small", size=(16, 16))
    for name, sides in (("one_idle", ["left"]), ("stuck", ["left", "right"])):
        with h5py.File(recording(tree / TRAIN / name), "r+") as file:
            for dataset in (
                file[f"{arm}/joint_position_{s}"] for arm in ("master", "puppet") for s in sides
            ):
                dataset[:] = dataset[0] + 1e-5 * dataset[()]
    ingest(tree, warehouse)
    recording(tree / TRAIN / "z", size=(16, 16))
    ingest(tree, warehouse)

    episodes = episodes_by_key(warehouse)
    assert [key for key, row in episodes.items() if row["quality_status"] != 1] == ["one_idle"]
    assert "stuck" in episodes["stuck"]["metadata"]["quality_reason"]
    assert "16x16, unlike the group's 32x24" in episodes["z"]["metadata"]["quality_reason"]
    assert {row["quality_status"] for row in stock_rows(warehouse, "frame")} == {0}
    assert stock_stats(warehouse)["count"] == episodes["one_idle"]["frame_count"]


def test_labels_and_instructions_come_from_the_whole_path(tmp_path):
    tree, warehouse = tmp_path / "in put#?%41[x]", tmp_path / "ware house#?%41[x]"
    recording(tree / "cup/success_episodes/train/a")
    put_dataset(recording(tree / "cup/success_episodes/own"), "language_raw", "its own")
    recording(tree / "failure_data/pot/slipped/b")
    recording(tree / "caf\udce9/c'...\n")
    (sheet := tmp_path / "i.csv").write_text("task,instruction\ncup,lift\npot,stir\n")

    ingest(tree / "cup/success_episodes/train", warehouse, instructions=sheet)
    ingest(tree, warehouse, instructions=sheet)

    assert {
        key: (row["metadata"]["task"], row["split"], row["success"], row["instruction"])
        for key, row in episodes_by_key(warehouse).items()
    } == {
        "a": ("cup", "train", True, "lift"),
        "own": ("cup", "unassigned", True, "its own"),
        "b": ("pot", "unassigned", False, "stir"),
        "c'...\n": ("caf\\xe9", "unassigned", None, None),
    }
    robomind("verify", "--warehouse", warehouse, "--input", tree)
