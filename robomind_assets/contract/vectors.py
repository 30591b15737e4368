"""VECTOR columns as NumPy matrices, and the values that are derived from them."""

from collections.abc import Iterable, Mapping, Sequence
from typing import Any

import numpy as np
import pyarrow as pa
import xxhash
from numpy.typing import NDArray

from robomind_assets.contract.robot import Robot

MAX_SECONDS = 9e9
"""Nanoseconds in 64 bits reach no further."""

Array = NDArray[Any]
Vectors = Mapping[str, Array]
"""Frame column -> (frames, width) values."""


def to_matrix(column: pa.ChunkedArray) -> Array:
    """A VECTOR column as (rows, width), without a copy where possible. Null rows become NaN."""
    array = column.chunk(0) if column.num_chunks == 1 else column.combine_chunks()
    present = array.flatten().to_numpy(zero_copy_only=False).reshape(-1, array.type.list_size)
    if not array.null_count:
        return present
    matrix = np.full((len(array), array.type.list_size), np.nan, present.dtype)
    matrix[array.is_valid().to_numpy(zero_copy_only=False)] = present
    return matrix


def to_vectors(rows: pa.Table, columns: Iterable[str]) -> dict[str, Array]:
    return {name: to_matrix(rows[name]) for name in columns}


def side_by_side(rows: pa.Table, columns: Sequence[str]) -> Array:
    return np.hstack([to_matrix(rows[name]) for name in columns])


def from_matrix(matrix: Array) -> pa.FixedSizeListArray:
    return pa.FixedSizeListArray.from_arrays(pa.array(matrix.reshape(-1)), matrix.shape[1])


def canonical_action(robot: Robot, vectors: Vectors) -> Array:
    with np.errstate(over="ignore"):
        return np.hstack([vectors[name] for name in robot.action_columns], dtype=np.float32)


def finite_frames(vectors: Vectors) -> NDArray[np.bool_]:
    """Frames whose every value is finite, also as the float32 that training uses."""
    limit = np.finfo(np.float32).max
    return np.logical_and.reduce([(np.abs(v) <= limit).all(axis=1) for v in vectors.values()])


def sound_frames(robot: Robot, vectors: Vectors) -> NDArray[np.bool_]:
    return finite_frames({column: vectors[column] for column in robot.essential_columns})


def timestamps_ns(robot: Robot, vectors: Vectors) -> pa.Array:
    """Null where the file has no clock."""
    if not robot.clock:
        return pa.nulls(len(vectors[robot.state_columns[0]]), pa.int64())
    seconds = vectors[robot.clock][:, 0]
    is_time = np.abs(seconds) < MAX_SECONDS
    fraction, whole = np.modf(np.where(is_time, seconds, 0))
    nanoseconds = whole.astype(np.int64) * 10**9 + np.rint(fraction * 1e9).astype(np.int64)
    return pa.array(nanoseconds, mask=~is_time)


def differing_rows(left: Array, right: Array) -> NDArray[np.bool_]:
    """Rows that are not equal, counting NaN as equal to NaN."""
    unequal = left != right
    if not unequal.any():
        return np.zeros(len(left), bool)
    return (unequal & ~(np.isnan(left) & np.isnan(right))).any(axis=1)


def digest_vectors(robot: Robot, vectors: Vectors) -> str:
    """Identifies a recording's arrays."""
    digest = xxhash.xxh3_128()
    for name in robot.vector_columns:
        digest.update(np.ascontiguousarray(vectors[name], "<f8").data)
    return digest.hexdigest()
