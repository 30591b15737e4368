"""Training from a published version."""

from importlib import import_module
from importlib.util import find_spec
from typing import TYPE_CHECKING, Any

from robomind_assets.errors import MissingExtraError

if find_spec("torch") is None:
    raise MissingExtraError("torch")

from robomind_assets.training.dataset import ActDataset
from robomind_assets.training.normalization import Normalization

if TYPE_CHECKING:
    from robomind_assets.training.deployment import load_policy as load_policy
    from robomind_assets.training.evaluation import evaluate as evaluate

__all__ = ["ActDataset", "Normalization"]
_NEEDING_LEROBOT = {"load_policy": "deployment", "evaluate": "evaluation"}


def __getattr__(name: str) -> Any:
    """Lazy, so that ActDataset works without LeRobot."""
    if name not in _NEEDING_LEROBOT:
        raise AttributeError(f"module {__name__!r} has no attribute {name!r}")
    return getattr(import_module(f"{__name__}.{_NEEDING_LEROBOT[name]}"), name)
