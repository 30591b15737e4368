"""The IO manager: assets return changes and receive tables, and only this commits."""

import os
from collections.abc import Iterable, Iterator
from contextlib import ExitStack, contextmanager
from dataclasses import dataclass

import dagster as dg
from pydantic import Field, PrivateAttr

from robomind_assets.contract.defaults import DATABASE
from robomind_assets.contract.tables import Role
from robomind_assets.errors import SettingError
from robomind_assets.lake.group import TableGroup
from robomind_assets.lake.table import Table
from robomind_assets.lake.write.changes import Change
from robomind_assets.lake.write.session import open_writer
from robomind_assets.lake.write.writer import Writer
from robomind_assets.pipeline.columns import TABLE_OF_ASSET, table_schema
from robomind_assets.pipeline.event_log import keeping_open


@dataclass(frozen=True)
class Writes:
    """An asset's output. It is lazy: each change is committed before the next is worked out."""

    changes: Iterable[Change]


class PaimonIOManager(dg.ConfigurableIOManager):
    """The Paimon warehouse. A run holds its writer lock from first use to the run's end."""

    path: str = Field(
        default="", description="The warehouse folder. If empty, $ROBOMIND_WAREHOUSE."
    )
    database: str = Field(
        default=DATABASE, description="The Paimon database that holds the four tables."
    )
    _context: dg.InitResourceContext = PrivateAttr()
    _stack: ExitStack = PrivateAttr()
    _writer: Writer | None = PrivateAttr(None)

    @contextmanager
    def yield_for_execution(self, context: dg.InitResourceContext) -> Iterator["PaimonIOManager"]:
        with ExitStack() as stack:
            if context.instance and context.run:
                stack.enter_context(keeping_open(context.instance, context.run.run_id))
            self._context, self._stack = context, stack
            yield self

    @property
    def folder(self) -> str:
        return self.path or os.environ.get("ROBOMIND_WAREHOUSE", "")

    @property
    def group(self) -> TableGroup:
        """For reading: it takes no lock and creates nothing."""
        if not self.folder:
            raise SettingError(
                "No warehouse is set. Set ROBOMIND_WAREHOUSE, or `path` in the launchpad."
            )
        return TableGroup(self.folder, self.database)

    @property
    def writer(self) -> Writer:
        if self._writer is None:
            run, log = self._context.run, self._context.log
            assert run
            assert log
            opening = open_writer(self.group, f"Dagster run {run.run_id}", log.warning)
            self._writer = self._stack.enter_context(opening)
        return self._writer

    def latest(self, role: Role) -> Table:
        """Under the lock, so that it is still the latest when a change is derived from it."""
        if self._writer is None:
            self.group.require(role)  # Only an ingest may create a warehouse.
        return self.writer.group.latest(role)

    def load_input(self, context: dg.InputContext) -> Table:
        return self.latest(TABLE_OF_ASSET[context.asset_key.path[-1]])

    def handle_output(self, context: dg.OutputContext, obj: Writes) -> None:
        self.writer.apply(obj.changes)
        table = self.latest(TABLE_OF_ASSET[context.asset_key.path[-1]])
        context.add_output_metadata(
            {
                "dagster/table_name": table.name,
                "dagster/row_count": table.row_count,
                "dagster/column_schema": table_schema(context.asset_key.path[-1], table.schema),
                "snapshot_id": table.snapshot_id or 0,
            }
        )
