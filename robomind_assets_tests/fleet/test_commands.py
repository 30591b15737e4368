import json
import shutil
import tarfile

import pytest

from robomind_assets import warehouse_status
from robomind_assets_tests.fleet import recordings as by_hand
from robomind_assets_tests.support import folder_state, ingest, put_value, robomind, verify

pytestmark = pytest.mark.xdist_group("fleet")
FRANKA = "franka_3rgb"
UR = "h5_ur_1rgb/wipe/success_episodes/train"


def reasons(verdict):
    return {item["source_key"]: item["reason"] for item in verdict["not_held"]}


def test_the_variable_chooses_only_if_it_names_one_robot(fleet, monkeypatch):
    def episodes(*options):
        query = "select count(*) as n from episode"
        result = robomind("sql", "--warehouse", fleet / "warehouse", query, "--json", *options)
        return json.loads(result.stdout)[0]["n"]

    for value, count in ((FRANKA, 3), (f"{FRANKA},aloha", 1), ("all", 1), ("", 1)):
        monkeypatch.setenv("ROBOMIND_ROBOT", value)
        assert (episodes(), episodes("--robot", "agilex_v2")) == (count, 2)
    refused = robomind("status", "--warehouse", fleet / "warehouse", "--robot", "all", fails=True)
    assert "takes one robot" in refused.stderr


def test_status_and_versions_name_the_other_groups(fleet, tree):
    for command in ("status", "versions"):
        shown = robomind(command, "--warehouse", fleet / "warehouse", "--robot", "aloha").stdout
        assert "robomind-aloha-joint-position@1" in shown
        assert f"also has agilex, agilex_v2, {FRANKA}." in shown
    status = warehouse_status(fleet / "warehouse", fleet / "input", robot=FRANKA)
    assert status["pending"]["new_files"] == []
    assert status["other_robots"] == {}, "their own groups have them"

    by_hand.one_arm(tree / by_hand.FRANKA / "new", 20, {"left": by_hand.SMALL})
    by_hand.one_arm(tree / UR / "new", 21, {"top": by_hand.SMALL}, width=7)
    by_hand.aloha(tree / "lab/episode_0.hdf5", 22)
    places = "--warehouse", fleet / "warehouse", "--input", tree
    shown = robomind("status", *places, "--robot", FRANKA).stdout
    assert "New files: 1 (h5_franka_3rgb/" in shown
    assert f"`robomind ingest --robot {FRANKA}`" in shown
    assert "Left 2 files alone: 1 of ur_1rgb; 1 of aloha." in shown


@pytest.mark.parametrize("robot", [FRANKA, "agilex_v2", "aloha"])
def test_diagnose_reads_any_group(fleet, tmp_path, robot):
    options = "--robot", robot, "--report", tmp_path / "report.html", "--json"
    summary = json.loads(robomind("diagnose", fleet / "warehouse", *options).stdout)
    assert summary["frames"] == by_hand.FRAMES * (2 if robot == "agilex_v2" else 3)


def test_an_edit_among_several_robots_has_no_default(fleet_copy):
    before = folder_state(fleet_copy)
    for command in (
        ("label", "plain", "--status", "invalid"),
        ("split", "--eval", "0.5"),
        ("drop", "plain"),
        ("drop", "plain", "--yes"),
        ("expire", "--keep", "1", "--yes"),
    ):
        refused = robomind(*command, "--warehouse", fleet_copy, fails=True)
        assert f"Choose one of agilex, agilex_v2, aloha, {FRANKA} with --robot" in refused.stderr
    assert folder_state(fleet_copy) == before


def test_curating_one_group_touches_no_other(fleet_copy):
    def run(command, *options, fails=False):
        places = "--warehouse", fleet_copy, "--robot", FRANKA
        return robomind(command, *places, *options, fails=fails).output

    def others():
        tables = (path for path in fleet_copy.glob("*.db/*__*") if FRANKA not in path.name)
        return {table.name: folder_state(table) for table in tables}

    before, advice = others(), f"`robomind publish --robot {FRANKA}`"
    assert len(before) == 12
    assert advice in run("label", "--where", "task = 'pour'", "--split", "unassigned")
    assert advice in run("split", "--eval", 0)
    assert advice in run("drop", "plain", "--yes")  # AgileX has an episode of that name too.
    assert f"robomind sql --robot {FRANKA} " in run("preview", "nothing", fails=True)
    run("publish")
    assert "robomind-franka-3rgb-joint-position@1" in run("expire", "--tag", 1, "--yes")
    assert others() == before
    verdict = verify(fleet_copy, "--decode")
    assert (verdict["episodes_checked"], len(verdict["robots"])) == (8, 4)


def test_verify_passes_only_if_some_group_holds_each_file(fleet, tree):
    warehouse = fleet / "warehouse"
    shutil.copytree(fleet / "input", tree)
    with tarfile.open(tree / "mixed.tar", "w") as archive:
        archive.add(fleet / "input", "copy")
    assert verify(warehouse, "--input", tree)["files_checked"] == 18

    alone = reasons(verify(warehouse, "--input", fleet / "input", "--robot", "aloha", fails=True))
    assert len(alone) == 6
    assert all("were not checked" in reason for reason in alone.values())

    (tree / "mixed.tar").unlink()
    by_hand.one_arm(tree / UR / "a", 21, {"top": by_hand.SMALL}, width=7)
    by_hand.aloha(tree / "real/episode_2.hdf5", 22)
    put_value(tree / "real/episode_0.hdf5", "action", 3, 0.0)
    found = list(reasons(verify(warehouse, "--input", tree, fails=True)).values())
    assert len(found) == 3
    assert found[0].startswith("it is a recording of ur_1rgb, which was not ingested")
    assert found[1].endswith("real.episode_0: frame 3, action_joint_position")
    assert "pending" in found[2]


def test_verify_goes_by_a_stored_map_and_trusts_no_unpublished_group(fleet_copy, tree, tmp_path):
    (field_map := tmp_path / "lab.toml").write_text(
        'extends = "aloha"\nname = "lab"\nfiles = "demo_*.h5"\n'
    )
    by_hand.aloha(tree / "cups/demo_0.h5", 30)
    ingest(tree, fleet_copy, ["episode", "frame"], robot=field_map)
    verdict = verify(fleet_copy, "--input", tree, fails=True)
    assert verdict["robots"]["lab"] is None
    assert "pending" in reasons(verdict)["cups/demo_0.h5"]
    places = "--warehouse", fleet_copy, "--robot", "lab"
    assert "`robomind split --robot lab --eval" in robomind("publish", *places, fails=True).stderr
    robomind("label", *places, "cups.demo_0", "--split", "train", "--outcome", "success")
    robomind("publish", *places)
    assert verify(fleet_copy, "--input", tree)["files_checked"] == 1
