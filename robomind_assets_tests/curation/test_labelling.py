import pytest

from robomind_assets import clear_labels, label_episodes, label_from_csv
from robomind_assets.errors import SettingError
from robomind_assets.lake.version import open_version
from robomind_assets_tests.support import (
    TRAIN,
    V1,
    contents,
    episodes_by_key,
    ingest,
    key_of,
    label,
    move,
    publish,
    put_dataset,
    recording,
    robomind,
    stock_delete,
    stock_rows,
    verify,
)

FAR = "2_appleblueplate_far"


def facts(warehouse):
    names = ["split", "success", "instruction", "quality_status"]
    return [tuple(row[name] for name in names) for row in stock_rows(warehouse, "episode")]


def test_each_fact_is_set_and_taken_back_by_itself(published):
    before, key = contents(published), next(iter(episodes_by_key(published)))
    found = facts(published)[0]
    label(published, key[:19], "--split", "VAL", "--outcome", "unknown", "--instruction", "=1, 'é'")
    label(published, key, "--status", "review", "--reason", "dark")
    assert facts(published)[0] == ("eval", None, "=1, 'é'", 1)

    label(published, key, "--clear", "--only", "status", "--only", "instruction")
    assert facts(published)[0] == ("eval", None, found[2], 0)
    assert clear_labels(published, key, only="status").episodes == 0
    assert clear_labels(published, key).episodes == 1
    assert contents(published) == before


def test_a_tasks_labels_add_up_and_lie_over_an_episodes_own(published):
    found, key = facts(published), list(episodes_by_key(published))[3]
    label_episodes(published, key, split="test", instruction="own")
    label_episodes(published, tasks=FAR, split="eval")
    label_episodes(published, tasks=FAR, status="review", instruction="all")
    assert facts(published)[3] == ("eval", found[3][1], "all", 1)

    clear_labels(published, tasks=FAR, only="split")
    assert facts(published)[3] == ("test", found[3][1], "all", 1)
    clear_labels(published, tasks=FAR)
    assert facts(published) == [*found[:3], ("test", found[3][1], "own", 0), found[4]]


def test_where_sees_what_is_not_published_yet(published):
    label_episodes(published, tasks=FAR, split="test")
    condition = f"split = 'test' and task = '{FAR}' and episode_index > 3 -- the last"
    assert label_episodes(published, where=condition, status="invalid").episodes == 1
    assert [row[3] for row in facts(published)] == [0, 0, 0, 0, 2]
    assert label_episodes(published, where="false", status="invalid").episodes == 0
    label(published, "--where", "quality_status = 2", "--clear", "--only", "status")
    assert [row[3] for row in facts(published)] == [0] * 5


@pytest.mark.parametrize(
    ("arguments", "cause"),
    [
        (["2024", "--split", "eval"], "is the start of 5 keys"),
        (["", "--split", "eval"], "no episode ''"),
        (["--task", FAR, "--task", "nothing", "--split", "eval"], "no task 'nothing'"),
        (["--where", "", "--split", "eval"], "the condition '' failed"),
        (["--where", "splat = 1", "--split", "eval"], 'column "splat" not found'),
        (["--where", "true", "--task", FAR, "--split", "eval"], "either by keys and tasks"),
        (["--task", FAR, "--instruction", " "], "no text"),
        (["--task", FAR, "--instruction", "caf\udce9"], "not UTF-8"),
        (["--task", FAR, "--split", "eval", "--frames", "1:2"], "frames but no status"),
        (["--task", FAR, "--clear", "--only", "split", "--frames", "1:2"], "only a status"),
        (["--task", FAR, "--clear", "--split", "eval"], "or else --clear"),
        (["--task", FAR, "--only", "split", "--split", "eval"], "--only goes with --clear"),
    ],
)
def test_a_mistake_changes_nothing(published, arguments, cause):
    before = facts(published)
    assert cause in label(published, *arguments, fails=True).stderr
    assert facts(published) == before


