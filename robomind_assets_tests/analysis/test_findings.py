"""Each kind of fault, planted in the sample's motion, is found where it was put."""

import base64
import re
from dataclasses import replace
from xml.etree import ElementTree

import numpy as np
import pytest
from hypothesis import Phase, given, settings
from hypothesis import strategies as st
from hypothesis.extra.numpy import arrays

from robomind_assets.analysis import EpisodeArrays, EpisodeBatch, diagnose
from robomind_assets.analysis.diagnosis.report import render_report
from robomind_assets.sample.scene import Scene
from robomind_assets.sample.tree import AGILEX

NAMES = AGILEX.state_names
LEFT, RIGHT = NAMES[:6], NAMES[7:13]


def made(number, frames=150, lag=2):
    rng = np.random.default_rng(number)
    path = np.hstack(Scene(rng, frames, (2, 2), success=True).joints)
    followed = path[(np.arange(frames) - lag).clip(0, frames - 1)] * np.tile([1] * 6 + [0.02], 2)
    action, state = (np.float32(v + rng.normal(0, 2e-4, v.shape)) for v in (path, followed))
    steps = np.arange(frames)
    clock, task = np.float32(steps / 30).astype(float), "ab"[number % 2]
    split = "eval" if number % 5 == 4 else "train"
    return EpisodeArrays(
        number, f"e{number}", action, {"state": state}, steps, clock, task, True, split=split
    )


@pytest.fixture
def episodes():
    return [made(number) for number in range(12)]


def diagnosed(episodes, actions=NAMES, states=NAMES):
    grippers = tuple(at for at, name in enumerate(actions) if "gripper" in name)
    return diagnose(EpisodeBatch(episodes, "made", None, states, grippers, action_names=actions))


def shared(diagnosis):
    return [(f.kind, f.task, f.joints) for f in diagnosis.shared]


def outliers(diagnosis):
    firsts = ((f.episode.key, f.flaws[0]) for f in diagnosis.findings if f.is_outlier)
    return [(key, flaw.metric, flaw.frames, flaw.joints) for key, flaw in firsts]


def with_arrays(episode, action, state):
    return replace(episode, actions=action, observations={"state": state})


def without(episode, frames):
    action, state, numbers, clock = (
        np.delete(values, frames, axis=0)
        for values in (episode.actions, episode.state, episode.frame_indices, episode.timestamps)
    )
    return replace(with_arrays(episode, action, state), frame_indices=numbers, timestamps=clock)


@pytest.mark.parametrize("frames", [12, 120, 640])
def test_clean_motion_has_no_finding(frames):
    diagnosis = diagnosed([made(number, frames) for number in range(12)])
    assert (shared(diagnosis), diagnosis.suggestions()) == ([], [])


def test_an_arm_that_is_idle_on_both_sides_is_normal(episodes):
    for episode in episodes:
        episode.actions[:, 7:], episode.state[:, 7:] = 0.5, 0.1
    diagnosis = diagnosed(episodes)
    assert (shared(diagnosis), outliers(diagnosis)) == ([], [])


@pytest.mark.parametrize(("tasks", "scope"), [("ab", None), ("b", "b")])
def test_an_offset(episodes, tasks, scope):
    for episode in episodes:
        episode.actions[:, 8] += 0.3 * (episode.task in tasks)
    diagnosis = diagnosed(episodes)
    assert (shared(diagnosis), outliers(diagnosis)) == ([("offset", scope, ("right_2",))], [])
    assert diagnosis.shared[0].value == pytest.approx(0.3, abs=0.002)


@pytest.mark.parametrize("lag", [6, 20, -3])
def test_a_lag_is_no_offset(lag):
    diagnosis = diagnosed([without(made(number, lag=lag), [5, 6]) for number in range(6)])
    assert shared(diagnosis) == [("lag", None, LEFT), ("lag", None, RIGHT)]
    assert [finding.value for finding in diagnosis.shared] == [lag, lag]


@pytest.mark.parametrize("joints", [[2], [6], [7, 8, 9, 10, 11, 12]])
def test_a_dead_joint_makes_no_outliers(episodes, joints):
    for episode in episodes[::2]:
        episode.state[:, joints] = episodes[0].state[0, joints]
    diagnosis = diagnosed(episodes)
    assert shared(diagnosis) == [("dead_joint", "a", tuple(NAMES[at] for at in joints))]
    assert outliers(diagnosis) == []


def test_eval_far_outside_train(episodes):
    for episode in episodes:
        parked = np.linspace(0, 0.001, 150)[:, None].repeat(7, axis=1)
        parked[:, 3] += 1.5 * (episode.split == "eval")
        episode.actions[:, 7:] = episode.state[:, 7:] = parked
    diagnosis = diagnosed(episodes)
    assert shared(diagnosis) == [("eval_range", None, ("right_4",))]
    assert "normalizes to 150" in diagnosis.shared[0].reason


