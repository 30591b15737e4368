"""Cameras that a field map and its files disagree on. One that is missing is otherwise no fault."""

from collections import Counter
from collections.abc import Collection, Iterable

from robomind_assets.contract.field_maps import built_in, built_in_names
from robomind_assets.contract.robot import Robot
from robomind_assets.errors import SettingError, counted, name_some, printable
from robomind_assets.ingest.tasks import Inspection
from robomind_assets.lake.write.writer import Writer


def refuse_absent_cameras(robot: Robot, inspections: Collection[Inspection]) -> None:
    """Before a user's map has given an episode, since it cannot be corrected after that."""
    ours = {camera.dataset for name in built_in_names() for camera in built_in(name).cameras}
    for camera in robot.cameras if inspections else ():
        if camera.dataset not in ours and all(camera.column in one.lacks for one in inspections):
            unused = sorted({name for one in inspections for name in one.extras})
            raise SettingError(
                f"No file has {camera.dataset}, which {robot.name}'s map names. Correct it or "
                "take it out." + (f" The map does not use {name_some(unused)}." if unused else "")
            )


def warn_of_unmapped_cameras(writer: Writer, inspections: Iterable[Inspection]) -> None:
    robot = writer.group.robot
    groups = tuple({f"{c.dataset.rpartition('/')[0]}/" for c in robot.cameras})
    extras = Counter(name for one in inspections for name in one.extras if name.startswith(groups))
    if extras:
        listed = name_some([f"{name} ({counted(n, 'file')})" for name, n in extras.items()])
        writer.warn(
            printable(
                f"{robot.name}'s field map has no camera for {listed}, so that is not stored."
            )
        )
