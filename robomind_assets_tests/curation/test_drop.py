"""`robomind drop`."""

import json
import shutil

import pyarrow as pa
import pytest
from pypaimon.benchmark.act import robomind_agilex as reference
from pypaimon_rust.datafusion import SQLContext

from robomind_assets import drop_episodes, expire_versions
from robomind_assets.analysis import load_episode
from robomind_assets.errors import SettingError
from robomind_assets.lake.group import TableGroup
from robomind_assets.lake.write.ledger import Ledger
from robomind_assets.lake.write.tombstones import write_tombstones
from robomind_assets.sample.tree import write_sample
from robomind_assets.training import ActDataset
from robomind_assets_tests.support import (
    TRAIN,
    V1,
    contents,
    copy_recording,
    episodes_by_key,
    flip_bit,
    flip_image_byte,
    folder_state,
    frames_of,
    images_of,
    ingest,
    interrupting,
    key_of,
    label,
    move,
    publish,
    recording,
    robomind,
    stock_delete,
    stock_rows,
    stock_update,
    verify,
)

CORRECTED = "action_joint_position_left"


def size_of(folder):
    return sum(map(len, folder_state(folder).values()))


def free_the_space(warehouse):
    publish(warehouse)
    return expire_versions(warehouse, keep=1, yes=True).bytes


def holds_image(warehouse, image):
    return any(image in data for data in folder_state(warehouse).values())


def test_without_yes_it_only_says_what_would_go(published):
    before, key = folder_state(published), min(episodes_by_key(published))
    said = robomind("drop", "--warehouse", published, key[:19]).stdout
    assert f"would drop 1 episode, {len(frames_of(published, key))} frames" in said
    assert key in said
    assert folder_state(published) == before


def test_dropping_half_leaves_a_warehouse_of_the_other_half(tree, warehouse, tmp_path):
    write_sample(tree, episodes=4, frames=1500, size=(24, 32), hold=100)
    ingest(tree, warehouse)
    kept = [row for row in stock_rows(warehouse, "frame") if row["episode_index"] < 2]
    before = size_of(warehouse)
    dropped = drop_episodes(warehouse, tasks=["2_appleblueplate_far"], yes=True)
    assert len(stock_rows(warehouse, "frame", V1, ["index"])) == len(kept) + dropped.frames
    free_the_space(warehouse)

    ingest(tree / "1_appleblueplate", fresh := tmp_path / "fresh")
    assert size_of(warehouse) < 1.05 * size_of(fresh)
    assert before - size_of(warehouse) == pytest.approx(dropped.bytes, rel=0.05)
    assert stock_rows(warehouse, "frame") == kept
    context = SQLContext()
    context.register_catalog("lake", {"warehouse": str(warehouse)})
    rows = pa.Table.from_batches(context.sql("select * from lake.robomind.agilex__frame"))
    assert rows.drop("_ROW_ID").sort_by("index").to_pylist() == kept


def test_it_stays_out_until_replace_asks(tree, files, warehouse):
    ingest(tree, warehouse)
    key, image = key_of(files[0]), images_of(files[0])[3]
    label(warehouse, key, "--status", "review", "--frames", "1:3")
    frames = frames_of(warehouse, key)
    drop_episodes(warehouse, [key], yes=True)
    assert holds_image(warehouse, image)
    free_the_space(warehouse)
    assert not holds_image(warehouse, image)

    moved = move(files[0], tree / "other/success_episodes/val")
    copy_recording(moved, tree / TRAIN / "copy")
    assert ingest(tree, warehouse).episode_count == len(files) - 1
    checked = verify(warehouse, "--input", tree)
    assert [file["episode_key"] for file in checked["dropped"]] == [key, key]
    assert drop_episodes(warehouse, [key], yes=True).episodes == []

    assert ingest(tree, warehouse, replace=[key]).episode_count == len(files)
    numbers = {"index": 0, "episode_index": 0, "action": 0}
    assert [row | numbers for row in frames_of(warehouse, key)] == [r | numbers for r in frames]
    assert verify(warehouse, "--input", tree)["dropped"] == []


def test_it_stays_out_when_the_ledger_is_rebuilt(tree, files, warehouse):
    ingest(tree, warehouse)
    drop_episodes(warehouse, [key_of(files[0])], yes=True)
    group = TableGroup(warehouse)
    first = [record for record in Ledger(group).held() if record.drop]
    drop_episodes(warehouse, [key_of(files[1])], yes=True)
    write_tombstones(group, first)  # As the first drop's writer would, if it woke only now.
    shutil.rmtree(next(warehouse.rglob("ledger")))
    for file in files[:2]:
        move(file, tree / "other/success_episodes/train")
    run = ingest(tree, warehouse)
    assert (run.episode_count, run.rejected) == (len(files) - 2, [])


