"""Training from a published version."""

from importlib.util import find_spec

from robomind_assets.errors import MissingExtraError

if find_spec("torch") is None:
    raise MissingExtraError("torch")

from robomind_assets.training.dataset import ActDataset
from robomind_assets.training.normalization import Normalization

__all__ = ["ActDataset", "Normalization"]
