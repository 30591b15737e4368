"""Which components are arms and grippers, and which of the state's follow the action's."""

import re
from collections import defaultdict
from collections.abc import Collection, Sequence
from dataclasses import dataclass
from functools import cached_property

import numpy as np

from robomind_assets.analysis.batch import EpisodeArrays, EpisodeBatch, grippers_among
from robomind_assets.contract.vectors import Array

_SIDE = re.compile("left|right", re.IGNORECASE)
_SAMPLE = 16


@dataclass(frozen=True)
class Layout:
    """The rows of a track: the action's components, and below them the state's."""

    names: tuple[str, ...]
    action_width: int
    is_gripper: Array
    partners: Array
    """Each row's counterpart in the state or the action, or itself if it has none."""
    kinds: list[Array]
    """Rows that share a unit: the joints, and the grippers, of the action and of the state."""
    arms: list[Array]
    """The joints of each arm, in the action and again in the state."""
    commands: Array
    """The action's joints that the state follows."""
    usual_span: Array
    """For each row, how far the widest of its kind goes in a typical episode."""

    @cached_property
    def is_paired(self) -> Array:
        return self.partners != np.arange(len(self.partners))

    @cached_property
    def is_same_kind(self) -> Array:
        """(rows, rows)."""
        kinds = 2 * (np.arange(len(self.names)) < self.action_width) + self.is_gripper
        return np.equal.outer(kinds, kinds)

    @cached_property
    def limbs(self) -> list[Array]:
        """What freezes as one, and has a partner to tell by: the arms and the state's grippers.

        One joint may be at its limit for a while, and a gripper's action is mostly held.
        """
        grippers = np.flatnonzero(self.is_gripper)
        limbs = (*self.arms, *grippers[grippers >= self.action_width, None])
        return [rows for limb in limbs if len(rows := limb[self.is_paired[limb]])]

    @cached_property
    def limb_members(self) -> Array:
        """(limbs, rows), with 1 where a row is of a limb."""
        members = np.zeros((len(self.limbs), len(self.names)), np.float32)
        for at, limb in enumerate(self.limbs):
            members[at, limb] = 1
        return members

    def named(self, rows: Array) -> tuple[str, ...]:
        return tuple(dict.fromkeys(self.names[row] for row in rows))

    def side(self, rows: Array) -> str:
        sides = ("action" if row < self.action_width else "state" for row in sorted(rows))
        return " and ".join(dict.fromkeys(sides))


def spread_over(episodes: Sequence[EpisodeArrays]) -> list[EpisodeArrays]:
    """A few, from the first to the last. What all episodes share shows in those."""
    picks = np.linspace(0, len(episodes) - 1, min(len(episodes), _SAMPLE))
    return [episodes[round(at)] for at in picks]


def read_layout(batch: EpisodeBatch) -> Layout:
    first = batch.episodes[0]
    width = first.actions.shape[1]
    actions = batch.action_names or tuple(map(str, range(width)))
    states = batch.state_names or tuple(map(str, range(first.state.shape[1])))
    pairs = _pairs(actions, states)
    grippers = set(batch.grippers) if len(batch.grippers) < width else set()
    grippers |= {width + at for at in grippers_among(states)}
    grippers |= {width + at for command, at in pairs.items() if command in grippers}
    joints = {at: pair for at, pair in pairs.items() if not {at, width + pair} & grippers}
    sample = [_finite_values(episode) for episode in spread_over(batch.episodes)]
    sample = list(filter(len, sample)) or [np.zeros((1, width + len(states)))]
    if not _is_followed(sample, [*joints, *(width + at for at in joints.values())]):
        pairs = joints = {}

    names = (*actions, *states)
    partners = np.arange(len(names))
    for command, follower in pairs.items():
        partners[[command, width + follower]] = width + follower, command
    is_gripper = np.isin(np.arange(len(names)), list(grippers))
    sides = np.split(np.arange(len(names)), [width])
    kinds = [rows[is_gripper[rows] == wanted] for rows in sides for wanted in (False, True)]
    arms = [arm for rows in sides for arm in _arms(rows, names, grippers)]
    commands = np.array(list(joints), int)
    kinds, usual_span = list(filter(len, kinds)), np.empty(len(names))
    reaches = np.array([np.ptp(values, axis=0) for values in sample])
    for rows in kinds:
        usual_span[rows] = np.median(reaches[:, rows].max(axis=1))
    return Layout(names, width, is_gripper, partners, kinds, arms, commands, usual_span)


def _finite_values(episode: EpisodeArrays) -> Array:
    values = np.hstack([episode.actions, episode.state], dtype=np.float64)
    return values[np.isfinite(values).all(axis=1)]


def _pairs(actions: Sequence[str], states: Sequence[str]) -> dict[int, int]:
    """By name, or else by position. A mere number is no name."""
    named = {
        at: states.index(name)
        for at, name in enumerate(actions)
        if states.count(name) == 1 and not name.isdigit()
    }
    if len(actions) == len(states) and 2 * len(named) <= len(actions):
        return {at: at for at in range(len(actions))}
    return named


def _is_followed(sample: Sequence[Array], paired: list[int]) -> bool:
    """Not if the action is a velocity, a pose or in other units. Frozen joints have no vote."""
    centred = np.vstack([values - values.mean(axis=0) for values in sample])
    action, state = np.hsplit(centred[:, paired], 2)
    a, s = np.linalg.norm(action, axis=0), np.linalg.norm(state, axis=0)
    both_move = (a > 0.05 * a.max(initial=0)) & (s > 0.05 * s.max(initial=0))
    is_alike = ((action * state).sum(axis=0) > 0.5 * a * s) & (a < 3 * s) & (s < 3 * a)
    return bool(2 * is_alike[both_move].sum() >= both_move.sum() or s.max() < 0.01 * a.max())


def _arms(rows: Array, names: Sequence[str], grippers: Collection[int]) -> list[Array]:
    """By the side in a joint's name, or else from one gripper to the next."""
    arms: dict[str | int, list[int]] = defaultdict(list)
    for row in rows:
        if row not in grippers:
            side = _SIDE.search(names[row])
            arms[side[0].lower() if side else sum(at < row for at in grippers)].append(row)
    return [np.array(arm) for arm in arms.values()]
