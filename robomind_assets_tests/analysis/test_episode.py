import io
import json

import numpy as np
import pytest
from PIL import Image

from robomind_assets.analysis import load_episode
from robomind_assets.errors import ImageError, SettingError, WarehouseError
from robomind_assets.sample.tree import AGILEX
from robomind_assets_tests.support import (
    DEPTH,
    FRONT,
    SIZE,
    TRAIN,
    V1,
    episodes_by_key,
    images_of,
    ingest,
    label,
    publish,
    put_value,
    read_dataset,
    recording,
    stock_delete,
    stock_update,
)


def test_an_episode_is_its_file_with_its_labels(tree, warehouse):
    recording(tree / TRAIN / "a")
    path = recording(tree / "failure_data/cups/slipped/broken")
    put_value(path, FRONT.dataset, 1, b"no image")
    ingest(tree, warehouse)
    label(warehouse, "broken", "--status", "review", "--reason", "dark")
    stock_delete(warehouse, "frame", "episode_id = 'broken' AND frame_index = 2")
    publish(warehouse)

    episode = load_episode(warehouse, "bro")
    assert (episode.key, episode.task, episode.split) == ("broken", "cups", "unassigned")
    assert (episode.success, episode.failure_reason) == (False, "slipped")
    assert (episode.quality_status, episode.quality_reason) == (1, "dark")
    kept = [frame for frame in range(episode.frame_count) if frame != 2]
    assert episode.frame_indices.tolist() == kept
    assert episode.frame_quality[:3].tolist() == [0, 2, 0]
    for vector in AGILEX.vectors:
        source = read_dataset(path, vector.dataset)[kept]
        np.testing.assert_array_equal(episode.vectors[vector.column], source)

    front, depth = episode.images["front"], episode.depths["front"]
    stored, distances = (Image.open(io.BytesIO(images_of(path, c)[3])) for c in (FRONT, DEPTH))
    np.testing.assert_allclose(front[2], np.asarray(stored)[..., ::-1], atol=2)
    np.testing.assert_array_equal(depth[2], distances)
    assert (len(list(depth)), front[-2:].shape) == (len(kept), (2, *SIZE, 3))
    assert front.read(0, (6, 8)).shape == (6, 8, 3)
    with pytest.raises(ImageError, match="front in frame 1 of episode broken"):
        front[1]
    assert load_episode(warehouse, "broken", V1).frame_indices[2] == 2


def test_no_image_is_read_until_it_is_asked_for(published):
    for blob in published.rglob("*.blob"):
        blob.unlink()
    episode = load_episode(published, next(iter(episodes_by_key(published))))
    assert len(episode.actions) == len(episode.images["front"]) == episode.frame_count
    with pytest.raises(ImageError, match="is missing"):
        episode.images["front"][0]


def test_an_episode_that_is_not_there(published):
    key = next(iter(episodes_by_key(published)))
    stock_delete(published, "frame", "episode_index = 0")
    publish(published)
    with pytest.raises(WarehouseError, match="Every frame"):
        load_episode(published, key)
    with pytest.raises(SettingError, match="has no episode 'nothing'"):
        load_episode(published, "nothing")


def test_steps_and_frame_labels_come_from_the_metadata(published):
    key = next(iter(episodes_by_key(published)))
    label(published, key, "--status", "review", "--frames", "2:4", "--reason", "blur: some")
    assert load_episode(published, key, unpublished=True).frame_labels == [(2, 4, 1, "blur: some")]

    steps = [{"start": 0, "stop": 3, "text": "reach"}]
    metadata = json.dumps({"steps": steps, "frame_labels": "a user's own"})
    stock_update(published, "episode", 0, metadata=metadata)
    episode = load_episode(published, key, unpublished=True)
    assert (episode.steps, episode.frame_labels) == ([(0, 3, "reach")], [])
