import json
import math
from dataclasses import replace

import h5py
import numpy as np
import pytest

from robomind_assets.analysis import EpisodeArrays, EpisodeBatch, diagnose
from robomind_assets.analysis.diagnosis.coverage import measure_coverage
from robomind_assets.analysis.diagnosis.layout import read_layout
from robomind_assets.analysis.diagnosis.motion import smoothness
from robomind_assets.analysis.diagnosis.report import render_report
from robomind_assets.analysis.diagnosis.track import Track
from robomind_assets_tests.support import episodes_by_key, ingest, key_of, robomind, small_tree

RAMP = np.arange(100.0)


def episode(path, state=None, timestamps=None, frames=None):
    """One joint, and a gripper that slams open and shut while that moves."""
    actions = np.column_stack([path, 50 * (path // 7 % 2)])
    observations = {} if state is None else {"state": np.column_stack([state, actions[:, 1]])}
    numbers = np.arange(len(path)) if frames is None else frames
    return EpisodeArrays(0, "key", actions, observations, numbers, timestamps, "task", True)


def metrics(*args, **options):
    batch = EpisodeBatch([episode(*args, **options)], "", None, (), (1,))
    return diagnose(batch).findings[0].metrics


def test_a_steady_ramp_has_no_fault():
    assert metrics(RAMP[:50], RAMP[:50], timestamps=np.float32(RAMP[:50] / 30).astype(float)) == {
        "frames": 50,
        "active_frames": 50,
        **dict.fromkeys(("nonfinite_frames", "frozen_frames", "jumps", "dropouts"), 0),
        **dict.fromkeys(("idle_start", "idle_end", "repeated_frames", "tracking_error"), 0),
        **dict.fromkeys(("jerk_spikes", "velocity_jumps", "largest_jump"), 0),
    }


def test_idle_ends_and_repeats():
    found = metrics(np.concatenate([[0] * 5, RAMP[:20], [19] * 3, RAMP[20:40], [39] * 9]))
    assert [found[name] for name in ("idle_start", "repeated_frames", "idle_end")] == [5, 3, 9]


def test_a_jump_and_a_change_of_speed():
    found = metrics(RAMP + 5 * (RAMP >= 30) + 2 * np.maximum(RAMP - 70, 0))
    assert [found[name] for name in ("jerk_spikes", "velocity_jumps", "largest_jump")] == [2, 2, 5]


def test_a_missing_or_broken_frame_is_no_jump():
    kept = np.delete(np.arange(100), [40, 41])
    assert metrics(RAMP[kept], frames=kept)["largest_jump"] == 0
    assert metrics(np.where(RAMP == 9, np.nan, RAMP))["largest_jump"] == 0


def test_the_ldlj_of_a_minimum_jerk_move():
    t = np.linspace(0, 1, 3000)
    exact = -math.log(720 / 1.875**2)
    move = episode(7 * t**3 * (10 - 15 * t + 6 * t**2))
    track = Track.of(move, read_layout(EpisodeBatch([move], "", None, (), (1,))))
    assert smoothness(track)["ldlj"].value == pytest.approx(exact, abs=0.01)


def test_tracking_error_is_the_lag_times_the_speed():
    assert metrics(0.5 * RAMP, 0.5 * (RAMP - 4))["tracking_error"] == 2


def test_a_real_clock():
    steps = np.array([0.09, 0.11] * 48 + [0.3, 0.1, 0.1])
    found = metrics(RAMP, timestamps=np.concatenate([[0], np.cumsum(steps)]))
    assert (found["dropouts"], found["jitter"]) == (1, pytest.approx(0.099, abs=0.001))


def test_coverage():
    even = np.linspace(0, 1, 6400)
    states = np.column_stack([even, 2 * even, np.full(6400, 3.0), even > 0.5])
    found = measure_coverage([states[:100], np.full((1, 4), np.nan), states[100:]])
    assert (found.low.tolist(), found.high.tolist()) == ([0, 0, 3, 0], [1, 2, 3, 1])
    np.testing.assert_allclose(found.entropy, [1, 1, 0, 0.2], atol=1e-4)
    np.testing.assert_allclose(
        measure_coverage([states[:, :3]]).principal_shares, [1, 0, 0], atol=1e-9
    )


def test_episodes_are_ranked_within_their_task_and_text_stays_text():
    lengths = {"<script>short": [20, 21, 22, 23, 90], "long": [90, 91, 92, 93, 94, 95]}
    episodes = [
        replace(episode(RAMP[:n]), task=task, key=f"{task} {n}")
        for task, ns in lengths.items()
        for n in ns
    ]
    episodes.append(replace(episode(RAMP[:0]), task="emptied", quality_status=2))
    diagnosis = diagnose(EpisodeBatch(episodes, "<b>", None, (), (1,)))
    assert [finding.episode.key for finding in diagnosis.suggestions()] == ["<script>short 90"]
    report = render_report(diagnosis)
    assert "&lt;script&gt;short 90" in report
    assert not any(text in report for text in ("<script", "<b>", "http"))


def test_planted_faults_rank_first_and_can_be_labelled(tree, warehouse, tmp_path):
    files = small_tree(tree, episodes=16, frames=150)
    with (
        h5py.File(files[1], "r+") as jump,
        h5py.File(files[5], "r+") as freeze,
        h5py.File(files[12], "r+") as lag,
    ):
        jump["master/joint_position_left"][70:, 2] += 0.4
        for side in ("left", "right"):
            frozen = freeze[f"puppet/joint_position_{side}"]
            frozen[50:70] = frozen[50]
        arm = lag["puppet/joint_position_left"]
        arm[12:] = arm[:-12]
    ingest(tree, warehouse)
    report, sheet = tmp_path / "report.html", tmp_path / "suggestions.csv"

    result = robomind("diagnose", warehouse, "--json", "--report", report, "--suggestions", sheet)

    faults = {
        key_of(files[1]): "at frames 69:71 in left_3",
        key_of(files[5]): "at frames 51:70",
        key_of(files[12]): "tracking error",
    }
    worst = json.loads(result.stdout)["worst"][:3]
    assert {w["episode_key"] for w in worst} == faults.keys()
    assert all(faults[w["episode_key"]] in w["reason"] for w in worst)
    assert all(key in report.read_text() for key in faults)
    robomind("label", "--warehouse", warehouse, "--csv", sheet)
    assert {
        key for key, row in episodes_by_key(warehouse).items() if row["quality_status"]
    } == faults.keys()
