import json
import subprocess
import sys

import numpy as np
import pytest
from PIL import Image

from robomind_assets_tests.support import (
    FRONT,
    TRAIN,
    V1,
    V2,
    episodes_by_key,
    flip_image_byte,
    images_of,
    ingest,
    key_of,
    publish,
    put_dataset,
    put_value,
    recording,
    robomind,
    stock_delete,
    stock_rows,
    stock_table,
    stock_update,
    verify,
)


def test_sample_then_ingest(tmp_path):
    robomind("sample", tmp_path / "in", "--width", 16, "--height", 16, "--frames", 8)
    places = ("--input", tmp_path / "in", "--warehouse", tmp_path / "w", "--database", "lab")
    result = robomind("ingest", *places, "--executor", "local")
    summary = json.loads(result.stdout)
    assert (summary["tag"], summary["episode_count"], summary["snapshot_ids"]["info"]) == (V1, 6, 1)
    assert "B/s" in result.stderr
    assert V1 in robomind("versions", *places[2:]).stdout


@pytest.mark.parametrize(
    ("arguments", "cause"),
    [
        ("ingest --input {0}/none --warehouse {0}/w", "is not a folder"),
        ("ingest --input {0}/empty --warehouse {0}/w", "There is no trajectory.hdf5"),
        ("ingest --input {0}/in --warehouse gs://bucket/w", "is not supported"),
        ("ingest --input {0}/in --warehouse {0}/file/w", "/file and its permissions"),
        ("ingest --input {0}/in --warehouse {0}/w --database a.b", "cannot name a database"),
        ("ingest --input {0}/in --warehouse {0}/w --instructions {0}/none", "Cannot read"),
        ("ingest --input {0}/in --warehouse {0}/w --statistics-version a/b", "cannot be a Tag"),
        ("ingest --input {0}/in --warehouse {0}/kept --executor local", "no successful train"),
        ("publish --warehouse {0}/w", "has no table"),
        ("publish --warehouse {0}/w --statistics-version x", "has no table"),
        ("versions --warehouse {0}/w", "has no table"),
        ("label --warehouse {0}/w k --status valid", "has no table"),
        ("verify --warehouse {0}/w", "no published version"),
        ("diagnose {0}/empty", "is not a warehouse, a LeRobot dataset or a Hub id"),
        ("evaluate --warehouse {0}/w --checkpoint {0}/o", "pip install '.[act]'"),
        ("train --warehouse {0}/w --output {0}/o", "pip install '.[act]'"),
    ],
)
def test_a_mistake_gets_one_line(tmp_path, arguments, cause):
    recording(tmp_path / "in/task/success_episodes/val/a")
    (tmp_path / "empty").mkdir()
    (tmp_path / "file").touch()
    result = robomind(*arguments.format(tmp_path).split(), fails=True)
    assert cause in result.stderr.splitlines()[-1]
    assert (result.stdout, result.stderr.count(cause)) == ("", 1)
    assert not (tmp_path / "w").exists()


@pytest.mark.parametrize("arguments", [["--help"], ["versions"]])
def test_quick_commands_import_nothing_heavy(shared, arguments):
    code = f"""import sys; from robomind_assets.cli.main import main
main({arguments}, standalone_mode=False)
assert not {{"dagster", "ray", "torch", "polars"}} & set(sys.modules)"""
    environment = {"ROBOMIND_WAREHOUSE": shared / "warehouse"}
    subprocess.run([sys.executable, "-c", code], env=environment, check=True)


def test_versions_say_what_changed(published, tree):
    stock_update(published, "episode", 0, quality_status=1)
    stock_delete(published, "episode", "episode_index = 4")
    recording(tree / TRAIN / "new")
    ingest(tree, published, statistics_version="a")
    stock_table(published, "frame").raw_table.create_tag("partial")
    first, second = json.loads(robomind("versions", "--warehouse", published, "--json").stdout)
    assert [(v["tag"], v["episodes"]) for v in (first, second)] == [(V1, 5), ("a", 5)]
    assert list(second["changes"].values())[:3] == [1, 1, 1]


def test_verify_names_the_frame_of_a_flipped_byte(published, shared):
    assert verify(published)["episodes_checked"] == 5
    source = sorted((shared / "input").rglob("*.hdf5"))[2]
    flip_image_byte(published, images_of(source)[7])
    (problem,) = verify(published, fails=True)["problems"]
    assert f"episode {key_of(source)}, frame 7, {FRONT.column}" in problem


def test_verify_lists_whatever_the_version_does_not_hold(tree, files, warehouse):
    put_dataset(files[0], "base_action", np.zeros((3, 2)))
    recording(tree / TRAIN / "bad").write_bytes(b"x")
    ingest(tree, warehouse)
    recording(tree / TRAIN / "pending")
    (tree / "notes/data").mkdir(parents=True)
    (tree / "notes/data/other.h5").touch()
    put_value(files[1], FRONT.dataset, 5, b"other")
    put_value(files[2], "puppet/joint_effort_left", (4, 0), 3.0)
    put_dataset(files[3], "language_raw", "added later")

    verdict = verify(warehouse, "--input", tree, fails=True)

    reasons = {item["source_key"].split("/")[-3]: item["reason"] for item in verdict["not_held"]}
    expected = {"bad": "rejected", "pending": "pending", "notes": "never ingested"}
    causes = (
        "base_action",
        f"frame 5, {FRONT.column}",
        "frame 4, state_joint_effort",
        "instruction",
    )
    expected |= dict(zip(map(key_of, files), causes, strict=False))
    assert reasons.keys() == expected.keys()
    assert all(cause in reasons[name] for name, cause in expected.items())
    assert verdict["problems"] == []


def test_verify_recomputes_the_statistics(published):
    stat, table = stock_rows(published, "stat")[0], stock_table(published, "stat")
    stat["stats"]["act"]["mean"][3] += 1e-6
    table.overwrite([stat | {"stats": json.dumps(stat["stats"])}])
    table.raw_table.delete_tag(V1)
    table.raw_table.create_tag(V1)
    assert verify(published, fails=True)["problems"] == [
        "stats.act.mean is not what the frames give"
    ]


def test_preview_is_in_true_colour_with_flags_marked(published, tmp_path):
    key = next(iter(episodes_by_key(published)))
    robomind("label", "--warehouse", published, key, "--status", "invalid", "--frames", "2:4")
    publish(published)

    def count(tag, colour):
        robomind(
            "preview", "--warehouse", published, key, "--tag", tag, "--output", tmp_path / "p.png"
        )
        with Image.open(tmp_path / "p.png") as picture:
            return (np.abs(np.asarray(picture, int) - colour).max(axis=2) < 15).sum()

    wood = (196, 170, 132)
    assert count(V1, wood) > 20 * count(V1, wood[::-1])
    assert count(V2, (255, 170, 170)) > count(V1, (255, 170, 170)) + 10_000
