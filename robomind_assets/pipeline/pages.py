"""What each asset's page says about a warehouse. Runs and the mirror report the same."""

import json
from collections.abc import Callable, Mapping
from typing import Any, NamedTuple

import dagster as dg

from robomind_assets.lake.group import TableGroup
from robomind_assets.lake.publish.tags import is_published, sound_versions
from robomind_assets.lake.write.ledger import Ledger
from robomind_assets.pipeline import cards
from robomind_assets.pipeline.columns import TABLE_OF_ASSET, table_schema
from robomind_assets.pipeline.digest import digest
from robomind_assets.pipeline.robots import asset_key

STATE = "state"
RUNS_OWN = ("tag", "published", "other_robots")
"""What an asset says of its run, and not of the warehouse."""


class Page(NamedTuple):
    key: dg.AssetKey
    summary: dict[str, Any]
    """Cheap to make. Its STATE differs whenever anything on the page does."""
    draw_card: Callable[[], dict[str, Any]]

    def metadata(self, instance: dg.DagsterInstance) -> Mapping[str, Any]:
        """Drawing a card reads every episode, so one that is already shown is used again."""
        return self.as_shown(instance) or {**self.draw_card(), **self.summary}

    def as_shown(self, instance: dg.DagsterInstance) -> Mapping[str, Any] | None:
        """None unless this is what the asset's latest materialization says."""
        latest = instance.get_latest_materialization_event(self.key)
        shown = (
            latest.asset_materialization.metadata if latest and latest.asset_materialization else {}
        )
        if STATE not in shown or shown[STATE].value != self.summary[STATE]:
            return None
        return {name: value for name, value in shown.items() if name not in RUNS_OWN}


def page_of(asset: str, group: TableGroup, ledger: Ledger) -> Page | None:
    """None while there is nothing to show."""
    if not group.exists(TABLE_OF_ASSET[asset]):
        return None
    table, newest = group.latest(TABLE_OF_ASSET[asset]), next(sound_versions(group), None)
    if not {"stat": table.blocks, "info": newest}.get(asset, group.has_episodes()):
        return None
    summary = {
        "warehouse": group.warehouse,
        "version": newest.tag if newest else "none yet",
        "changed_since_version": not is_published(group, newest),
        "dagster/table_name": table.name,
        "dagster/row_count": table.row_count,
        "dagster/column_schema": table_schema(group.robot, asset, table.schema),
        "snapshot_id": table.snapshot_id or 0,
    }

    def draw_card() -> dict[str, Any]:
        if asset == "stat":
            row, *_ = table.read(["source_tag", "stats"]).to_pylist()
            earlier = (v for v in sound_versions(group) if v.tag != row["source_tag"])
            card = cards.statistics_card(group.robot, json.loads(row["stats"]), next(earlier, None))
            return {"computed_for": row["source_tag"], **card}
        return cards.dataset_card(newest, ledger) if asset == "info" and newest else {}

    rejected = (
        [(f.source_key, f.reason) for f in ledger.set_aside.values()] if asset == "info" else []
    )
    state = digest(summary, ledger.group_id, rejected)
    return Page(asset_key(group.robot, asset), summary | {STATE: state}, draw_card)
