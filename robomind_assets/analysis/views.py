"""The rows and columns that SQL sees. Whatever is derived waits until a query asks for it."""

from collections.abc import Callable, Iterator, Sequence
from functools import cache
from pathlib import PurePosixPath
from typing import Any, NamedTuple
from urllib.parse import unquote

import pyarrow as pa

from robomind_assets.contract.paths import read_failure_reason
from robomind_assets.contract.tables import ACTION, schemas
from robomind_assets.lake.episodes import EPISODE_COLUMNS, Episode, parse_episodes
from robomind_assets.lake.tally import Tally, tally_episodes
from robomind_assets.lake.view import View


class Relation(NamedTuple):
    schema: pa.Schema
    scan: Callable[[Sequence[str]], Iterator[pa.Table]]
    """Gives at least these columns."""


def relations(view: View) -> dict[str, Relation]:
    found = {"episode": _episodes(view), "frame": _frames(view), "step": _steps(view)}
    for role in ("stat", "info"):
        table = view.tables.get(role)
        nothing = Relation(schemas(view.robot)[role], lambda _: iter(()))
        found[role] = Relation(table.row_schema, table.scan) if table else nothing
    return found


def failure_reason(episode: Episode) -> str | None:
    """The source key may start below the folder that names it, so the whole path comes first."""
    if episode.success is not False:
        return None
    source = episode.metadata.get("source")
    uri = source.get("uri") if isinstance(source, dict) else None
    paths = unquote(str(uri), errors="surrogateescape"), str(episode.metadata.get("source_key"))
    return next(filter(None, (read_failure_reason(PurePosixPath(path)) for path in paths)), None)


_FROM_METADATA: dict[str, Callable[[Episode], Any]] = {
    "task": lambda episode: episode.task,
    "failure_reason": failure_reason,
    "quality_reason": lambda episode: episode.value("quality_reason"),
}
_BYTES = pa.field("bytes", pa.int64())
_STEP = pa.schema(
    [
        ("episode_index", pa.int64()),
        ("step_index", pa.int64()),
        ("start", pa.int64()),
        ("stop", pa.int64()),
        ("text", pa.string()),
    ]
)


def _episodes(view: View) -> Relation:
    table = view.tables["episode"]
    # A user's own column keeps its name, in which DuckDB ignores case.
    taken = {name.lower() for name in table.row_schema.names}
    offered = [*(pa.field(name, pa.string()) for name in _FROM_METADATA), _BYTES]
    derived = [field for field in offered if field.name not in taken]
    tallies = cache(lambda: tally_episodes(view.tables["frame"]))

    def scan(columns: Sequence[str]) -> Iterator[pa.Table]:
        asked = [field.name for field in derived if field.name in columns]
        parsed = [name for name in asked if name in _FROM_METADATA]
        needed = [*columns, *(EPISODE_COLUMNS if parsed else ["episode_index"] if asked else ())]
        for rows in table.scan([name for name in dict.fromkeys(needed) if name not in asked]):
            episodes = list(parse_episodes(rows.select(EPISODE_COLUMNS))) if parsed else []
            added = {name: _as_text(list(map(_FROM_METADATA[name], episodes))) for name in parsed}
            if _BYTES.name in asked:
                sizes = [tallies().get(i, Tally()).bytes for i in rows["episode_index"].to_pylist()]
                added[_BYTES.name] = pa.array(sizes, _BYTES.type)
            yield pa.table(dict(zip(rows.column_names, rows.columns, strict=True)) | added)

    return Relation(pa.schema([*table.row_schema, *derived]), scan)


def _as_text(values: Sequence[object]) -> pa.Array:
    """Stock updates can put anything in the metadata."""
    return pa.array([None if value is None else str(value) for value in values], pa.string())


def _frames(view: View) -> Relation:
    schema = view.tables["frame"].row_schema
    if ACTION not in schema.names:  # pypaimon's importer adds it in a later step.
        schema = schema.append(schemas(view.robot)["frame"].field(ACTION))
    return Relation(schema, view.scan_frames)


def _steps(view: View) -> Relation:
    def scan(_columns: Sequence[str]) -> Iterator[pa.Table]:
        for rows in view.tables["episode"].scan(EPISODE_COLUMNS):
            steps = [
                {"episode_index": episode.episode_index, "step_index": at, **step._asdict()}
                for episode in parse_episodes(rows)
                for at, step in enumerate(episode.steps)
            ]
            yield pa.Table.from_pylist(steps, _STEP)

    return Relation(_STEP, scan)
