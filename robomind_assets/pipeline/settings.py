"""The source and the release, as resources. An empty field falls back to its variable."""

import os
import time
from collections.abc import Callable, Sequence
from typing import Literal

import dagster as dg
from pydantic import Field

from robomind_assets.contract.robot import Robot
from robomind_assets.errors import PublicationError, SettingError, name_some
from robomind_assets.ingest.annotating import Annotating
from robomind_assets.ingest.intake import Delivery
from robomind_assets.lake.group import TableGroup
from robomind_assets.lake.publish.tags import choose_tag
from robomind_assets.lake.version import full_tag
from robomind_assets.lake.write.writer import Writer
from robomind_assets.pipeline.environment import INPUT
from robomind_assets.pipeline.io_manager import PaimonIOManager
from robomind_assets.pipeline.robots import asset_key
from robomind_assets.source.annotations import read_annotations
from robomind_assets.source.discovery import discover, input_root
from robomind_assets.source.instructions import Instructions
from robomind_assets.source.kinds import kind_of


class Source(dg.ConfigurableResource["Source"]):
    """The folder of RoboMIND files. It is only ever read."""

    input: str = Field(
        default="", description="A folder, or s3://BUCKET/PREFIX. If empty, $ROBOMIND_INPUT."
    )
    instructions: str = Field(
        default="",
        description="A CSV with `task` and `instruction` columns, for files that have none. "
        "If empty, $ROBOMIND_INSTRUCTIONS.",
    )
    annotations: str = Field(
        default="",
        description="A file of RoboMIND's step annotations, or their folder. "
        "If empty, $ROBOMIND_ANNOTATIONS.",
    )
    replace: list[str] = Field(
        default=[], description="Episodes to repair and files to take anew, by key or source key."
    )
    min_age_seconds: int = Field(
        default=0,
        description="Leave files that changed more recently than this for a later run.",
    )

    @property
    def folder(self) -> str:
        return self.input or os.environ.get(INPUT, "")

    def root(self) -> str:
        if not self.folder:
            raise SettingError(f"No input is set. Set {INPUT}, or the launchpad's `source.input`.")
        return input_root(self.folder)

    def annotating(self) -> Annotating | None:
        path = self.annotations or os.environ.get("ROBOMIND_ANNOTATIONS")
        return Annotating(read_annotations(path)) if path else None

    @property
    def asks_for_files(self) -> bool:
        return bool(self.folder or self.instructions or self.replace)

    def deliver(self, robots: Sequence[Robot], may_be_empty: Callable[[str], bool]) -> Delivery:
        root = self.root()
        sheet = self.instructions or os.environ.get("ROBOMIND_INSTRUCTIONS")
        instructions = Instructions(sheet) if sheet else None
        files = discover(root, robots)
        if not files:
            others = [f.source_key for f in discover(root, everything=True) if kind_of(f)]
            if others or not may_be_empty(root):
                only = f", only {name_some(others, 3)}" if others else ""
                names = ", ".join(dict.fromkeys(robot.files for robot in robots))
                raise SettingError(
                    f"There is no {names}, .tar.gz or .tar below {root}{only}. "
                    "Check the path, or unpack other archives."
                )
        if self.min_age_seconds:
            files = [f for f in files if f.is_settled(self.min_age_seconds, time.time())]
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
    if_taken: Literal["refuse", "skip", "number"] = Field(
        default="refuse",
        description="If that Tag is taken: `refuse`, `skip` the whole run (for retries), or use "
        "the next `number`.",
    )

    @property
    def _asked(self) -> str | None:
        return self.statistics_version or os.environ.get("ROBOMIND_STATISTICS_VERSION") or None

    def is_done(self, context: dg.AssetExecutionContext, group: TableGroup) -> bool:
        """Whether this run repeats one that published. It refuses a bad Tag before any work."""
        selected = context.job_def.asset_layer.selected_asset_keys
        if not (self._asked and asset_key(group.robot, "stat") in selected):
            return False
        self.tag(group)
        # Again under the lock, since a writer that we wait for may take it.
        is_done = (
            group.exists("episode")
            and self.tag(self.warehouse.writer_of(group.robot.name).group) is None
        )
        if is_done and self.if_taken == "skip":
            context.log.info(f"{self._asked} is already published, so this run does nothing.")
            return True
        return False

    def tag(self, group: TableGroup) -> str | None:
        """None if there is nothing to publish."""
        tag = choose_tag(group, self._asked, self.if_taken)
        # Otherwise a number is harmless: readers take a Tag of that very name first.
        taken = {*group.raw["info"].tags(), *group.tag_names.given()}
        if tag and (meant := full_tag(group, tag)) != tag and meant in taken:
            raise SettingError(f"The Tag {tag!r} already stands for {meant}. Name another.")
        return tag

    def enforce_strictness(self, writer: Writer) -> None:
        if self.strict and (rejected := writer.ledger.listed("rejected")):
            listed = name_some([f"{file.path} ({file.reason})" for file in rejected], 3)
            raise PublicationError(
                f"Nothing was published, as the run is strict and rejected {listed}. "
                "Repair or remove the rejected files, or run without --strict."
            )
