"""Which files of an input a group has yet to take, told without opening any."""

from collections import Counter
from collections.abc import Sequence

from robomind_assets.contract.field_maps import built_in_names
from robomind_assets.contract.robot import Robot
from robomind_assets.ingest.register import Register
from robomind_assets.ingest.status import survey
from robomind_assets.lake.write.ledger import Ledger
from robomind_assets.source.discovery import discover
from robomind_assets.source.files import SourceFile
from robomind_assets.source.recognition import UNKNOWN, is_named_for, kin_of, kind_by_folder


def new_files(root: str, ledger: Ledger) -> tuple[list[str], dict[str, int]]:
    """Their source keys, and how many files of each other kind there are."""
    group, register = ledger.group, Register(ledger.group)
    robots = list(map(group.robots.resolve, {*group.robots.names(), *built_in_names()}))
    files = discover(root, [group.robot, *robots])
    new, others = [], Counter(register.count_others(files, [group.robot]))
    for found in survey(files, ledger, register):
        if found.status == "new":
            is_unread = not (found.own or found.file.is_archive or found.file.archive)
            if is_unread and (kind := _other_kind(found.file, group.robot, robots)):
                others[kind] += 1
            else:
                new.append(found.file.source_key)
    return new, dict(others.most_common())


def _other_kind(file: SourceFile, robot: Robot, robots: Sequence[Robot]) -> str:
    """Until an ingest has looked inside, its name and folder are all that there is to go by."""
    name = file.name
    named = [one.name for one in robots if is_named_for(one, name)]
    if len(named) == 1 and not is_named_for(robot, name):
        return named[0]
    kind = kind_by_folder(file)
    return UNKNOWN if kin_of(robot) in ("", kind) else kind
