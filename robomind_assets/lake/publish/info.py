"""Turning the tables' latest snapshots into a version."""

import json
from collections.abc import Iterator, Mapping
from typing import Any

import pyarrow as pa

from robomind_assets.contract.robot import Robot
from robomind_assets.contract.tables import MEMBERS, SPLITS, Quality, Role, is_blob
from robomind_assets.errors import PublicationError, name_some
from robomind_assets.lake.episodes import episode_row_ids, read_episodes
from robomind_assets.lake.history import remember_history
from robomind_assets.lake.publish import invariants
from robomind_assets.lake.table import Table
from robomind_assets.lake.write.changes import Change, Overwrite, Tag
from robomind_assets.lake.write.ledger import Ledger
from robomind_assets.lake.write.writer import Writer

_REMEDIES = {
    "frame_counts_match": "Give their keys to --replace",
    "action_is_complete": "Run `robomind publish`",
    "codes_are_known": f"A split is one of {', '.join(SPLITS)} (`val` is written `eval`), "
    "and a quality status is 0, 1 or 2",
}


def publish(
    episodes: Table, frames: Table, stat: Table, writer: Writer, tag: str
) -> Iterator[Change]:
    """Validate, tag the members, then write and tag `info`. The last step makes it a version."""
    live = episode_row_ids(episodes)
    held = {record.index: record for record in writer.ledger.held() if record.index in live}
    if replaced := [held[old].key for r in held.values() for old in r.replaces if old in held]:
        raise PublicationError(
            f"Cannot publish {tag}: a run was cut short as it replaced {name_some(replaced)}. "
            "Run `robomind ingest` to finish that."
        )
    awaited = [record.key for record in held.values() if record.state == "allocated"]
    if awaited:
        raise PublicationError(
            f"Cannot publish {tag}: no_episode_awaits_frames does not hold for "
            f"{name_some(awaited)}. Run `robomind ingest` to finish them."
        )
    for name, offenders in invariants.of(writer.group.robot, episodes, frames, ()).broken().items():
        remedy = _REMEDIES.get(name, "Correct or delete them, or run `robomind ingest`")
        raise PublicationError(
            f"Cannot publish {tag}: {name} does not hold for {name_some(offenders)}. {remedy}."
        )
    if mismatches := invariants.statistics_are_current(episodes, frames, stat, tag):
        raise PublicationError(
            f"Cannot publish {tag}: the statistics are not current ({'; '.join(mismatches)}). "
            "Run `robomind publish`."
        )
    members = dict(zip(MEMBERS, (episodes, frames, stat), strict=True))
    row = _info_row(members, writer.group.robot, writer.ledger, tag)
    for role in MEMBERS:
        yield Tag(role, tag, members[role].snapshot_id)
    yield Overwrite("info", pa.Table.from_pylist([row], writer.group.schemas["info"]))
    yield Tag("info", tag)
    remember_history(writer.group)


def _info_row(
    members: Mapping[Role, Table], robot: Robot, ledger: Ledger, tag: str
) -> dict[str, Any]:
    # As readers will, so that what they could not parse is refused here.
    episodes = read_episodes(members["episode"])
    metadata = {
        "source": {"format": "robomind_hdf5", "dataset": "RoboMIND", "adapter": "robomind_assets"},
        "action": {
            "source": robot.action_source,
            "semantics": "demonstration supervision; receipt by the robot is not verified",
        },
        "stored_color_order": robot.stored_color_order,
        "field_map": robot.to_dict(),
        "rejected": len(ledger.listed("rejected")),
        "duplicates": len(ledger.listed("duplicate")),
    }
    return {
        "group_id": ledger.group_id,
        "robot": {"type": robot.type},
        "storage_mode": "frame",
        "total_episodes": len(episodes),
        "total_frames": sum(episode.frame_count for episode in episodes),
        "features": json.dumps({f.name: _feature(f, ledger) for f in members["frame"].schema}),
        "quality_statuses": {code.value: code.name.lower() for code in Quality},
        "tag": tag,
        "tables": {role: members[role].name for role in MEMBERS},
        "metadata": json.dumps(metadata),
    }


def _feature(field: pa.Field, ledger: Ledger) -> dict[str, Any]:
    if is_blob(field):
        names = ["height", "width", "channels"]
        return {"dtype": "image", "shape": ledger.usual_shapes.get(field.name), "names": names}
    if pa.types.is_fixed_size_list(field.type):
        dtype = _dtype(field.type.value_type)
        return {"dtype": dtype, "shape": [field.type.list_size], "names": None}
    return {"dtype": _dtype(field.type), "shape": [1], "names": None}


def _dtype(kind: pa.DataType) -> str:
    return f"float{kind.bit_width}" if pa.types.is_floating(kind) else str(kind)
