"""Where each robot's recordings lie, and what writes them."""

from collections.abc import Callable
from functools import partial
from typing import NamedTuple

from robomind_assets.sample import recorders
from robomind_assets.sample.take import Take

_IN_TASK = "{task}/{outcome}/{id}/data/trajectory.hdf5"


class Layout(NamedTuple):
    record: Callable[[Take], None]
    path: str
    archive_folder: str = ""
    """Empty if it comes as loose files."""
    arms: int = 2


def _first_release(name: str, record: Callable[[Take], None], arms: int = 2) -> tuple[str, Layout]:
    return name, Layout(record, f"h5_{name}/{_IN_TASK}", f"h5_{name}", arms)


_franka = partial(recorders.with_grippers, joints=7, order="rgb", has_pose=True)
_gello = partial(recorders.with_grippers, joints=7, cameras="top", order="bgr", has_pose=False)
_IN_LAB = "apple_plate_{seed}/episode_{number}.hdf5"

LAYOUTS = {
    "agilex": Layout(recorders.agilex, _IN_TASK, "h5_agilex_3rgb"),
    **dict(
        [
            _first_release("franka_1rgb", partial(_franka, cameras="top"), arms=1),
            _first_release("franka_3rgb", partial(_franka, cameras="left right top"), arms=1),
            _first_release("franka_fr3_dual", partial(_franka, cameras="front left right top")),
            _first_release("ur_1rgb", partial(_franka, joints=6, cameras="top"), arms=1),
            _first_release("tienkung_gello_1rgb", _gello),
            _first_release("tienkung_prod1_gello_1rgb", _gello),
            _first_release("tienkung_xsens_1rgb", recorders.with_fingers),
        ]
    ),
    "agilex_v2": Layout(
        recorders.agilex_v2, "data/agilex/{task}/success_episodes/{id}/data/trajectory.hdf5"
    ),
    "aloha": Layout(partial(recorders.aloha, is_compressed=True), _IN_LAB),
}
RAW_ALOHA = Layout(partial(recorders.aloha, is_compressed=False), _IN_LAB)
"""With pixel arrays, which take ten times the room."""
