import codecs
import csv
import tracemalloc
from types import SimpleNamespace

import pytest
from hypothesis import given
from hypothesis import strategies as st

from robomind_assets.analysis.diagnosis.suggestions import Suggestion
from robomind_assets.curation.label_sheet import read_labels, write_suggestions
from robomind_assets.errors import SettingError
from robomind_assets.source.sheets import MAX_SHEET_BYTES

MANGLED = ["007", "1729526366.00", "1-2", "MAR1", "true", "=1+1", "-a_b", "[1]", "杯_1", " a_b"]


def read(tmp_path, text):
    (tmp_path / "l.csv").write_text(text)
    return read_labels(tmp_path / "l.csv", print)


@pytest.mark.parametrize(
    ("columns", "cells"),
    [
        ("start,end", "10,20"),
        ("From,To", ",20"),
        ("frame", "10"),
        ("farmes", "10:20"),
        ("range", "10 to 20"),
        ("帧", "10-20"),
        ("frames,stop", "10:,20"),
        (",", "10:20,"),
    ],
)
def test_a_range_under_another_heading_labels_nothing(tmp_path, columns, cells):
    with pytest.raises(SettingError, match=r"line 2 has .* Put a range under frames"):
        read(tmp_path, f"episode_key,status,{columns}\na,invalid,{cells}\n")


def test_an_episode_under_another_heading_does_not_label_its_task(tmp_path):
    with pytest.raises(SettingError, match="'3' under 'episode_index'"):
        read(tmp_path, "episode_index,task,status\n3,cup,invalid\n")


def test_row_numbers_notes_and_marked_columns_are_skipped(tmp_path):
    (label,) = read(tmp_path, ",episode,status,frames,by,# score\n0,a,review,2:,Ann,7.5\n")
    assert (label.key, label.status.name, label.frames) == ("a", "REVIEW", slice(2, None))


def test_empty_cells_say_nothing_and_words_come_in_any_case(tmp_path):
    text = "Key;Status;Split;Outcome;Success\na;;VAL;;\nb;;;;\nc;;;Unknown;TRUE\nd;;;;0\n"
    assert {label.key: (label.status, label.facts) for label in read(tmp_path, text)} == {
        "a": (None, {"split": "eval"}),
        "c": (None, {"success": None}),
        "d": (None, {"success": False}),
    }


def test_a_misspelt_column_is_named(tmp_path, capsys):
    read(tmp_path, "episode,status,spilt\na,valid,eval\n")
    assert "not read: spilt" in capsys.readouterr().out


@pytest.mark.parametrize(
    ("text", "cause"),
    [
        ("episode,split\na,validation", "line 2 has the split 'validation'"),
        ("episode,split,frames\na,eval,2:5", "frames but no status"),
        ("episode,quality_status,frames\na,0,2:5", "frames but no status"),
        ("episode,outcome,reason\na,failure,fell", "a reason but no status"),
        ("episode,notes\na,b", "no header row"),
    ],
)
def test_what_cannot_be_meant_is_refused(tmp_path, text, cause):
    with pytest.raises(SettingError, match=cause):
        read(tmp_path, text)


def test_a_row_costs_little_more_than_its_label(tmp_path):
    rows = 20_000
    (sheet := tmp_path / "l.csv").write_text(f"episode,status{',' * 200}\n" + "abc,valid\n" * rows)
    tracemalloc.start()
    try:
        assert len(read_labels(sheet, print)) == rows
        _, peak = tracemalloc.get_traced_memory()
    finally:
        tracemalloc.stop()
    assert peak < MAX_SHEET_BYTES + 300 * rows


@given(
    st.text(st.characters(exclude_categories=["Cs", "Cc"]), min_size=1) | st.sampled_from(MANGLED)
)
def test_suggestions_are_read_back_and_no_cell_looks_like_a_value(tmp_path_factory, key):
    sheet, episode = tmp_path_factory.getbasetemp() / "s.csv", SimpleNamespace(key=key)
    write_suggestions(sheet, [Suggestion(episode, "invalid", "idle start", (2, 5))])
    (label,) = read_labels(sheet, print)
    assert (label.key, label.frames, label.reason) == (key, slice(2, 5), "idle start")
    _, (cell, *_, frames) = csv.reader(sheet.read_text("utf-8-sig").split("\n")[:2])
    assert (cell[0] == "[" or "_" in cell, frames) == (True, "[2:5]")
    assert sheet.read_bytes().startswith(codecs.BOM_UTF8) != key.isascii()
