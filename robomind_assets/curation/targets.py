"""Which episodes a key, a task or a condition stands for."""

import re
from collections import defaultdict
from collections.abc import Collection

from robomind_assets.errors import SettingError, name_some
from robomind_assets.lake.episodes import Episode, read_episodes
from robomind_assets.lake.keys import Keys
from robomind_assets.lake.write.showing import notice
from robomind_assets.lake.write.writer import Writer

_NUMBER = re.compile(r"[-+]?[0-9.,]+(e[-+]?[0-9]+)?", re.IGNORECASE)

Names = str | Collection[str]


class Targets:
    """The episodes as they are now, under the writer lock."""

    def __init__(self, writer: Writer) -> None:
        writer.apply(notice(writer))
        self._writer = writer
        episodes = read_episodes(writer.group.latest("episode"))
        self.by_task: dict[str | None, list[Episode]] = defaultdict(list)
        self._by_key: dict[str, list[Episode]] = defaultdict(list)
        for episode in episodes:
            self.by_task[episode.task].append(episode)
            self._by_key[episode.source_episode_key].append(episode)
        # Deleted ones too, whose key must not be taken for the start of another.
        keys = {*self._by_key, *(record.key for record in writer.ledger.episodes.values())}
        self._keys = Keys((key, key) for key in keys)

    def of_tasks(self, tasks: Collection[str]) -> dict[str, list[Episode]]:
        _refuse([f"task {task!r}" for task in tasks if task not in self.by_task])
        return {task: self.by_task[task] for task in tasks}

    def of_keys(self, texts: Collection[str], is_sheet: bool = False) -> dict[str, list[Episode]]:
        """In a sheet a number has to be a whole key, since it may be another that was rounded."""
        keys = {
            text: self._keys.find(text)
            if self._keys.matching(text) and not (is_sheet and _NUMBER.fullmatch(text))
            else text
            for text in texts
        }
        _refuse([f"episode {text!r}" for text, key in keys.items() if key not in self._by_key])
        if completed := [f"{text!r} as {key}" for text, key in keys.items() if text != key]:
            self._writer.warn(f"Taking {name_some(completed, 3)}.")
        return {text: self._by_key[key] for text, key in keys.items()}

    def where(self, condition: str) -> list[int]:
        from robomind_assets.analysis.sql import run_query

        group = self._writer.group
        # On a line of its own, so that it may end with a comment.
        query = f"select episode_index from episode where (\n{condition}\n)"
        try:
            _, rows = run_query(
                query, group.warehouse, None, group.database, unpublished=True, robot=group.robot
            )
            return [index for (index,) in rows]
        except SettingError as error:
            cause = str(error).splitlines()[0].rstrip(".!")
            raise SettingError(
                f"Nothing was changed: the condition {condition[:80]!r} failed. {cause}. "
                "Write one over the `episode` view, such as: task = 'cup' and not success"
            ) from error


def _refuse(unknown: list[str]) -> None:
    if unknown:
        raise SettingError(
            f"Nothing was changed: the warehouse has no {name_some(unknown, 20)}. "
            "Check the spelling, and that it was not dropped; a spreadsheet must keep keys as text."
        )
