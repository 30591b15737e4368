"""LeRobot's ACT policy, set up for an ActDataset. The only module that imports LeRobot."""

from pathlib import Path
from typing import Any

import torch

from robomind_assets.errors import MissingExtraError, SettingError
from robomind_assets.training.dataset import ActDataset

try:
    from lerobot.configs.types import FeatureType, PolicyFeature
    from lerobot.policies.act.configuration_act import ACTConfig
    from lerobot.policies.act.modeling_act import ACTPolicy
    from lerobot.policies.act.processor_act import make_act_pre_post_processors
except ModuleNotFoundError as error:
    raise MissingExtraError("act") from error

_STATE, _ACTION = "observation.state", "action"
_IMAGENET = {
    "mean": torch.tensor([0.485, 0.456, 0.406]).view(3, 1, 1),
    "std": torch.tensor([0.229, 0.224, 0.225]).view(3, 1, 1),
}


def _image_keys(dataset: ActDataset) -> list[str]:
    return [f"observation.images.{camera}" for camera in dataset.cameras]


def new_policy(dataset: ActDataset, device: str, **settings: Any) -> ACTPolicy:
    """`settings` are ACTConfig's."""
    joints = tuple(dataset.action_normalization.mean.shape)
    image = PolicyFeature(FeatureType.VISUAL, (3, *dataset.size))
    config = ACTConfig(
        input_features={
            _STATE: PolicyFeature(FeatureType.STATE, joints),
            **dict.fromkeys(_image_keys(dataset), image),
        },
        output_features={_ACTION: PolicyFeature(FeatureType.ACTION, joints)},
        chunk_size=dataset.horizon,
        n_action_steps=dataset.horizon,
        device=device,
        push_to_hub=False,
        **settings,
    )
    try:
        return ACTPolicy(config).to(device)
    except OSError as error:
        raise SettingError(
            f"Cannot fetch ResNet-18's ImageNet weights ({error}). "
            "Go online once, or train with --no-pretrained."
        ) from error


def policy_inputs(batch: dict[str, Any], dataset: ActDataset, device: str) -> dict[str, Any]:
    """What LeRobot's saved preprocessor would make of the same frames."""
    moved = {k: v.to(device, non_blocking=True) for k, v in batch.items() if torch.is_tensor(v)}
    mean, std = (moment.to(device) for moment in _IMAGENET.values())
    images = (moved["images"] / 255 - mean) / std
    return {
        _STATE: moved["qpos"],
        _ACTION: moved["action"],
        "action_is_pad": moved["is_pad"],
        **dict(zip(_image_keys(dataset), images.unbind(1), strict=True)),
    }


def save_policy(policy: ACTPolicy, dataset: ActDataset, folder: Path) -> None:
    """With the processors that take and give values in source units."""
    stats = {
        _STATE: vars(dataset.state_normalization),
        _ACTION: vars(dataset.action_normalization),
        **dict.fromkeys(_image_keys(dataset), _IMAGENET),
    }
    copies = {key: {k: v.clone() for k, v in moments.items()} for key, moments in stats.items()}
    # The checkpoint has the backbone's weights, so loading it need not download others.
    policy.config.pretrained_backbone_weights = None
    for part in (policy, *make_act_pre_post_processors(policy.config, copies)):
        part.save_pretrained(folder)
