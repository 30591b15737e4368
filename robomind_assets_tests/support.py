"""Making recordings, running the product, and looking at its tables with stock pypaimon."""

import json
import shutil
import sys
import tempfile
import time
from contextlib import contextmanager, suppress
from itertools import count
from pathlib import Path

import h5py
import numpy as np
import pyarrow as pa
import pyarrow.parquet as pq
import pypaimon.multimodal
import pytest
from click.testing import CliRunner
from pypaimon import CatalogFactory
from pypaimon.schema.data_types import PyarrowFieldParser
from pypaimon.schema.schema_change import SchemaChange

from robomind_assets.cli.main import main
from robomind_assets.lake.storage.bucket import BucketStore
from robomind_assets.lake.storage.commits import Commit
from robomind_assets.lake.storage.folder import FolderStore
from robomind_assets.pipeline.runs import INGEST, PUBLISH, materialize
from robomind_assets.sample.tree import AGILEX, write_sample
from robomind_assets_tests.s3.server import stock_options

PROJECT = Path(__file__).parent.parent
BIN = Path(sys.executable).parent
SIZE = (24, 32)
FRONT, DEPTH = AGILEX.rgb_cameras[0], AGILEX.depth_cameras[0]
VECTOR_DATASETS = [vector.dataset for vector in AGILEX.vectors]
TRAIN = "task/success_episodes/train"
V1, V2, V3 = (f"{AGILEX.default_tag_prefix}{number}" for number in (1, 2, 3))
_seeds = count(1)


def small_tree(folder, episodes=5, frames=12):
    return sorted(write_sample(folder, episodes=episodes, frames=frames, size=SIZE))


def recording(folder, frames=12, size=SIZE):
    """A recording unlike any other, as `folder`/data/trajectory.hdf5."""
    with tempfile.TemporaryDirectory() as scratch:
        (made,) = write_sample(scratch, episodes=1, frames=frames, size=size, seed=next(_seeds))
        return copy_recording(made, folder)


def copy_recording(path, folder):
    (folder / "data").mkdir(parents=True, exist_ok=True)
    return Path(shutil.copy(path, folder / "data" / "trajectory.hdf5"))


def key_of(path):
    return path.parent.parent.name


def read_dataset(path, name):
    with h5py.File(path) as file:
        return file[name][()]


def put_dataset(path, name, data=None, **options):
    with h5py.File(path, "r+") as file:
        file.pop(name, None)
        file.create_dataset(name, data=data, **options)


def put_value(path, name, index, value):
    with h5py.File(path, "r+") as file:
        file[name][index] = np.frombuffer(value, np.uint8) if isinstance(value, bytes) else value


def images_of(path, camera=FRONT):
    return [image.tobytes() for image in read_dataset(path, camera.dataset)]


def ingest(tree, warehouse, assets=INGEST + PUBLISH, **options):
    return materialize(
        assets, warehouse, tree, **{"executor": "local", "concurrency": 1, **options}
    )


def publish(warehouse, **options):
    return materialize(PUBLISH, warehouse, **options)


def robomind(*arguments, fails=False):
    result = CliRunner().invoke(main, [str(a) for a in arguments], catch_exceptions=False)
    assert (result.exit_code != 0) == fails, result.output
    return result


def stock_table(warehouse, role, robot="agilex"):
    connection = pypaimon.multimodal.connect(database="robomind", options=stock_options(warehouse))
    return connection.get_table(f"{robot}__{role}")


def stock_arrow(warehouse, role, tag=None, columns=None, robot="agilex"):
    table = stock_table(warehouse, role, robot).raw_table
    builder = (table.copy({"scan.tag-name": tag}) if tag else table).new_read_builder()
    if columns:
        builder = builder.with_projection(columns)
    rows = builder.new_read().to_arrow(builder.new_scan().plan().splits())
    order = [name for name in ("index", "episode_index") if name in rows.column_names]
    return rows.sort_by(order[0]) if order else rows


def stock_rows(warehouse, role, tag=None, columns=None, robot="agilex"):
    rows = stock_arrow(warehouse, role, tag, columns, robot).to_pylist()
    for row in rows:
        for name in row.keys() & {"metadata", "stats", "features"}:
            row[name] = row[name] and json.loads(row[name])
    return rows


def stock_stats(warehouse, tag=None):
    return stock_rows(warehouse, "stat", tag)[0]["stats"]


def episodes_by_key(warehouse, tag=None):
    return {row["source_episode_key"]: row for row in stock_rows(warehouse, "episode", tag)}


def stock_delete(warehouse, role, where):
    stock_table(warehouse, role).delete(where)


