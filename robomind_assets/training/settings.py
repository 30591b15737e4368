"""What defines a training run."""

from dataclasses import dataclass, field
from typing import Any


@dataclass(frozen=True)
class TrainingSettings:
    """The defaults are ACT's usual ones, and `model` overrides LeRobot's ACTConfig."""

    batch_size: int = 8
    horizon: int = 100
    learning_rate: float = 1e-5
    seed: int = 0
    size: tuple[int, int] | None = None
    tasks: tuple[str, ...] | None = None
    cameras: tuple[str, ...] | None = None
    normalize: str = "version"
    """A new run on chosen tasks has `selection`. One saved without this field had the version's."""
    color_order: str = "rgb"
    pretrained: bool = True
    model: dict[str, Any] = field(default_factory=dict)


PRESETS = {
    "act": TrainingSettings(),
    "small": TrainingSettings(
        horizon=20,
        learning_rate=3e-4,
        size=(60, 80),
        pretrained=False,
        model={
            "dim_model": 64,
            "dim_feedforward": 256,
            "n_heads": 4,
            "n_encoder_layers": 1,
            "n_vae_encoder_layers": 1,
        },
    ),
}
DEFAULT_STEPS = {"act": 100_000, "small": 300}
