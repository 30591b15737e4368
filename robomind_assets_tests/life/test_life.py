"""A warehouse lives through whatever its user does, in any order, and stays what the model says."""

import os
import shutil
import tempfile
from contextlib import nullcontext, suppress
from functools import partial
from pathlib import Path

import numpy as np
import pyarrow as pa
import pytest
from hypothesis import HealthCheck, Phase, settings
from hypothesis import strategies as st
from hypothesis.stateful import (
    RuleBasedStateMachine,
    initialize,
    invariant,
    precondition,
    rule,
    run_state_machine_as_test,
)
from tqdm import tqdm

from robomind_assets import drop_episodes, expire_versions, split_episodes
from robomind_assets.errors import PublicationError
from robomind_assets.ingest.intake import Delivery, admit
from robomind_assets.ingest.register import Register
from robomind_assets.ingest.sorting import Sorter
from robomind_assets.ingest.transfer import transfer
from robomind_assets.ingest.verify.warehouse import verify
from robomind_assets.ingest.withdrawal import awaiting_frames
from robomind_assets.lake.group import TableGroup
from robomind_assets.lake.history import version_history
from robomind_assets.lake.storage import parquet
from robomind_assets.lake.write.session import open_writer
from robomind_assets.sample.tree import write_sample
from robomind_assets.source.discovery import discover
from robomind_assets.source.instructions import Instructions
from robomind_assets.training import ActDataset
from robomind_assets.workers.local_backend import LocalBackend
from robomind_assets.workers.pool import Workers
from robomind_assets_tests import support
from robomind_assets_tests.life.model import CORRECTED, PLACES, TASK, Episode
from robomind_assets_tests.support import FRONT, interrupting, stock_rows

STATUSES = ("valid", "review", "invalid")
# The option and its text, and the column and its value.
FACTS = [
    ("split", "unassigned", "split", "unassigned"),
    ("split", "val", "split", "eval"),
    ("outcome", "failure", "success", False),
    ("outcome", "success", "success", True),
    ("instruction", "said", "instruction", "said"),
]
places, picks = st.sampled_from(list(PLACES)), st.integers(0, 999)
statuses, reasons = st.integers(0, 2), st.sampled_from([None, "dark", "blur"])
# Ctrl-C at this commit, before or after it is made.
interruptions = st.none() | st.tuples(st.integers(0, 4), st.booleans())
settled = precondition(lambda self: self.is_settled)


def pick(choices, number):
    return sorted(choices)[number % len(choices)]


def interrupted_at(interruption):
    return interrupting(None, *interruption) if interruption else nullcontext()


