"""Errors that a user can act on. Each message is one line: what, why and what to do."""

import re
from collections.abc import Iterator

# Controls, what breaks or reorders a line, and the surrogates that stand for undecodable bytes.
_UNPRINTABLE = re.compile(
    r"[\x00-\x1f\x7f-\x9f\u061c\u200e\u200f\u2028-\u202e\u2066-\u2069\ud800-\udfff]"
)


class RobomindError(ValueError):
    """Base of every error that is the input's or the environment's fault, not a bug."""


class SettingError(RobomindError):
    """An argument or setting cannot be used."""


class NoSamplesError(SettingError):
    """The chosen split, tasks and horizon leave nothing to train on."""


class SourceError(RobomindError):
    """A source file cannot be ingested, for what is in it."""


class ArchiveError(SourceError):
    """An archive cannot be read to its end."""


class DamagedArchiveError(ArchiveError):
    """What was read of it may be wrong too."""


class MachineError(RobomindError):
    """A file could not be worked on, through no known fault of its content. Retrying may do."""


class CrashError(MachineError):
    """A task kept killing or hanging its worker. Only other files can show whose fault that is."""


class BucketError(OSError, RobomindError):
    """S3 refused a request, or kept failing. That ends the run, and says nothing of any file."""


class WarehouseError(RobomindError):
    """The warehouse cannot be opened, read or written."""


class LostLockError(WarehouseError):
    """Another writer has taken over, and this one can commit nothing more."""


class DamageError(WarehouseError):
    """One of the warehouse's files is missing, or no longer holds what was written."""

    def __init__(self, damage: str, remedy: str) -> None:
        super().__init__(damage, remedy)
        self.damage = damage

    def __str__(self) -> str:
        return "{}. {}.".format(*self.args)


class ExpiredError(WarehouseError):
    """The version was deleted with `expire`."""


class PublicationError(RobomindError):
    """The tables cannot be published as they stand."""


class NothingToTrainOnError(PublicationError):
    """There are no statistics without a successful train episode."""


class ImageError(RobomindError):
    """A stored image cannot be read or decoded."""


class MissingExtraError(RobomindError, ImportError):
    """An optional dependency is not installed."""

    def __init__(self, extra: str) -> None:
        super().__init__(
            f"This needs the {extra!r} extra. In the checkout, run: pip install '.[{extra}]'"
        )


def causes(error: BaseException | None) -> Iterator[BaseException]:
    """The error, and then whatever each was raised from."""
    while error:
        yield error
        error = error.__cause__ or (None if error.__suppress_context__ else error.__context__)


def name_some(names: list[str], limit: int = 5) -> str:
    """The first few names, for a message that has to stay one line."""
    rest = f" and {len(names) - limit:,} more" if len(names) > limit else ""
    return ", ".join(names[:limit]) + rest


def printable(text: str) -> str:
    """`text` on one line, with whatever a terminal would act on shown as an escape."""
    return _UNPRINTABLE.sub(lambda found: found[0].encode("unicode_escape").decode(), text)


def counted(count: int, thing: str) -> str:
    return f"{count:,} {thing}{'' if count == 1 else 's'}"
