"""What the robots of one run share: the input's files, and what is left to say about them."""

import logging
from collections.abc import Collection, Iterator
from dataclasses import replace
from functools import cached_property

import dagster as dg

from robomind_assets.contract.commands import for_robot
from robomind_assets.contract.field_maps import is_built_in
from robomind_assets.contract.robot import Robot
from robomind_assets.errors import NothingToTrainOnError, SettingError, printable
from robomind_assets.ingest.intake import Delivery, names_known_to
from robomind_assets.ingest.mismatches import refuse_absent_cameras
from robomind_assets.ingest.register import Register
from robomind_assets.ingest.sorting import Sorter, describe_others
from robomind_assets.lake.group import TableGroup
from robomind_assets.lake.write.creation import check_tables
from robomind_assets.lake.write.ledger import Ledger
from robomind_assets.pipeline.io_manager import PaimonIOManager
from robomind_assets.pipeline.partitions import Selection
from robomind_assets.pipeline.settings import Source
from robomind_assets.source.objects import is_object
from robomind_assets.workers.pool import Workers


class Sharing:
    def __init__(self, warehouse: PaimonIOManager, log: logging.Logger) -> None:
        self._warehouse, self._log = warehouse, log
        self._delivery: Delivery | None = None
        self._idle: set[str] = set()
        self.others: dict[str, int] = {}
        self.held_back: set[str] = set()
        """The robots that this run cannot publish."""

    @cached_property
    def sorter(self) -> Sorter:
        groups = self._warehouse.groups
        return Sorter([group.robot for group in groups], Register(groups[0]))

    def delivery(self, source: Source, selection: Selection) -> Delivery:
        """The input is listed once, for all of them."""
        if self._delivery is None:
            whole = source.deliver(self.sorter.robots, self._may_be_empty)
            self._delivery = replace(whole, files=selection.among(whole.files, whole.root))
        return self._delivery

    def _may_be_empty(self, root: str) -> bool:
        """Every mistyped prefix is empty, so in a bucket only one that has given episodes may."""
        groups = [group for group in self._warehouse.groups if group.has_episodes()]
        paths = (record.path for group in groups for record in Ledger(group).episodes.values())
        return any(p.startswith(f"{root}/") for p in paths) if is_object(root) else bool(groups)

    def has_work_for(self, group: TableGroup, workers: Workers) -> bool:
        """No tables are made for a robot without files. If that is all of them, the run fails."""
        assert self._delivery
        if group.has_episodes():
            return True
        check_tables(group)  # Before the lock's file, so that a stranger's tables are not touched.
        self._warehouse.lock()
        if self.sorter.has_any(group.robot, workers, self._delivery.files):
            refuse_absent_cameras(group.robot, self.sorter.inspections(group.robot))
            return True
        if group.exists("episode") and Ledger(group).set_aside:  # They may be another's by now.
            return True
        self._idle.add(group.robot.name)
        self.sorter.register.save()
        lack = f"{self._delivery.root} has no recording of"
        hint = "" if is_built_in(group.robot) else self._hint(group.robot)
        if len(self._idle) < len(self.sorter.robots):
            if hint:
                self._log.warning(printable(f"{lack} {group.robot.name}.{hint}"))
            return False
        others = self.sorter.others(self._delivery.files)
        advice = f" {describe_others(others)}" if others else " Check the path."
        raise SettingError(f"{lack} {' or '.join(sorted(self._idle))}.{hint}{advice}")

    def _hint(self, robot: Robot) -> str:
        """At what may be wrong with a user's map."""
        misfit = self.sorter.misfits.get(robot.name)
        return f" Its files are named {robot.files}." + (
            f" For instance {misfit}." if misfit else ""
        )

    def to_replace(self, robot_name: str) -> Collection[str]:
        """Each name goes to the robots that know it, or else to all, to be refused."""
        assert self._delivery
        names, groups = self._delivery.replace, self._warehouse.groups
        if not names or len(groups) == 1:
            return names
        known = {
            group.robot.name: names_known_to(group, self._delivery)
            for group in groups
            if group.has_episodes()
        }
        return known.get(robot_name, set()) | set(names).difference(*known.values())

    def count_others(self) -> dict[str, int]:
        if self._delivery:
            self.others = self.sorter.others(self._delivery.files)
        return self.others

    def hold_back(self, group: TableGroup, error: NothingToTrainOnError) -> None:
        """One robot's want of a train split does not fail a run of several."""
        if len(self._warehouse.groups) == 1:
            raise error
        self.held_back.add(name := group.robot.name)
        if group.has_episodes():
            self._log.warning(f"{name} is not published. {for_robot(str(error), name)}")


@dg.resource(required_resource_keys={"warehouse"}, description="What a run's robots share.")
def sharing(context: dg.InitResourceContext) -> Iterator[Sharing]:
    assert context.log
    yield (shared := Sharing(context.resources.warehouse, context.log))
    if shared.others:
        context.log.warning(context.resources.warehouse.worded(describe_others(shared.others)))
