"""What keeps a warehouse quick after many runs."""

import shutil

import pytest
from hypothesis import given
from hypothesis import strategies as st

from robomind_assets.lake.group import TableGroup
from robomind_assets.lake.history import version_history
from robomind_assets.lake.storage import manifests
from robomind_assets.lake.storage.merging import first_to_merge
from robomind_assets.lake.write.ledger import Ledger
from robomind_assets_tests.support import (
    TRAIN,
    contents,
    flip_bit,
    ingest,
    label,
    publish,
    recording,
)

RUNS = 14
pytestmark = pytest.mark.xdist_group("ageing")


@pytest.fixture(scope="module")
def old(tmp_path_factory):
    folder = tmp_path_factory.mktemp("old")
    recording(folder / "input" / TRAIN / "empty").write_bytes(b"")
    for number in range(RUNS):
        recording(folder / "input" / TRAIN / f"e{number:02d}", 4, (8, 8))
        ingest(folder / "input", folder / "warehouse")
        label(
            folder / "warehouse", "e00", "--status", "review", "--frames", "1:2", "--reason", number
        )
    publish(folder / "warehouse")
    return folder


@pytest.fixture
def group(old, warehouse):
    return TableGroup(shutil.copytree(old / "warehouse", warehouse))


def test_merged_manifests_give_stock_readers_the_same_tables(old, group, tmp_path):
    for raw in group.raw.values():
        snapshot = raw.snapshot()
        assert (
            len(manifests.manifest_names(raw.store, raw.folder, snapshot.base_manifest_list)) < 12
        )
    assert len(group.latest("episode").blocks[0].files) == 2

    ingest(old / "input", at_once := tmp_path / "at once")
    label(at_once, "e00", "--status", "review", "--frames", "1:2", "--reason", RUNS - 1)
    publish(at_once)
    assert contents(group.warehouse) == contents(at_once)


def test_a_checkpoint_says_what_the_files_do(group, warehouse):
    def state():
        return {name: v for name, v in vars(Ledger(group)).items() if "checkpoint" not in name}

    (checkpoint,) = warehouse.rglob("checkpoint-*")
    first, with_it = checkpoint.with_name("00000002.json"), state()
    first.rename(aside := warehouse / "aside")
    assert state() == with_it
    aside.rename(first)
    flip_bit(checkpoint, 500)
    assert state() == with_it


def test_the_kept_history_is_the_one_that_the_tables_give(group, warehouse):
    (kept,) = warehouse.rglob("history.json")
    lines = version_history(group)
    assert len(lines) == RUNS + 1
    (warehouse / group.raw["stat"].tag_path(lines[3]["tag"])).unlink()
    assert [line["changes"]["episodes_added"] for line in version_history(group)][2:5] == [1, 2, 1]
    without = version_history(group)
    kept.write_text("{")
    assert version_history(group) == without


@given(st.lists(st.integers(2000, 50_000), min_size=100, max_size=300))
def test_the_list_stays_short_and_little_is_rewritten(commits):
    sizes, rewritten = [], 0
    for size in commits:
        if (first := first_to_merge(sizes)) is not None:
            sizes[first:] = [sum(sizes[first:])]
            rewritten += sizes[-1]
        sizes.append(size)
        assert len(sizes) < 25 + sum(sizes) / 2**19
    assert rewritten < 8 * sum(commits)