class Life(RuleBasedStateMachine):
    def __init__(self, workers, scratch, warehouse=None):
        super().__init__()
        self.folder, self.workers = Path(tempfile.mkdtemp(dir=scratch)), workers
        self.tree, self.warehouse = self.folder / "input", warehouse or self.folder / "warehouse"
        self.files, self.episodes, self.versions = {}, {}, {}
        self.stock_edits, self.seeds = {}, iter(range(10_000))
        self.sheet, self.expired = None, set()
        self.is_settled = self.is_shown = True

    def teardown(self):
        shutil.rmtree(self.folder)

    def path(self, key, folder=None):
        folder = folder or min(self.files[key])
        return self.tree / TASK / folder / key / "data/trajectory.hdf5"

    def write(self, key, folder, fault=None):
        seed = next(self.seeds)
        (made,) = write_sample(self.folder / "new", episodes=1, frames=6, size=(8, 8), seed=seed)
        path = support.copy_recording(made, self.path(key, folder).parent.parent)
        if fault == "image":
            support.put_value(path, FRONT.dataset, 1, b"cut off")
        for side in ("left", "right") if fault == "stuck" else ():
            for arm in ("master", "puppet"):
                support.put_value(path, f"{arm}/joint_position_{side}", slice(None), seed)
        self.files[key] = {folder}

    def live(self):
        return {key: one for key, one in self.episodes.items() if not one.is_deleted}

    def a_writer_looks(self):
        """A stock update is an edit if the value then differs from the one that we last wrote."""
        for (key, frame, name), (before, now) in self.stock_edits.items():
            if now != before and frame is None:
                unsaid = {"quality_reason": None} if name == "quality_status" else {}
                self.episodes[key].edit({name: now} | unsaid)
            elif now != before:
                self.episodes[key].frame_edits[frame] = now
        self.stock_edits.clear()

    def run_ingest(self, interruption=None, replace=()):
        self.a_writer_looks()
        self.is_settled = False
        sheet = self.sheet and Instructions(self.folder / "sheet.csv")
        delivery = Delivery(self.tree, discover(self.tree), sheet, replace)
        with (
            suppress(KeyboardInterrupt),
            interrupted_at(interruption),
            open_writer(TableGroup(self.warehouse), "a test", print) as writer,
        ):
            sorter = Sorter([writer.group.robot], Register(writer.group))
            writer.apply(admit(writer, self.workers, sorter, delivery))
            awaiting = awaiting_frames(writer.group.latest("episode"), writer.ledger)
            writer.apply(transfer(writer, self.workers, awaiting))
            self.is_settled = self.is_shown = True
            assert writer.ledger.listed("rejected") == []
            assert len(writer.ledger.listed("duplicate")) == sum(
                len(f) - 1 for f in self.files.values()
            )
        for key, folders in self.files.items() if self.is_settled else ():
            episode = self.episodes.setdefault(key, Episode.read(self.path(key), folders))
            episode.folders, episode.sheet = set(folders), self.sheet

    def run_replace(self, key, interruption):
        self.run_ingest(interruption, [key])
        if not self.is_settled:
            self.run_ingest(None, [key])

    @initialize()
    def begin(self):
        for key in ("a", "b"):
            self.write(key, "success_episodes/train")
        self.run_ingest()
        support.stock_add_column(self.warehouse, "frame", "reward", pa.float64())

    @rule(folder=places, fault=st.sampled_from([None, "image", "stuck"]))
    def add(self, folder, fault):
        self.write(f"e{len(self.files)}", folder, fault)

    @rule(number=picks, folder=places, is_move=st.booleans())
    def copy_or_move(self, number, folder, is_move):
        key = pick(self.files, number)
        origin = pick(self.files[key], number)
        if folder not in self.files[key]:
            source, target = (self.path(key, place).parent.parent for place in (origin, folder))
            (shutil.move if is_move else shutil.copytree)(source, target)
            self.files[key] = (self.files[key] - {origin} if is_move else self.files[key]) | {
                folder
            }

    @rule()
    def move_the_tree(self):
        self.tree = self.tree.rename(self.folder / f"input{next(self.seeds)}")

    @rule(number=picks)
    def touch(self, number):
        os.utime(self.path(pick(self.files, number)), (0, next(self.seeds)))

    @rule(interruption=interruptions)
    def ingest(self, interruption):
        self.run_ingest(interruption)

    @rule(text=st.sampled_from(["lift", "pour"]))
    def ingest_with_instructions(self, text):
        (self.folder / "sheet.csv").write_text(f"task,instruction\n{TASK},{text}\n")
        self.sheet = text
        self.run_ingest()

    @rule(number=picks, is_same_arrays=st.booleans(), interruption=interruptions)
    def replace(self, number, is_same_arrays, interruption):
        self.run_ingest()
        key = pick(self.episodes, number)
        if len(self.files[key]) > 1:
            return
        old = self.episodes[key]
        if is_same_arrays:
            old.images[1] = old.images[0] + bytes(next(self.seeds))
            support.put_value(self.path(key), FRONT.dataset, 1, old.images[1])
            old.is_deleted = old.is_dropped = False
        else:
            self.write(key, min(self.files[key]))
            del self.episodes[key]
        self.run_replace(key, interruption)

    @rule(
        number=picks,
        role=st.sampled_from(["blob", "frame", "episode"]),
        at=st.integers(0, 10**5),
        interruption=interruptions,
    )
    def damage_and_repair(self, number, role, at, interruption):
        self.run_ingest()
        if not self.publish():
            return
        key, group = pick(self.live(), number), TableGroup(self.warehouse)
        table = group.latest("episode" if role == "episode" else "frame")
        if role == "blob":
            row_id = pick([r["_ROW_ID"] for r in self.stock_frames(key, "_ROW_ID")], 0)
            files = [f for f in table.blob_files() if f.first_row_id <= row_id < f.stop_row_id]
            at = -1 - at % 5  # The index, since a deleted frame's image would be no damage.
        else:
            # Only the user has the values that the user put in.
            files = [
                file
                for block in table.blocks
                for _, supplied in table.suppliers(block, table.row_schema.names)
                for file, names in supplied.items()
                if parquet.is_sealed(file.path)
                and not (table.is_update(file) and {"reward", CORRECTED} & set(names))
            ]
        path = files[number % len(files)].path
        damaged = bytearray(sound := group.store.get(path))
        damaged[at % len(sound)] ^= 1 << number % 8
        group.store.put(path, bytes(damaged))
        assert not verify(self.warehouse, self.workers).ok
        self.run_replace(key, interruption)
        self.tables_are_the_models()
        assert self.publish()
        # Earlier versions have the damaged file for good.
        group.store.put(path, sound)

    def run_label(self, interruption, *arguments):
        self.a_writer_looks()
        with interrupted_at(interruption):
            result = support.CliRunner().invoke(
                support.main, ["label", "--warehouse", str(self.warehouse), *map(str, arguments)]
            )
        self.is_shown = result.exit_code == 0
        assert self.is_shown or "Aborted" in result.stderr, result.exception or result.stderr

    def labellable(self, interruption):
        """A label counts once it is in the ledger, so the interruption has to come after that."""
        return interruption if self.is_shown and self.is_settled and not self.stock_edits else None

    @rule(number=picks, status=statuses, reason=reasons, interruption=interruptions)
    def label_an_episode(self, number, status, reason, interruption):
        key = pick(self.live(), number)
        because = ["--reason", reason] * bool(reason)
        self.run_label(self.labellable(interruption), key, "--status", STATUSES[status], *because)
        self.episodes[key].edit({"quality_status": status, "quality_reason": reason})

    @rule(number=picks, status=statuses, start=st.integers(0, 4), interruption=interruptions)
    def label_frames(self, number, status, start, interruption):
        key = pick(self.live(), number)
        episode, frames = self.episodes[key], range(start, min(5, start + 1 + number % 3))
        if status or not any(map(episode.is_broken, frames)):
            span = f"{frames.start}:{frames.stop}"
            self.run_label(
                self.labellable(interruption), key, "--status", STATUSES[status], "--frames", span
            )
            episode.frame_edits |= dict.fromkeys(frames, status)

    @settled
    @rule(status=st.none() | statuses)
    def label_the_task(self, status):
        self.run_label(
            None,
            "--task",
            TASK,
            *(["--clear"] if status is None else ["--status", STATUSES[status]]),
        )
        for episode in self.live().values():
            label = {"quality_status": status, "quality_reason": None}
            episode.task_label = {} if status is None else episode.task_label | label

    @settled
    @rule(
        number=picks, fact=st.sampled_from(FACTS), is_task=st.booleans(), interruption=interruptions
    )
    def label_a_fact(self, number, fact, is_task, interruption):
        key, (option, text, column, value) = pick(self.live(), number), fact
        target = ("--task", TASK) if is_task else (key,)
        self.run_label(self.labellable(interruption), *target, f"--{option}", text)
        for episode in self.live().values() if is_task else ():
            episode.task_label = episode.task_label | {column: value}
        if not is_task:
            self.episodes[key].edit({column: value})

    @rule(number=picks, fact=st.sampled_from(FACTS), interruption=interruptions)
    def clear_a_fact(self, number, fact, interruption):
        key, (option, _, column, _) = pick(self.live(), number), fact
        self.run_label(self.labellable(interruption), key, "--clear", "--only", option)
        self.episodes[key].clear(column)

    @settled
    @rule(seed=picks, interruption=interruptions)
    def split(self, seed, interruption):
        """The draw is the product's. That no other episode moves is the model's to say."""
        interruption = self.labellable(interruption)
        self.a_writer_looks()
        waiting = [key for key, one in self.live().items() if one.row()["split"] == "unassigned"]
        with suppress(KeyboardInterrupt), interrupted_at(interruption):
            split_episodes(self.warehouse, 0.4, seed=seed)
        self.let_a_writer_finish()
        for key in waiting:
            drawn = support.episodes_by_key(self.warehouse)[key]["split"]
            assert drawn in ("train", "eval")
            self.episodes[key].edit({"split": drawn})

    def let_a_writer_finish(self):
        with open_writer(TableGroup(self.warehouse), "a test", print):
            self.is_shown = True

    @precondition(lambda self: len(self.live()) > 1)
    @rule(number=picks, interruption=interruptions)
    def drop(self, number, interruption):
        self.run_ingest()
        key = pick([key for key, one in self.episodes.items() if not one.is_dropped], number)
        with suppress(KeyboardInterrupt), interrupted_at(interruption):
            drop_episodes(self.warehouse, [key], yes=True)
        # The deletion of its row decides, and any writer does the rest.
        if interruption != (0, False) or self.episodes[key].is_deleted:
            self.episodes[key].drop()

    @rule(keep=st.integers(1, 2), deletes=st.none() | st.integers(0, 30))
    def expire(self, keep, deletes):
        before = [line["tag"] for line in version_history(TableGroup(self.warehouse))]
        with suppress(KeyboardInterrupt), support.interrupting_deletes(deletes):
            expire_versions(self.warehouse, keep=keep, yes=True)
        left = [line["tag"] for line in version_history(TableGroup(self.warehouse))]
        assert left[-keep:] == before[-keep:]
        assert deletes is not None or len(left) <= keep
        self.expired |= set(before) - set(left)
        self.versions = {tag: held for tag, held in self.versions.items() if tag in left}

    @rule(number=picks)
    def clear(self, number):
        key = pick(self.live(), number)
        self.run_label(None, key, "--clear")
        episode = self.episodes[key]
        episode.edits, episode.task_label, episode.frame_edits = {}, {}, {}

    def stock_frames(self, key, *columns):
        rows = stock_rows(self.warehouse, "frame", columns=["episode_id", "index", *columns])
        return [row for row in rows if row["episode_id"] == key]

    @rule(
        number=picks,
        change=st.sampled_from(
            [
                ("split", "train"),
                ("split", "eval"),
                ("success", True),
                ("success", False),
                ("instruction", "typed"),
                ("quality_status", 0),
                ("quality_status", 2),
            ]
        ),
    )
    def stock_update_an_episode(self, number, change):
        key, (name, value) = pick(self.live(), number), change
        row = support.episodes_by_key(self.warehouse)[key]
        support.stock_update(self.warehouse, "episode", row["episode_index"], **{name: value})
        before, _ = self.stock_edits.get((key, None, name), (row[name], None))
        self.stock_edits[key, None, name] = before, value
        self.is_shown = False

    @rule(
        number=picks, kind=st.sampled_from(["status", "reward", "joints", "delete"]), value=statuses
    )
    def stock_update_a_frame(self, number, kind, value):
        key = pick(self.live(), number)
        episode, rows = self.episodes[key], self.stock_frames(key, "frame_index", "quality_status")
        row = rows[number % len(rows)]
        at, update = (
            row["frame_index"],
            partial(support.stock_update, self.warehouse, "frame", row["index"]),
        )
        if kind == "status":
            update(quality_status=value)
            before, _ = self.stock_edits.get((key, at, kind), (row["quality_status"], None))
            self.stock_edits[key, at, kind] = before, value
            self.is_shown = False
        elif kind == "reward":
            update(reward=float(value))
            episode.rewards[at] = value
        elif kind == "joints":
            update(**{CORRECTED: [float(value)] * 7})
            episode.corrections[at] = [value] * 7
        elif len(rows) > 1:
            support.stock_delete(self.warehouse, "frame", f"index = {row['index']}")
            episode.deleted_frames.add(at)

    @precondition(lambda self: len(self.live()) > 2)
    @rule(number=picks)
    def stock_delete_an_episode(self, number):
        self.run_ingest()
        key = pick(self.live(), number)
        support.stock_delete(self.warehouse, "episode", f"source_episode_key = '{key}'")
        self.episodes[key].is_deleted = True

    @settled
    @rule(interruption=interruptions)
    def publish_or_not(self, interruption):
        with suppress(KeyboardInterrupt), interrupted_at(interruption):
            self.publish()

    def publish(self):
        self.a_writer_looks()
        self.is_shown = False
        samples = {(k, at): j for k, e in self.episodes.items() for at, j in e.samples().items()}
        with nullcontext() if samples else pytest.raises(PublicationError, match="no successful"):
            tag = support.publish(self.warehouse).tag
        self.is_shown = True
        if samples:
            assert tag not in self.expired
            self.versions.setdefault(tag, (self.stock_tables(tag), samples))
            assert self.versions[tag][1] == samples
            assert verify(self.warehouse, self.workers, decode=True).problems == []
        return bool(samples)

    def stock_tables(self, tag=None):
        rows = {}
        for row in stock_rows(self.warehouse, "episode", tag):
            assert row["source_episode_key"] not in rows
            names = ("split", "success", "instruction", "quality_status")
            reason = {"quality_reason": row["metadata"].get("quality_reason")}
            rows[row["source_episode_key"]] = {name: row[name] for name in names} | reason, []
        names = ("frame_index", "quality_status", CORRECTED, FRONT.column, "reward")
        for row in stock_rows(self.warehouse, "frame", tag):
            if row["episode_id"] in rows:
                rows[row["episode_id"]][1].append({name: row.get(name) for name in names})
        return rows

    @precondition(lambda self: self.is_settled and self.is_shown)
    @invariant()
    def tables_are_the_models(self):
        assert self.stock_tables() == {k: (e.row(), e.frames()) for k, e in self.live().items()}

    @invariant()
    def every_version_is_as_it_was_published(self):
        for tag, (tables, samples) in self.versions.items():
            assert self.stock_tables(tag) == tables
            dataset = ActDataset(self.warehouse, tag, horizon=1)
            found = {(s["episode_id"], s["frame_index"]): s["action"][0] for s in dataset}
            assert found.keys() == samples.keys()
            for place, action in found.items():
                restored = dataset.action_normalization.denormalize(action)[:7]
                np.testing.assert_allclose(restored, samples[place], atol=1e-4)


def test_a_warehouse_stays_right(request, tmp_path):
    live(request.config.getoption("--life-stories"), tmp_path)


def live(stories, scratch, new_warehouse=lambda: None):
    chosen = settings(
        max_examples=stories,
        stateful_step_count=30,
        suppress_health_check=list(HealthCheck),
        phases=[Phase.generate],
    )
    with Workers(partial(LocalBackend, 1), 60, partial(tqdm, disable=True)) as workers:
        run_state_machine_as_test(lambda: Life(workers, scratch, new_warehouse()), settings=chosen)
