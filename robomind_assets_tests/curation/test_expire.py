"""`robomind expire`."""

import json
import os
import shutil
from contextlib import suppress
from itertools import count

import pytest
from pypaimon import CatalogFactory
from torch.utils.data import DataLoader

from robomind_assets import drop_episodes, expire_versions
from robomind_assets.errors import ExpiredError, SettingError, WarehouseError
from robomind_assets.training import ActDataset
from robomind_assets_tests.support import (
    TRAIN,
    V1,
    V2,
    V3,
    contents,
    folder_state,
    ingest,
    interrupting,
    interrupting_deletes,
    label,
    publish,
    recording,
    robomind,
    stock_rows,
    stock_table,
    stock_update,
    uploads,
    verify,
)

FRAME = "robomind.agilex__frame"


@pytest.fixture(scope="module")
def history(tmp_path_factory):
    """V1 has a, b and c. V2 has a stock edit too, and V3 is without a."""
    folder = tmp_path_factory.mktemp("history")
    for name in "abc":
        recording(folder / "input" / TRAIN / name)
    ingest(folder / "input", warehouse := folder / "warehouse")
    stock_update(warehouse, "frame", 1, quality_status=2)
    publish(warehouse)
    drop_episodes(warehouse, ["a"], yes=True)
    publish(warehouse)
    return warehouse


@pytest.fixture
def aged(history, warehouse):
    return shutil.copytree(history, warehouse)


def versions(warehouse):
    return json.loads(robomind("versions", "--warehouse", warehouse, "--json").stdout)


def table_files(warehouse):
    paths = (path.relative_to(warehouse) for path in folder_state(warehouse))
    return {path for path in paths if "_robomind" not in path.parts}


def test_it_frees_what_it_said_and_keeps_the_rest_whole(aged):
    before, kept = folder_state(aged), contents(aged, V3)
    said = robomind("expire", "--warehouse", aged, "--keep", 1).stdout
    planned = expire_versions(aged, keep=1)
    assert f"would delete 2 versions, {planned.files} files" in said
    assert folder_state(aged) == before

    assert expire_versions(aged, keep=1, yes=True).versions == planned.versions == [V1, V2]
    gone = [p for p in before if not p.exists() and p.parent.name not in ("tag", "snapshot")]
    assert (len(gone), sum(len(before[path]) for path in gone)) == (planned.files, planned.bytes)
    assert contents(aged, V3) == kept
    assert [line["changes"]["episodes_added"] for line in versions(aged)] == [2]
    assert expire_versions(aged, keep=1).files == 0
    verify(aged, "--decode")


def test_one_version_by_its_number(aged):
    kept = {tag: contents(aged, tag) for tag in (V1, V3)}
    robomind("expire", "--warehouse", aged, "--tag", 2, "--yes")
    assert {tag: contents(aged, tag) for tag in kept} == kept
    assert [line["tag"] for line in versions(aged)] == [V1, V3]


def test_the_present_tables_live_on(aged, tree):
    label(aged, "b", "--status", "review")
    now = contents(aged)
    expire_versions(aged, keep=1, yes=True)
    assert contents(aged) == now
    stock_update(aged, "episode", 2, instruction="typed")
    recording(tree / TRAIN / "d")
    ingest(tree, aged)
    rows = stock_rows(aged, "episode", versions(aged)[-1]["tag"])
    assert [(row["quality_status"], row["instruction"]) for row in rows] == [
        (1, None),
        (0, "typed"),
        (0, None),
    ]


