import io

import numpy as np
import pytest
from PIL import Image

from robomind_assets.errors import SettingError
from robomind_assets.sample.tree import write_sample
from robomind_assets_tests.support import DEPTH, images_of, small_tree


def test_images_have_real_sizes_and_swapped_colours(tmp_path):
    (path,) = write_sample(tmp_path, episodes=1, frames=2)
    image = images_of(path)[0]
    assert 60_000 < len(image) < 100_000
    assert Image.open(io.BytesIO(images_of(path, DEPTH)[0])).mode == "I;16"
    table = np.asarray(Image.open(io.BytesIO(image)))[:40].mean(axis=(0, 1))
    assert table[2] > table[0] + 40, "a standard decoder shows the wooden table as blue"


def test_it_is_seeded_and_overwrites_nothing(tmp_path):
    first, second = small_tree(tmp_path / "a"), small_tree(tmp_path / "b")
    assert [p.read_bytes() for p in first] == [p.read_bytes() for p in second]
    with pytest.raises(SettingError, match="exists already"):
        small_tree(tmp_path / "a")
