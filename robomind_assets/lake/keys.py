"""Finding an episode by its key, or by as much of its start as tells it from the others."""

from bisect import bisect_left
from collections.abc import Iterable
from typing import Generic, TypeVar, overload

from robomind_assets.errors import SettingError, name_some

Item = TypeVar("Item")


class Keys(Generic[Item]):
    def __init__(
        self,
        items: Iterable[tuple[str, Item]],
        owner: str = "The warehouse",
        ever: Iterable[str] = (),
    ) -> None:
        """`ever` may have keys that are gone. Such a key is not taken for the start of another."""
        self._items, self._owner = {key: item for key, item in items if key}, owner
        self._sorted, self._gone = sorted(self._items), set(ever) - self._items.keys()

    def matching(self, text: str) -> list[str]:
        """A whole key matches only itself, even if others start with it."""
        if text in self._items or not text:
            return [text] if text else []
        first, stop = (bisect_left(self._sorted, text + end) for end in ("", "\U0010ffff"))
        return self._sorted[first:stop]

    def find(self, text: str) -> Item:
        if text in self._gone:
            raise SettingError(
                f"{self._owner} no longer has the episode {text}, which was dropped or deleted. "
                "`robomind ingest --replace` with its key brings it back."
            )
        if len(keys := self.matching(text)) == 1:
            return self._items[keys[0]]
        raise SettingError(
            f"{text!r} is the start of {len(keys):,} keys: {name_some(keys, 3)}. Give more of it."
            if keys
            else f"{self._owner} has no episode {text!r}. To list them, run: "
            'robomind sql "select source_episode_key from episode"'
        )


@overload
def listed(names: Iterable[str]) -> list[str]: ...
@overload
def listed(names: None) -> None: ...
def listed(names: Iterable[str] | None) -> list[str] | None:
    """A lone name is not taken for its letters."""
    return names if names is None else [names] if isinstance(names, str) else list(names)
