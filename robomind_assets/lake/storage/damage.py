"""Saying that a file of the warehouse is damaged, in the same words wherever it is noticed."""

from collections.abc import Iterator
from contextlib import contextmanager

from robomind_assets.errors import DamageError, RobomindError, WarehouseError
from robomind_assets.lake.storage.store import Store

RESTORE = "Restore it from a copy"
REPAIR = "Run `robomind verify`, which says how to repair it"


@contextmanager
def decoding(store: Store, path: str, remedy: str = RESTORE) -> Iterator[None]:
    """Whatever goes wrong in the block is that file's damage, unless it is the machine's fault."""
    try:
        yield
    except (RobomindError, MemoryError):
        raise
    except Exception as error:  # Parsers raise all sorts on bytes that they do not expect.
        file = f"{store.location}/{path}"
        if isinstance(error, FileNotFoundError):
            raise DamageError(f"{file} is missing", remedy) from error
        if isinstance(error, OSError) and error.errno:
            raise WarehouseError(
                f"Cannot read {file}: {error.strerror}. Check the disk and the permissions."
            ) from error
        raise DamageError(f"{file} is damaged ({' '.join(str(error).split())})", remedy) from error
