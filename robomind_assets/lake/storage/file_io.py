"""A store, as pypaimon wants it. Its own file layer syncs nothing and fences nothing."""

import io
import json
from typing import Any, NamedTuple

from pypaimon.common.file_io import FileIO
from pypaimon.common.options import Options

from robomind_assets.lake.storage import avro
from robomind_assets.lake.storage.store import Store


class _Status(NamedTuple):
    path: str
    size: int | None = None


class _Output(io.BytesIO):
    """Stored only if its `with` block ends well."""

    def __init__(self, store: Store, path: str, sizes: dict[str, int]) -> None:
        self._store, self._path, self._sizes = store, path, sizes

    def __exit__(self, error_type: object, *_: object) -> None:
        if error_type is None:
            with self._store.uploading() as upload:
                self._sizes[self._path] = upload(self._path, [[avro.sealed(self.getvalue())]])


class StoreFileIO(FileIO):  # type: ignore[misc]
    """For schemas, snapshots, manifests and deletion vectors. Data files do not come this way."""

    def __init__(self, store: Store) -> None:
        self._store = store
        self.properties = Options({})
        self._sizes: dict[str, int] = {}

    def _relative(self, path: str) -> str:
        return path.removeprefix(f"{self._store.location}/")

    def new_input_stream(self, path: str) -> io.BytesIO:
        return io.BytesIO(avro.checked(self._store.get(self._relative(path))))

    def new_output_stream(self, path: str) -> io.BytesIO:
        return _Output(self._store, self._relative(path), self._sizes)

    def try_to_write_atomic(self, path: str, content: str) -> bool:
        if path.rpartition("/")[2].startswith("schema-"):
            content = json.dumps(json.loads(content, object_hook=_portable), indent=2)
        return self._store.put_new(self._relative(path), content.encode())

    def write_file(self, path: str, content: str, overwrite: bool = False) -> None:
        self._store.put(self._relative(path), content.encode())

    def get_file_status(self, path: str) -> _Status:
        relative = self._relative(path)
        return _Status(path, self._sizes.pop(relative, 0) or len(self._store.get(relative)))

    def list_status(self, path: str) -> list[_Status]:
        return [_Status(f"{path}/{name}") for name in self._store.list(self._relative(path))]

    def exists(self, path: str) -> bool:
        if path.endswith(("/schema", "/snapshot")):
            return not self._store.is_empty(self._relative(path))
        return self._store.exists(self._relative(path))

    def delete(self, path: str, recursive: bool = False) -> bool:
        self._store.delete_files([self._relative(path)])
        return True

    def mkdirs(self, path: str) -> bool:
        return True

    def rename(self, src: str, dst: str) -> bool:
        raise NotImplementedError("An object store has no rename.")


def _portable(node: dict[str, Any]) -> dict[str, Any]:
    """paimon-rust refuses pypaimon's `nullable` key, which only repeats the type's NOT NULL."""
    if str(node.get("type")).startswith("VECTOR"):
        node.pop("nullable", None)
    return node
