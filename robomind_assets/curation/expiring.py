"""Expiring versions, to get the disk back."""

from collections.abc import Collection
from dataclasses import dataclass

from robomind_assets.contract.defaults import DATABASE
from robomind_assets.contract.field_maps import Choice
from robomind_assets.contract.tables import ROLES
from robomind_assets.curation.editing import Folder, group_to_edit, warn
from robomind_assets.errors import SettingError
from robomind_assets.lake.group import TableGroup
from robomind_assets.lake.keys import listed
from robomind_assets.lake.publish.tags import automatic_number, is_published
from robomind_assets.lake.version import full_tag, list_versions, open_version
from robomind_assets.lake.write.expiry import Expiry, carry_out, plan_expiry, refuse_if_incomplete
from robomind_assets.lake.write.writer import Writer


@dataclass(frozen=True)
class Expired:
    versions: list[str]
    """Oldest first."""
    files: int
    bytes: int
    is_done: bool


def expire_versions(
    warehouse: Folder,
    *,
    keep: int | None = None,
    tags: Collection[str] = (),
    yes: bool = False,
    database: str = DATABASE,
    robot: Choice | None = None,
) -> Expired:
    """Delete all but the `keep` newest versions, or those with these `tags`, and their files.

    Without `yes`, only say what would go.
    """
    tags = listed(tags)
    if (keep is None) == (not tags):
        raise SettingError("Give either how many versions to keep, or the Tags of those to delete.")
    if keep is not None and keep < 1:
        raise SettingError("The newest version is never deleted. Keep at least 1.")
    group = group_to_edit(warehouse, database, robot)
    if not yes:
        versions, expiry = _plan(group, keep, tags)
    else:
        # Without catching up, which could need room on a disk that is full.
        with Writer.locked(group, "robomind expire", warn) as writer:
            versions, expiry = _plan(group, keep, tags)
            carry_out(writer, expiry)
    return Expired(versions, len(expiry.files), sum(expiry.files.values()), yes)


def _plan(group: TableGroup, keep: int | None, tags: Collection[str]) -> tuple[list[str], Expiry]:
    newest_first, given = [version.tag for version in list_versions(group)], group.tag_names.given()
    named = {full_tag(group, tag) for tag in tags}
    # One that we gave and that is no version may have been expired by this command, cut short.
    for tag in named - given:
        open_version(group.warehouse, tag, group.database, group.robot)
    if named.intersection(newest_first[:1]):
        raise SettingError(
            f"{newest_first[0]} is the newest version, and is never deleted. Publish another."
        )
    versions = newest_first[keep:] if keep else [tag for tag in newest_first if tag in named]
    if versions:
        refuse_if_incomplete(group, newest_first[0])
    if newest_first and not is_published(group):
        warn(
            f"{newest_first[0]} keeps whatever was dropped since. Publish first, to free that too."
        )
    on_tables = {tag for role in ROLES for tag in group.raw[role].tags()}
    ours = {t for t in on_tables if t in given or automatic_number(group, t)}
    # Those that a killed run applied, or deleted, only in part.
    partial = sorted(ours.difference(newest_first))
    return versions[::-1], plan_expiry(group, [*versions[::-1], *partial])
