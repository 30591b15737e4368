"""Workers, from the settings that users give."""

from collections.abc import Sequence
from contextlib import AbstractContextManager
from functools import partial

from tqdm import tqdm

from robomind_assets.contract.defaults import FILE_TIMEOUT_SECONDS
from robomind_assets.errors import SettingError
from robomind_assets.workers.backend import Backend
from robomind_assets.workers.local_backend import LocalBackend
from robomind_assets.workers.pool import Workers


def choose_workers(
    kind: str,
    ray_address: str | None = None,
    concurrency: int | None = None,
    folders: Sequence[str] = (),
    timeout: int = FILE_TIMEOUT_SECONDS,
    has_bar: bool = True,
) -> Workers:
    """Nothing starts yet. A cluster's nodes have to see `folders`."""
    kind = kind.strip().lower()
    if kind not in ("ray", "local"):
        raise SettingError(f"There is no executor {kind!r}. Choose ray or local.")
    if (concurrency is not None and concurrency < 1) or timeout < 1:
        raise SettingError("The concurrency and the file timeout must be positive.")

    def backend() -> AbstractContextManager[Backend]:
        if kind == "local":
            return LocalBackend(concurrency)
        from robomind_assets.workers.ray_backend import ray_backend  # Half a second of imports.

        return ray_backend(ray_address, concurrency, folders)

    return Workers(backend, timeout, partial(tqdm, disable=not has_bar))
