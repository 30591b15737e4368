"""What commands print, and where they write."""

import csv
import io
import os
import pty
import subprocess
import sys

import pytest

from robomind_assets.errors import printable
from robomind_assets_tests.support import (
    episodes_by_key,
    ingest,
    put_dataset,
    recording,
    robomind,
)

# Sets the window's title, clears the screen, and reverses what follows.
NASTY, SHOWN = "\x1b]0;x\x07\x9b2J\u202e", r"\x1b]0;x\x07\x9b2J\u202e"
QUERY = f"""select instruction as "{NASTY}", [instruction], encode(instruction) from episode"""


@pytest.fixture(scope="module")
def nasty(tmp_path_factory):
    folder = tmp_path_factory.mktemp("nasty")
    path = recording(folder / f"input/task{NASTY}/success_episodes/train/key{NASTY}")
    put_dataset(path, "language_raw", f"lift{NASTY}\rit")
    ingest(folder / "input", folder / "warehouse")
    return folder / "warehouse"


def is_harmless(text):
    return text.replace("\n", "").isprintable()


def test_printable_changes_only_what_a_terminal_acts_on():
    assert printable(f"{NASTY}\r\n\t\x7f\u2066\udcff") == SHOWN + r"\r\n\t\x7f\u2066\udcff"
    assert printable(text := "拿起 café\u3000a\\b 👩\u200d🔬 می\u200cرود") == text


def test_tables_and_errors_show_escapes(nasty, tmp_path):
    place = ("--warehouse", nasty)
    for result in (
        robomind("sql", QUERY, *place),
        robomind("sql", QUERY, *place, "--json"),
        robomind("sql", "select instruction::int from episode", *place, fails=True),
        robomind("diagnose", nasty, "--report", tmp_path / f"{NASTY}.html"),
        robomind(
            "label", f"key{NASTY}", "--status", "valid", "--frames", "0:99", *place, fails=True
        ),
    ):
        assert is_harmless(result.output)
        assert r"2J\u202e" in result.output


def test_an_error_is_one_line_but_duckdbs_keeps_its_pointer(nasty, tmp_path):
    assert robomind("diagnose", tmp_path / "a\nb", fails=True).stderr.count("\n") == 1
    lines = robomind("sql", "select nothing_", "--warehouse", nasty, fails=True).stderr.split("\n")
    assert any(set(line.strip()) == {"^"} for line in lines)


def test_csv_is_exact_unless_it_goes_to_a_terminal(nasty):
    arguments = ["sql", QUERY, "--warehouse", nasty, "--csv"]
    piped = robomind(*arguments).stdout_bytes.decode()
    header, row = csv.reader(io.StringIO(piped, newline=""))
    assert (header[0], row[0]) == (NASTY, f"lift{NASTY}\rit")

    screen, terminal = pty.openpty()
    command = [sys.executable, "-c", "from robomind_assets.cli.main import main; main()"]
    subprocess.run([*command, *arguments], stdout=terminal, check=True)
    shown = os.read(screen, 2**16).decode().replace("\r\n", "\n")
    os.close(screen)
    os.close(terminal)
    assert is_harmless(shown)
    assert f"lift{SHOWN}" in shown


def test_a_tilde_in_an_output_path_is_the_home_folder(shared, tmp_path, monkeypatch):
    monkeypatch.setenv("HOME", str(tmp_path))
    monkeypatch.chdir(tmp_path)
    warehouse = shared / "warehouse"
    key = next(iter(episodes_by_key(warehouse)))
    robomind("diagnose", warehouse, "--report=~/r.html", "--suggestions", "~/s.csv")
    robomind("preview", key, "--warehouse", warehouse, "--output", "~/p.png")
    robomind("preview", key, "--warehouse", warehouse, "--output", "~draft.png")
    assert {"r.html", "s.csv", "p.png", "~draft.png"} <= {path.name for path in tmp_path.iterdir()}
