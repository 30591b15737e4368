"""A dataset's diagnosis."""

from dataclasses import dataclass
from typing import Any

import numpy as np

from robomind_assets.analysis.batch import EpisodeBatch
from robomind_assets.analysis.diagnosis.coverage import Coverage, measure_coverage
from robomind_assets.analysis.diagnosis.finding import Finding
from robomind_assets.analysis.diagnosis.group import SharedFinding
from robomind_assets.analysis.diagnosis.layout import Layout, read_layout
from robomind_assets.analysis.diagnosis.metrics import METRICS
from robomind_assets.analysis.diagnosis.ranking import rank
from robomind_assets.analysis.diagnosis.shared import find_shared, known_of
from robomind_assets.analysis.diagnosis.suggestions import Suggestion, suggest, trims
from robomind_assets.contract.vectors import Array
from robomind_assets.errors import SettingError

_LEVELS = {"min": 0, "median": 50, "p95": 95, "max": 100}
_SHARED_FIELDS = ("kind", "task", "joints", "value", "reason", "handled")
_FLAW_FIELDS = ("metric", "frames", "joints", "handled")


@dataclass(frozen=True)
class Diagnosis:
    batch: EpisodeBatch
    layout: Layout
    shared: list[SharedFinding]
    findings: list[Finding]
    """One for each episode: the worst first, and the handled ones last."""
    coverage: Coverage | None

    def values(self, metric: str) -> Array:
        return np.array([f.metrics[metric] for f in self.findings if metric in f.metrics])

    def suggestions(self) -> list[Suggestion]:
        """Outliers to review and idle ends to trim, where no label in the batch says so yet."""
        return [suggestion for finding in self.findings for suggestion in suggest(finding)]

    def summary(self, worst: int = 10) -> dict[str, Any]:
        coverage = self.coverage
        return {
            "source": self.batch.source,
            "tag": self.batch.tag,
            "episodes": len(self.findings),
            "frames": int(self.values("frames").sum()),
            "outliers": sum(finding.is_outlier for finding in self.findings),
            "shared": [_fields(finding, _SHARED_FIELDS) for finding in self.shared],
            "metrics": {
                name: dict(
                    zip(_LEVELS, np.percentile(values, [*_LEVELS.values()]).tolist(), strict=True)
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
            "worst": [_record(f) for f in self.findings[:worst] if not f.is_handled],
            "handled": [_record(f) for f in self.findings if f.is_handled],
            "idle": [
                {"episode_key": s.episode.key, "frames": s.frames, "reason": s.reason}
                for finding in self.findings
                for s in trims(finding)
            ],
        }


def _fields(source: object, names: tuple[str, ...]) -> dict[str, Any]:
    return {name: getattr(source, name) for name in names}


def _record(finding: Finding) -> dict[str, Any]:
    return {
        "episode_key": finding.episode.key,
        "task": finding.episode.task,
        **_fields(finding, ("score", "reason", "handled", "metrics")),
        "flaws": [_fields(flaw, _FLAW_FIELDS) | {"reason": str(flaw)} for flaw in finding.flaws],
    }


def diagnose(batch: EpisodeBatch) -> Diagnosis:
    if not batch.episodes:
        raise SettingError(f"{batch.source} has no episode with frames. Run `robomind ingest`.")
    layout = read_layout(batch)
    shared = find_shared(batch, layout)
    known = {task: known_of(task, shared) for task in {e.task for e in batch.episodes}}
    states = [e.observations["state"] for e in batch.episodes if "state" in e.observations]
    findings = rank(batch.episodes, layout, known)
    return Diagnosis(batch, layout, shared, findings, measure_coverage(states))
