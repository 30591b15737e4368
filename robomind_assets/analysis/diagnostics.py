"""Measuring every episode, and ranking each against others of its task."""

from collections import defaultdict
from dataclasses import dataclass
from typing import Any

import numpy as np

from robomind_assets.analysis.batch import EpisodeArrays, EpisodeBatch
from robomind_assets.analysis.metrics import METRICS, Coverage, measure, measure_coverage
from robomind_assets.contract.vectors import Array
from robomind_assets.errors import SettingError

SUGGESTION_SCORE = 6
_FEWEST_PEERS = 4
_MAD_TO_STD = 1.4826
_RELATIVE_TOLERANCE = 0.1


@dataclass(frozen=True)
class Finding:
    episode: EpisodeArrays
    metrics: dict[str, float]
    score: float
    """How far its worst metric is from its peers' median, in robust standard deviations."""
    worst_metric: str
    usual: float

    @property
    def reason(self) -> str:
        value = self.metrics[self.worst_metric]
        return f"{METRICS[self.worst_metric].title} {value:.4g}, usually {self.usual:.4g}"


@dataclass(frozen=True)
class Diagnosis:
    batch: EpisodeBatch
    findings: list[Finding]
    """One for each episode, the worst first."""
    coverage: Coverage | None

    def values(self, metric: str) -> Array:
        return np.array([f.metrics[metric] for f in self.findings if metric in f.metrics])

    def suggestions(self) -> list[Finding]:
        """Outliers that no one has flagged yet."""
        return [
            f for f in self.findings if f.score >= SUGGESTION_SCORE and not f.episode.quality_status
        ]

    def summary(self, worst: int = 10) -> dict[str, Any]:
        levels = {"min": 0, "median": 50, "p95": 95, "max": 100}
        coverage = self.coverage
        return {
            "source": self.batch.source,
            "tag": self.batch.tag,
            "episodes": len(self.findings),
            "frames": int(self.values("frames").sum()),
            "outliers": sum(finding.score >= SUGGESTION_SCORE for finding in self.findings),
            "metrics": {
                name: dict(
                    zip(levels, np.percentile(values, list(levels.values())).tolist(), strict=True)
                )
                for name in METRICS
                if len(values := self.values(name))
            },
            "coverage": coverage
            and {
                "joints": list(self.batch.state_names),
                "min": coverage.low.tolist(),
                "max": coverage.high.tolist(),
                "entropy": coverage.entropy.tolist(),
                "principal_shares": coverage.principal_shares.tolist(),
            },
            "worst": [
                {
                    "episode_key": finding.episode.key,
                    "task": finding.episode.task,
                    "score": finding.score,
                    "reason": finding.reason,
                    "metrics": finding.metrics,
                }
                for finding in self.findings[:worst]
            ],
        }


def arm_joints(batch: EpisodeBatch) -> Array:
    everything = np.arange(batch.episodes[0].actions.shape[1])
    joints = np.setdiff1d(everything, batch.grippers)
    return joints if len(joints) else everything


def diagnose(batch: EpisodeBatch) -> Diagnosis:
    if not batch.episodes:
        raise SettingError(f"{batch.source} has no episode with frames. Run `robomind ingest`.")
    joints = arm_joints(batch)
    measured = [measure(episode, joints) for episode in batch.episodes]
    table = np.array([[found.get(name, np.nan) for name in METRICS] for found in measured])
    by_task = defaultdict(list)
    for at, episode in enumerate(batch.episodes):
        by_task[episode.task].append(at)

    usual, spread = (np.tile(row, (len(table), 1)) for row in _centre_and_spread(table))
    for peers in by_task.values():
        if len(peers) >= _FEWEST_PEERS:
            usual[peers], spread[peers] = _centre_and_spread(table[peers])
    worse = np.array([metric.worse for metric in METRICS.values()])
    distance = (table - usual) / spread
    scores = np.nan_to_num(np.where(worse == 0, np.abs(distance), distance * worse), nan=-np.inf)

    names = list(METRICS)
    findings = [
        Finding(
            episode, measured[at], float(scores[at, worst]), names[worst], float(usual[at, worst])
        )
        for at, (episode, worst) in enumerate(
            zip(batch.episodes, scores.argmax(axis=1), strict=True)
        )
    ]
    states = [e.observations["state"] for e in batch.episodes if "state" in e.observations]
    return Diagnosis(batch, sorted(findings, key=lambda f: -f.score), measure_coverage(states))


def _centre_and_spread(table: Array) -> Array:
    found = np.full((2, len(METRICS)), np.nan)
    for at, metric in enumerate(METRICS.values()):
        if len(values := table[~np.isnan(table[:, at]), at]):
            centre = np.median(values)
            deviation = _MAD_TO_STD * np.median(np.abs(values - centre))
            found[:, at] = (
                centre,
                max(deviation, _RELATIVE_TOLERANCE * abs(centre), metric.tolerance),
            )
    return found
