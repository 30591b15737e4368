"""Where a model runs."""

import torch

from robomind_assets.errors import SettingError


def choose_device(asked: str | None) -> str:
    device = asked or ("cuda" if torch.cuda.is_available() else "cpu")
    try:
        torch.empty(1, device=device)
    except (RuntimeError, AssertionError) as error:
        raise SettingError(f"torch cannot use the device {device!r}. Choose another.") from error
    return device
