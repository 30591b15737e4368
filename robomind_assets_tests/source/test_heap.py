import tempfile
from contextlib import suppress
from pathlib import Path

import h5py
import numpy as np
import pytest
from hypothesis import given
from hypothesis import strategies as st

from robomind_assets.errors import SourceError
from robomind_assets.source.heap import GlobalHeap

lengths = st.lists(st.integers(0, 300) | st.integers(4000, 70_000), min_size=1, max_size=30)


def write(path, sizes, libver="earliest"):
    """Two datasets written in turns and partly rewritten, so they share and free heap space."""
    rng = np.random.default_rng(sizes)
    with h5py.File(path, "w", libver=libver) as file:
        pair = [file.create_dataset(n, (len(sizes) + 1,), h5py.vlen_dtype("u1")) for n in "ab"]
        for row in [*range(len(sizes)), 0]:
            for dataset in pair:
                dataset[row] = rng.integers(0, 256, sizes[row], np.uint8)
    with h5py.File(path) as file:
        return file["a"].id.get_offset(), [value.tobytes() for value in file["a"]]


def read(path, offset, count, limit=10**6):
    with path.open("rb") as file:
        return list(GlobalHeap(file.fileno(), limit).values(offset, count, range(count)))


@given(lengths, st.sampled_from(["earliest", "latest"]))
def test_values_equal_h5pys(sizes, libver):
    with tempfile.TemporaryDirectory() as folder:
        offset, expected = write(path := Path(folder, "f"), sizes, libver)
        assert read(path, offset, len(expected)) == expected


@given(st.lists(st.integers(1, 99), min_size=1, max_size=9), st.randoms(use_true_random=False))
def test_damage_is_a_source_error_or_stays_within_bounds(sizes, random):
    with tempfile.TemporaryDirectory() as folder:
        offset, expected = write(path := Path(folder, "f"), sizes)
        data = bytearray(path.read_bytes())
        heap = data.find(b"GCOL")
        for start, span in ((offset, 16 * len(expected)), (heap, 200)):
            data[start + random.randrange(span)] = random.randrange(256)
        path.write_bytes(data[: random.choice([len(data), heap + 100])])
        with suppress(SourceError):
            assert all(value in data for value in read(path, offset, len(expected)))


def test_a_value_over_the_limit_is_not_read(tmp_path):
    offset, expected = write(tmp_path / "f", [500])
    with pytest.raises(SourceError, match="over the limit of 499"):
        read(tmp_path / "f", offset, len(expected), limit=499)
