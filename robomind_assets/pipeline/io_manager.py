"""The IO manager: assets return changes and receive tables, and only this commits."""

import logging
import os
from collections.abc import Iterable, Iterator
from contextlib import ExitStack, contextmanager
from dataclasses import dataclass

import dagster as dg
from pydantic import Field, PrivateAttr

from robomind_assets.contract.defaults import DATABASE
from robomind_assets.contract.tables import Role
from robomind_assets.errors import RobomindError, SettingError, printable
from robomind_assets.lake.group import TableGroup
from robomind_assets.lake.publish.tags import is_published
from robomind_assets.lake.storage.hold import Hold
from robomind_assets.lake.table import Table
from robomind_assets.lake.write.adoption import read_ledger
from robomind_assets.lake.write.changes import Change, entry_of
from robomind_assets.lake.write.creation import check_tables
from robomind_assets.lake.write.session import open_writer
from robomind_assets.lake.write.writer import Writer, writer_lock
from robomind_assets.pipeline import environment
from robomind_assets.pipeline.columns import TABLE_OF_ASSET
from robomind_assets.pipeline.event_log import keeping_open
from robomind_assets.pipeline.liveness import showing_life
from robomind_assets.pipeline.mirror import mirror
from robomind_assets.pipeline.mistakes import explaining_mistakes, in_ui_terms
from robomind_assets.pipeline.pages import page_of
from robomind_assets.pipeline.robots import Robots, asset_key, robot_name_of
from robomind_assets.source.discovery import discover, input_root

RUN_OWNER = "Dagster run"


@dataclass(frozen=True)
class Writes:
    """An asset's output. It is lazy: each change is committed before the next is worked out."""

    changes: Iterable[Change]


NOTHING = Writes(())
"""It does not even open the robot's tables, which may not exist."""


