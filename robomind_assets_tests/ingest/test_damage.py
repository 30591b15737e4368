"""Damage never passes for sound, and `--replace` repairs it."""

import gzip
import json
import random
import re
import shutil
import tarfile
import zipfile

import numpy as np
import pyarrow as pa
import pytest
from pypaimon.benchmark.act import robomind_agilex as reference

from robomind_assets.errors import (
    DamageError,
    ImageError,
    PublicationError,
    SettingError,
    WarehouseError,
)
from robomind_assets.lake.group import TableGroup
from robomind_assets.lake.storage import manifests
from robomind_assets.training import ActDataset
from robomind_assets_tests.support import (
    DEPTH,
    FRONT,
    TRAIN,
    V1,
    contents,
    copy_recording,
    episodes_by_key,
    flip_a_joint,
    flip_bit,
    flip_image_byte,
    images_of,
    ingest,
    interrupting,
    key_of,
    label,
    publish,
    put_dataset,
    put_value,
    recording,
    robomind,
    stock_add_column,
    stock_delete,
    stock_table,
    stock_update,
    verify,
)


def file_with(warehouse, role, column):
    table = TableGroup(warehouse).latest(role)
    ((_, (file,)),) = table.suppliers(table.blocks[0], [column])
    return warehouse / file.path


@pytest.mark.parametrize("role", ["frame", "episode", "stat", "info"])
def test_no_flipped_bit_changes_what_is_read(published, role):
    table, rng = TableGroup(published).latest(role), random.Random(role)
    path, expected = published / table.blocks[0].files[-1].path, table.read()
    sound, refusals = path.read_bytes(), 0
    for _ in range(300):
        flip_bit(path, rng.randrange(len(sound)), rng.randrange(8))
        try:
            assert table.read() == expected
        except DamageError:
            refusals += 1
        path.write_bytes(sound)
    assert refusals > 25


