import gzip
import json
import shutil
import subprocess
import sys
import tarfile

import psutil
import pytest

from robomind_assets import drop_episodes, warehouse_status
from robomind_assets.errors import PublicationError, SettingError
from robomind_assets.ingest import unpacking
from robomind_assets.source.layout import MAX_FILE_BYTES
from robomind_assets_tests.ingest import crashing, failing
from robomind_assets_tests.packing import packed, tar_of, write_parts
from robomind_assets_tests.support import (
    BIN,
    FRONT,
    TRAIN,
    episodes_by_key,
    flip_a_joint,
    flip_image_byte,
    folder_state,
    images_of,
    ingest,
    key_of,
    put_value,
    recording,
    robomind,
    small_tree,
    stock_rows,
    stock_stats,
    uploads,
    verify,
    wait_for,
)

INDICES = ("episode_index", "index", "dataset_from_index", "dataset_to_index")


@pytest.fixture
def download(tmp_path):
    (folder := tmp_path / "download").mkdir()
    return folder


def tables(warehouse):
    """Apart from the indices and the source's path."""

    def plain(row):
        for name in ("source", "source_key"):
            row.get("metadata", {}).pop(name, None)
        return {name: value for name, value in row.items() if name not in INDICES}

    episodes = {key: plain(row) for key, row in episodes_by_key(warehouse).items()}
    frames = {(r["episode_id"], r["frame_index"]): plain(r) for r in stock_rows(warehouse, "frame")}
    return episodes, frames, [round(mean, 9) for mean in stock_stats(warehouse)["mean"]]


def statuses(warehouse):
    return {key: row["quality_status"] for key, row in episodes_by_key(warehouse).items()}


def forbid_opening(monkeypatch):
    monkeypatch.delattr(unpacking, "arrivals")


@pytest.mark.parametrize("executor", ["local", "ray"])
def test_archives_give_the_tables_of_their_tree(tree, download, tmp_path, executor, monkeypatch):
    files = small_tree(tree, episodes=7)
    put_value(files[0], FRONT.dataset, 2, b"cut off")
    (empty := recording(tree / TRAIN / "empty")).write_bytes(b"")
    write_parts(packed([*files[2::-1], empty], tree), download / "split.tar.gz")
    (download / "whole.tar.gz").write_bytes(packed(files[3:5], tree))
    (download / "plain.tar").write_bytes(tar_of(files[5:], tree))
    before, warehouse = folder_state(download), tmp_path / "from archives"

    run = ingest(download, warehouse, executor=executor, concurrency=2)

    ingest(tree, tmp_path / "from the tree")
    assert tables(warehouse) == tables(tmp_path / "from the tree")
    assert [r["source_key"] for r in run.rejected] == [f"split.tar.gz/{empty.relative_to(tree)}"]
    assert folder_state(download) == before
    assert (len(uploads(warehouse)), list(warehouse.rglob("mail/*"))) == (6 * 7, [])
    forbid_opening(monkeypatch)
    assert not ingest(download, warehouse).published
    assert warehouse_status(warehouse, download)["pending"]["new_files"] == []


def test_a_growing_archive_gives_its_whole_members_and_then_only_the_rest(
    tree, files, download, warehouse, monkeypatch
):
    parts = write_parts(packed(files[::-1], tree), download / "a.tar.gz")
    late = {part: part.read_bytes() for part in parts[2:]}
    parts[2].unlink()
    first = ingest(download, warehouse)
    assert first.episode_count == 2
    assert "lacks a.tar.gz.part-ac, after 2 whole recordings" in first.rejected[0]["reason"]
    assert "part-ac" in verify(warehouse, "--input", download, fails=True)["not_held"][0]["reason"]
    with monkeypatch.context() as patch:
        forbid_opening(patch)
        with pytest.raises(PublicationError, match="part-ac"):
            ingest(download, warehouse, strict=True)

    stored = uploads(warehouse)
    parts[2].write_bytes(late[parts[2]])
    second = ingest(download, warehouse, strict=True)
    assert (second.episode_count, second.rejected, second.duplicates) == (5, [], [])
    assert set(stored) < set(uploads(warehouse))
    assert len(uploads(warehouse)) == 6 * 5
    assert verify(warehouse, "--input", download)["files_checked"] == 5


