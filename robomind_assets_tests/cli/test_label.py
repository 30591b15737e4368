import numpy as np
import pytest

from robomind_assets.training import ActDataset
from robomind_assets_tests.support import (
    FRONT,
    TRAIN,
    V1,
    V2,
    contents,
    episodes_by_key,
    ingest,
    interrupting,
    label,
    publish,
    put_value,
    recording,
    stock_delete,
    stock_rows,
    stock_stats,
)


def flagged_frames(warehouse):
    rows = stock_rows(warehouse, "frame")
    return [
        (r["episode_index"], r["frame_index"], r["quality_status"])
        for r in rows
        if r["quality_status"]
    ]


def test_labels_reach_the_next_version_only(published):
    before, blobs = contents(published, V1), sorted(published.rglob("*.blob"))
    keys = list(episodes_by_key(published))
    stock_delete(published, "frame", "index = 0")
    label(
        published, "--task", "2_appleblueplate_far", "--status", "review", "--reason", "it's dark"
    )
    label(published, keys[0], "--status", "Invalid", "--frames", "2:4", "--reason", "blur")
    assert len(ActDataset(published)) == stock_stats(published, V1)["act"]["count"]

    publish(published)

    episodes = stock_rows(published, "episode", V2)
    assert [e["quality_status"] for e in episodes] == [0, 0, 0, 1, 1]
    assert episodes[4]["metadata"]["quality_reason"] == "it's dark"
    assert episodes[0]["metadata"]["frame_labels"] == {"2:4": "invalid: blur"}
    assert flagged_frames(published) == [(0, 2, 2), (0, 3, 2)]
    expected = sum(e["frame_count"] for e in episodes[:3] if e["split"] == "train") - 3
    assert len(ActDataset(published)) == stock_stats(published, V2)["act"]["count"] == expected
    assert (contents(published, V1), sorted(published.rglob("*.blob"))) == (before, blobs)


def test_a_spreadsheets_csv(published, tmp_path):
    keys = list(episodes_by_key(published))
    (sheet := tmp_path / "labels.csv").write_bytes(
        f"\ufeffStatus review\r\n\r\nEpisode Key;Status;Frames;Reason\r\n"
        f"{keys[1]} ;REVIEW;;\r\n;;;\r\n"
        f'{keys[2]};invalid;:2;"a; b"\r\n{keys[2]};valid;1:2\r\n'.encode()
    )
    label(published, "--csv", sheet)
    assert [e["quality_status"] for e in stock_rows(published, "episode")] == [0, 1, 0, 0, 0]
    assert flagged_frames(published) == [(2, 0, 2)]


@pytest.mark.parametrize(
    ("row", "cause"),
    [
        ("nobody,review,", "no episode 'nobody'"),
        ("{},good,", "line 3 has the status 'good'"),
        ("{},review,5:500", "not 5:500"),
        ("{},review,10:20:00", "becomes a time"),
        (",review,", "no episode_key"),
    ],
)
def test_one_bad_row_labels_nothing(published, tmp_path, row, cause):
    key, before = next(iter(episodes_by_key(published))), contents(published)
    (sheet := tmp_path / "l.csv").write_text(
        f"episode_key,status,frames\n{key},invalid,\n{row.format(key)}"
    )
    assert cause in label(published, "--csv", sheet, fails=True).stderr
    assert contents(published) == before


def test_frames_can_be_labelled_before_they_are_there(tree, warehouse):
    recording(tree / TRAIN / "a")
    ingest(tree, warehouse, ["episode"])
    label(warehouse, "a", "--status", "invalid", "--frames", "0:2")
    ingest(tree, warehouse)
    assert flagged_frames(warehouse) == [(0, 0, 2), (0, 1, 2)]


def test_a_broken_frame_cannot_be_made_valid(tree, warehouse):
    path = recording(tree / TRAIN / "a")
    put_value(path, FRONT.dataset, 1, b"junk")
    put_value(path, "puppet/joint_velocity_left", (3, 0), np.nan)
    ingest(tree, warehouse)
    label(warehouse, "a", "--status", "review", "--frames", "0:5")
    for frames, cause in (("0:2", "frame 1 of a"), ("2:", "NaN or Inf")):
        assert (
            cause
            in label(warehouse, "a", "--status", "valid", "--frames", frames, fails=True).stderr
        )
    label(warehouse, "a", "--status", "valid", "--frames", "4:")
    label(warehouse, "a", "--status", "valid")
    assert flagged_frames(warehouse) == [(0, 0, 1), (0, 1, 2), (0, 2, 1), (0, 3, 2)]


def test_labels_that_were_cut_short_are_finished_before_a_version(published, tmp_path):
    key = next(iter(episodes_by_key(published)))
    (sheet := tmp_path / "l.csv").write_text(
        f"episode_key,status,frames\n{key},review,\n{key},review,0:1"
    )

    with interrupting("episode"):
        label(published, "--csv", sheet, fails=True)
    publish(published)
    assert (episodes_by_key(published, V2)[key]["quality_status"], flagged_frames(published)) == (
        1,
        [(0, 0, 1)],
    )