def test_a_flagged_task_has_its_finding_handled(episodes):
    for episode in episodes[::2]:
        episode.actions[:, 0] += 0.3
    episodes[::2] = [replace(e, quality_status=2, quality_reason="bent") for e in episodes[::2]]
    assert [(f.task, f.handled) for f in diagnosed(episodes).shared] == [("a", "invalid: bent")]


def test_nan_gaps_and_freezes_come_first_at_their_frames_after_a_deletion(episodes):
    episodes[0].actions[70:, 2] += 40
    episodes[1].state[:, 7:] = episodes[1].state[0, 7:]
    episodes[2].state[40:90, :7] = episodes[2].state[39, :7]
    episodes[3].timestamps[100:] += 1
    episodes[4].state[60:63, 9] = np.inf
    episodes[5].actions[:] = np.nan
    assert outliers(diagnosed([without(episode, range(10, 20)) for episode in episodes])) == [
        ("e5", "nonfinite_frames", [(0, 10), (20, 150)], NAMES),
        ("e4", "nonfinite_frames", [(60, 63)], ("right_3",)),
        ("e3", "dropouts", [(99, 101)], ()),
        ("e1", "frozen_frames", [(0, 150)], RIGHT),
        ("e2", "frozen_frames", [(40, 90)], LEFT),
        ("e0", "largest_jump", [(69, 71)], ("left_3",)),
    ]


def test_a_wild_value_makes_no_motion_look_idle(episodes):
    episodes[0].actions[75, 0] = episodes[0].state[77, 0] = 1000
    episodes[0].actions[75, 6] = episodes[0].state[77, 6] = 1000
    assert [(s.episode.key, s.frames) for s in diagnosed(episodes).suggestions()] == [("e0", None)]


def test_other_robots(episodes):
    own = [with_arrays(e, e.state[:, :7], e.state[:, :7]) for e in episodes]
    speeds = [with_arrays(e, np.gradient(e.actions, axis=0), e.state) for e in episodes]
    degrees = [with_arrays(e, np.degrees(e.actions), e.state) for e in episodes]
    for diagnosis in (diagnosed(own, NAMES[:7], NAMES[:7]), diagnosed(speeds), diagnosed(degrees)):
        assert (shared(diagnosis), outliers(diagnosis)) == ([], [])

    for episode in episodes:
        episode.actions[:, 8] += 0.3
    narrower = [with_arrays(e, e.actions[:, 7:], e.state) for e in episodes]
    assert shared(diagnosed(narrower, NAMES[7:])) == [("offset", None, ("right_2",))]


@settings(phases=[Phase.generate])  # Shrinking these takes minutes.
@given(st.data(), st.integers(1, 3), st.integers(0, 3))
def test_any_numbers_give_findings_within_the_episode(data, action_width, state_width):
    episodes = []
    for number, length in enumerate(
        data.draw(st.lists(st.integers(0, 14), min_size=1, max_size=4))
    ):
        action, state, clock = (
            data.draw(arrays("f4", (length, width))) for width in (action_width, state_width, 1)
        )
        frames = np.cumsum(data.draw(arrays(int, length, elements=st.integers(1, 2))))
        observations = {"state": state} if state_width else {}
        clock = np.array(clock[:, 0].tolist())
        episodes.append(EpisodeArrays(number, "", action, observations, frames, clock, None, None))
    for finding in diagnose(EpisodeBatch(episodes, "", None, (), ())).findings:
        for start, stop in (span for flaw in finding.flaws for span in flaw.frames):
            assert {start, stop - 1} <= set(finding.episode.frame_indices)


def test_the_report_has_every_outlier_and_text_stays_text():
    episodes = [made(number, 30) for number in range(50)]
    for episode in episodes[:45]:
        episode.actions[7, 0] = np.nan
    names = (r"$\no$ <杯子>" + "\x1b", *NAMES[1:])
    report = render_report(diagnosed(episodes, names, names))
    assert all(f"<h3>e{number}</h3>" in report for number in range(45))
    assert report.count(r"at frames 7:8 in $\no$ &lt;杯子&gt;") == 45
    plots = [
        set(ElementTree.fromstring(base64.b64decode(text)).itertext())
        for text in re.findall(r'base64,([^"]+)', report)
    ]
    assert sum({"frame", "10", "20"} <= texts for texts in plots) == 40
    assert r"$\no$ <杯子>\x1b" in plots[-1]


def test_worst_lengthens_the_report(episodes):
    assert [render_report(diagnosed(episodes), n).count("<h3>e") for n in (0, 11)] == [0, 11]
