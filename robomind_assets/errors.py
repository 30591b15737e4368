"""Errors that a user can act on. Each message is one line: what, why and what to do."""


class RobomindError(ValueError):
    """Base of every error that is the input's or the environment's fault, not a bug."""


class SettingError(RobomindError):
    """An argument or setting cannot be used."""


class NoSamplesError(SettingError):
    """The chosen split, tasks and horizon leave nothing to train on."""


class SourceError(RobomindError):
    """A source file cannot be ingested."""


class WarehouseError(RobomindError):
    """The warehouse cannot be opened, read or written."""


class PublicationError(RobomindError):
    """The tables cannot be published as they stand."""


class ImageError(RobomindError):
    """A stored image cannot be read or decoded."""


class MissingExtraError(RobomindError, ImportError):
    """An optional dependency is not installed."""

    def __init__(self, extra: str) -> None:
        super().__init__(
            f"This needs the {extra!r} extra. In the checkout, run: pip install '.[{extra}]'"
        )


def name_some(names: list[str], limit: int = 5) -> str:
    """The first few names, for a message that has to stay one line."""
    rest = f" and {len(names) - limit:,} more" if len(names) > limit else ""
    return ", ".join(names[:limit]) + rest
