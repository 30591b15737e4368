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


@pytest.mark.parametrize("frames", [12, 16, 30, 120, 640])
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
        ("e0", "jumps", [(69, 71)], ("left_3",)),
    ]


@pytest.mark.parametrize(
    ("side", "joint", "by"),
    [("state", 8, 3), ("state", 1, -0.3), ("actions", 6, 36), ("actions", 13, -3), ("state", 6, 1)],
)
def test_a_spike_on_either_side_or_in_a_gripper(episodes, side, joint, by):
    getattr(episodes[0], side)[20, joint] += by
    diagnosis = diagnosed(episodes)
    assert outliers(diagnosis) == [("e0", "jumps", [(19, 22)], (NAMES[joint],))]
    assert (len(diagnosis.findings[0].flaws), shared(diagnosis)) == (1, [])


def test_a_gripper_may_snap_and_be_blocked_but_not_go_wild(episodes):
    for episode in episodes[:2]:
        episode.actions[:, 6], episode.state[:, 6] = 4, 0.08
        episode.actions[50:100, 6], episode.state[53:103, 6] = 0.8, 0.016
    episodes[2].state[:, 6] = episodes[2].state[:, 6].clip(0.06)
    episodes[3].actions[:, 6], episodes[3].state[:, 6] = episodes[3].actions[:, 6].clip(0, 2), 0.04
    episodes[4].actions[20:30, 6] = 40
    assert outliers(diagnosed(episodes)) == [("e4", "jumps", [(19, 21), (29, 31)], NAMES[6:7])]


@pytest.mark.parametrize("by", [0.6, 0.06])
def test_every_jump_is_named(episodes, by):
    episodes[0].actions[30, 11] += 1.5 * by
    episodes[0].actions[90, 1] += by
    ((_, _, frames, joints),) = outliers(diagnosed(episodes))
    assert (frames, joints) == ([(29, 32), (89, 92)], ("right_5", "left_2"))


@pytest.mark.parametrize(("stop", "also_outliers"), [(51, 6), (None, 0)])
def test_a_jump_in_every_episode_of_a_task(episodes, stop, also_outliers):
    for episode in episodes[::2]:
        episode.actions[50:stop, 2] += 0.3
        episode.state[50:stop, 2] += 0.3
    diagnosis = diagnosed(episodes)
    assert shared(diagnosis) == [("jumps", "a", ("left_3",))]
    assert [flaw[1:] for flaw in outliers(diagnosis)] == [
        ("jumps", [(49, 52)], ("left_3",))
    ] * also_outliers


@pytest.mark.parametrize("side", ["actions", "state"])
@pytest.mark.parametrize("noise", [0, 1e-4])
@pytest.mark.parametrize(
    ("length", "start", "stop"), [(150, 40, 75), (150, 80, 150), (640, 100, 300)]
)
def test_a_partial_freeze(side, noise, length, start, stop):
    episodes = [made(number, length) for number in range(8)]
    values = getattr(episodes[0], side)
    trembling = np.random.default_rng(0).normal(0, noise, (stop - start, 7))
    values[start:stop, :7] = values[start - 1, :7] + trembling
    ((key, metric, (frames,), joints),) = outliers(diagnosed(episodes))
    assert (key, metric, joints) == ("e0", "frozen_frames", LEFT)
    assert frames == pytest.approx((start, stop), abs=1 if noise else 0)


@pytest.mark.parametrize(("stop", "frames"), [(150, (0, 150)), (90, (0, 90))])
def test_a_stuck_gripper(episodes, stop, frames):
    episodes[0].state[:stop, 6] = episodes[0].state[0, 6]
    assert outliers(diagnosed(episodes)) == [("e0", "frozen_frames", [frames], NAMES[6:7])]


def test_a_lag_or_a_held_target_is_no_freeze(episodes):
    assert outliers(diagnosed([made(number, lag=25) for number in range(6)])) == []
    episodes[0].actions[20:60, :6] = episodes[0].actions[60, :6]
    assert diagnosed(episodes).values("frozen_frames").max() == 0


def test_a_dead_joint_with_noise_is_no_offset(episodes):
    for episode in episodes[::2]:
        episode.state[:, 4] = np.random.default_rng(episode.episode_index).normal(0.4, 1e-3, 150)
    diagnosis = diagnosed(episodes)
    assert (shared(diagnosis), outliers(diagnosis)) == ([("dead_joint", "a", ("left_5",))], [])


def test_a_dead_joint_is_plotted_flat(episodes):
    for episode in episodes:
        episode.actions[:, 5] = episode.state[:, 5] = np.linspace(0, 0.001, 150)
    svg = re.search(r'base64,([^"]+)', render_report(diagnosed(episodes), 0))[1]
    assert {"-0.1", "0.1"} <= {
        text.replace("\N{MINUS SIGN}", "-")
        for text in ElementTree.fromstring(base64.b64decode(svg)).itertext()
    }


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
