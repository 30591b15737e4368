"""A warehouse that commit 2cb16ef wrote: `write_format_2.py` says what it has been through."""

import tarfile
from pathlib import Path

import pytest

from robomind_assets import drop_episodes, expire_versions, export_version
from robomind_assets_tests.support import (
    V1,
    V2,
    V3,
    contents,
    episodes_by_key,
    frames_of,
    ingest,
    label,
    publish,
    robomind,
    verify,
)


@pytest.fixture
def tree(tmp_path):
    with tarfile.open(Path(__file__).with_name("format_2.tar.xz")) as archive:
        archive.extractall(tmp_path, filter="data")
    return tmp_path / "recordings"


def test_it_opens_finishes_its_run_and_keeps_its_edits(tree, warehouse):
    before = {tag: contents(warehouse, tag) for tag in (V1, V2)}
    assert V2 in robomind("versions", "--warehouse", warehouse).stdout
    verify(warehouse, "--decode")

    run = ingest(tree, warehouse)

    assert (run.tag, len(run.duplicates), len(run.rejected)) == (V3, 1, 1)
    assert {tag: contents(warehouse, tag) for tag in before} == before
    rows = episodes_by_key(warehouse, V3)
    assert sorted(rows) == ["edited", "labelled", "late", "plain", "repaired"]
    assert (rows["edited"]["instruction"], rows["plain"]["quality_status"]) == ("typed", 1)
    assert [row["quality_status"] for row in frames_of(warehouse, "labelled")[1:3]] == [0, 2]
    assert not ingest(tree, warehouse).published
    label(warehouse, "edited", "--clear")
    assert episodes_by_key(warehouse)["edited"]["success"]


def test_it_can_be_exported_and_made_smaller(tree, warehouse, tmp_path):
    assert export_version(warehouse, tmp_path / "export", concurrency=1).tag == V2
    kept = frames_of(warehouse, "labelled")
    drop_episodes(warehouse, ["deleted", "late", "repaired"], yes=True)
    publish(warehouse)
    assert expire_versions(warehouse, keep=1, yes=True).versions == [V1, V2]
    assert frames_of(warehouse, "labelled") == kept
    assert ingest(tree, warehouse).episode_count == 3
    verify(warehouse, "--decode")
