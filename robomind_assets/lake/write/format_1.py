"""Taking over from release 0.1.0, whose ledger had format 1.

Its entries stay, and ours follow them. What they lack, `adoption` reads from the tables.
"""

import json
from collections.abc import Iterator
from typing import Any

from robomind_assets.lake.group import TableGroup
from robomind_assets.lake.storage.damage import decoding

_TOKEN_PROPERTY = "robomind.commit"


def translated(entry: dict[str, Any]) -> dict[str, Any]:
    """A format-1 entry as the body of one of ours."""
    episodes, odd_shapes = [], {}
    for item in entry["episodes"]:
        odd_shapes[item["index"]] = item.pop("odd_shapes")
        replaces = [] if item["replaces"] is None else [item["replaces"]]
        episodes.append(item | {"lineage": item["index"], "replaces": replaces, "rows": []})
    set_aside = []
    for item in entry["refusals"]:
        status = item.pop("verdict")
        # It also rejected files for the machine's faults, so each gets another look.
        set_aside.append(item | {"status": status, "is_final": status != "rejected"})
    return {
        "episodes": episodes,
        "set_aside": set_aside,
        "cleared_paths": entry["cleared_paths"],
        "odd_shapes": odd_shapes,
        "usual_shapes": entry["group_shapes"],
    }


def clear_up_dead_run(group: TableGroup) -> None:
    """Finish or undo its commit in progress, as it would have itself."""
    store, pending = group.store, f"{group.state_folder}/pending.json"
    store.delete(f"{group.raw['frame'].folder}/_staging")
    if not store.exists(pending):
        return
    with decoding(store, pending):
        data = store.get(pending)
        commit = json.loads(data)["commit"]
    listing = f"{group.state_folder}/files-{commit['token']}.txt"
    created = store.get(listing).decode().split("\n")[:-1] if store.exists(listing) else []
    snapshots = group.raw[commit["role"]].snapshots_after(commit["base"])
    tokens = [
        (snapshot.properties or {}).get(_TOKEN_PROPERTY) for snapshot in snapshots if snapshot
    ]
    if commit["token"] in tokens and commit["has_entry"]:
        # It may have been copied already, and an entry that stands twice changes nothing.
        ledger = f"{group.state_folder}/ledger"
        last = max((name for name in store.list(ledger) if name[:8].isdigit()), default="0")
        store.put_new(f"{ledger}/{int(last[:8]) + 1:08d}.json", data)
    elif commit["token"] not in tokens and None not in snapshots:
        for name in created:
            store.delete(f"{group.database}.db/{name}")
    store.delete(listing)
    store.delete(pending)


def unfinished_labels(group: TableGroup) -> Iterator[list[Any]]:
    """Episode index, status, frame range and reason of each."""
    if group.store.exists(path := labels_path(group)):
        with decoding(group.store, path):
            yield from json.loads(group.store.get(path))


def labels_path(group: TableGroup) -> str:
    return f"{group.state_folder}/labels.json"
