"""Measuring every episode, and ranking each against others of its task."""

from collections import defaultdict
from collections.abc import Mapping, Sequence

import numpy as np

from robomind_assets.analysis.batch import EpisodeArrays
from robomind_assets.analysis.diagnosis.finding import OUTLIER_SCORE, Finding, Oddity
from robomind_assets.analysis.diagnosis.labels import labelled_frames
from robomind_assets.analysis.diagnosis.layout import Layout
from robomind_assets.analysis.diagnosis.metrics import METRICS, Known, measure
from robomind_assets.contract.vectors import Array

_FEWEST_PEERS = 4
_MAD_TO_STD = 1.4826
_RELATIVE_TOLERANCE = 0.1


def rank(
    episodes: Sequence[EpisodeArrays], layout: Layout, known: Mapping[str | None, Known]
) -> list[Finding]:
    def values(episode: EpisodeArrays, skipped: Array | None = None) -> dict[str, float]:
        readings = measure(episode, layout, known[episode.task], skipped)
        return {name: float(reading.value) for name, reading in readings.items()}

    measured = [values(episode) for episode in episodes]
    by_task = defaultdict(list)
    for episode, metrics in zip(episodes, measured, strict=True):
        by_task[episode.task].append(metrics)
    # Of labelled frames too, so that labelling one episode makes no outlier of another.
    overall = _norms(measured)
    norms = {
        task: _norms(peers) if len(peers) >= _FEWEST_PEERS else overall
        for task, peers in by_task.items()
    }

    findings = []
    for episode, metrics in zip(episodes, measured, strict=True):
        oddities = left = _oddities(metrics, norms[episode.task])
        if (skipped := labelled_frames(episode)).any():
            left = _oddities(values(episode, skipped), norms[episode.task])
        topics = {METRICS[o.metric].topic for o in left if o.score >= OUTLIER_SCORE}
        covered = [
            o
            for o in oddities
            if o.score >= OUTLIER_SCORE and METRICS[o.metric].topic not in topics
        ]
        findings.append(Finding(episode, layout, known[episode.task], metrics, left, covered))
    return sorted(findings, key=lambda f: (f.is_handled, _gravity(f.oddities[0])))


def _norms(peers: list[dict[str, float]]) -> dict[str, tuple[float, float]]:
    """Each metric's centre and spread."""
    found = {}
    for name, metric in METRICS.items():
        if values := [metrics[name] for metrics in peers if name in metrics]:
            centre = 0.0 if metric.urgency else float(np.median(values))
            deviation = 0 if metric.urgency else np.median(np.abs(np.subtract(values, centre)))
            floor = max(_RELATIVE_TOLERANCE * abs(centre), metric.tolerance)
            found[name] = centre, float(max(_MAD_TO_STD * deviation, floor))
    return found


def _oddities(metrics: dict[str, float], norms: dict[str, tuple[float, float]]) -> list[Oddity]:
    found = []
    for name in filter(norms.__contains__, metrics):
        metric, (centre, spread) = METRICS[name], norms[name]
        distance = (metrics[name] - centre) / spread
        score = distance * metric.worse if metric.worse else abs(distance)
        found.append(Oddity(name, score + OUTLIER_SCORE * bool(metric.urgency and score), centre))
    by_topic: dict[str, Oddity] = {}
    for oddity in sorted(found, key=_gravity):
        if oddity.score >= OUTLIER_SCORE or not by_topic:
            by_topic.setdefault(METRICS[oddity.metric].topic, oddity)
    return list(by_topic.values())


def _gravity(oddity: Oddity) -> tuple[int, float]:
    """Sorts the gravest first."""
    return -METRICS[oddity.metric].urgency * (oddity.score > 0), -oddity.score
