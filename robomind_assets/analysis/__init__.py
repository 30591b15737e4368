"""Looking at a dataset, and loading an image only when it is asked for."""

from typing import TYPE_CHECKING

from robomind_assets.analysis.batch import EpisodeArrays, EpisodeBatch
from robomind_assets.analysis.diagnosis.result import diagnose
from robomind_assets.analysis.scan import scan_episodes
from robomind_assets.analysis.sql import connect

if TYPE_CHECKING:
    from robomind_assets.analysis.episode import LoadedEpisode, load_episode

__all__ = [
    "EpisodeArrays",
    "EpisodeBatch",
    "LoadedEpisode",
    "connect",
    "diagnose",
    "load_episode",
    "scan_episodes",
]


def __getattr__(name: str) -> object:
    """Lazy, since a LeRobot scan needs no pypaimon."""
    if name in __all__:
        from robomind_assets.analysis import episode

        return getattr(episode, name)
    raise AttributeError(f"module {__name__!r} has no attribute {name!r}")
