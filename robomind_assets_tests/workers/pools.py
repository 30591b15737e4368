"""Pools of both kinds, and what the tests observe of their processes."""

from contextlib import contextmanager, suppress
from functools import partial

import psutil
from tqdm import tqdm

from robomind_assets.workers.local_backend import LocalBackend
from robomind_assets.workers.pool import Workers
from robomind_assets.workers.ray_backend import ray_backend

BACKENDS = {"local": partial(LocalBackend, 2), "ray": partial(ray_backend, None, 2, [])}


def pool(kind, timeout=60):
    return Workers(BACKENDS.get(kind, kind), timeout, partial(tqdm, disable=True))


def descendants(pid=None):
    return set(psutil.Process(pid).children(recursive=True))


def is_alive(process):
    with suppress(psutil.NoSuchProcess):
        return process.status() != psutil.STATUS_ZOMBIE
    return False


@contextmanager
def leaving_no_process():
    """Gives a function that lists the processes started so far."""
    before = descendants()
    yield lambda: descendants() - before
    assert descendants() <= before
