"""Two writers, each a process of its own."""

import multiprocessing
import os
import re
import threading
from contextlib import suppress
from itertools import count

import pyarrow as pa
import pytest

from robomind_assets.errors import BucketError, DamageError, LostLockError
from robomind_assets.lake.group import TableGroup
from robomind_assets.lake.storage import commits, lease
from robomind_assets.lake.write.changes import Append, Tag
from robomind_assets.lake.write.expiry import carry_out, plan_expiry
from robomind_assets.lake.write.ledger import Ledger
from robomind_assets.lake.write.records import Entry
from robomind_assets.lake.write.writer import Writer, writer_lock
from robomind_assets_tests.s3 import server
from robomind_assets_tests.s3.proxy import proxying
from robomind_assets_tests.support import ingest, stock_arrow, wait_for

pytestmark = pytest.mark.s3
processes = multiprocessing.get_context("forkserver")
processes.set_forkserver_preload([__name__, commits.__name__, "botocore.session"])
LOST = 3


def note(writer, text):
    """A row and a ledger entry that go together."""
    schema = writer.group.schemas["stat"]
    row = {f.name: text if f.type == pa.string() else None for f in schema}
    writer.apply([Append("stat", pa.Table.from_pylist([row], schema), Entry(examined={text: 1}))])


def notes(uri):
    rows = (group := TableGroup(uri)).latest("stat").read(["stats"])[0].to_pylist()
    assert sorted(rows) == sorted(Ledger(group).examined)
    return rows


def expire(writer, tags=()):
    carry_out(writer, plan_expiry(writer.group, tags))


def in_a_process(function, *arguments, term, endpoint=None):
    settings = server.settings(endpoint or os.environ["AWS_ENDPOINT_URL"])
    settings[lease.TERM_VARIABLE] = str(term)
    process = processes.Process(target=_run, args=(settings, function, arguments), daemon=True)
    process.start()
    return process


def _run(settings, function, arguments):
    for name in [name for name in os.environ if name.startswith("AWS_")]:
        del os.environ[name]
    os.environ.update(settings)
    try:
        function(*arguments)
    except LostLockError:
        os._exit(LOST)


def race(uri, name, start):
    for number in range(50):
        start.wait(60)
        with Writer.locked(TableGroup(uri), name, str) as writer:
            note(writer, f"{name}{number}")


def test_two_racing_writers_lose_nothing_in_50_rounds(uri):
    start = processes.Barrier(2)
    racers = [in_a_process(race, uri, name, start, term=4) for name in "ab"]
    assert [racer.join(280) or racer.exitcode for racer in racers] == [0, 0]
    expected = sorted(f"{name}{number}" for name in "ab" for number in range(50))
    assert sorted(notes(uri)) == expected
    assert sorted(stock_arrow(uri, "stat")["stats"].to_pylist()) == expected


def commit_tag_and_expire(uri):
    # A reader too can run into files that another's `expire` has just deleted.
    with suppress(DamageError), Writer.locked(TableGroup(uri), "the sleeper", str) as writer:
        note(writer, "first")
        writer.apply([Tag("stat", "asleep")])
        note(writer, "second")
        expire(writer)


def committed(uri):
    pattern = re.compile(r"/snapshot/snapshot-|/tag/|/ledger/")
    return {path: etag for path, etag in server.objects(uri).items() if pattern.search(path)}


class Pause:
    """From a writer's nth chosen request on, holds all of them, just before they take effect."""

    def __init__(self, pattern, nth):
        self.pattern, self.nth, self.seen = re.compile(pattern), nth, count()
        self.began, self.ended = threading.Event(), threading.Event()

    def __call__(self, request):
        if (
            self.pattern.search(f"{request.method} {request.target}")
            and next(self.seen) == self.nth
        ):
            self.began.set()
        if self.began.is_set():
            self.ended.wait()