def test_the_advice_for_a_repair_does_not_bring_it_back(published):
    dropped, kept, *_ = episodes_by_key(published)
    drop_episodes(published, [dropped], yes=True)
    free_the_space(published)
    flip_bit(max(published.glob("*/*frame/*/*.parquet"), key=lambda f: f.stat().st_size), 3000)
    problems = str(verify(published, fails=True)["problems"])
    assert kept in problems
    assert dropped not in problems


def test_its_key_is_not_taken_for_the_start_of_another(tree, warehouse):
    for key in ("e1", "e10"):
        recording(tree / TRAIN / key)
    ingest(tree, warehouse)
    drop_episodes(warehouse, ["e1"], yes=True)
    assert drop_episodes(warehouse, ["e1"], yes=True).episodes == []
    publish(warehouse)
    for read in (load_episode, lambda folder, key: ActDataset(folder, episodes=[key])):
        with pytest.raises(SettingError, match="e1, which was dropped"):
            read(warehouse, "e1")


def test_it_warns_before_a_split_is_emptied(published, caplog):
    drop_episodes(published, tasks=["1_appleblueplate"])
    assert ("successful eval episode" in caplog.text, "nothing to train" in caplog.text) == (
        True,
        False,
    )


def test_its_neighbours_keep_their_deletes_and_corrections_through_a_repair(tree, files, warehouse):
    ingest(tree, warehouse)
    kept = key_of(files[1])
    first = frames_of(warehouse, kept)[0]["index"]
    stock_update(warehouse, "frame", first, **{CORRECTED: [0.5] * 7})
    stock_delete(warehouse, "frame", f"index = {first + 1}")
    drop_episodes(warehouse, [key_of(files[0])], yes=True)
    free_the_space(warehouse)
    before = [(row["frame_index"], row[CORRECTED]) for row in frames_of(warehouse, kept)]
    assert (before[0], before[1][0]) == ((0, [0.5] * 7), 2)

    flip_image_byte(warehouse, images_of(files[1])[4])
    ingest(tree, warehouse, replace=[kept])
    assert [(row["frame_index"], row[CORRECTED]) for row in frames_of(warehouse, kept)] == before
    verify(warehouse)


@pytest.mark.parametrize("is_made", [False, True])
@pytest.mark.parametrize("commits", [0, 1, 2])
def test_an_interrupted_drop_is_all_or_nothing(published, tmp_path, commits, is_made):
    whole, keys = shutil.copytree(published, tmp_path / "whole"), sorted(episodes_by_key(published))
    if commits or is_made:
        drop_episodes(whole, keys[:2], yes=True)
    with pytest.raises(KeyboardInterrupt), interrupting(after=commits, is_made=is_made):
        drop_episodes(published, keys[:2], yes=True)
    for warehouse in (whole, published):
        free_the_space(warehouse)
    assert contents(published) == contents(whole)
    assert size_of(published) == pytest.approx(size_of(whole), rel=0.02)


def test_an_episode_that_was_deleted_with_stock_tools_can_be_freed(tree, files, warehouse):
    ingest(tree, warehouse)
    stock_delete(warehouse, "episode", "episode_index = 0")
    result = robomind("drop", "--warehouse", warehouse, key_of(files[0]), "--yes", "--json")
    assert json.loads(result.stdout)["episodes"] == [key_of(files[0])]
    free_the_space(warehouse)
    assert not holds_image(warehouse, images_of(files[0])[3])


def test_in_a_warehouse_of_pypaimons_importer(tree, warehouse):
    paths = [recording(tree / TRAIN / name) for name in "abc"]
    reference.run_local_pipeline(tree, warehouse)
    kept = frames_of(warehouse, "a") + frames_of(warehouse, "c")
    drop_episodes(warehouse, ["b"], yes=True)
    free_the_space(warehouse)
    assert stock_rows(warehouse, "frame") == kept
    assert not holds_image(warehouse, images_of(paths[1])[3])
    assert len(verify(warehouse, "--input", tree)["dropped"]) == 1
    move(paths[1], tree / "other/success_episodes/train")
    assert ingest(tree, warehouse).episode_count == 2


@pytest.mark.parametrize(
    ("choice", "message"),
    [
        ({}, "Nothing is chosen"),
        ({"keys": ["2024"]}, "the start of 5 keys"),
        ({"keys": [""]}, "no episode ''"),
        ({"tasks": ["1_appleblueplate", "nope"]}, "no task nope"),
    ],
)
def test_a_mistake_drops_nothing(published, choice, message):
    with pytest.raises(SettingError, match=message):
        drop_episodes(published, **choice, yes=True)
    assert len(episodes_by_key(published)) == 5
