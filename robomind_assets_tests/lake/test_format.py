"""Format 1 is released. If this fails, old warehouses need a migration, not this test a change."""

from robomind_assets.contract.images import digest_images
from robomind_assets.contract.robot import ROBOT
from robomind_assets.contract.vectors import digest_vectors
from robomind_assets.lake.write.ledger import EpisodeRecord, Ledger, Refusal

ENTRY = """{"format": 1, "commit": {"role": "frame", "base": 0, "token": "t", "has_entry": true},
"episodes": [{"index": 4, "key": "k", "first_index": 50, "frame_count": 9, "state": "stored",
  "source_key": "s", "path": "/p", "stamp": [1, 2, 3], "vectors_digest": "v", "images_digest": "i",
  "replaces": 2, "odd_shapes": {"a": [1, 2, 3], "b": null}}],
"refusals": [{"verdict": "duplicate", "source_key": "c", "path": "/c", "stamp": [4, 5, 6],
  "reason": "r", "copy_of": 4}],
"cleared_paths": ["/gone"], "group_shapes": {"a": [4, 6, 3]}}"""


def test_a_format_1_ledger_reads_whole(tmp_path):
    (tmp_path / "00000001.json").write_text(ENTRY)
    ledger = Ledger(tmp_path)
    shapes = {"a": (1, 2, 3), "b": None}
    assert ledger.held() == [
        EpisodeRecord(4, "k", 50, 9, "stored", "s", "/p", (1, 2, 3), "v", "i", 2, shapes)
    ]
    assert ledger.refused("duplicate") == [Refusal("duplicate", "c", "/c", (4, 5, 6), "r", 4)]
    assert ledger.group_shapes == {"a": (4, 6, 3)}


def test_the_digests_that_ledgers_hold_have_not_changed():
    vectors = {name: [[float(at)] * 7] for at, name in enumerate(ROBOT.vectors)}
    assert digest_vectors(vectors) == "83ab60e2b488d3b0ef472d00403bd342"
    assert digest_images([b"one", b""]) == "124620d264421be3e01ec2cb175eff2d"
