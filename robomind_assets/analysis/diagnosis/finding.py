"""What is wrong with one episode, and where."""

from dataclasses import dataclass, replace
from functools import cached_property
from typing import NamedTuple

from robomind_assets.analysis.batch import EpisodeArrays
from robomind_assets.analysis.diagnosis.labels import episode_label, frames_label, labelled_frames
from robomind_assets.analysis.diagnosis.layout import Layout
from robomind_assets.analysis.diagnosis.metrics import METRICS, Known, measure
from robomind_assets.analysis.diagnosis.track import Place, Range, Reading
from robomind_assets.errors import name_some

OUTLIER_SCORE = 6


class Oddity(NamedTuple):
    metric: str
    score: float
    """How far it is from the peers' median, in robust standard deviations."""
    usual: float


@dataclass(frozen=True)
class Flaw:
    metric: str
    what: str
    place: Place
    joints: tuple[str, ...]
    """None are named where it concerns them all, or the clock."""
    handled: str | None = None
    """The label that deals with it."""

    @property
    def frames(self) -> list[Range]:
        return self.place.frames

    def explains(self, other: "Flaw") -> bool:
        """One jump also makes for roughness and a tracking error, in the same place."""
        if self.handled != other.handled or not set() < set(other.joints) <= set(self.joints):
            return False
        return all(any(a <= c and d <= b for a, b in self.frames) for c, d in other.frames)

    def __str__(self) -> str:
        frames = name_some([f"{start}:{stop}" for start, stop in self.frames], 20)
        joints = name_some([*self.joints], 7)
        return self.what + (frames and f" at frames {frames}") + (joints and f" in {joints}")


@dataclass(frozen=True, eq=False)
class Finding:
    episode: EpisodeArrays
    layout: Layout
    known: Known
    metrics: dict[str, float]
    oddities: list[Oddity]
    """The outlying ones, or else the worst, without the frames that are labelled."""
    covered: list[Oddity]
    """Those that only the labelled frames make outlying."""

    @property
    def score(self) -> float:
        return self.oddities[0].score

    @cached_property
    def label(self) -> str | None:
        return episode_label(self.episode)

    @property
    def is_outlier(self) -> bool:
        return self.score >= OUTLIER_SCORE and not self.label

    @property
    def is_handled(self) -> bool:
        return bool(self.label or self.covered) and not self.is_outlier

    @cached_property
    def flaws(self) -> list[Flaw]:
        """The worst first, and the handled ones last."""
        episode, flaws = self.episode, []
        if self.score >= OUTLIER_SCORE or not self.is_handled:
            readings = measure(episode, self.layout, self.known, labelled_frames(episode))
            flaws = [self._flaw(oddity, readings, self.label) for oddity in self.oddities]
        readings = measure(episode, self.layout, self.known) if self.covered else {}
        for oddity in self.covered:
            flaw = self._flaw(oddity, readings, None)
            flaws.append(replace(flaw, handled=frames_label(episode, flaw.frames)))
        return [f for at, f in enumerate(flaws) if not any(g.explains(f) for g in flaws[:at])]

    @property
    def handled(self) -> str | None:
        """The labels that leave nothing to do."""
        labels = dict.fromkeys([self.label, *(flaw.handled for flaw in self.flaws)])
        return "; ".join(filter(None, labels)) if self.is_handled else None

    @property
    def reason(self) -> str:
        return str(self.flaws[0]) if self.flaws else ""

    def _flaw(self, oddity: Oddity, readings: dict[str, Reading], handled: str | None) -> Flaw:
        metric, reading = METRICS[oddity.metric], readings[oddity.metric]
        place = reading.locate()
        if metric.urgency and reading.value:
            what = metric.fault.format(side=self.layout.side(place.rows))
        else:
            what = f"{metric.title} {reading.value:.4g} (usually {oddity.usual:.4g})"
        return Flaw(oddity.metric, what, place, self.layout.named(place.rows), handled)