class PaimonIOManager(dg.ConfigurableIOManager):
    """The Paimon warehouse. A run holds its writer lock from first use to the run's end."""

    path: str = Field(
        default="", description="A folder, or s3://BUCKET/PREFIX. If empty, $ROBOMIND_WAREHOUSE."
    )
    database: str = Field(
        default=DATABASE, description="The Paimon database that holds the tables."
    )
    _context: dg.InitResourceContext = PrivateAttr()
    _stack: ExitStack = PrivateAttr()
    robots: dg.ResourceDependency[Robots]
    _writers: dict[str, Writer] = PrivateAttr(default_factory=dict)
    _hold: Hold | None = PrivateAttr(None)

    @contextmanager
    def yield_for_execution(self, context: dg.InitResourceContext) -> Iterator["PaimonIOManager"]:
        instance, run = context.instance, context.run
        with ExitStack() as stack:
            self._context, self._stack = context, stack
            if instance and run and self._is_watched:
                stack.enter_context(showing_life(instance, run.run_id))
                stack.enter_context(keeping_open(instance, run.run_id))
            yield self
            if instance and run and self._is_watched:
                self._say_what_is_left(run)
                self._mirror(instance)

    @property
    def _is_watched(self) -> bool:
        """No one can look at an instance that ends with the run."""
        return bool(self._context.instance and not self._context.instance.is_ephemeral)

    @property
    def _log(self) -> logging.Logger:
        assert self._context.log
        return self._context.log

    @property
    def _folder(self) -> str:
        if not (folder := self.path or os.environ.get(environment.WAREHOUSE)):
            raise SettingError(
                f"No warehouse is set. Set {environment.WAREHOUSE}, or the launchpad's "
                "`warehouse.path`."
            )
        return folder

    def group_of(self, robot_name: str) -> TableGroup:
        """For reading: it takes no lock and creates nothing."""
        if robot_name in self._writers:
            return self._writers[robot_name].group
        return TableGroup(self._folder, self.database, self.robots.choice(robot_name))

    @property
    def groups(self) -> list[TableGroup]:
        return [self.group_of(robot.name) for robot in self.robots.all]

    def group_to_read(self, robot_name: str) -> TableGroup:
        """Any of the warehouse's. With no name: the only one defined, or as on the command line."""
        if not robot_name and len(self.robots.all) == 1:
            return self.groups[0]
        return TableGroup(self._folder, self.database, robot_name or None)

    def has_episodes(self) -> bool:
        return any(group.has_episodes() for group in self.groups)

    def lock(self) -> None:
        """It is held to the run's end, for every robot."""
        if not self._hold:
            group = self.groups[0]
            self._log.info(printable(f"The warehouse is {group.warehouse}."))
            locking = writer_lock(group, self._owner, self._log.warning)
            self._hold = self._stack.enter_context(locking)

    def writer_of(self, robot_name: str) -> Writer:
        if robot_name not in self._writers:
            check_tables(group := self.group_of(robot_name))
            self.lock()
            opening = open_writer(group, self._owner, self._log.warning, self._hold)
            self._writers[robot_name] = self._stack.enter_context(opening)
        return self._writers[robot_name]

    def writer_if_exists(self, robot_name: str, role: Role) -> Writer | None:
        """Only an ingest may create tables. It is a mistake if no robot has any, nor was to."""
        group = self.group_of(robot_name)
        if group.exists(role):
            return self.writer_of(robot_name)
        if not (self._hold or self.has_episodes()):
            group.require(role)
        return None

    @property
    def _owner(self) -> str:
        assert self._context.run
        return f"{RUN_OWNER} {self._context.run.run_id}"

    def load_input(self, context: dg.InputContext) -> Table | None:
        """Under the lock, so that it is still the latest when a change is derived from it."""
        role, name = TABLE_OF_ASSET[context.asset_key.path[-1]], robot_name_of(context.asset_key)
        with explaining_mistakes(context.log):
            writer = self.writer_if_exists(name, role)
            return writer.group.latest(role) if writer else None

    def handle_output(self, context: dg.OutputContext, obj: Writes) -> None:
        if obj is NOTHING:
            return
        with explaining_mistakes(context.log):
            writer = self.writer_of(robot_name_of(context.asset_key))
            writer.apply(self._announcing(writer, obj.changes))
            asset = context.asset_key.path[-1]
            instance = self._context.instance
            if (
                instance
                and self._is_watched
                and (page := page_of(asset, writer.group, writer.ledger))
            ):
                context.add_output_metadata(page.metadata(instance))

    def _announcing(self, writer: Writer, changes: Iterable[Change]) -> Iterator[Change]:
        """Logs each rejection that is news, once it is in the ledger."""
        known = writer.ledger.set_aside
        for change in changes:
            news = [
                file
                for file in entry_of(change).set_aside
                if file.status == "rejected"
                and (file.path not in known or known[file.path].reason != file.reason)
            ]
            yield change
            for file in news:
                retry = "" if file.is_final else " The next run tries it again."
                self._log.warning(self.worded(f"Rejected {file.source_key}: {file.reason}.{retry}"))

    def worded(self, line: str) -> str:
        """For whoever reads the run's log."""
        return in_ui_terms(line) if self._is_watched else printable(line)

    def _say_what_is_left(self, run: dg.DagsterRun) -> None:
        if run.asset_selection and any(
            asset_key(writer.group.robot, "info") not in run.asset_selection
            and not is_published(writer.group)
            for writer in self._writers.values()
        ):
            self._log.warning(
                "No version has these changes yet. Unless a backfill is about to publish them, "
                "launch the job ingest_and_publish for `new`."
            )

    def _mirror(self, instance: dg.DagsterInstance) -> None:
        """Now, and not at the sensor's next tick. The pages are of the configured warehouse."""
        configured, folder = map(os.environ.get, (environment.WAREHOUSE, environment.INPUT))
        try:
            groups = self.groups
            locked = groups[0].location if self._hold else None
            if configured:
                choices = (self.robots.choice(robot.name) for robot in self.robots.all)
                groups = [TableGroup(configured, robot=choice) for choice in choices]
            files = discover(input_root(folder), self.robots.all) if folder else []
            is_ours = groups[0].location == locked
            own = {name: writer.ledger for name, writer in self._writers.items() if is_ours}
            ledgers = [own.get(group.robot.name) or read_ledger(group) for group in groups]
            mirror(instance, ledgers, files, not is_ours and groups[0].is_being_written())
        except RobomindError as error:
            self._log.warning(f"The asset pages are not up to date. {in_ui_terms(error)}")
