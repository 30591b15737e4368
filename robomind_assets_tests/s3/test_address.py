"""URIs, which need no server."""

import pickle
from pathlib import Path

import pytest
from hypothesis import given
from hypothesis import strategies as st

from robomind_assets.lake.storage.store import open_store
from robomind_assets.s3 import multipart
from robomind_assets_tests.support import robomind


@pytest.mark.parametrize(
    "given_as", ["s3://robots/a b/w", "S3://robots/a b/w/", Path("s3://robots/a b/w")]
)
def test_a_uri_has_one_spelling(given_as):
    store = open_store(given_as)
    assert store.location == "s3://robots/a b/w"
    assert pickle.loads(pickle.dumps(store)) == store


@pytest.mark.parametrize(
    "uri",
    [
        "s3://AKIA:hunter2@robots/w",
        "s3://AKIA:hunter2/more@robots/w",
        "s3://robots/w?secret=hunter2",
        "https://AKIA:hunter2@robots/w",
    ],
)
def test_a_uri_with_keys_is_refused_and_not_repeated(uri, tmp_path):
    for command in (["status"], ["ingest", "--input", tmp_path]):
        output = robomind(*command, "--warehouse", uri, fails=True).output
        assert "s3://BUCKET/PREFIX" in output
        assert "hunter2" not in output


@given(st.lists(st.binary(max_size=30)))
def test_parts_have_one_size_and_all_the_bytes(buffers):
    with pytest.MonkeyPatch.context() as patch:
        patch.setattr(multipart, "PART_BYTES", 7)
        *whole, last = multipart._parts(buffers)
    assert {len(part) for part in whole} <= {7}
    assert len(last) < 7
    assert b"".join([*whole, last]) == b"".join(buffers)


@pytest.mark.parametrize(
    "command",
    [
        "sample s3://b/k",
        "preview --warehouse {0} 2024 --output s3://b/k.png",
        "diagnose {0} --report s3://b/k.html",
        "label --warehouse {0} --csv s3://b/k.csv",
    ],
)
def test_a_local_file_cannot_be_a_uri(command, published, monkeypatch):
    monkeypatch.chdir(published)
    refusal = robomind(*command.format(published).split(), fails=True).stderr
    assert "local path" in refusal or "Download them" in refusal
    assert not (published / "s3:").exists()
