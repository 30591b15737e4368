import pickle
import tempfile
from pathlib import Path

import pytest
from hypothesis import given
from hypothesis import strategies as st
from pypaimon.common.delta_varint_compressor import DeltaVarintCompressor
from pypaimon.table.row.blob import BlobData
from pypaimon.write.blob_format_writer import BlobFormatWriter

from robomind_assets.errors import ImageError
from robomind_assets.lake.images import ImageStore
from robomind_assets.lake.storage.blobs import (
    decode_lengths,
    encode_lengths,
    write_blob_file,
)
from robomind_assets.lake.storage.folder import FolderStore
from robomind_assets.lake.storage.manifests import DataFile
from robomind_assets.lake.storage.uploads import Destination


def written(folder, images, first_row_id=0):
    """The file, and a reader of it."""
    destination = Destination(store := FolderStore(folder), "t", "run")
    with store.uploading() as upload:
        new = write_blob_file(upload, destination, "c", images)
    file = DataFile(f"t/bucket-0/{new.name}", new.size, first_row_id, len(images), 1, ("c",))
    return Path(folder, file.path), ImageStore(store, [file])


values = st.lists(st.binary() | st.integers(0, 70_000).map(bytes), min_size=1, max_size=20)


@given(st.lists(st.integers(-2, 2**40), min_size=1))
def test_the_index_is_pypaimons(lengths):
    index = DeltaVarintCompressor.compress(lengths)
    assert encode_lengths(lengths) == index
    assert decode_lengths(index).tolist() == lengths


@given(values)
def test_a_file_is_byte_for_byte_pypaimons_and_reads_back(images):
    with tempfile.TemporaryDirectory() as folder:
        theirs = BlobFormatWriter(Path(folder, "theirs").open("wb"))  # noqa: SIM115 - it closes it
        for image in images:
            theirs.add_blob("c", BlobData(image))
        theirs.close()
        path, store = written(folder, images, 7)
        assert path.read_bytes() == Path(folder, "theirs").read_bytes()

        assert store.read("c", 7) == images[0]
        store = pickle.loads(pickle.dumps(store))
        assert [store.read("c", 7 + row) for row in range(len(images))] == images
        for outside in (6, 7 + len(images)):
            with pytest.raises(ImageError, match="no blob file"):
                store.read("c", outside)


@given(st.lists(st.binary(max_size=200), min_size=1, max_size=5), st.data())
def test_any_flipped_bit_or_cut_is_noticed(images, draw):
    with tempfile.TemporaryDirectory() as folder:
        path, store = written(folder, images)
        data = bytearray(path.read_bytes())
        at = draw.draw(st.integers(0, len(data) - 1))
        data[at] ^= 1 << draw.draw(st.integers(0, 7))
        path.write_bytes(data[:at] if draw.draw(st.booleans()) else data)
        with pytest.raises(ImageError):
            [store.read("c", row) for row in range(len(images))]
