"""Findings about a whole task or dataset. No episode stands out by what all of them have."""

from collections import defaultdict
from collections.abc import Iterator

import numpy as np

from robomind_assets.analysis.batch import EpisodeBatch
from robomind_assets.analysis.diagnosis.following import lags_and_offsets
from robomind_assets.analysis.diagnosis.group import AGREEING, FEWEST_EPISODES, Group, SharedFinding
from robomind_assets.analysis.diagnosis.jumps import jumps
from robomind_assets.analysis.diagnosis.layout import Layout
from robomind_assets.analysis.diagnosis.metrics import Known
from robomind_assets.contract.tables import STD_FLOOR
from robomind_assets.errors import name_some

_DEAD, _JUMPS = "dead_joint", "jumps"
_HELD_OUT = ("eval", "test")
_FAR_STDS = 10


def find_shared(batch: EpisodeBatch, layout: Layout) -> list[SharedFinding]:
    """What every task has, or none has by itself, is said once, of the dataset."""
    members = defaultdict(list)
    for episode in batch.episodes:
        members[episode.task].append(episode)
    of_tasks = [
        _examine(Group(task, episodes, layout), batch.fps)
        for task, episodes in members.items()
        if task is not None and FEWEST_EPISODES <= len(episodes) < len(batch.episodes)
    ]
    overall = _examine(Group(None, batch.episodes, layout), batch.fps)
    for subject in list(overall):
        having = [found for found in of_tasks if subject in found]
        if len(having) == len(of_tasks) == len(members):
            for found in having:
                del found[subject]
        elif having:
            del overall[subject]
    findings = [SharedFinding("incomplete", reason) for reason in batch.shortfalls]
    findings += [finding for found in (overall, *of_tasks) for finding in found.values()]
    return sorted(findings, key=lambda finding: bool(finding.handled))


def known_of(task: str | None, findings: list[SharedFinding]) -> Known:
    own = [finding for finding in findings if finding.task in (None, task)]
    dead, stepping = (
        [r for f in own if f.kind == kind for r in f.rows] for kind in (_DEAD, _JUMPS)
    )
    lags = (abs(int(f.value or 0)) for f in own if f.kind == "lag")
    return Known(dead, stepping, max(lags, default=0))


def _examine(group: Group, fps: float) -> dict[object, SharedFinding]:
    if len(group.members) < FEWEST_EPISODES:
        return {}
    findings = (
        *_dead(group),
        *_jumping(group),
        *lags_and_offsets(group, fps),
        *_far_from_train(group),
    )
    return {(finding.kind, finding.rows): finding for finding in findings}


def _dead(group: Group) -> Iterator[SharedFinding]:
    layout, by_sides = group.layout, defaultdict(list)
    for row in group.dead:
        by_sides[layout.side(np.intersect1d([row, layout.partners[row]], group.dead))].append(row)
    for sides, rows in by_sides.items():
        reason = f"no movement in the {sides} of {name_some([*layout.named(np.array(rows))], 7)}"
        example = group.episodes[0]
        yield group.finding(_DEAD, np.array(rows), f"{reason}, in any episode", None, example)


def _jumping(group: Group) -> Iterator[SharedFinding]:
    layout, examples = group.layout, defaultdict(list)
    enough, left = max(FEWEST_EPISODES, AGREEING * len(group.sample)), len(group.sample)
    for episode, track in group.sample:
        if (reading := jumps(track)).value:
            place = reading.locate()
            for row in set(place.rows.tolist()):
                examples[row].append((episode, place.frames[0]))
        elif (left := left - 1) < enough:
            return
    if len(rows := np.array(sorted(r for r, found in examples.items() if len(found) >= enough))):
        example, (start, stop) = examples[rows[0]][0]
        reason = (
            f"the {layout.side(rows)} of {name_some([*layout.named(rows)], 7)} jumps in "
            f"most or all episodes, as at frames {start}:{stop} of {example.key}"
        )
        yield group.finding(_JUMPS, rows, reason, None, example)


def _far_from_train(group: Group) -> Iterator[SharedFinding]:
    """Such values become huge once they are normalized by train's statistics."""
    layout, splits = group.layout, defaultdict(list)
    for episode in group.episodes:
        if episode.success is not False:
            splits[episode.split].append(episode)
    held_out = {split: splits[split] for split in _HELD_OUT if splits[split]}
    train = [
        (np.full(len(v), v.shape[1]), v.min(axis=1), v.max(axis=1), v.mean(axis=1), v.var(axis=1))
        for v in (track.values for _, track in group.tracks(splits["train"] if held_out else ()))
    ]
    if not train:
        return
    counts, lows, highs, means, variances = np.transpose(train, (1, 0, 2))
    low, high, mean = lows.min(axis=0), highs.max(axis=0), np.average(means, 0, counts)
    std = np.sqrt(np.average(variances + (means - mean) ** 2, 0, counts)).clip(STD_FLOOR)
    for split, episodes in held_out.items():
        beyond = [
            (episode, np.maximum(low - track.values.min(axis=1), track.values.max(axis=1) - high))
            for episode, track in group.tracks(episodes)
        ]
        farthest = np.max([np.zeros(len(std)), *(distances for _, distances in beyond)], axis=0)
        is_far = farthest >= _FAR_STDS * std
        for row in np.flatnonzero(is_far):
            if is_far[partner := layout.partners[row]] and partner < row:
                continue
            example, _ = max(beyond, key=lambda pair: pair[1][row])
            rows, distance = np.array([row]), float(farthest[row])
            reason = (
                f"in {split}, the {layout.side(rows)} of {layout.names[row]} goes {distance:.3g} "
                f"beyond train's range of {low[row]:.4g} to {high[row]:.4g}, "
                f"which normalizes to {distance / std[row]:.0f}"
            )
            yield group.finding(f"{split}_range", rows, reason, distance, example)