def test_a_users_own_tag_and_branch_keep_their_files(aged):
    table, catalog = (
        stock_table(aged, "frame").raw_table,
        CatalogFactory.create({"warehouse": str(aged)}),
    )
    first, own = stock_rows(aged, "frame", V1), f"{V1}-backup"
    table.create_tag(own, 1)
    tagged = stock_rows(aged, "frame", own)
    catalog.create_branch(FRAME, "trial", V1)
    expire_versions(aged, keep=1, yes=True)
    assert stock_rows(aged, "frame", own) == tagged

    table.delete_tag(own)
    expire_versions(aged, keep=1, yes=True)
    read = catalog.get_table(f"{FRAME}$branch_trial").new_read_builder()
    assert read.new_read().to_arrow(read.new_scan().plan().splits()).to_pylist() == first
    catalog.drop_branch(FRAME, "trial")
    assert expire_versions(aged, keep=1, yes=True).files
    assert len(uploads(aged)) == 3 * 6


def test_nothing_goes_while_the_newest_version_lacks_a_file(aged):
    shutil.rmtree(aged / "robomind.db/agilex__frame/index")
    with pytest.raises(WarehouseError, match=f"{V3}, lacks index-"):
        expire_versions(aged, keep=1, yes=True)
    verify(aged, "--tag", V1)


def test_a_name_is_never_given_again(aged):
    publish(aged, statistics_version="named")
    expire_versions(aged, keep=1, yes=True)
    label(aged, "b", "--status", "review")
    with pytest.raises(SettingError, match="expired version"):
        publish(aged, statistics_version=V1)
    assert publish(aged).tag.endswith("@4")


@pytest.mark.parametrize("workers", [0, 1])
def test_readers_are_told(aged, workers):
    dataset = ActDataset(aged, V1)
    expire_versions(aged, keep=1, yes=True)
    with pytest.raises(ExpiredError, match=f"{V1} of .* was expired on"):
        next(iter(DataLoader(dataset, num_workers=workers)))
    said = robomind("sql", "select 1", "--warehouse", aged, "--tag", 2, fails=True).stderr
    assert f"{V2} of {aged} was expired" in said


def test_a_kill_at_any_point_leaves_every_remaining_version_whole(history, aged, tmp_path):
    published = {tag: contents(history, tag) for tag in (V1, V2, V3)}
    expire_versions(aged, keep=1, yes=True)
    for fatal in (at for at in count() if at < 14 or at % 12 == 0):
        copy = shutil.copytree(history, tmp_path / str(fatal))
        with suppress(KeyboardInterrupt), interrupting_deletes(fatal):
            expire_versions(copy, keep=1, yes=True)
            break
        for line in versions(copy):
            assert contents(copy, line["tag"]) == published[line["tag"]]
        expire_versions(copy, tags=[V1, V2], yes=True)
        assert table_files(copy) == table_files(aged)
    assert fatal > 30


def test_what_killed_runs_left_goes_but_not_a_stock_writers_fresh_file(aged):
    expire_versions(aged, keep=1, yes=True)
    before = table_files(aged)
    with pytest.raises(KeyboardInterrupt), interrupting("info"):
        publish(aged, statistics_version="partial")
    fresh, old = (uploads(aged)[0].with_name(f"data-{name}.parquet") for name in ("new", "old"))
    for path in (fresh, old):
        path.write_bytes(b"uncommitted")
    os.utime(old, (0, 0))
    expire_versions(aged, keep=1, yes=True)
    added = [path for path in table_files(aged) - before if "agilex__stat" not in path.parts]
    assert added == [fresh.relative_to(aged)]


@pytest.mark.parametrize(
    ("choice", "error", "message"),
    [
        ({"keep": 0}, SettingError, "Keep at least 1"),
        ({"tags": [V1, V3]}, SettingError, "is the newest version"),
        ({"tags": [V1, "nope"]}, WarehouseError, "no complete version 'nope'"),
        ({"keep": 1, "tags": [V1]}, SettingError, "Give either"),
        ({}, SettingError, "Give either"),
    ],
)
def test_a_mistake_deletes_nothing(aged, choice, error, message):
    before = table_files(aged)
    with pytest.raises(error, match=message):
        expire_versions(aged, **choice, yes=True)
    assert table_files(aged) == before
