"""LeRobot rows as an EpisodeBatch. Both ways of reading them end here."""

from collections.abc import Mapping
from typing import Any

import numpy as np
import pyarrow as pa
import pyarrow.compute as pc

from robomind_assets.analysis.batch import USUAL_FPS, EpisodeArrays, EpisodeBatch, grippers_among
from robomind_assets.analysis.inventory import declared_splits, positive
from robomind_assets.contract.vectors import Array
from robomind_assets.errors import SourceError

_OBSERVATION = "observation."
_ORDER = ("frame_index", "index", "timestamp")
_OUTCOMES = ("next.success", "success")


def is_needed(column: str) -> bool:
    named = ("action", "episode_index", "task_index", *_ORDER, *_OUTCOMES)
    return column in named or column.startswith((_OBSERVATION, "action."))


def to_batch(
    rows: pa.Table, source: str, info: Mapping[str, Any], tasks: Mapping[int, str]
) -> EpisodeBatch:
    features, splits = info.get("features", {}), declared_splits(info)
    action_columns, state_columns = (_parts(rows, name) for name in ("action", "observation.state"))
    if not action_columns or "episode_index" not in rows.column_names or not len(rows):
        raise SourceError(
            f"{source} has no rows with `action` and `episode_index`. Check the path."
        )

    def read(name: str, dtype: type) -> Array:
        try:
            return _dense(rows[name], dtype)
        except ValueError as error:
            raise SourceError(f"The column {name} of {source} {error}. Repair it.") from error

    def scalars(name: str, dtype: type) -> Array | None:
        return read(name, dtype).reshape(len(rows)) if name in rows.column_names else None

    owners = read("episode_index", np.int64).reshape(len(rows))
    clock = next((name for name in _ORDER if name in rows.column_names), None)
    order = _order(owners, scalars(clock, np.float64) if clock else None)

    def joined(names: list[str]) -> Array:
        parts = [read(name, np.float32).reshape(len(rows), -1) for name in names]
        return (parts[0] if len(parts) == 1 else np.hstack(parts))[order]

    actions = joined(action_columns)
    observations = {
        name.removeprefix(_OBSERVATION): read(name, np.float32)[order]
        for name in rows.column_names
        if name.startswith(_OBSERVATION) and name != "observation.state"
    }
    if state_columns:
        observations["state"] = joined(state_columns)
    outcome = next((name for name in _OUTCOMES if name in rows.column_names), "")
    optional = (
        ("frame_index", np.int64),
        ("timestamp", np.float64),
        ("task_index", np.int64),
        (outcome, bool),
    )
    numbers, times, task_indices, successes = (
        None if (values := scalars(*column)) is None else values[order] for column in optional
    )

    owners = owners[order]
    starts = np.flatnonzero(np.diff(owners, prepend=owners[0] - 1)).tolist()
    episodes = [
        EpisodeArrays(
            episode_index=int(owners[start]),
            key=str(owners[start]),
            actions=actions[start:stop],
            observations={name: values[start:stop] for name, values in observations.items()},
            frame_indices=np.arange(stop - start) if numbers is None else numbers[start:stop],
            timestamps=None if times is None else times[start:stop],
            task=None if task_indices is None else tasks.get(int(task_indices[start])),
            success=None if successes is None else bool(successes[start:stop].any()),
            split=next((name for span, name in splits.items() if int(owners[start]) in span), None),
        )
        for start, stop in zip(starts, [*starts[1:], len(owners)], strict=True)
    ]
    action_names = _names(features, action_columns, actions.shape[1])
    state_width = observations["state"].shape[1] if state_columns else 0
    return EpisodeBatch(
        episodes,
        source,
        None,
        _names(features, state_columns, state_width),
        grippers_among(action_names),
        action_names=action_names,
        fps=positive(info, "fps") or USUAL_FPS,
    )


def _parts(rows: pa.Table, name: str) -> list[str]:
    """Some datasets split a vector over columns such as `action.left` and `action.right`."""
    columns = rows.column_names
    return [name] if name in columns else [c for c in columns if c.startswith(f"{name}.")]


def _order(owners: Array, clock: Array | None) -> Array | slice:
    steps = np.diff(owners)
    if (steps >= 0).all() and (clock is None or (np.diff(clock)[steps == 0] >= 0).all()):
        return slice(None)
    return np.lexsort((owners,) if clock is None else (clock, owners))


def _dense(column: pa.ChunkedArray, dtype: type) -> Array:
    """Any nesting of lists, fixed in size or not, as one array. A missing number is NaN."""
    shape = [len(column)]
    if isinstance(column.type, pa.BaseExtensionType):
        column = column.cast(column.type.storage_type)
    while hasattr(column.type, "value_type"):
        shortest, longest = pc.min_max(pc.list_value_length(column)).as_py().values()
        if column.null_count or shortest != longest:
            raise ValueError("has missing rows or rows of different lengths")
        shape.append(longest)
        column = pc.list_flatten(column)
    if column.null_count and not np.issubdtype(dtype, np.floating):
        raise ValueError("has missing values")
    with np.errstate(over="ignore"):
        return column.to_numpy().astype(dtype, copy=False).reshape(shape)


def _names(features: Mapping[str, Any], columns: list[str], width: int) -> tuple[str, ...]:
    def flat(names: Any) -> list[str]:
        inner = names.values() if isinstance(names, dict) else names or ()
        return [names] if isinstance(names, str) else [n for item in inner for n in flat(item)]

    names: list[str] = []
    for column in columns:
        feature = features.get(column, {})
        size, given = int(np.prod(feature.get("shape", 0))), flat(feature.get("names"))
        names += given if len(given) == size else [f"{column}[{at}]" for at in range(size)]
    return tuple(names if len(names) == width else map(str, range(width)))
