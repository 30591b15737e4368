"""Turning the tables' latest snapshots into a version."""

import json
import uuid
from collections.abc import Iterator, Mapping
from typing import Any

import pyarrow as pa

from robomind_assets.contract.robot import ROBOT
from robomind_assets.contract.tables import MEMBERS, SCHEMAS, Quality, Role
from robomind_assets.errors import PublicationError, name_some
from robomind_assets.lake.publish.invariants import Invariants, statistics_are_current
from robomind_assets.lake.table import Table
from robomind_assets.lake.version import read_episodes
from robomind_assets.lake.write.changes import Change, Overwrite, Tag
from robomind_assets.lake.write.ledger import Ledger
from robomind_assets.lake.write.writer import Writer

_REMEDIES = {
    "frame_counts_match": "Run `robomind ingest` to finish them, with --replace if they were done",
    "action_is_complete": "Materialize canonical_action, or run `robomind publish`",
}


def publish(
    episodes: Table, frames: Table, stat: Table, writer: Writer, tag: str
) -> Iterator[Change]:
    """Validate, tag the members, then write and tag `info`. The last step makes it a version."""
    for claim, offenders in Invariants(episodes, frames).broken().items():
        remedy = _REMEDIES.get(claim, "Correct or delete them, or run `robomind ingest`")
        raise PublicationError(
            f"Cannot publish {tag}: {claim} does not hold for {name_some(offenders)}. {remedy}."
        )
    if mismatches := statistics_are_current(episodes, frames, stat, tag):
        raise PublicationError(
            f"Cannot publish {tag}: the statistics are not current ({'; '.join(mismatches)}). "
            "Materialize stat for this version, or run `robomind publish`."
        )
    members = dict(zip(MEMBERS, (episodes, frames, stat), strict=True))
    row = _info_row(members, writer.group.latest("info"), writer.ledger, tag)
    for role in MEMBERS:
        yield Tag(role, tag, members[role].snapshot_id)
    yield Overwrite("info", pa.Table.from_pylist([row], SCHEMAS["info"]))
    yield Tag("info", tag)


def _info_row(
    members: Mapping[Role, Table], previous_info: Table, ledger: Ledger, tag: str
) -> dict[str, Any]:
    # As readers will, so that what they could not parse is refused here.
    episodes = read_episodes(members["episode"])
    group_ids = previous_info.read(["group_id"])[0].to_pylist()
    metadata = {
        "source": {"format": "robomind_hdf5", "dataset": "RoboMIND", "adapter": "robomind_assets"},
        "action": {
            "source": ROBOT.action_source,
            "semantics": "demonstration supervision; receipt by the robot is not verified",
        },
        "stored_color_order": ROBOT.stored_color_order,
        "rejected": len(ledger.refused("rejected")),
        "duplicates": len(ledger.refused("duplicate")),
    }
    return {
        "group_id": group_ids[0] if group_ids else str(uuid.uuid4()),
        "robot": {"type": ROBOT.type},
        "storage_mode": "frame",
        "total_episodes": len(episodes),
        "total_frames": sum(episode.frame_count for episode in episodes),
        "features": json.dumps({f.name: _feature(f, ledger) for f in SCHEMAS["frame"]}),
        "quality_statuses": {code.value: code.name.lower() for code in Quality},
        "tag": tag,
        "tables": {role: members[role].name for role in MEMBERS},
        "metadata": json.dumps(metadata),
    }


def _feature(field: pa.Field, ledger: Ledger) -> dict[str, Any]:
    if pa.types.is_large_binary(field.type):
        names = ["height", "width", "channels"]
        return {"dtype": "image", "shape": ledger.group_shapes.get(field.name), "names": names}
    if pa.types.is_fixed_size_list(field.type):
        dtype = f"float{field.type.value_type.bit_width}"
        return {"dtype": dtype, "shape": [field.type.list_size], "names": None}
    return {"dtype": str(field.type), "shape": [1], "names": None}
