"""Giving unassigned episodes to train and eval."""

import hashlib
from collections import Counter
from collections.abc import Sequence
from fractions import Fraction
from functools import partial
from typing import NamedTuple

from robomind_assets.contract.defaults import DATABASE
from robomind_assets.contract.field_maps import Choice
from robomind_assets.contract.paths import UNASSIGNED
from robomind_assets.contract.tables import Quality
from robomind_assets.curation.editing import Folder, editing
from robomind_assets.curation.targets import Names, Targets
from robomind_assets.errors import SettingError
from robomind_assets.lake.episodes import Episode
from robomind_assets.lake.keys import listed
from robomind_assets.lake.write.labels import Label, apply_labels
from robomind_assets.lake.write.ledger import Ledger


class TaskSplit(NamedTuple):
    task: str | None
    to_train: int
    to_eval: int
    train: int
    eval: int
    """These two count all that the task has now."""


def split_episodes(
    warehouse: Folder,
    eval_share: float,
    *,
    tasks: Names = (),
    seed: int = 0,
    database: str = DATABASE,
    robot: Choice | None = None,
) -> list[TaskSplit]:
    """Assign the unassigned episodes of these tasks, or of all. It lists the tasks that had any."""
    if not (isinstance(eval_share, int | float) and 0 <= eval_share < 1):
        raise SettingError(
            f"The eval share is {eval_share!r}. Give a fraction from 0 to below 1, such as 0.1."
        )
    share = Fraction(str(eval_share))  # As written, so that 0.35 of 10 is 3.5 and not just under.
    with editing(warehouse, database, robot, "split") as writer:
        targets, lot = Targets(writer), partial(_lot, writer.ledger, seed)
        chosen = targets.of_tasks(listed(tasks)) or targets.by_task
        splits: dict[int, str] = {}
        summary = []
        for episodes in chosen.values():
            if drawn := _draw(sorted(episodes, key=lot), share):
                splits |= drawn
                new, now = Counter(drawn.values()), _tally(episodes, drawn)
                counts = new["train"], new["eval"], now["train"], now["eval"]
                summary.append(TaskSplit(episodes[0].task, *counts))
        apply_labels(writer, ((i, Label(facts={"split": split})) for i, split in splits.items()))
    return sorted(summary, key=lambda row: row.task or "")


def _lot(ledger: Ledger, seed: int, episode: Episode) -> tuple[bytes, str]:
    """By its arrays, since its index and even its key can depend on the order of arrival."""
    digest = ledger.episodes[episode.episode_index].vectors_digest
    return hashlib.sha256(f"{seed} {digest}".encode()).digest(), episode.source_episode_key or ""


def _draw(episodes: Sequence[Episode], share: Fraction) -> dict[int, str]:
    """For one task, shuffled. Usable episodes go first, so that no other takes up their share."""
    drawn: dict[int, str] = {}
    usable = [e for e in episodes if e.success and e.quality_status == Quality.VALID]
    for pool in (usable, episodes):
        waiting = [e for e in pool if drawn.get(e.episode_index, e.split) == UNASSIGNED]
        tally = _tally(pool, drawn)
        to_eval = eval_count(tally["train"], tally["eval"], len(waiting), share)
        for place, episode in enumerate(waiting):
            drawn[episode.episode_index] = "eval" if place < to_eval else "train"
    return drawn


def _tally(episodes: Sequence[Episode], drawn: dict[int, str]) -> Counter[str]:
    return Counter(drawn.get(episode.episode_index, episode.split) for episode in episodes)


def eval_count(in_train: int, in_eval: int, waiting: int, share: Fraction) -> int:
    """How many of those that wait bring eval nearest to its share, leaving one to train on."""
    wanted = int(share * (in_train + in_eval + waiting) + Fraction(1, 2))
    return max(0, min(wanted - in_eval, waiting if in_train else waiting - 1))
