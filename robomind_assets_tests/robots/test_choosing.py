"""Runs that take only some of a download's robots."""

import json
import re
from contextlib import suppress

import pytest

from robomind_assets.errors import RobomindError, SettingError
from robomind_assets_tests.packing import packed
from robomind_assets_tests.robots.download import GELLO, PROD, ROBOTS, at, counting_opens
from robomind_assets_tests.robots.layouts import first_release
from robomind_assets_tests.support import PROJECT, ingest, robomind


def groups_in(warehouse):
    return {table.name.partition("__")[0] for table in warehouse.glob("*/*__*")}


def test_other_robots_are_counted_and_left_until_they_are_asked_for(download, warehouse):
    def run(*options):
        places = "--input", download.root, "--warehouse", warehouse
        with counting_opens() as opens:
            result = robomind("ingest", *places, "--executor", "local", "--strict", *options)
        return json.loads(result.stdout), result.stderr, opens

    loose = set(download.root.rglob("*.hdf5"))
    first, said, opens = run()
    assert (first["published"], first["episode_count"], first["rejected"]) == (True, 1, [])
    assert groups_in(warehouse) == {"agilex"}
    assert opens.keys() == loose, "another robot's archive stays shut"
    others = first["other_robots"]
    assert {robot: others[robot] for robot in ROBOTS[1:]} == {
        robot: len(download.made[robot]) for robot in ROBOTS[1:]
    }
    (line,) = (line for line in said.splitlines() if "ur_1rgb" in line)
    assert f"{sum(others.values())} files" in line
    assert "--robot all" in line
    assert re.search("2 of simulation[^;]* not aligned", line)
    assert f"2 of {GELLO} or {PROD}" in line

    second, said, opens = run()
    assert (second["published"], second["other_robots"], opens) == (False, others, {})
    assert line in said.splitlines()

    asked = ("ur_1rgb", PROD)
    third, _, opens = run("--robot", asked[0], "--robot", asked[1])
    assert groups_in(warehouse) == {"agilex", *asked}
    assert third["episode_count"] == sum(len(download.made[robot]) for robot in asked)
    assert opens.keys() & loose == {m.path for robot in asked for m in download.made[robot]} & loose
    assert third["other_robots"].keys() == others.keys() - set(asked)


def test_a_gello_file_is_taken_once_a_folder_says_whose_it_is(tree, warehouse):
    first_release(at(tree / "copied", "one"), PROD)
    with pytest.raises(SettingError, match=f"{GELLO} or {PROD}.*folder"):
        ingest(tree, warehouse, robot=[GELLO, PROD])
    assert not groups_in(warehouse)
    (tree / "copied").rename(tree / f"h5_{PROD}")
    assert ingest(tree, warehouse, robot=[GELLO, PROD]).episode_count == 1
    assert groups_in(warehouse) == {PROD}


def test_only_the_maps_and_the_sample_name_a_robot():
    package = PROJECT / "robomind_assets"
    name = re.compile(r"agilex|franka|tien.?kung|tiangong|gello|xsens|aloha|\bur(_|\b)", re.I)
    naming = [
        f"{path.relative_to(package)}: {line}"
        for path in (*package.rglob("*.py"), *package.rglob("*.html"))
        if not path.is_relative_to(package / "sample")
        for line in path.read_text(encoding="utf-8").splitlines()
        if name.search(line)
    ]
    assert naming == ['contract/field_maps.py: DEFAULT = "agilex"']


@pytest.mark.parametrize("first_choice", ["all", "aloha"])
@pytest.mark.parametrize("share", [0.02, 0.8], ids=["before a member", "after one"])
def test_an_unfinished_archive_in_no_robots_folder_leaves_nothing_behind(
    tmp_path, tree, warehouse, first_choice, share
):
    members = [first_release(at(tmp_path / "loose", key), "ur_1rgb").path for key in "ab"]
    data, archive = packed(members, tmp_path / "loose"), tree / "pick.tar.gz"
    tree.mkdir()
    archive.write_bytes(data[: int(share * len(data))])
    with suppress(RobomindError):  # It may have nothing to publish.
        ingest(tree, warehouse, robot=first_choice)
    assert len(groups_in(warehouse) - {"ur_1rgb"}) == 1, "only the first to ask"

    archive.write_bytes(data)
    places = "--input", tree, "--warehouse", warehouse, "--executor", "local"
    result = robomind("ingest", *places, "--robot", "all", "--strict")
    summary = json.loads(result.stdout)
    assert (summary["published"], summary["episode_count"], summary["rejected"]) == (True, 2, [])
    assert "not published" not in result.stderr