def rotten(files, tree):
    """One image byte is wrong, which only the checksum can show, and that lies far behind."""
    data = bytearray(gzip.compress(tar_of(files, tree) + bytes(2**21), 0))
    image = images_of(files[0])[3]
    data[data.index(image[-40:]) + 9] ^= 1
    return data


@pytest.mark.parametrize("was_cut_first", [False, True])
def test_a_wrong_checksum_leaves_no_episode_valid_until_a_sound_download(
    tree, files, download, warehouse, tmp_path, was_cut_first
):
    recording(download / TRAIN / "loose")
    archive = download / "a.tar.gz"
    if was_cut_first:
        archive.write_bytes(rotten(files, tree)[:400_000])
        assert ingest(download, warehouse).episode_count > 1
    archive.write_bytes(rotten(files, tree))
    run = ingest(download, warehouse)
    assert "checksum" in run.rejected[0]["reason"]
    assert statuses(warehouse) == dict.fromkeys(map(key_of, files), 2) | {"loose": 0}

    archive.write_bytes(packed(files, tree))
    assert ingest(download, warehouse).rejected == []
    assert statuses(warehouse) == dict.fromkeys([*map(key_of, files), "loose"], 0)
    verify(warehouse, "--input", download)

    archive.write_bytes(rotten(files, tree))  # What has passed once needs it no longer.
    assert len(ingest(download, warehouse).rejected) == 1
    with pytest.raises(SettingError, match="checksum"):
        ingest(download, warehouse, replace=[key_of(files[0])])
    assert set(statuses(warehouse).values()) == {0}


def test_a_sound_download_also_mends_an_exported_warehouse(tree, files, download, warehouse):
    recording(download / TRAIN / "loose")
    (archive := download / "a.tar.gz").write_bytes(rotten(files, tree))
    ingest(download, warehouse)
    options = "--format", "warehouse", "--output", (small := warehouse.with_name("small"))
    robomind("export", "--warehouse", warehouse, "--executor", "local", *options)
    assert set(statuses(small).values()) == {0, 2}
    archive.write_bytes(packed(files, tree))
    ingest(download, small)
    assert statuses(small) == dict.fromkeys([*map(key_of, files), "loose"], 0)


def test_what_tar_unpacks_from_a_damaged_archive_vouches_for_nothing(
    tree, files, download, warehouse
):
    recording(download / TRAIN / "loose")
    (archive := download / "a.tar.gz").write_bytes(rotten(files, tree))
    subprocess.run(["tar", "xf", archive, "-C", download], capture_output=True, check=False)
    ingest(download, warehouse)
    assert statuses(warehouse) == dict.fromkeys(map(key_of, files), 2) | {"loose": 0}

    archive.write_bytes(packed(files, tree))
    (left,) = ingest(download, warehouse).rejected
    assert "as a damaged archive had it" in left["reason"]
    assert statuses(warehouse) == dict.fromkeys([*map(key_of, files), "loose"], 0)


@pytest.mark.parametrize("second", ["packed", "loose", "after a trial"])
def test_a_second_download_elsewhere_replaces_what_was_wrong(
    tree, files, download, warehouse, second
):
    recording(download / TRAIN / "loose")
    (first := download / "a.tar.gz").write_bytes(
        rotten(files, tree)[: 400_000 if "trial" in second else None]
    )
    ingest(download, warehouse)
    if "trial" in second:
        first.unlink()
    if second == "loose":
        shutil.copytree(tree, download / "again")
    else:
        write_parts(packed(files, tree), download / "again/a.tar.gz")
    run = ingest(download, warehouse)
    assert (run.episode_count, run.duplicates, statuses(warehouse)[key_of(files[0])]) == (6, [], 0)
    verify(warehouse, "--input", download / "again")


