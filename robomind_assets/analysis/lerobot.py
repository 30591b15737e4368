"""Reading a LeRobot dataset's rows without its images: DuckDB if it can, else `datasets`."""

import glob
import json
import logging
import re
import warnings
from dataclasses import dataclass, field, replace
from functools import cache
from pathlib import Path
from typing import Any

import pyarrow as pa
import pyarrow.parquet as pq

from robomind_assets.analysis.batch import EpisodeBatch
from robomind_assets.analysis.conversion import is_needed, to_batch
from robomind_assets.analysis.inventory import shortfalls
from robomind_assets.errors import MissingExtraError, SettingError, SourceError

_log = logging.getLogger(__name__)

_HUB_ID = re.compile(r"(?:hf://(?:datasets/)?)?(\w[\w.-]*/\w[\w.-]*)(?:@(.+?))?/?")
_SHARDS = "data/**/*.parquet"
_V1_MARKERS = ("dataset_dict.json", "state.json", "train/state.json", "meta_data/info.json")


@dataclass(frozen=True)
class _Meta:
    folder: Path
    info: dict[str, Any] = field(default_factory=dict)
    tasks: dict[int, str] = field(default_factory=dict)

    def is_read(self, column: str) -> bool:
        """Images are told by their declared type: a name says nothing."""
        declared = self.info.get("features", {}).get(column, {}).get("dtype")
        return is_needed(column) and declared not in ("image", "video")


def scan_lerobot(source: str) -> EpisodeBatch:
    folder = Path(source).expanduser().absolute()
    if (folder / "meta/info.json").is_file():
        meta = _read_meta(folder)
        try:
            import duckdb  # noqa: F401
        except ImportError:
            try:
                rows = _read_with_datasets(str(folder), meta, "duckdb is not installed")
            except MissingExtraError as error:
                raise MissingExtraError("duckdb") from error  # The smaller and quicker of the two.
        else:
            rows = _read_with_duckdb(folder, meta)
    elif any((folder / marker).is_file() for marker in _V1_MARKERS):
        meta = _Meta(folder)
        rows = _read_with_datasets(str(folder), meta, "it is a v1 dataset")
    elif not folder.exists() and (hub := _HUB_ID.fullmatch(source)):
        meta, rows = _read_from_hub(source, hub[1], hub[2])
    else:
        raise SettingError(
            f"{source} is not a warehouse, a LeRobot dataset or a Hub id. "
            "Give the folder that holds robomind.db or meta/info.json."
        )
    batch = to_batch(rows, source, meta.info, meta.tasks)
    return replace(batch, shortfalls=tuple(shortfalls(meta.folder, meta.info, batch.episodes)))


def _read_meta(folder: Path) -> _Meta:
    info, lines, table = (
        folder / "meta" / n for n in ("info.json", "tasks.jsonl", "tasks.parquet")
    )
    reading = info
    try:
        declared = json.loads(info.read_bytes()) if info.exists() else {"features": {}}
        declared["features"] = dict(declared["features"])
        rows: list[dict[str, Any]] = []
        if (reading := lines).exists():
            rows = [json.loads(line) for line in lines.read_bytes().splitlines() if line.strip()]
        elif (reading := table).exists():
            rows = pq.read_table(table).to_pylist()
        # v3.0 keeps the text as pandas' index, which may have no name.
        tasks = {
            row["task_index"]: row.get("task", row.get("__index_level_0__", "")) for row in rows
        }
    except (ValueError, KeyError, TypeError) as error:
        raise SourceError(
            f"{reading} is not as LeRobot writes it ({error!r}). Download it again."
        ) from error
    return _Meta(folder, declared, tasks)


def _read_with_duckdb(folder: Path, meta: _Meta) -> pa.Table:
    import duckdb

    shards = sorted(glob.glob(f"{glob.escape(str(folder))}/{_SHARDS}", recursive=True))  # noqa: PTH207
    if not shards:
        raise SourceError(f"{folder} has no {_SHARDS}. Download its data folder.")
    try:
        columns = [
            f.name
            for f in pq.read_schema(shards[0])
            if meta.is_read(f.name) and _is_numeric(f.type)
        ]
        quoted = ", ".join('"{}"'.format(name.replace('"', '""')) for name in columns) or "1"
        query = f"select {quoted} from read_parquet(?, hive_partitioning = false)"
        with duckdb.connect(config={"enable_external_file_cache": False}) as connection:
            return connection.sql(query, params=[list(map(glob.escape, shards))]).to_arrow_table()
    except (duckdb.Error, pa.ArrowInvalid) as error:
        cause = str(error).splitlines()[0]
        raise SourceError(f"Cannot read {folder}: {cause} Download it again.") from error


