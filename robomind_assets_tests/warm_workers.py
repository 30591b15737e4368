"""Keeping local workers from one run to the next. Starting them is half of a small ingest."""

import os
from contextlib import contextmanager

import pytest

from robomind_assets.workers.local_backend import LocalBackend

_IGNORED = ("PYTEST_", "ROBOMIND_", "DAGSTER_")
_idle = {}
"""By the process and the environment that started them."""


def _key(backend):
    settings = (pair for pair in backend._environment.items() if not pair[0].startswith(_IGNORED))
    return os.getpid(), *sorted(settings)


def dismiss():
    while _idle:
        (pid, *_), workers = _idle.popitem()
        for worker in workers if pid == os.getpid() else ():
            worker.kill()


@contextmanager
def keeping():
    start, stop = LocalBackend.__init__, LocalBackend.__exit__

    def starting(backend, concurrency):
        start(backend, concurrency)
        backend._idle = _idle.pop(_key(backend), [])

    def stopping(backend, *error):
        with backend._guard:
            kept, backend._idle = backend._idle, []
        if kept:
            dismiss()
            _idle[_key(backend)] = kept
        stop(backend, *error)

    with pytest.MonkeyPatch.context() as patch:
        patch.setattr(LocalBackend, "__init__", starting)
        patch.setattr(LocalBackend, "__exit__", stopping)
        yield
