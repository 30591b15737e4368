import pytest
from hypothesis import given
from hypothesis import strategies as st

from robomind_assets.errors import SettingError
from robomind_assets.source.instructions import Instructions
from robomind_assets.source.sheets import MAX_SHEET_BYTES, read_sheet, write_sheet


@pytest.mark.parametrize(
    "text",
    [
        ',task,instruction\n0,cup ," lift, then pour"\n1,cup,"lift, then pour"\n',
        "\ufeffTask;Instruction\r\ncup;lift, then pour\r\n;\r\n",
        "Task and instruction list\n\nINSTRUCTION\tTASK\t\n\nlift, then pour\tcup\t\n",
        'instruction,task,\n"lift, then pour",cup,0\n',
        'sep=,\ntask, instruction\nCup, "lift, then pour"',
    ],
)
def test_instructions_as_people_save_them(tmp_path, text):
    (tmp_path / "i.csv").write_bytes(text.encode())
    instructions = Instructions(tmp_path / "i.csv")
    assert (instructions.for_task("cup"), instructions.for_task("pot")) == ("lift, then pour", None)


def test_case_counts_only_where_the_table_makes_it(tmp_path):
    (tmp_path / "i.csv").write_text("task,instruction\nOven,open\noven,close\n")
    found = map(Instructions(tmp_path / "i.csv").for_task, ("Oven", "oven", "OVEN"))
    assert list(found) == ["open", "close", None]


@pytest.mark.parametrize(
    ("data", "cause"),
    [
        (b"name,text\ncup,lift\n", "no header row with the columns task, instruction"),
        (b"task,instruction\ncup,lift\ncup,drop\n", "line 3 gives cup a second instruction"),
        (b"task,instruction\ncup,lift, then pour\n", "line 2 has more cells"),
        (b'task,instruction\ncup,"lift\npot,stir\n', "Check its quotes"),
        (b"task,instruction,task\n", "column task twice"),
        (b"task,instruction\ncup,\n", "no row with a task and an instruction"),
        (b"task,instruction\ncup,caf\xe9\n", "not UTF-8"),
        pytest.param(b"task instruction " * 12_000, "no header row", id="long first line"),
        pytest.param(b"task,instruction\ncup," + b"x" * 200_000, "line 2 is not", id="long cell"),
    ],
)
def test_an_ambiguous_table_names_its_cause(tmp_path, data, cause):
    (tmp_path / "i.csv").write_bytes(data)
    with pytest.raises(SettingError, match=rf"i\.csv.*{cause}"):
        Instructions(tmp_path / "i.csv")


def test_the_size_limit_holds_for_a_file_that_has_no_size():
    with pytest.raises(SettingError, match=f"over {MAX_SHEET_BYTES >> 20} MiB"):
        Instructions("/dev/zero")


@given(st.text("ab=+-@'\",; \n", min_size=1).filter(lambda text: text == text.strip()))
def test_text_survives_and_is_never_a_formula(tmp_path_factory, text):
    path = tmp_path_factory.getbasetemp() / "round-trip.csv"
    with path.open("w", newline="") as file:
        write_sheet(file, ["key", "n"], [[text, 1]])
    assert path.read_text().split("\n")[1].removeprefix('"')[:1] not in set("=+-@")
    assert next(read_sheet(path, ["key", "n"])).cells["key"] == text
