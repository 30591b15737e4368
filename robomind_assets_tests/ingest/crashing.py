"""Runs the pipeline again and again, killing it one durable step later each time.

Usage: crashing.py INPUT FOLDER [REPLACE_KEY]. The run that is killed at step N leaves FOLDER/N.
With CRASHING_URI, it works on the copy that is waiting at N below that prefix.
It forks, so that each run is spared the imports.
"""

import itertools
import os
import shutil
import signal
import sys
import tempfile
from contextlib import suppress
from pathlib import Path

from robomind_assets.errors import RobomindError
from robomind_assets.lake.storage.commits import Commit
from robomind_assets.lake.storage.paimon import PaimonTable
from robomind_assets.lake.write import chunks
from robomind_assets.pipeline.runs import INGEST, PUBLISH, materialize


def die_at(fatal):
    steps = itertools.count()

    def around(function):
        def wrapped(*args, **kwargs):
            if next(steps) == fatal:
                os.kill(os.getpid(), signal.SIGKILL)
            result = function(*args, **kwargs)
            if next(steps) == fatal:
                os.kill(os.getpid(), signal.SIGKILL)
            return result

        return wrapped

    Commit.make = around(Commit.make)
    PaimonTable.create_tag = around(PaimonTable.create_tag)


def until(steps):
    """The environment in which the run after this many steps is left alone."""
    return os.environ | {"CRASHING_STEPS": str(steps)}


def main(tree, folder, *replace):
    chunks.CHUNK_EPISODES = 2
    with tempfile.TemporaryDirectory() as scratch, suppress(RobomindError):
        materialize(INGEST + PUBLISH, scratch, scratch)  # It fails, having imported the rest.
    for step in itertools.count():
        if uri := os.environ.get("CRASHING_URI"):
            warehouse = f"{uri}/{step}"
        else:
            warehouse = shutil.copytree(Path(folder, "start"), Path(folder, str(step)))
        if (child := os.fork()) == 0:
            die_at(step if str(step) != os.environ.get("CRASHING_STEPS") else None)
            options = {"executor": "local", "concurrency": 1, "replace": replace}
            materialize(INGEST + PUBLISH, warehouse, tree, **options)
            os._exit(0)
        if (status := os.waitstatus_to_exitcode(os.waitpid(child, 0)[1])) != -signal.SIGKILL:
            print(step)
            sys.exit(status)


if __name__ == "__main__":
    main(*sys.argv[1:])