def _is_numeric(arrow_type: pa.DataType) -> bool:
    while hasattr(arrow_type, "value_type") or hasattr(arrow_type, "storage_type"):
        arrow_type = getattr(arrow_type, "storage_type", None) or arrow_type.value_type
    return (
        pa.types.is_integer(arrow_type)
        or pa.types.is_floating(arrow_type)
        or arrow_type == pa.bool_()
    )


def _import_datasets() -> Any:
    try:
        import datasets
    except ImportError as error:
        raise MissingExtraError("datasets") from error
    return datasets


def _read_from_hub(source: str, repo_id: str, revision: str | None) -> tuple[_Meta, pa.Table]:
    """For a `source` that is no folder. Without `hf://` it may as well be a mistyped one."""
    owner = Path(repo_id).parent
    if not source.startswith("hf://") and owner.is_dir():
        raise SettingError(
            f"{source} does not exist, though the folder {owner} does. "
            f"Check the path, or write hf://{source} for a Hub dataset."
        )
    try:
        meta = _read_meta(_download_meta(repo_id, revision))
        return meta, _read_with_datasets(repo_id, meta, "it is on the Hub", revision)
    except MissingExtraError as error:
        error.args = (f"{repo_id} is no folder here, so it is taken for a Hub id. {error}",)
        raise
    except OSError as error:
        raise SettingError(
            f"{repo_id} is no folder here, and the Hub did not give it ({type(error).__name__}). "
            "Check the path, or the id and your connection."
        ) from error


def _download_meta(repo_id: str, revision: str | None) -> Path:
    _import_datasets()
    from huggingface_hub import snapshot_download
    from huggingface_hub.errors import HFValidationError

    wanted = ["meta/info.json", "meta/tasks.*"]
    try:
        return Path(
            snapshot_download(
                repo_id, repo_type="dataset", revision=revision, allow_patterns=wanted
            )
        )
    except HFValidationError as error:
        raise SettingError(
            f"{repo_id} is no folder here, and cannot be a Hub id. Check the path."
        ) from error


@dataclass
class _VideoFrame:
    """How v1 datasets declare a video column. `datasets` refuses types that it has not met."""

    _type: str = field(default="VideoFrame", init=False)

    def __call__(self) -> pa.DataType:
        return pa.struct({"path": pa.string(), "timestamp": pa.float32()})


@dataclass
class _Json:
    """In LeRobot 0.7's language columns. Newer releases of `datasets` have their own."""

    _type: str = field(default="Json", init=False)

    def __call__(self) -> pa.DataType:
        return pa.json_()


@cache
def _declare_types() -> None:
    features = _import_datasets().features.features
    with warnings.catch_warnings():
        warnings.simplefilter("ignore")  # It is experimental, and what LeRobot itself calls.
        for feature in (_VideoFrame, _Json):
            if not hasattr(features, feature._type):
                features.register_feature(feature, feature._type)


def _read_with_datasets(
    location: str, meta: _Meta, why: str, revision: str | None = None
) -> pa.Table:
    """`location` is a Hub id or a folder: `load_dataset` takes either."""
    _log.debug("Reading %s with `datasets`, not DuckDB: %s.", location, why)
    datasets = _import_datasets()
    _declare_types()
    saved = (Path(location, marker) for marker in _V1_MARKERS[:3])
    if marker := next((path for path in saved if path.is_file()), None):
        dataset = datasets.load_from_disk(str(marker.parent))
        if isinstance(dataset, datasets.DatasetDict):
            dataset = datasets.concatenate_datasets(list(dataset.values()))
    else:
        dataset = datasets.load_dataset(
            location, data_files=_SHARDS, split="train", revision=revision
        )
    # The table is memory-mapped, so the columns that are dropped here never reach memory.
    rows = dataset.data.table
    return rows.select(
        [f.name for f in rows.schema if meta.is_read(f.name) and _is_numeric(f.type)]
    )