@pytest.mark.parametrize(
    ("pattern", "points", "expires"),
    [
        (r"PUT .*/(ledger/|snapshot/|tag/|names/|runs/)", 14, False),
        (r"PUT .*/(snapshot/snapshot-|tag/)", 3, True),
        (
            r"DELETE .*(snapshot-|runs/)|expiring|prefix=.*(/ledger/|/runs/|stat/bucket-0/)",
            9,
            False,
        ),
    ],
    ids=["at a put", "until its slot has expired", "as it clears up"],
)
def test_a_paused_writer_commits_nothing_and_harms_no_one(endpoint, pattern, points, expires):
    for nth in count():
        uri, pause = server.new_prefix(), Pause(pattern, nth)
        with proxying(endpoint) as proxy:
            proxy.fault = pause
            sleeper = in_a_process(commit_tag_and_expire, uri, term=0.3, endpoint=proxy.endpoint)
            wait_for(lambda: pause.began.is_set() or not sleeper.is_alive())  # noqa: B023
            if not pause.began.is_set():
                break
            with Writer.locked(group := TableGroup(uri), "the successor", str) as writer:
                note(writer, "mine")
                note(writer, "mine too")
                if expires:
                    expire(writer, group.raw["stat"].tags())
                place = writer.destination("stat")
                group.store.put(pending := f"{place.folder}/{place.new_name('.blob')}", b"")
                before, rows = committed(uri), notes(uri)

                pause.ended.set()
                sleeper.join(60)
                assert sleeper.exitcode in (0, LOST), nth
                after = committed(uri)
                assert after.items() <= before.items(), nth
                # It may finish an `expire` that it had planned in its own time.
                gone = before.keys() - after.keys()
                assert gone <= {f"{group.raw['stat'].folder}/snapshot/snapshot-1"}, nth
                assert not gone or "second" in rows, nth
                assert group.store.exists(pending), nth
                note(writer, "last")
        assert notes(uri) == [*rows, "last"], nth
    assert sleeper.exitcode == 0
    assert nth >= points


def test_a_paused_writer_is_fenced_off_from_every_robots_tables(uri, endpoint):
    pause = Pause("PUT .*/snapshot/snapshot-", 0)
    with proxying(endpoint) as proxy:
        proxy.fault = pause
        sleeper = in_a_process(commit_tag_and_expire, uri, term=0.3, endpoint=proxy.endpoint)
        assert pause.began.wait(60)
        with Writer.locked(TableGroup(uri, robot="ur_1rgb"), "another robot's", str):
            pause.ended.set()
            sleeper.join(60)
    assert (sleeper.exitcode, notes(uri)) == (LOST, [])


def test_a_live_writer_keeps_its_lease_for_many_terms(uri, monkeypatch):
    monkeypatch.setenv(lease.TERM_VARIABLE, "1")
    group, said = TableGroup(uri), []

    def second():
        with writer_lock(group, "the second", said.append) as hold:
            said.append(hold.needs_fence)

    with writer_lock(group, "a colleague", print) as hold:
        (waiting := threading.Thread(target=second)).start()
        waiting.join(3)
        hold.check()
        assert group.is_being_written()
    waiting.join(30)
    assert said[0].startswith(f"Waiting for a colleague (process {os.getpid()}")
    assert said[1:] == [False]
    assert not group.is_being_written()


@pytest.mark.parametrize("header", ["If-None-Match", "If-Match"])
def test_a_server_that_ignores_conditions_is_refused(shared, uri, proxy, header):
    proxy.fault = lambda request: request.is_conditional and f"ignore {header}"
    with pytest.raises(BucketError, match="ignores conditional puts"):
        ingest(shared / "input", uri)
    assert server.objects(uri) == {}


def test_what_a_paused_writer_uploads_after_losing_the_lease_is_reclaimed(uri):
    group = TableGroup(uri)
    with Writer.locked(group, "the sleeper", str) as sleeper:
        place = sleeper.destination("frame")
        group.store.delete(group.lock_file)  # As if it had lapsed.
        with Writer.locked(TableGroup(uri), "the successor", str):
            pass
        group.store.put(late := f"{place.folder}/{place.new_name('.blob')}", b"")
    with Writer.locked(TableGroup(uri), "the next", str):
        assert late not in server.objects(uri)
