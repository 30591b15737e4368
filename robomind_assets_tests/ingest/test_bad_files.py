"""A file that cannot be ingested costs only itself, and says why."""

import os
import shutil

import h5py
import numpy as np
import pytest

from robomind_assets.errors import PublicationError, SourceError
from robomind_assets.sample.tree import AGILEX
from robomind_assets.source.discovery import discover
from robomind_assets.source.recording import open_recording
from robomind_assets_tests.support import (
    FRONT,
    TRAIN,
    V1,
    V2,
    VECTOR_DATASETS,
    copy_recording,
    episodes_by_key,
    folder_state,
    ingest,
    key_of,
    put_dataset,
    read_dataset,
    recording,
    stock_rows,
    stock_table,
    uploads,
)

JOINTS = "puppet/joint_position_left"
EVERY_DATASET = AGILEX.datasets.values()


def only(name):
    def spoil(path):
        with h5py.File(path, "w") as file:
            file[name] = np.zeros((3, 7))

    return spoil


def editing(change):
    def spoil(path):
        with h5py.File(path, "r+") as file:
            del file[JOINTS]
            change(file)

    return spoil


def with_frames(count):
    def spoil(path):
        for name in EVERY_DATASET:
            is_vector = name in VECTOR_DATASETS
            shape, dtype = ((count, 7), "f8") if is_vector else ((count,), h5py.vlen_dtype("u1"))
            put_dataset(path, name, shape=shape, dtype=dtype)

    return spoil


def with_pixels(*shape):
    def spoil(path):
        frames = len(read_dataset(path, JOINTS))
        put_dataset(path, FRONT.dataset, shape=(frames, *shape), dtype="u1", chunks=(1, 8, 8, 3))

    return spoil


def virtual(file):
    layout = h5py.VirtualLayout((3, 7), "f8")
    layout[:] = h5py.VirtualSource("other.h5", "x", (3, 7))
    file.create_virtual_dataset(JOINTS, layout)


SPOILERS = {
    "truncated": (lambda p: os.truncate(p, p.stat().st_size // 2), "not a whole HDF5 file"),
    "empty": (lambda p: p.write_bytes(b""), "is empty"),
    "text": (lambda p: p.write_text("version https://git-lfs"), "not a whole HDF5 file"),
    "dangling": (lambda p: (p.unlink(), p.symlink_to("nowhere")), "broken link"),
    "pipe": (lambda p: (p.unlink(), os.mkfifo(p)), "is empty"),
    "missing": (editing(lambda f: None), f"lacks {JOINTS} for agilex"),
    "group": (editing(lambda f: f.create_group(JOINTS)), "not an array"),
    "unequal": (lambda p: put_dataset(p, JOINTS, np.zeros((3, 7))), "frame counts differ"),
    "narrow": (lambda p: put_dataset(p, JOINTS, np.zeros((3, 6))), "must be (frames, 7) numbers"),
    "no_frames": (with_frames(0), "no frames"),
    "endless": (with_frames(10**12), "over the limit of 50,000"),
    "huge_images": (with_pixels(10**5, 10**5, 3), "over the limit"),
    "unwritten_images": (with_pixels(480, 640, 3), "never written"),
    "external_link": (
        editing(lambda f: f.update({JOINTS: h5py.ExternalLink("o.h5", "x")})),
        "links to other",
    ),
    "external_storage": (
        editing(lambda f: f.create_dataset(JOINTS, (3, 7), "f8", external=[("o.bin", 0, 168)])),
        "outside the file",
    ),
    "virtual": (editing(virtual), "outside the file"),
    "two_instructions": (lambda p: put_dataset(p, "language_raw", ["a", "b"]), "one string"),
}


def test_each_bad_file_is_rejected_with_its_cause_and_the_rest_published(tree, files, warehouse):
    for name, (spoil, _) in SPOILERS.items():
        spoil(copy_recording(files[0], tree / "0" / TRAIN / name))
    before = folder_state(tree)

    run = ingest(tree, warehouse)

    reasons = {r["source_key"].split("/")[-3]: r["reason"] for r in run.rejected}
    assert reasons.keys() == SPOILERS.keys()
    assert {n: reasons[n] for n, (_, cause) in SPOILERS.items() if cause not in reasons[n]} == {}
    episodes = stock_rows(warehouse, "episode", V1)
    assert [e["episode_index"] for e in episodes] == list(range(5))
    assert episodes[0]["dataset_from_index"] == 0
    assert stock_rows(warehouse, "info")[0]["metadata"]["rejected"] == len(SPOILERS)
    assert folder_state(tree) == before


def test_strict_stops_publication_until_the_file_is_repaired(tree, files, warehouse):
    whole = files[1].read_bytes()
    files[1].write_bytes(whole[:5000])
    with pytest.raises(PublicationError, match=f"strict.*{key_of(files[1])}"):
        ingest(tree, warehouse, strict=True)
    assert stock_table(warehouse, "episode").raw_table.list_tags() == []

    files[1].write_bytes(whole)
    run = ingest(tree, warehouse, strict=True)
    assert (run.tag, run.rejected) == (V1, [])
    assert episodes_by_key(warehouse)[key_of(files[1])]["episode_index"] == 4


def test_a_rejection_goes_when_its_file_does(published, tree):
    recording(tree / TRAIN / "bad").write_bytes(b"x")
    assert len(ingest(tree, published).rejected) == 1
    shutil.rmtree(tree / "task")
    assert ingest(tree, published).rejected == []


def test_a_file_that_fails_only_in_frame_is_withdrawn_and_taken_up_once_repaired(tree, warehouse):
    _, last = recording(tree / TRAIN / "a"), recording(tree / TRAIN / "b")
    whole = last.read_bytes()
    with h5py.File(last) as file:
        second_image = file[FRONT.dataset].id.get_offset() + 16
    last.write_bytes(whole[: second_image + 4] + b"\x07" * 8 + whole[second_image + 12 :])

    run = ingest(tree, warehouse)
    assert "image data is damaged" in run.rejected[0]["reason"]
    (kept,) = stock_rows(warehouse, "episode", V1)
    assert run.frame_count == kept["frame_count"]
    assert len(uploads(warehouse)) == 6

    last.write_bytes(whole)
    assert ingest(tree, warehouse).rejected == []
    repaired = episodes_by_key(warehouse, V2)["b"]
    assert repaired["episode_index"] == 2
    assert repaired["dataset_from_index"] == kept["frame_count"] + repaired["frame_count"]


def test_a_file_that_changes_after_discovery_is_reported_and_taken_by_the_next_run(
    tree, files, warehouse
):
    ingest(tree, warehouse, ["episode"])
    recording(files[0].parent.parent)
    run = ingest(tree, warehouse, ["frame"])
    assert "changed after discovery" in run.rejected[0]["reason"]
    assert run.episode_count == 4
    assert ingest(tree, warehouse).rejected == []
    assert episodes_by_key(warehouse, V1)[key_of(files[0])]["episode_index"] == 5


def test_a_file_that_changes_while_it_is_read_is_not_used(files):
    with pytest.raises(SourceError, match="changed"):  # noqa: SIM117
        with open_recording(AGILEX, discover(files[0].parent)[0]), files[0].open("ab") as file:
            file.write(b"more")
