"""From a field map's TOML to a Robot. Each error reads on from the file's name."""

import re
from collections import Counter
from collections.abc import Collection, Iterable, Iterator
from difflib import get_close_matches
from typing import Any

from robomind_assets.contract.robot import FILE_NAME, INSTRUCTION, Arm, Camera, Piece, Robot, Vector
from robomind_assets.errors import SettingError

_NAME = re.compile(r"(?=.{1,60}$)[a-z][a-z0-9]*(_[a-z0-9]+)*")
_PIECE = re.compile(r"(.+)\[(\d+):(\d+)\]")
_GRIPPER = re.compile("gripper|hand|finger|thumb", re.I)
_TAKEN = ("action", "episode_id", "episode_index", "frame_index", "index", "quality_status")
_MAX_WIDTH = 1024
_KINDS = {
    str: "text in quotes",
    int: "a whole number",
    float: "a number",
    bool: "true or false",
    dict: "a table",
}

# Each key's default, which also gives its type. A type stands for a key that has to be there.
_ROBOT = {
    **{"name": str, "title": "", "files": FILE_NAME, "folder": "", "unless": [str], "fps": 30},
    **{"state": [str], "action": [str], "action_source": "", "clock": "", "redundant": [str]},
    **{"instruction": INSTRUCTION, "color_order": str, "bare_color_order": "rgb"},
    **{"uniform_cameras": False, "depth_in_metres_up_to": 0.0, "arrays": dict, "cameras": dict},
    **{"depth_cameras": {}, "opencv_color_orders": {}, "arms": {}},
}
_ARRAY = {
    **{"dataset": str, "width": 0, "names": [str], "pieces": [str]},
    **{"optional": False, "flat": False},
}
_ARM = {"master": str, "puppet": str, "joints": [int]}


def parse_map(given: dict[str, Any]) -> Robot:
    fields = _checked(given, _ROBOT, "")
    name = _name(fields["name"], "name", taken=("all",))
    arrays = {
        _name(column, "an array", (*_TAKEN, "timestamp_ns")): _checked(
            one, _ARRAY, f"arrays.{column}."
        )
        for column, one in fields["arrays"].items()
    }
    vectors = {column: _vector(column, array) for column, array in arrays.items()}
    for key in ("color_order", "bare_color_order"):
        fields[key] = _one_of(fields[key].lower(), ("rgb", "bgr"), key)
    _require(fields["fps"] > 0, "has an `fps` below 1. Give the frames a second.")
    _require("/" not in fields["files"], "has a folder in `files`. Give only the files' names.")
    if clock := fields["clock"]:
        _require(
            vectors[_one_of(clock, vectors, "clock")].width == 1, "needs a `clock` of width 1."
        )

    names = {}
    for key in ("state", "action"):
        _require(fields[key], f"lacks `{key}`. List the arrays that it is made of.")
        names[key] = tuple(
            component
            for column in (_essential(column, vectors, key) for column in fields[key])
            for component in arrays[column]["names"]
            or (f"{column}_{at}" for at in range(vectors[column].width))
        )
        _no_repeats(names[key], f"a component of `{key}`")
    cameras = tuple(_cameras(fields))
    _no_repeats([*vectors, *(camera.column for camera in cameras)], "a column")
    return Robot(
        name=name,
        type=f"robomind_{name}",
        title=fields["title"] or name,
        vectors=tuple(vectors.values()),
        cameras=cameras,
        state_columns=tuple(fields["state"]),
        state_names=names["state"],
        action_columns=tuple(fields["action"]),
        action_names=names["action"],
        action_source=fields["action_source"]
        or " then ".join(vectors[column].dataset for column in fields["action"]),
        grippers=tuple(at for at, one in enumerate(names["action"]) if _GRIPPER.search(one)),
        stored_color_order=fields["color_order"],
        default_tag_prefix=f"robomind-{name.replace('_', '-')}-joint-position@",
        arms=tuple(_arm(arm, one, vectors) for arm, one in fields["arms"].items()),
        unless=tuple(fields["unless"]),
        redundant=tuple(fields["redundant"]),
        **{key: fields[key] for key in _AS_THEY_ARE},
    )


_AS_THEY_ARE = (
    *("fps", "bare_color_order", "uniform_cameras", "depth_in_metres_up_to"),
    *("clock", "instruction", "files", "folder"),
)


