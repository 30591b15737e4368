import gzip
import io
import os
import random
import tarfile
import tempfile
from pathlib import Path

import pytest
from hypothesis import given
from hypothesis import strategies as st

from robomind_assets.contract.stamp import MISSING
from robomind_assets.errors import ArchiveError, DamagedArchiveError
from robomind_assets.source import members
from robomind_assets.source.discovery import discover
from robomind_assets.source.members import Members
from robomind_assets.source.parts import group_parts
from robomind_assets_tests.packing import swap, write_parts


def tar(contents):
    data = io.BytesIO()
    with tarfile.open(fileobj=data, mode="w") as archive:
        for name, content in contents:
            header = tarfile.TarInfo(name)
            header.size = len(content)
            archive.addfile(header, io.BytesIO(content))
    return data.getvalue()


def noise(sizes):
    return [(f"{'d' * 40 * n}/{n}", random.Random(n).randbytes(s)) for n, s in enumerate(sizes, 1)]


def read(folder):
    """Each member's name and bytes, and what is wrong with the one archive."""
    (archive,), found = discover(Path(folder)), []
    try:
        with Members(archive, bool, lambda: None) as each:
            for member in each:
                name = member.source_key.removeprefix(f"{archive.source_key}/")
                found.append((name, member.scratch and Path(member.scratch).read_bytes()))
    except ArchiveError as error:
        return found, error
    return found, None


sizes = st.lists(st.sampled_from([0, 1, 511, 512, 513, 3000, 700_000]), min_size=1, max_size=5)


@given(sizes, st.integers(1, 6), st.sampled_from(["tar", "gzip", "two gzips", "padded"]))
def test_members_come_out_as_they_went_in(sizes, parts, packing):
    data = tar(contents := noise(sizes))
    if packing == "two gzips":
        data = gzip.compress(data[:777], 1) + gzip.compress(data[777:], 1)
    elif packing != "tar":
        data = gzip.compress(data, 1) + bytes(999 * (packing == "padded"))
    with tempfile.TemporaryDirectory() as folder:
        write_parts(data, Path(folder, "a.tar.gz"), parts)
        assert read(folder) == (contents, None)


@given(sizes, st.floats(0, 1, exclude_max=True), st.booleans())
def test_a_cut_anywhere_gives_the_whole_members_before_it(sizes, share, is_gzip):
    data = tar(contents := noise(sizes))
    with tarfile.open(fileobj=io.BytesIO(data)) as archive:
        ends = [member.offset_data + member.size for member in archive]
    cut = int(share * ends[-1])
    data = data[:cut]
    if is_gzip:
        with gzip.GzipFile(fileobj=(buffer := io.BytesIO()), mode="wb", compresslevel=1) as file:
            file.write(data)
            file.flush()
            data = buffer.getvalue()
    with tempfile.TemporaryDirectory() as folder:
        Path(folder, "a.tar").write_bytes(data)
        found, problem = read(folder)
    assert found == contents[: sum(end <= cut for end in ends)]
    assert f"it ends early in a.tar, after {len(found)} whole" in str(problem)
    assert not isinstance(problem, DamagedArchiveError)


@given(st.integers(10, 10**6), st.integers(0, 7))
def test_a_flipped_bit_never_passes_with_other_bytes(at, bit):
    data = bytearray(gzip.compress(tar(contents := noise([3000, 100, 5000])), 6))
    data[10 + at % (len(data) - 10)] ^= 1 << bit
    with tempfile.TemporaryDirectory() as folder:
        Path(folder, "a.tgz").write_bytes(data)
        found, problem = read(folder)
    assert problem or found == contents


@pytest.fixture
def parts(tmp_path):
    return write_parts(gzip.compress(tar(noise([400_000] * 9)), 1), tmp_path / "a.tar.gz")


@pytest.mark.parametrize(("lost", "whole"), [(0, 0), (2, 4)])
def test_a_missing_part_is_named(tmp_path, parts, lost, whole):
    parts[lost].unlink()
    found, problem = read(tmp_path)
    assert found == noise([400_000] * whole)
    assert str(problem).startswith(f"it lacks {parts[lost].name}, after {whole} whole")


@pytest.mark.parametrize("pair", [(0, 1), (1, 2), (2, 3)])
def test_a_misordered_part_is_named_and_gives_no_wrong_member(tmp_path, parts, pair):
    swap(*(parts[at] for at in pair))
    found, problem = read(tmp_path)
    assert found == noise([400_000] * len(found))
    assert "order" in str(problem)
    assert any(parts[at].name in str(problem) for at in pair)


def test_a_part_that_is_still_arriving_ends_the_archive_there(tmp_path, parts):
    os.truncate(parts[1], 500_000)
    found, problem = read(tmp_path)
    assert found == noise([400_000] * 3)
    assert f"{parts[1].name} is shorter" in str(problem)
    assert not isinstance(problem, DamagedArchiveError)


def test_a_bad_header_is_not_taken_for_the_end(tmp_path):
    data = bytearray(tar([("a", b"1"), ("b", b"2"), ("c", b"3")]))
    data[2048:2560] = b"x" * 512
    (tmp_path / "a.tar").write_bytes(data)
    assert isinstance(read(tmp_path)[1], DamagedArchiveError)


def test_names_decide_nothing_and_a_repeated_one_loses_nothing(tmp_path):
    folder = tmp_path / "input"
    folder.mkdir()
    names = ["../escaped", f"{tmp_path}/absolute", "./twice", "twice"]
    (folder / "a.tar").write_bytes(tar([(name, name.encode()) for name in names]))
    found = dict(read(folder)[0])
    assert list(found) == ["escaped", f"{tmp_path}/absolute"[1:], "twice", "twice~2"]
    assert list(found.values()) == [name.encode() for name in names]
    assert sorted(tmp_path.rglob("*")) == [folder, folder / "a.tar"]


def test_scratch_is_two_members_and_none_past_the_limit(tmp_path, monkeypatch):
    monkeypatch.setattr(members, "MAX_FILE_BYTES", 5000)
    (tmp_path / "a.tar").write_bytes(tar(noise([5000, 5001, *[100] * 20])))
    with Members(discover(tmp_path)[0], bool, lambda: None, kept=2) as each:
        scratch = [member.scratch for member in each]
    assert [bool(path) for path in scratch[:3]] == [True, False, True]
    assert len(set(filter(None, scratch))) == 2


@pytest.mark.parametrize(
    ("names", "first", "missing"),
    [
        (["t.tar.gz.part-az", "t.tar.gz.part-bb"], "t.tar.gz.part-aa", 26),
        (["t.TGZ.part-AA", "t.TGZ.part-AB"], "t.TGZ.part-AA", 0),
        (["t.tar.001", "t.tar.003"], "t.tar.001", 1),
        (["t.tar.gz.part00", "t.tar.gz.part01", "t.tar.gz.md5"], "t.tar.gz.part00", 0),
        (["t.tar", "t.tar.1", "t.tar.xz", "t.tar.part", "._t.tar"], "t.tar", 0),
    ],
)
def test_parts_are_grouped_by_name(names, first, missing):
    (archive,) = group_parts({f"/nowhere/{name}": MISSING for name in names})
    assert (archive.path, len(archive.missing)) == (f"/nowhere/{first}", missing)


def test_an_error_page_is_not_called_a_short_archive(tmp_path):
    (tmp_path / "a.tar.gz.part-aa").write_text("<html>401</html>")
    assert "is not gzip" in str(read(tmp_path)[1])
