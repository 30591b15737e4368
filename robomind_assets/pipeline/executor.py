"""The executor resource. Dagster's own executors schedule steps, and our work is per file."""

import logging
import os
from collections.abc import Sequence
from functools import partial
from typing import Any

import dagster as dg
from pydantic import Field, PrivateAttr
from tqdm import tqdm

from robomind_assets.contract.defaults import FILE_TIMEOUT_SECONDS
from robomind_assets.workers.pool import Workers
from robomind_assets.workers.starting import choose_workers

_LOG_SECONDS = 15


class FileExecutor(dg.ConfigurableResource["FileExecutor"]):
    """Runs one task for each HDF5 file, or for each piece of an export."""

    kind: str = Field(
        default="",
        description="`ray` or `local` (no Ray). If empty, $ROBOMIND_EXECUTOR, or else `ray`.",
    )
    ray_address: str = Field(
        default="",
        description="`auto`, `host:port` or `ray://host:port`. If empty, $RAY_ADDRESS; without "
        "that, an embedded Ray on loopback.",
    )
    concurrency: int = Field(
        default=0, description="Files in work at once. If 0, one for each CPU."
    )
    file_timeout: int = Field(
        default=FILE_TIMEOUT_SECONDS,
        description="Seconds after which a file's task counts as hung.",
    )
    progress_bar: bool = Field(
        default=False, description="Draw a bar on stderr instead of logging."
    )
    _workers: Workers | None = PrivateAttr(None)

    def teardown_after_execution(self, context: dg.InitResourceContext) -> None:
        if self._workers:
            self._workers.__exit__()

    def workers(self, folders: Sequence[str], log: logging.Logger) -> Workers:
        """The run's workers. A cluster's nodes have to see the first caller's `folders`."""
        if self._workers is None:
            self._workers = choose_workers(
                self.kind or os.environ.get("ROBOMIND_EXECUTOR") or "ray",
                self.ray_address or os.environ.get("RAY_ADDRESS") or None,
                self.concurrency or None,
                folders,
                self.file_timeout,
            )
        if not self.progress_bar:
            self._workers.progress = partial(_logged_progress, log)
        return self._workers


class _LogLines:
    def __init__(self, log: logging.Logger) -> None:
        self._log = log

    def write(self, text: str) -> None:
        if text.strip():
            self._log.info(text.strip())

    def flush(self) -> None:
        pass


def _logged_progress(log: logging.Logger, **options: Any) -> "tqdm[Any]":
    line = "{desc}: {n_fmt} of {total_fmt} at {rate_fmt}, {remaining} left"
    return tqdm(
        file=_LogLines(log),
        bar_format=line,
        mininterval=_LOG_SECONDS,
        miniters=1,
        delay=_LOG_SECONDS,
        **options,
    )
