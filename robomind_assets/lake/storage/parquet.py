"""Parquet files whose every value is under a checksum.

Each column's values have a digest in the footer, which a read of that column checks. Parquet's
own checksums leave out the page headers and the footer, and pypaimon reads without them. The
file's name ends with a digest of all its bytes, for `verify`.
"""

import json
import re
from collections.abc import Sequence

import numpy as np
import pyarrow as pa
import pyarrow.parquet as pq
import xxhash

from robomind_assets.lake.storage.damage import REPAIR, decoding
from robomind_assets.lake.storage.store import Store

_DIGEST = "robomind.xxh3."
_SEALED_NAME = re.compile(r"-xxh3-([0-9a-f]{16})\.parquet$")


def encode(rows: pa.Table) -> tuple[pa.Buffer, str]:
    """The file's bytes, and how its name has to end."""
    digests = {_DIGEST + name: digest_column(rows[name]) for name in rows.column_names}
    for at, column in enumerate(rows.columns):
        # pyarrow cannot read back a null in a fixed-size list.
        if column.null_count and pa.types.is_fixed_size_list(column.type):
            loose = pa.array(column.to_pylist(), pa.list_(column.type.value_field))
            rows = rows.set_column(at, rows.column_names[at], loose)
    # A dictionary only slows down measurements, which hardly ever repeat.
    flat = [field.name for field in rows.schema if not pa.types.is_nested(field.type)]
    sink = pa.BufferOutputStream()
    pq.write_table(
        rows.replace_schema_metadata(digests),
        sink,
        compression="zstd",
        compression_level=1,
        use_dictionary=flat,
        write_statistics=flat,
    )
    data = sink.getvalue()
    return data, f"-xxh3-{xxhash.xxh3_64_hexdigest(data)}.parquet"


def is_sealed(path: str) -> bool:
    """Whether `encode` made it."""
    return bool(_SEALED_NAME.search(path))


def check_bytes(store: Store, path: str) -> None:
    if named := _SEALED_NAME.search(path):
        with decoding(store, path, REPAIR):
            if xxhash.xxh3_64_hexdigest(store.get(path)) != named[1]:
                raise ValueError("its checksum is wrong")


def read_columns(
    store: Store, path: str, names: Sequence[str], row_count: int, is_checked: bool = True
) -> list[pa.ChunkedArray]:
    with decoding(store, path, REPAIR), store.open(path) as file:
        reader = pq.ParquetFile(file)
        rows = reader.read(names)
        if rows.num_rows != row_count:
            raise ValueError(f"it has {rows.num_rows} rows, not {row_count}")
        columns = [rows[name] for name in names]
        if is_checked and is_sealed(path):
            recorded = reader.metadata.metadata
            for name, column in zip(names, columns, strict=True):
                if recorded.get((_DIGEST + name).encode()) != digest_column(column).encode():
                    raise ValueError(f"the checksum of {name} is wrong")
        return columns


def read_whole(store: Store, path: str) -> pa.Table:
    check_bytes(store, path)
    with decoding(store, path, REPAIR), store.open(path) as file:
        return pq.ParquetFile(file).read()


def digest_column(column: pa.ChunkedArray) -> str:
    """Of the values alone, however Arrow has laid them out. Released files hold these."""
    digest = xxhash.xxh3_64()
    _feed(digest, column.chunk(0) if column.num_chunks == 1 else column.combine_chunks())
    return digest.hexdigest()


def _feed(digest: xxhash.xxh3_64, array: pa.Array) -> None:
    if array.null_count:
        # Not by `to_numpy`, which imports pandas.
        digest.update(np.packbits(np.from_dlpack(array.is_valid().cast(pa.uint8())) == 1).data)
        array = array.drop_null()
    kind, start, stop = array.type, array.offset, array.offset + len(array)
    if not len(array):
        return
    if pa.types.is_fixed_size_list(kind) or pa.types.is_list(kind):
        _feed(digest, array.flatten())
    elif pa.types.is_integer(kind) or pa.types.is_floating(kind):
        digest.update(array.buffers()[1][start * kind.byte_width : stop * kind.byte_width])
    elif pa.types.is_string(kind):
        offsets = np.frombuffer(array.buffers()[1], np.int32)[start : stop + 1]
        digest.update(np.diff(offsets).data)
        digest.update(array.buffers()[2][offsets[0] : offsets[-1]])
    else:
        digest.update(json.dumps(array.to_pylist(), default=str).encode())