def stock_update(warehouse, role, index, /, **values):
    """Set columns of the row whose `index` (for episodes, `episode_index`) this is."""
    key = "index" if role == "frame" else "episode_index"
    rows = stock_rows(warehouse, role, columns=[key, "_ROW_ID"])
    row_id = next(row["_ROW_ID"] for row in rows if row[key] == index)
    schema = stock_arrow(warehouse, role, columns=list({key, *values})).schema
    columns = {name: pa.array([value], schema.field(name).type) for name, value in values.items()}
    builder = stock_table(warehouse, role).raw_table.new_batch_write_builder()
    update = builder.new_update().with_update_type(list(values))
    builder.new_commit().commit(
        update.update_by_arrow_with_row_id(pa.table({"_ROW_ID": [row_id], **columns}))
    )


def stock_add_column(warehouse, role, name, kind):
    catalog = CatalogFactory.create(stock_options(warehouse))
    change = SchemaChange.add_column(name, PyarrowFieldParser.to_paimon_type(kind, True))
    catalog.alter_table(f"robomind.agilex__{role}", [change], False)


def label(warehouse, *arguments, fails=False):
    return robomind("label", "--warehouse", warehouse, *arguments, fails=fails)


def verify(warehouse, *options, fails=False):
    return json.loads(robomind("verify", "--warehouse", warehouse, *options, fails=fails).stdout)


def move(path, folder):
    """Move a recording's id folder into another."""
    folder.mkdir(parents=True, exist_ok=True)
    return Path(shutil.move(path.parent.parent, folder)) / "data/trajectory.hdf5"


def frames_of(warehouse, key, tag=None):
    return [row for row in stock_rows(warehouse, "frame", tag) if row["episode_id"] == key]


def flip_bit(path, at, bit=0):
    data = bytearray(path.read_bytes())
    data[at % len(data)] ^= 1 << bit
    path.write_bytes(data)


def flip_a_joint(path, row):
    """Flip a bit of a Parquet file that changes one value in this row, and nothing else."""
    sound, column = path.read_bytes(), "action_joint_effort_left"
    before, meta = pq.read_table(path)[column].to_pylist(), pq.read_metadata(path).row_group(0)
    chunk = next(c for c in map(meta.column, range(meta.num_columns)) if column in c.path_in_schema)
    for at in range(chunk.data_page_offset, chunk.data_page_offset + chunk.total_compressed_size):
        flip_bit(path, at)
        with suppress(OSError, pa.ArrowInvalid):
            after = pq.ParquetFile(path).read([column])[0].to_pylist()
            if (
                after != before
                and after[:row] + after[row + 1 :] == before[:row] + before[row + 1 :]
            ):
                return
        path.write_bytes(sound)
    raise AssertionError("no bit does that")


def contents(warehouse, tag=None):
    """What two warehouses of the same files must agree on."""
    stats = {k: v for k, v in stock_stats(warehouse, tag).items() if not k.endswith("snapshot_id")}
    rounded = json.loads(json.dumps(stats), parse_float=lambda text: round(float(text), 9))
    return stock_rows(warehouse, "episode", tag), stock_rows(warehouse, "frame", tag), rounded


def folder_state(folder):
    return {path: path.read_bytes() for path in folder.rglob("*") if path.is_file()}


def flip_image_byte(warehouse, image):
    for path in warehouse.rglob("*.blob"):
        data = bytearray(path.read_bytes())
        if (at := data.find(image)) >= 0:
            data[at + len(image) - 5] ^= 1
            path.write_bytes(data)
            return
    raise AssertionError("no blob file holds that image")


def uploads(warehouse):
    return list(warehouse.glob("*/agilex__frame/bucket-0/*.blob"))


@contextmanager
def interrupting(role=None, after=0, is_made=False):
    """Ctrl-C at a commit to this table, or to any, once `after` of them have passed."""
    make, commits = Commit.make, count()

    def interrupted(commit, *args, **kwargs):
        is_fatal = commit.table_name.endswith(role or "") and next(commits) == after
        if not is_fatal:
            return make(commit, *args, **kwargs)
        if is_made:
            make(commit, *args, **kwargs)
        raise KeyboardInterrupt

    with pytest.MonkeyPatch.context() as patch:
        patch.setattr(Commit, "make", interrupted)
        yield


@contextmanager
def interrupting_deletes(after):
    """As a kill would: once this many files have been deleted, no more are. None is never."""
    done = count()

    def interrupted(delete_files):
        def one_by_one(store, paths):
            for path in paths:
                if after is not None and next(done) >= after:
                    raise KeyboardInterrupt
                delete_files(store, [path])

        return one_by_one

    with pytest.MonkeyPatch.context() as patch:
        for kind in (FolderStore, BucketStore):
            patch.setattr(kind, "delete_files", interrupted(kind.delete_files))
        yield


def wait_for(condition, seconds=120):
    deadline = time.monotonic() + seconds
    while not (found := condition()):
        assert time.monotonic() < deadline, "timed out"
        time.sleep(0.05)
    return found
