"""Showing a user's mistake first on the run's page, with a remedy in the UI's own terms."""

import logging
import re
from collections.abc import Callable, Iterator
from contextlib import contextmanager
from functools import wraps
from typing import Any, TypeVar, cast

import dagster as dg

from robomind_assets.errors import RobomindError, printable
from robomind_assets.pipeline.environment import ROBOT

_FIELDS = {
    "--replace": "source.replace",
    "--strict": "release.strict",
    "--file-timeout": "executor.file_timeout",
    "--concurrency": "executor.concurrency",
}
_TERMS = {
    "`robomind ingest`": "the job ingest_and_publish for `new`",
    "`robomind publish`": "the job publish",
    "with --robot": "with the launchpad's `robot`",
    **{flag: f"the launchpad's `{field}`" for flag, field in _FIELDS.items()},
}
_TERM = re.compile("|".join(rf"(?<!\S){re.escape(term)}(?![\w/-])" for term in _TERMS))
_ADD_ROBOT = re.compile(r"add --robot (\w+), or --robot all")

Step = TypeVar("Step", bound=Callable[..., Any])


class Mistake(dg.Failure):
    """Dagster shows a Failure as it is, and any other error below a wrapper's stack trace."""

    def __init__(self, error: RobomindError) -> None:
        super().__init__(in_ui_terms(error), allow_retries=False)
        self.error = error


def in_ui_terms(message: object) -> str:
    text = _ADD_ROBOT.sub(rf"add \1 to {ROBOT}, or set that to `all`", printable(str(message)))
    return _TERM.sub(lambda found: _TERMS[found[0]], text)


@contextmanager
def explaining_mistakes(log: logging.Logger) -> Iterator[None]:
    try:
        yield
    except RobomindError as error:
        log.error(in_ui_terms(error))
        raise Mistake(error) from None


def explains_mistakes(step: Step) -> Step:
    """For a step that returns its result."""

    @wraps(step)
    def explained(*args: Any, **kwargs: Any) -> Any:
        with explaining_mistakes(dg.get_dagster_logger()):
            return step(*args, **kwargs)

    return cast(Step, explained)
