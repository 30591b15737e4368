"""Looking at a dataset without loading its images."""

from robomind_assets.analysis.batch import EpisodeArrays, EpisodeBatch
from robomind_assets.analysis.diagnostics import diagnose
from robomind_assets.analysis.scan import scan_episodes
from robomind_assets.analysis.sql import connect

__all__ = ["EpisodeArrays", "EpisodeBatch", "connect", "diagnose", "scan_episodes"]
