"""LeRobot's ACT policy, set up for an ActDataset. The only module that imports LeRobot."""

import io
from collections.abc import Sequence
from contextlib import redirect_stdout
from dataclasses import replace
from pathlib import Path
from typing import Any

import torch

from robomind_assets.errors import MissingExtraError, SettingError
from robomind_assets.training.dataset import ActDataset
from robomind_assets.training.normalization import Normalization

try:
    from lerobot.configs.policies import PreTrainedConfig
    from lerobot.configs.types import FeatureType, PolicyFeature
    from lerobot.policies.act.configuration_act import ACTConfig
    from lerobot.policies.act.modeling_act import ACTPolicy
    from lerobot.policies.act.processor_act import make_act_pre_post_processors
    from lerobot.processor import (
        ImageCropResizeProcessorStep,
        NormalizerProcessorStep,
        PolicyProcessorPipeline,
    )
except ModuleNotFoundError as error:
    raise MissingExtraError("act") from error

_STATE, _ACTION = "observation.state", "action"
_CAMERA_PREFIX = "observation.images."
_PREPROCESSOR = "policy_preprocessor.json"
_SAVED = ("config.json", "model.safetensors", _PREPROCESSOR, "policy_preprocessor*.safetensors")
_COPY_ALL = "Copy all that `robomind train` wrote there."
_IMAGENET = {
    "mean": torch.tensor([0.485, 0.456, 0.406]).view(3, 1, 1),
    "std": torch.tensor([0.229, 0.224, 0.225]).view(3, 1, 1),
}


def _image_keys(cameras: Sequence[str]) -> list[str]:
    return [_CAMERA_PREFIX + camera for camera in cameras]


def new_policy(dataset: ActDataset, device: str, **settings: Any) -> ACTPolicy:
    """`settings` are ACTConfig's."""
    robot = dataset.robot
    image = PolicyFeature(FeatureType.VISUAL, (3, *dataset.size))
    config = ACTConfig(
        input_features={
            _STATE: PolicyFeature(FeatureType.STATE, (robot.state_width,)),
            **dict.fromkeys(_image_keys(dataset.cameras), image),
        },
        output_features={_ACTION: PolicyFeature(FeatureType.ACTION, (robot.action_width,))},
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


def observation_inputs(
    qpos: torch.Tensor, images: torch.Tensor, cameras: Sequence[str]
) -> dict[str, torch.Tensor]:
    """What LeRobot's saved preprocessor would make of a batch's frames. `qpos` is normalized."""
    mean, std = (moment.to(images.device) for moment in _IMAGENET.values())
    scaled = (images / 255 - mean) / std
    return {_STATE: qpos, **dict(zip(_image_keys(cameras), scaled.unbind(1), strict=True))}


def policy_inputs(batch: dict[str, Any], dataset: ActDataset, device: str) -> dict[str, Any]:
    moved = {k: v.to(device, non_blocking=True) for k, v in batch.items() if torch.is_tensor(v)}
    targets = {_ACTION: moved["action"], "action_is_pad": moved["is_pad"]}
    return observation_inputs(moved["qpos"], moved["images"], dataset.cameras) | targets


def save_policy(policy: ACTPolicy, dataset: ActDataset, folder: Path) -> None:
    """With processors that take images of any size, and take and give values in source units."""
    stats = {
        _STATE: vars(dataset.state_normalization),
        _ACTION: vars(dataset.action_normalization),
        **dict.fromkeys(_image_keys(dataset.cameras), _IMAGENET),
    }
    copies = {key: {k: v.clone() for k, v in moments.items()} for key, moments in stats.items()}
    # Processors that name CUDA load nowhere else, and the backbone's weights need no download.
    config = replace(policy.config, device="cpu", pretrained_backbone_weights=None)
    before, after = make_act_pre_post_processors(config, copies)
    *moving, normalizing = before.steps
    before.steps = [*moving, ImageCropResizeProcessorStep(resize_size=dataset.size), normalizing]
    for part in (policy, config, before, after):  # `config` replaces the one that `policy` saves.
        part.save_pretrained(folder)


def read_policy(folder: Path, device: str) -> tuple[ACTPolicy, Normalization, Normalization]:
    """With the state's and the action's normalization, whatever device it was saved from."""
    # LeRobot would look for a missing file on the Hub, and report that.
    if missing := [name for name in _SAVED if not any(folder.glob(name))]:
        raise SettingError(f"{folder} has no {missing[0]}. {_COPY_ALL}")
    try:
        config = PreTrainedConfig.from_pretrained(folder)
        config.device = "cpu"
        with redirect_stdout(io.StringIO()):  # It prints a line, which would break --json.
            policy = ACTPolicy.from_pretrained(folder, config=config, strict=True)
        before = PolicyProcessorPipeline.from_pretrained(
            folder,
            _PREPROCESSOR,
            local_files_only=True,
            overrides={"device_processor": {"device": "cpu"}},
        )
        (stats,) = (s.state_dict() for s in before.steps if isinstance(s, NormalizerProcessorStep))
        state, action = (
            Normalization(stats[f"{key}.mean"], stats[f"{key}.std"]) for key in (_STATE, _ACTION)
        )
    except Exception as error:  # LeRobot, draccus, safetensors and torch each have their own.
        cause = str(error).strip().partition("\n")[0]
        raise SettingError(f"LeRobot cannot load {folder} ({cause}). {_COPY_ALL}") from error
    return policy.to(device), state, action


def cameras_of(policy: ACTPolicy) -> tuple[tuple[str, ...], tuple[int, int]]:
    """Their names, and the height and width of their images."""
    features = policy.config.image_features
    _, height, width = next(iter(features.values())).shape
    return tuple(key.removeprefix(_CAMERA_PREFIX) for key in features), (height, width)