def _vector(column: str, array: dict[str, Any]) -> Vector:
    width = array["width"] or len(array["names"])
    _require(
        0 < width <= _MAX_WIDTH and len(array["names"]) in (0, width),
        f"gives no one width for `arrays.{column}`. Give `names`, or a `width` up to {_MAX_WIDTH}.",
    )
    found = list(map(_PIECE.fullmatch, array["pieces"]))
    pieces = tuple(Piece(one[1].strip("/"), int(one[2]), int(one[3])) for one in found if one)
    _require(
        all(found) and (not pieces or sum(max(0, p.stop - p.start) for p in pieces) == width),
        f"needs `arrays.{column}.pieces` like 'arm[0:7]' that add up to its width, {width}.",
    )
    _require(width == 1 or not array["flat"], f"can have `arrays.{column}.flat` at a width of 1.")
    dataset = array["dataset"].strip("/")
    return Vector(column, dataset, width, pieces, array["optional"], array["flat"])


def _cameras(fields: dict[str, Any]) -> Iterator[Camera]:
    _require(fields["cameras"], "has no camera. Add one under [cameras].")
    orders = fields["opencv_color_orders"]
    _checked(orders, dict.fromkeys(fields["cameras"], ""), "opencv_color_orders.")
    for table, kind in (("cameras", "rgb"), ("depth_cameras", "depth")):
        _checked(fields[table], dict.fromkeys(fields[table], str), f"{table}.")
        for name, dataset in fields[table].items():
            column = f"observation_images_{kind}_{_name(name, 'a camera')}"
            order = orders.get(name, "") if kind == "rgb" else ""
            yield Camera(name, column, dataset.strip("/"), kind == "depth", order.strip("/"))


def _arm(name: str, given: object, vectors: dict[str, Vector]) -> Arm:
    arm = _checked(given, _ARM, f"arms.{name}.")
    sides = [_essential(arm[side], vectors, f"arms.{name}.{side}") for side in ("master", "puppet")]
    width = min(vectors[column].width for column in sides)
    _require(
        arm["joints"] and all(0 <= joint < width for joint in arm["joints"]),
        f"needs `arms.{name}.joints` from 0 to {width - 1}.",
    )
    return Arm(name.replace("_", " "), sides[0], sides[1], tuple(arm["joints"]))


def _checked(given: Any, keys: dict[str, Any], place: str) -> dict[str, Any]:
    """With the defaults filled in."""
    _require(isinstance(given, dict), f"needs `{place[:-1]}` to be a table.")
    for key in given.keys() - keys.keys():
        raise SettingError(f"has the unknown key `{place}{key}`. {_advice(key, keys)}")
    fields = {}
    for key, default in keys.items():
        value = fields[key] = given.get(key, [] if isinstance(default, list) else default)
        _require(not isinstance(value, type), f"lacks `{place}{key}`. Add it.")
        if isinstance(default, list):
            is_right = isinstance(value, list) and all(type(one) is default[0] for one in value)
            _require(is_right, f"needs `{place}{key}` to be a list, of {_KINDS[default[0]]} each.")
        else:
            kind = default if isinstance(default, type) else type(default)
            is_right = type(value) is kind or (kind, type(value)) == (float, int)
            _require(is_right, f"needs `{place}{key}` to be {_KINDS[kind]}.")
    return fields


def _name(name: str, what: str, taken: Collection[str] = ()) -> str:
    _require(name not in taken, f"has {name!r} for {what}, which is taken. Choose another.")
    _require(
        _NAME.fullmatch(name),
        f"has {name!r} for {what}. Use up to 60 small letters, digits and single underscores.",
    )
    return name


def _one_of(value: str, known: Collection[str], key: str) -> str:
    _require(value in known, f"has {value!r} in `{key}`. {_advice(value, known)}")
    return value


def _essential(column: str, vectors: dict[str, Vector], key: str) -> str:
    _require(
        not vectors[_one_of(column, vectors, key)].is_optional,
        f"has {column!r} in `{key}`, so that array cannot be `optional`. Take one of them out.",
    )
    return column


def _no_repeats(names: Iterable[str], what: str) -> None:
    for name, count in Counter(names).items():
        _require(count == 1, f"has {name!r} twice, as {what}. Rename one.")


def _advice(wrong: str, known: Collection[str]) -> str:
    close = get_close_matches(wrong.lower(), known, 1, 0.8)
    return f"Did you mean `{close[0]}`?" if close else f"Choose from {', '.join(known)}."


def _require(condition: object, complaint: str) -> None:
    if not condition:
        raise SettingError(complaint)
