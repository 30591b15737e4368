import json
import shutil
from collections import Counter
from fractions import Fraction

import pytest
from hypothesis import given
from hypothesis import strategies as st

from robomind_assets import label_episodes, split_episodes
from robomind_assets.curation.splitting import eval_count
from robomind_assets.errors import SettingError
from robomind_assets.pipeline.runs import INGEST
from robomind_assets_tests.support import (
    episodes_by_key,
    ingest,
    interrupting,
    label,
    publish,
    recording,
    robomind,
)


def splits(warehouse):
    return {key: row["split"] for key, row in episodes_by_key(warehouse).items()}


def deliver(tree, folder, names):
    for name in names:
        recording(tree / folder / name, frames=4)


@given(st.lists(st.integers(1, 7), max_size=30), st.integers(0, 99))
def test_the_share_holds_over_any_deliveries(deliveries, percent):
    share, in_train, in_eval = Fraction(percent, 100), 0, 0
    for count in deliveries:
        to_eval = eval_count(in_train, in_eval, count, share)
        assert 0 <= to_eval <= count
        in_train, in_eval = in_train + count - to_eval, in_eval + to_eval
        total = in_train + in_eval
        assert abs(in_eval - share * total) == min(abs(n - share * total) for n in range(total))


def test_failures_do_not_use_up_the_share_and_no_one_moves(tree, warehouse):
    deliver(tree, "cup/success_episodes", "abcd")
    deliver(tree, "cup/failed_episodes", "efgh")
    deliver(tree, "cup/success_episodes/test", "i")
    deliver(tree, "lone/success_episodes", "j")
    ingest(tree, warehouse, INGEST)

    assert split_episodes(warehouse, 0.25, tasks="cup") == [("cup", 6, 2, 6, 2)]
    first = splits(warehouse)
    assert Counter(first[key] for key in "abcd") == {"train": 3, "eval": 1}
    assert (first["i"], first.pop("j")) == ("test", "unassigned")

    deliver(tree, "cup/success_episodes", "k")
    ingest(tree, warehouse)
    result = robomind("split", "--warehouse", warehouse, "--eval", 0.9, "--seed", 5, "--json")
    assert [row["task"] for row in json.loads(result.stdout)] == ["cup", "lone"]
    assert splits(warehouse) == first | {"j": "train", "k": "eval"}
    assert "nothing changed" in robomind("split", "--warehouse", warehouse, "--eval", 0.5).stdout


def test_only_the_seed_and_the_recordings_decide(tree, warehouse, tmp_path):
    deliver(tree, "cup/success_episodes", "abcdefgh")
    ingest(tree, warehouse, INGEST)
    ingest(tree / "cup/success_episodes/h", other := tmp_path / "other", INGEST)
    ingest(tree, other, INGEST)
    for one in (warehouse, other):
        split_episodes(one, 0.5, seed=1)
    assert splits(warehouse) == splits(other)

    drawn = set()
    for seed in range(2, 6):
        label_episodes(other, tasks="cup", split="unassigned")
        split_episodes(other, 0.5, seed=seed)
        drawn.add(tuple(splits(other).values()))
    assert len(drawn) > 1


def test_an_interrupted_split_is_finished_and_clearing_it_says_so(tree, warehouse, caplog):
    deliver(tree, "cup/success_episodes", "ab")
    ingest(tree, warehouse, INGEST)
    shutil.rmtree(tree)
    with interrupting("episode"), pytest.raises(KeyboardInterrupt):
        split_episodes(warehouse, 0.5)
    publish(warehouse)
    label(warehouse, "--task", "cup", "--clear")
    assert sorted(splits(warehouse).values()) == ["eval", "train"]
    label(warehouse, "a", "b", "--clear")
    assert "2 episodes are unassigned again" in caplog.text


@pytest.mark.parametrize("share", [-0.1, 1, 10, float("nan"), "0.1"])
def test_a_share_is_a_fraction(shared, share):
    with pytest.raises(SettingError, match=r"such as 0\.1"):
        split_episodes(shared / "warehouse", share)