@pytest.mark.parametrize(
    ("role", "column"),
    [
        ("frame", "index"),
        ("frame", "action"),
        ("frame", "quality_status"),
        ("episode", "episode_index"),
        ("episode", "metadata"),
        ("stat", "stats"),
        ("info", "tag"),
    ],
)
@pytest.mark.parametrize(
    "spoil",
    [lambda path: flip_bit(path, path.stat().st_size // 3), lambda path: path.unlink()],
    ids=["flipped", "missing"],
)
def test_replace_repairs_any_parquet_file(tree, files, warehouse, role, column, spoil):
    put_dataset(files[1], "language_distilbert", np.ones(768, "f4"))
    ingest(tree, warehouse)
    label(warehouse, key_of(files[1]), "--status", "review", "--frames", "1:3", "--reason", "blur")
    stock_delete(warehouse, "frame", "index = 4")
    publish(warehouse)
    before = contents(warehouse)
    spoil(path := file_with(warehouse, role, column))
    assert path.name in robomind("verify", "--warehouse", warehouse, fails=True).output

    run = ingest(tree, warehouse, replace=[key_of(files[0])])

    assert run.published
    assert contents(warehouse) == before
    verify(warehouse)


def test_readers_refuse_damaged_joints(published):
    path = file_with(published, "frame", "action")
    flip_bit(path, path.stat().st_size // 2)
    with pytest.raises(DamageError, match=path.name):
        ActDataset(published)
    refused = robomind("sql", "--warehouse", published, "select action from frame", fails=True)
    assert (path.name in refused.stderr, refused.stderr.count("\n")) == (True, 1)


def test_updates_that_only_a_damaged_file_had_are_named_as_lost(tree, files, warehouse, capsys):
    ingest(tree, warehouse)
    stock_add_column(warehouse, "frame", "reward", pa.float64())
    before = contents(warehouse)[1]
    stock_update(warehouse, "frame", 1, reward=1.0, state_joint_effort_left=[0.5] * 7)
    publish(warehouse)
    file_with(warehouse, "frame", "reward").write_bytes(b"")
    ingest(tree, warehouse, replace=[key_of(files[0])])
    assert "held updates of reward, state_joint_effort_left" in capsys.readouterr().err
    assert contents(warehouse)[1] == before
    verify(warehouse)


def test_a_repair_that_was_cut_short_says_so_and_can_be_begun_again(tree, files, warehouse):
    ingest(tree, warehouse)
    flip_image_byte(warehouse, images_of(files[0])[0])
    with interrupting("frame"), pytest.raises(KeyboardInterrupt):
        ingest(tree, warehouse, replace=[key_of(files[0])])
    with pytest.raises(PublicationError, match="cut short as it replaced"):
        publish(warehouse)
    stock_delete(warehouse, "episode", "episode_index = 5")
    assert ingest(tree, warehouse, replace=[key_of(files[0])]).duplicates == []
    verify(warehouse, "--input", tree)


def test_a_repair_needs_only_the_damaged_episodes_source(tree, files, warehouse):
    ingest(tree, warehouse)
    before, path = contents(warehouse), file_with(warehouse, "frame", "index")
    flip_a_joint(path, before[0][2]["dataset_from_index"])
    aside = shutil.move(files[2], tree.parent)
    with pytest.raises(WarehouseError, match=f"without the recordings of {key_of(files[2])},"):
        ingest(tree, warehouse, replace=[key_of(files[0])])
    for other in files[:2] + files[3:]:
        other.unlink()
    shutil.move(aside, files[2])
    ingest(tree, warehouse, replace=[key_of(files[2])])
    assert contents(warehouse) == before


@pytest.mark.parametrize("pattern", ["manifest/manifest-*", "manifest/index-*", "index/*"])
def test_damage_to_paimons_own_files_is_refused(tree, files, warehouse, pattern):
    ingest(tree, warehouse)
    recording(files[0].parent.parent)
    ingest(tree, warehouse, replace=[key_of(files[0])])
    for path in warehouse.glob(f"*/agilex__frame/{pattern}"):
        flip_bit(path, -20 if "manifest" in pattern else -6)
    manifests.read_manifest.cache_clear()
    assert (
        "its checksum is wrong" in robomind("verify", "--warehouse", warehouse, fails=True).output
    )


def test_a_ledger_that_lacks_an_entry_is_refused_and_can_be_rebuilt(tree, files, warehouse):
    ingest(tree, warehouse)
    label(warehouse, key_of(files[0]), "--status", "invalid", "--frames", "0:2", "--reason", "x")
    recording(files[1].parent.parent)
    ingest(tree, warehouse, replace=[key_of(files[1])])
    before, (folder,) = contents(warehouse), warehouse.rglob("ledger")
    *entries, last = sorted(folder.iterdir())
    newest = max(
        at for at, one in enumerate(entries) if re.search('"frame",.*parquet', one.read_text())
    )
    for lost in [*([entry] for entry in entries), [*entries[newest:], last]]:
        saved = {entry: entry.read_bytes() for entry in lost}
        for entry in lost:
            entry.unlink()
        with pytest.raises(DamageError, match=f"{lost[0].name} is missing"):
            publish(warehouse)
        for entry, data in saved.items():
            entry.write_bytes(data)
    entries[1].write_text(entries[1].read_text().replace('"train"', '"trail"'))
    assert "checksum" in verify(warehouse, fails=True)["problems"][0]

    shutil.rmtree(folder)
    run = ingest(tree, warehouse)
    assert (run.published, run.rejected, run.duplicates) == (False, [], [])
    assert contents(warehouse) == before


def test_decoding_finds_damage_inside_the_sources_jpegs(tree, warehouse):
    path = recording(tree / TRAIN / "a", size=(120, 160))
    whole = images_of(path)[3]
    put_value(path, FRONT.dataset, 3, whole[: len(whole) // 2] + whole[-2:])
    ingest(tree, warehouse)
    verify(warehouse)
    with pytest.raises(ImageError, match="verify --decode"):
        ActDataset(warehouse)[3]
    (problem,) = verify(warehouse, "--decode", fails=True)["problems"]
    assert f"episode a, frames 3:4, {FRONT.column}" in problem
    label(warehouse, "a", "--status", "invalid", "--frames", "3:4")
    publish(warehouse)
    verify(warehouse, "--decode")


def test_each_damaged_camera_is_named(published, shared):
    source = min((shared / "input").rglob("*.hdf5"))
    for camera in (FRONT, DEPTH):
        flip_image_byte(published, images_of(source, camera)[0])
    problems = verify(published, fails=True)["problems"]
    assert [FRONT.column in problems[0], DEPTH.column in problems[1]] == [True, True]


def test_a_recording_that_is_stored_twice_is_found(tree, files, warehouse):
    copy_recording(files[0], tree / "z/success_episodes/val/twin")
    reference.run_local_pipeline(tree, warehouse)
    (problem,) = verify(warehouse, fails=True)["problems"]
    assert f"{key_of(files[0])}, twin are one recording" in problem
    label(warehouse, "twin", "--status", "invalid")
    publish(warehouse)
    verify(warehouse, "--input", tree)


def test_whatever_may_hold_a_recording_stops_the_go_ahead(tree, files, warehouse, tmp_path):
    ingest(tree, warehouse)
    other = recording(tmp_path / "other")
    (extra := tree / "extra").mkdir()
    for name in ("episode_0.hdf5", "no extension", ".trajectory.hdf5.Xa3b"):
        shutil.copy(other, extra / name)
    with tarfile.open(extra / "tarred", "w") as archive:
        archive.add(other, "a")
    with zipfile.ZipFile(extra / "zipped", "w") as archive:
        archive.write(other, "a")
    packed = gzip.compress((extra / "tarred").read_bytes())
    (extra / "t.tar.gz.part-aa").write_bytes(packed[:100])
    (extra / "t.tar.gz.part-ab").write_bytes(packed[100:])
    expected = {f"extra/{path.name}" for path in extra.iterdir()}
    binned = copy_recording(other, tree / ".Trash-1000/files" / TRAIN / "binned")
    shutil.copy(files[0], extra / "held.h5")
    (extra / "notes.txt").write_text("nothing")

    assert not ingest(tree, warehouse).published
    not_held = verify(warehouse, "--input", tree, fails=True)["not_held"]
    assert {item["source_key"] for item in not_held} == expected | {str(binned.relative_to(tree))}


@pytest.mark.parametrize("name", ["task.tar.gz.part-aa", "episode_0.hdf5"])
def test_an_input_with_nothing_to_take_says_so_and_uses_up_no_tag(published, tree, name):
    tree.mkdir()
    assert not ingest(tree, published).published
    (tree / name).write_bytes(b"x")
    with pytest.raises(SettingError, match=f"only {name}"):
        ingest(tree, published, statistics_version="named")
    assert stock_table(published, "episode").raw_table.list_tags() == [V1]
    assert verify(published, "--input", tree, fails=True)["not_held"]


@pytest.mark.parametrize(
    ("place", "cause"),
    [
        ("robomind.db", "is part of the warehouse"),
        ("robomind.db/agilex__frame", "is part of"),
        ("caf\udce9", "not UTF-8"),
    ],
)
def test_a_folder_that_cannot_be_a_warehouse_is_refused(published, shared, place, cause):
    with pytest.raises(SettingError, match=cause):
        ingest(shared / "input", published / place)


def test_a_name_that_is_not_utf_8_leaves_the_metadata_valid_json(tree, warehouse):
    recording(tree / "caf\udce9/success_episodes/train/a")
    ingest(tree, warehouse)
    query = "select metadata->>'task' as task from episode"
    printed = robomind("sql", "--warehouse", warehouse, "--json", query).stdout
    assert json.loads(printed) == [{"task": "caf\\xe9"}]
    assert episodes_by_key(warehouse)["a"]["metadata"]["source_key"].startswith("caf\\xe9/")
