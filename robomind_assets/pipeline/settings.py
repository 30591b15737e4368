"""The source and the release, as resources. An empty field falls back to its variable."""

import os
import time
from pathlib import Path

import dagster as dg
from pydantic import Field

from robomind_assets.errors import PublicationError, SettingError, name_some
from robomind_assets.ingest.intake import Delivery
from robomind_assets.lake.publish.tags import choose_tag
from robomind_assets.lake.write.writer import Writer
from robomind_assets.pipeline.io_manager import PaimonIOManager
from robomind_assets.source.discovery import FILE_NAME, discover, input_root
from robomind_assets.source.instructions import Instructions
from robomind_assets.source.kinds import kind_of


class Source(dg.ConfigurableResource["Source"]):
    """The folder of RoboMIND files. It is only ever read."""

    input: str = Field(default="", description="The folder. If empty, $ROBOMIND_INPUT.")
    instructions: str = Field(
        default="",
        description="A CSV with `task` and `instruction` columns, for files that have none. "
        "If empty, $ROBOMIND_INSTRUCTIONS.",
    )
    replace: list[str] = Field(
        default=[], description="Source keys of changed or rejected files to take anew."
    )
    min_age_seconds: int = Field(
        default=0,
        description="Leave files that were written more recently than this for a later run.",
    )

    @property
    def folder(self) -> str:
        return self.input or os.environ.get("ROBOMIND_INPUT", "")

    def root(self) -> Path:
        if not self.folder:
            raise SettingError("No input is set. Set ROBOMIND_INPUT, or `input` in the launchpad.")
        return input_root(self.folder)

    def deliver(self, may_be_empty: bool) -> Delivery:
        root = self.root()
        sheet = self.instructions or os.environ.get("ROBOMIND_INSTRUCTIONS")
        instructions = Instructions(sheet) if sheet else None
        files = discover(root)
        if not files:
            others = [f.source_key for f in discover(root, everything=True) if kind_of(f.path)]
            if others or not may_be_empty:
                only = f", only {name_some(others, 3)}" if others else ""
                raise SettingError(
                    f"There is no {FILE_NAME} below {root}{only}. "
                    "Unpack the archives, or check the path."
                )
        if self.min_age_seconds:
            files = [f for f in files if f.stamp.age(time.time()) >= self.min_age_seconds]
        return Delivery(root, files, instructions, self.replace)


class Release(dg.ConfigurableResource["Release"]):
    """The version that a run publishes."""

    warehouse: dg.ResourceDependency[PaimonIOManager]
    statistics_version: str = Field(
        default="",
        description="The Tag. If empty, $ROBOMIND_STATISTICS_VERSION; without that, the next "
        "numbered Tag, and only if the tables have changed.",
    )
    strict: bool = Field(
        default=False, description="Publish nothing while any file stands rejected."
    )
    may_exist: bool = Field(
        default=False, description="For retries: if the Tag is already published, do nothing."
    )

    def setup_for_execution(self, context: dg.InitResourceContext) -> None:
        """Resources are set up before any step, so a bad Tag is refused before any work."""
        if self._asked:
            choose_tag(self.warehouse.group, self._asked, self.may_exist)
            if self.warehouse.group.exists("episode"):
                # Again under the lock, since a writer that we wait for may take it.
                self.tag(self.warehouse.writer)

    @property
    def _asked(self) -> str | None:
        return self.statistics_version or os.environ.get("ROBOMIND_STATISTICS_VERSION") or None

    def tag(self, writer: Writer) -> str | None:
        """None if there is nothing to publish."""
        return choose_tag(writer.group, self._asked, self.may_exist)

    def enforce_strictness(self, writer: Writer) -> None:
        if self.strict and (rejected := writer.ledger.listed("rejected")):
            listed = name_some([f"{file.path} ({file.reason})" for file in rejected], 3)
            raise PublicationError(
                f"Nothing was published, as the run is strict and rejected {listed}. "
                "Repair or remove the rejected files, or run without --strict."
            )