def test_links_and_archives_inside_an_archive_are_named(tree, files, download, warehouse):
    (tree / "inner.tar").write_bytes(tar_of(files[:1], tree))
    (link := tree / TRAIN / "z/data/trajectory.hdf5").parent.mkdir(parents=True)
    link.hardlink_to(files[0])
    subprocess.run(["tar", "cf", download / "a.tar", "--sort=name", "-C", tree, "."], check=True)
    inner, linked = (file["reason"] for file in ingest(download, warehouse).rejected)
    assert ("in an archive" in inner, "is a link" in linked) == (True, True)


@pytest.mark.parametrize("first", ["loose", "packed", "both"])
def test_a_recording_that_is_loose_and_packed_is_one_quiet_episode(
    tree, files, download, warehouse, first, monkeypatch
):
    def pack():
        (download / "a.tar.gz").write_bytes(packed(files, tree))

    def unpack():
        shutil.copytree(tree, download, dirs_exist_ok=True)

    if first != "both":
        (unpack if first == "loose" else pack)()
        ingest(download, warehouse)
    (pack if first == "loose" else unpack)()
    if first == "both":
        pack()
    run = ingest(download, warehouse)
    assert (run.episode_count, run.duplicates, run.published) == (5, [], first == "both")
    assert len(uploads(warehouse)) == 6 * 5

    forbid_opening(monkeypatch)
    for gone in download.glob("*apple*" if first == "loose" else "*.gz"):
        (shutil.rmtree if gone.is_dir() else type(gone).unlink)(gone)
    run = ingest(download, warehouse)
    assert (run.episode_count, run.duplicates, run.rejected, run.published) == (5, [], [], False)


def test_a_copy_under_another_id_is_a_duplicate_and_leaves_no_file(tree, download, warehouse):
    path = recording(tree / TRAIN / "a")
    names = [(f"{TRAIN}/{name}/data/trajectory.hdf5", path) for name in "ab"]
    (download / "a.tar").write_bytes(tar_of(names, tree))
    run = ingest(download, warehouse)
    assert [d["source_key"] for d in run.duplicates] == [f"a.tar/{names[1][0]}"]
    assert len(uploads(warehouse)) == 6


def test_replace_repairs_from_an_archive_that_has_moved(tree, files, download, warehouse):
    write_parts(packed(files, tree), download / "a.tar.gz")
    ingest(download, warehouse)
    sound = tables(warehouse)
    download = download.rename(download.with_name("moved"))
    run = ingest(download, warehouse)
    assert (run.published, run.duplicates) == (False, [])

    flip_image_byte(warehouse, images_of(files[1])[4])
    arrays = max(warehouse.glob("*/agilex__frame/*/*.parquet"), key=lambda f: f.stat().st_size)
    flip_a_joint(arrays, 1)
    verify(warehouse, fails=True)
    ingest(download, warehouse, replace=[key_of(files[1])])
    verify(warehouse, "--input", download)
    assert tables(warehouse) == sound


def test_a_dropped_member_stays_out_until_it_is_asked_for(tree, files, download, warehouse):
    (archive := download / "a.tar.gz").write_bytes(packed(files, tree))
    ingest(download, warehouse)
    drop_episodes(warehouse, [key_of(files[0])], yes=True)
    archive.write_bytes(packed(files[::-1], tree))
    assert ingest(download, warehouse).episode_count == 4
    assert len(verify(warehouse, "--input", download)["dropped"]) == 1
    assert ingest(download, warehouse, replace=[key_of(files[0])]).episode_count == 5


def test_verify_names_what_only_an_archive_has(tree, files, download, warehouse):
    other = recording(tree / TRAIN / "other")
    (notes := tree / "notes.txt").write_text("no recording")
    (download / "a.tar").write_bytes(tar_of([*files, notes, ("x/spare.h5", other)], tree))
    ingest(download, warehouse)
    (lost,) = verify(warehouse, "--input", download, fails=True)["not_held"]
    assert lost["source_key"] == "a.tar/x/spare.h5"


