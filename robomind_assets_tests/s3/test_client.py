"""Single requests, through a network that fails."""

import errno
import logging
import os
import pickle
import time
import traceback
import tracemalloc
from itertools import cycle

import pytest

from robomind_assets.errors import BucketError
from robomind_assets.lake.storage.store import open_store
from robomind_assets.s3 import bucket, client, multipart
from robomind_assets.workers.process import pack, run_task
from robomind_assets_tests.s3 import server

pytestmark = pytest.mark.s3


def in_turn(*faults):
    left = iter(faults)
    return lambda _: next(left, None)


def test_a_bucket_answers_as_a_folder_does(uri, tmp_path, monkeypatch):
    monkeypatch.setattr(bucket, "_PAGE_KEYS", 2)

    def answers(store):
        for name in ("a", "ab", "b c+%é@1", "d/e", "d/f/g", "d2"):
            store.put(f"t/{name}", b"0123456789")
        yield store.put_new("t/a", b"0123456789"), store.put_new("t/new", b"")
        yield sorted(store.list("t")), sorted(store.list("t", "a")), store.list("none")
        yield {name: size for name, (size, _) in store.stat("t").items()}
        yield [store.get("t/a", *part) for part in ((), (3,), (3, 2), (8, 9), (10, 1), (2, 0))]
        yield store.get("t/new", 0, 5), store.exists("t/a"), store.exists("t/none")
        store.delete("t/d")
        store.delete_files(["t/a", "t/none"])
        yield sorted(store.stat("t")), store.is_empty("t/d"), store.is_empty("t")
        with pytest.raises(FileNotFoundError):
            store.get("t/a")

    assert list(answers(open_store(uri))) == list(answers(open_store(tmp_path)))


def test_passing_faults_are_tried_again(uri, proxy, monkeypatch):
    monkeypatch.setattr(client, "_READ_SECONDS", 1)
    store, data = open_store(uri), os.urandom(5 * 2**20)
    store.put("a", data)
    proxy.fault = in_turn("throttle", "reset", "cut", "tear", "lose")
    assert store.get("a") == data

    proxy.fault, waits = lambda _: time.sleep(next(waits, 0)), iter([1.5])
    assert store.exists("a")

    proxy.fault = in_turn("cut", "throttle", "tear")
    assert b"".join(store.bucket.stream(f"{store.prefix}a", 5)) == data[5:]


def test_a_stream_never_joins_two_objects(uri, proxy):
    (store := open_store(uri)).put("a", bytes(5 * 2**20))
    proxy.fault = in_turn("cut")
    next(chunks := store.bucket.stream(f"{store.prefix}a"))
    store.put("a", b"1" * 5 * 2**20)
    with pytest.raises(OSError, match="changed") as raised:
        list(chunks)
    assert raised.value.errno == errno.ESTALE


def test_a_put_whose_reply_was_lost_is_known_for_whose_it_is(uri, proxy):
    store = open_store(uri)
    for is_ours in (True, False):
        proxy.fault = in_turn("lose")
        assert store.put_new("a", b"the same bytes") == is_ours


def test_a_long_upload_survives_lost_replies_in_bounded_memory(uri, proxy, endpoint, monkeypatch):
    monkeypatch.setattr(multipart, "PART_BYTES", 5 * 2**20)
    store, block, faults = open_store(uri), os.urandom(2**20 + 1), cycle(["lose", None])
    proxy.fault = lambda request: next(faults) if request.method == "POST" else None
    with store.uploading() as upload:
        assert upload("t/a", [[block]] * 12) == 12 * len(block)
    assert store.get("t/a") == block * 12

    monkeypatch.setenv("AWS_ENDPOINT_URL", endpoint)
    store.exists("t/a")
    tracemalloc.start()
    with store.uploading() as upload:
        upload("t/b", [[block]] * 120)
    _, peak = tracemalloc.get_traced_memory()
    tracemalloc.stop()
    assert peak < (multipart.PARTS_IN_FLIGHT + 5) * multipart.PART_BYTES


def test_waiting_for_s3_is_not_a_task_that_hangs(uri, proxy):
    proxy.latency = 1.5
    task = pack("robomind_assets", open_store(uri).exists, "a")
    assert pickle.loads(run_task(task, timeout=1))[:2] == (False, None)


@pytest.mark.parametrize("name", ["AWS_ACCESS_KEY_ID", "AWS_SECRET_ACCESS_KEY"])
def test_no_key_reaches_an_error_a_log_or_a_pickle(uri, monkeypatch, caplog, name):
    caplog.set_level(logging.DEBUG)
    monkeypatch.setenv(name, "hunter2")
    with pytest.raises(BucketError, match="Check the AWS_") as raised:
        (store := open_store(uri)).get("a")
    assert raised.value.__context__ is None
    shown = "".join(traceback.format_exception_only(raised.value))
    shown += caplog.text + str(pickle.dumps((store, raised.value)))
    assert not [key for key in ("hunter2", server.ACCESS_KEY, server.SECRET_KEY) if key in shown]


def test_a_profile_can_say_it_all(uri, endpoint, tmp_path, monkeypatch):
    open_store(uri).put("a", b"1")
    (tmp_path / "config").write_text(
        f"[profile lab]\nendpoint_url = {endpoint}\naws_access_key_id = {server.ACCESS_KEY}\n"
        f"aws_secret_access_key = {server.SECRET_KEY}\n"
    )
    monkeypatch.setenv("AWS_CONFIG_FILE", str(tmp_path / "config"))
    monkeypatch.setenv("AWS_PROFILE", "lab")
    for name in ("AWS_ENDPOINT_URL", "AWS_ACCESS_KEY_ID", "AWS_SECRET_ACCESS_KEY"):
        monkeypatch.delenv(name)
    assert client.client().meta.endpoint_url == endpoint
    assert open_store(uri).get("a") == b"1"


def test_a_missing_bucket_is_not_a_missing_file(endpoint):
    with pytest.raises(BucketError, match="Create the bucket"):
        open_store("s3://no-such-bucket/w").get("a")
