"""Giving episodes the steps that annotations have for them. No recording is opened."""

from collections import Counter, defaultdict
from collections.abc import Iterator, Sequence
from dataclasses import replace

from robomind_assets.contract.paths import PathFacts
from robomind_assets.ingest.status import source_of
from robomind_assets.lake.edits import Span, painted
from robomind_assets.lake.episodes import Step, steps_as_json
from robomind_assets.lake.write.changes import Change
from robomind_assets.lake.write.ledger import Ledger
from robomind_assets.lake.write.records import Entry, EpisodeRecord, SetAside
from robomind_assets.lake.write.showing import show
from robomind_assets.lake.write.writer import Writer
from robomind_assets.source.annotations import Annotated, Annotation

_COUNTED = {
    "entries": ("matched", "unmatched", "ambiguous", "repeated", "unreadable"),
    "steps": ("taken", "shortened", "backwards", "outside", "unreadable"),
}


class Annotating:
    def __init__(self, annotations: Sequence[Annotation | None]) -> None:
        self._annotations = annotations
        self._entries: Counter[str] = Counter()
        self._steps: Counter[str] = Counter()

    def changes(self, writer: Writer) -> Iterator[Change]:
        ledger, found = writer.ledger, {}
        for record, annotation in self._matches(writer).items():
            before = ledger.found[record.index]
            steps = steps_as_json(fitted(annotation.steps, record.frame_count, self._steps))
            if steps != (before.steps or []):
                found[record.index] = replace(before, steps=steps)
        if not self._entries["matched"]:
            writer.warn("No annotation is for an episode here. They go by robot, task and id.")
        if found:
            writer.check_updatable("episode", ["metadata"])
            yield Entry(found=found)
            yield from show(writer)

    def counts(self) -> dict[str, dict[str, int]]:
        """What became of the entries, and of the steps in those that matched."""
        counters = {"entries": self._entries, "steps": self._steps}
        return {kind: {n: counters[kind][n] for n in names} for kind, names in _COUNTED.items()}

    def _matches(self, writer: Writer) -> dict[EpisodeRecord, Annotation]:
        """Of several entries for one episode, the last."""
        places, matches = _places(writer.ledger), {}
        for entry in self._annotations:
            if entry is None:
                self._entries["unreadable"] += 1
                continue
            alike = places.get(entry.facts[:2], []) if entry.is_for(writer.group.robot) else []
            match _likeliest(alike, entry.facts):
                case []:
                    self._entries["unmatched"] += 1
                case [record]:
                    self._entries["repeated" if record in matches else "matched"] += 1
                    matches[record] = entry
                case _:
                    self._entries["ambiguous"] += 1
        return matches


_Place = tuple[PathFacts, EpisodeRecord]


def _places(ledger: Ledger) -> dict[tuple[str, str | None], list[_Place]]:
    """By id and task: where each episode's file and its copies were last seen."""
    newest = {record.key: record for record in ledger.held()}  # Not one that is being replaced.
    files: list[tuple[EpisodeRecord | SetAside, EpisodeRecord]] = [(r, r) for r in newest.values()]
    for copy in ledger.listed("duplicate"):
        if copy.copy_of is not None:
            files.append((copy, newest[ledger.episodes[copy.copy_of].key]))
    places = defaultdict(list)
    for file, record in files:
        facts = source_of(file).facts
        # An episode keeps its task when its file moves out of RoboMIND's layout.
        for task in {facts.task, ledger.found[record.index].task}:
            places[facts.episode_id, task].append((facts, record))
    return places


def _likeliest(places: Sequence[_Place], wanted: PathFacts) -> list[EpisodeRecord]:
    """Outcome and split only break a tie, since entries say `train` wherever the file is."""

    def likeness(place: _Place) -> tuple[bool, bool]:
        return place[0].success == wanted.success, place[0].split == wanted.split

    best = max(map(likeness, places), default=None)
    return list({place[1] for place in places if likeness(place) == best})


def fitted(steps: Sequence[Annotated | None], frame_count: int, counts: Counter[str]) -> list[Step]:
    """In order, apart and within the episode. Shared frames go to the step that starts later."""
    kept = []
    for step in steps:
        if step is None:
            counts["unreadable"] += 1
        elif step.last < step.first:
            counts["backwards"] += 1
        elif step.first >= frame_count:
            counts["outside"] += 1
        else:
            kept.append(step)
    kept.sort(key=lambda step: (step.first, -step.last))
    # Their places stand for a status, so that neighbours with one text stay two steps.
    spans = painted(
        [Span(s.first, min(s.last + 1, frame_count), place) for place, s in enumerate(kept)]
    )
    whole = sum(span[:2] == (kept[span.status].first, kept[span.status].last + 1) for span in spans)
    counts.update(taken=whole, shortened=len(kept) - whole)
    return [Step(start, stop, kept[place].text) for start, stop, place, _ in spans]