def test_a_member_past_the_limit_is_refused_from_its_header(tree, files, download, warehouse):
    huge = tarfile.TarInfo(f"{TRAIN}/huge/data/trajectory.hdf5")
    huge.size = MAX_FILE_BYTES + 1
    (download / "a.tar").write_bytes(huge.tobuf() + bytes(9999))
    (download / "b.tar").write_bytes(tar_of(files, tree))
    reasons = [file["reason"] for file in ingest(download, warehouse).rejected]
    assert [reason.split(",")[0] for reason in reasons] == ["it ends early in a.tar", "it has 68"]
    assert "over the limit" in reasons[1]


def test_a_member_that_crashes_its_reader_costs_only_itself(tree, download, warehouse, monkeypatch):
    files = [recording(tree / TRAIN / name) for name in ("a", "crash", "z")]
    (download / "a.tar").write_bytes(tar_of(files, tree))
    monkeypatch.setattr(unpacking, "take_member", failing.take_member)
    run = ingest(download, warehouse)
    assert sorted(episodes_by_key(warehouse)) == ["a", "z"]
    assert "crashed 3 times" in run.rejected[0]["reason"]


def test_a_worker_that_is_lost_in_an_archive_sends_nothing_twice(
    tree, download, warehouse, monkeypatch
):
    files = [recording(tree / TRAIN / name) for name in ("a", "b", "lose", "z")]
    (download / "a.tar").write_bytes(tar_of(files, tree))
    monkeypatch.setattr(unpacking, "take_member", failing.take_member)
    run = ingest(download, warehouse)
    assert (download / "lost").exists()
    assert (run.episode_count, run.rejected, run.duplicates) == (4, [], [])
    assert len(uploads(warehouse)) == 6 * 4


def test_a_kill_at_any_commit_stores_nothing_twice(tree, download, tmp_path):
    """The run takes an archive in two chunks."""
    write_parts(packed(small_tree(tree, episodes=3), tree), download / "a.tar.gz")
    (tmp_path / "start").mkdir()
    arguments = [sys.executable, crashing.__file__, download, tmp_path]
    done = subprocess.run(arguments, check=True, stdout=subprocess.PIPE, env=crashing.until(8))
    assert int(done.stdout) == 8

    undisturbed = tables(tmp_path / "8")
    for step in range(8):
        warehouse = tmp_path / str(step)
        # Each chunk is two commits, and a step is before or after one.
        kept = {path for path in uploads(warehouse) if step == 7}
        ingest(download, warehouse)
        assert tables(warehouse) == undisturbed, step
        assert len(uploads(warehouse)) == 6 * 3
        assert kept <= set(uploads(warehouse))
        indices = sorted(row["episode_index"] for row in stock_rows(warehouse, "episode"))
        assert (indices[:2] == [0, 1]) == (step not in (1, 2)), step


def test_no_worker_outlives_a_killed_run_for_long(tree, download, warehouse):
    member = tar_of([recording(tree / TRAIN / "a")], tree)
    padding = gzip.compress(bytes(2**26), 1)
    (download / "a.tar.gz").write_bytes(gzip.compress(member) + padding * 400)
    options = ["--input", download, "--warehouse", warehouse, "--executor", "local"]
    driver = psutil.Popen([BIN / "robomind", "ingest", *options], stderr=subprocess.DEVNULL)
    wait_for(lambda: uploads(warehouse))
    workers = driver.children(recursive=True)
    driver.kill()
    driver.wait()
    assert psutil.wait_procs(workers, 8)[1] == []


def test_the_start_of_a_sample_download_can_be_tried(download, warehouse):
    sample = robomind("sample", download, "--archives", "--width", 32, "--height", 24, "--json")
    first, *others = json.loads(sample.stdout)["files"]
    for name in others:
        (download / name).unlink()
    assert first.endswith("h5_agilex_3rgb/1_appleblueplate.tar.gz.part-aa")
    run = ingest(download, warehouse)
    assert run.episode_count >= 1
    assert "ends early" in run.rejected[0]["reason"]