def test_only_changed_cells_of_the_tables_own_csv_are_edits(tree, warehouse, tmp_path):
    paths = [recording(tree / TRAIN / name) for name in "abc"]
    ingest(tree, warehouse)
    label_episodes(warehouse, "c", instruction="-1, then\r\nstop ")
    label_episodes(warehouse, "b", status="valid", reason="checked 2 times")
    publish(warehouse)
    query = "select * from episode"
    text = robomind("sql", "--warehouse", warehouse, "--csv", query).stdout
    (sheet := tmp_path / "episodes.csv").write_text(text)
    assert label_from_csv(warehouse, sheet).episodes == 0

    sheet.write_text(text.replace("train,True,0", "train,FALSE,1", 1).replace("2 times", "twice"))
    assert label_from_csv(warehouse, sheet).episodes == 2
    assert episodes_by_key(warehouse)["b"]["metadata"]["quality_reason"] == "checked twice"
    move(paths[0], tree / "task/success_episodes/val")
    ingest(tree, warehouse)
    assert [(split, success, status) for split, success, _, status in facts(warehouse)] == [
        ("eval", False, 1),
        ("train", True, 0),
        ("train", True, 0),
    ]


def test_a_later_row_wins_even_if_it_says_what_the_table_had(published, tmp_path):
    before, key = facts(published), next(iter(episodes_by_key(published)))
    (sheet := tmp_path / "l.csv").write_text(f"episode,split\n{key},test\n{key},{before[0][0]}\n")
    label_from_csv(published, sheet)
    assert facts(published) == before


def test_a_rounded_or_deleted_key_is_not_the_start_of_another(tree, warehouse, tmp_path):
    for name in ("0120", "1205", "a", "a2"):
        recording(tree / TRAIN / name)
    ingest(tree, warehouse)
    stock_delete(warehouse, "episode", "source_episode_key = 'a'")
    for key in ("120", "a"):
        (sheet := tmp_path / "l.csv").write_text(f"episode,status\n{key},invalid\n")
        with pytest.raises(SettingError, match=f"no episode '{key}'"):
            label_from_csv(warehouse, sheet)
    sheet.write_text("episode,status\n0120,invalid\n")
    label_from_csv(warehouse, sheet)
    label(warehouse, "120", "--status", "review")
    assert [row[3] for row in facts(warehouse)] == [2, 1, 0]


def test_replace_takes_the_start_of_a_key(tree, warehouse):
    for name in ("apple", "apricot"):
        recording(tree / TRAIN / name)
    ingest(tree, warehouse)
    stock_delete(warehouse, "episode", "source_episode_key = 'apple'")
    with pytest.raises(SettingError, match="start of 2 keys"):
        ingest(tree, warehouse, replace="ap")
    ingest(tree, warehouse, replace="app")
    assert set(episodes_by_key(warehouse)) == {"apple", "apricot"}


def test_a_written_tag_never_changes_what_a_number_means(published):
    for tag in ("1", "@1"):
        with pytest.raises(SettingError, match="already stands for"):
            publish(published, tag=tag)
    with pytest.raises(SettingError, match="Give one"):
        publish(published, tag="a", statistics_version="b")
    robomind("publish", "--warehouse", published, "--tag", "20240918")
    assert [open_version(published, tag).tag for tag in ("1", "20240918")] == [V1, "20240918"]


def test_a_labelled_instruction_does_not_make_the_source_needed(tree, files, warehouse):
    put_dataset(files[0], "language_raw", "as recorded")
    ingest(tree, warehouse)
    label(warehouse, key_of(files[0]), "--instruction", "as corrected")
    publish(warehouse)
    assert verify(warehouse, "--input", tree)["ok"]

    put_dataset(files[0], "language_raw", "never stored")
    (file,) = verify(warehouse, "--input", tree, fails=True)["not_held"]
    assert "its instruction" in file["reason"]
