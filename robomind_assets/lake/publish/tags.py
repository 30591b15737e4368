"""Choosing the Tag of the next version."""

import re
from collections.abc import Iterator
from contextlib import suppress

from robomind_assets.contract.tables import ROLES
from robomind_assets.errors import DamageError, SettingError
from robomind_assets.lake.group import TableGroup
from robomind_assets.lake.storage import parquet
from robomind_assets.lake.version import Version, find_version, list_versions

MAX_TAG_BYTES = 200


def check_tag(tag: str) -> None:
    """A Tag is part of a file's name, on any file system that the warehouse is copied to."""
    is_plain = tag and tag == tag.strip() and tag.isprintable() and not set(tag) & set("/\\")
    if not is_plain or len(tag.encode()) > MAX_TAG_BYTES:
        raise SettingError(
            f"{tag!r} cannot be a Tag. Use 1 to {MAX_TAG_BYTES} bytes of printable text "
            "with no slash and no space at either end."
        )


def choose_tag(group: TableGroup, asked: str | None, if_taken: str = "refuse") -> str | None:
    """None means that there is nothing to publish.

    With `skip`, an `asked` Tag that is published counts as done, and one that is partly applied
    gets a suffix. With `number`, a taken Tag counts as not asked for.
    """
    taken = {tag for role in ROLES for tag in group.raw[role].tags()} | group.tag_names.given()
    if asked is None or (asked in taken and if_taken == "number"):
        return None if is_published(group) else _next_numbered(group, taken)
    check_tag(asked)
    tag, attempt = asked, 1
    while tag in taken:
        is_complete = find_version(group, tag) is not None or group.tag_names.expired_on(tag)
        if if_taken == "refuse":
            state = "already published" if is_complete else "partly applied by a run that died"
            state = "that of an expired version" if group.tag_names.expired_on(tag) else state
            raise SettingError(
                f"The Tag {tag!r} is {state}, and a Tag is never reused. "
                "Name another version, or none to get the next free one."
            )
        if is_complete:
            return None
        attempt += 1
        tag = f"{asked}.{attempt}"
    return tag


def sound_versions(group: TableGroup) -> Iterator[Version]:
    """Newest first, up to one whose own rows are damaged. Publishing again puts that right."""
    with suppress(DamageError):
        for version in list_versions(group):
            for table in (version.tables["stat"], version.tables["info"]):
                for file in table.blocks[0].files:
                    parquet.check_bytes(table.store, file.path)
            yield version


def is_published(group: TableGroup, newest: Version | None = None) -> bool:
    """Whether the newest version has the tables as they are."""
    newest = newest or next(sound_versions(group), None)
    return newest is not None and all(
        newest.tables[role].snapshot_id == group.raw[role].snapshot_id() for role in ROLES[:2]
    )


def automatic_number(group: TableGroup, tag: str) -> int:
    """0 for any other Tag."""
    match = re.fullmatch(re.escape(group.robot.default_tag_prefix) + "([0-9]+)", tag)
    return int(match[1]) if match else 0


def _next_numbered(group: TableGroup, taken: set[str]) -> str:
    highest = max((automatic_number(group, tag) for tag in taken), default=0)
    return f"{group.robot.default_tag_prefix}{highest + 1}"
