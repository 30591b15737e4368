"""The commands that messages tell a user to run."""

import re

from robomind_assets.contract.field_maps import Choice, loaded, name_of

_COMMAND = re.compile(
    r"(?:`|run: )robomind (?:ingest|publish|label|split|expire|status|versions|verify|sql|diagnose)"
    r"|`ingest(?= --)"
)


def for_robot(message: str, robot: Choice | None) -> str:
    """With `--robot` in its commands. Whoever did not have to choose one needs none there."""
    if robot is None:
        return message
    return _COMMAND.sub(lambda found: f"{found[0]} --robot {name_of(loaded(robot))}", message)
