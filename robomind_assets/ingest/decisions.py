"""Deciding what each file is to the warehouse. It is a pure function, and opens nothing."""

from collections.abc import Mapping, Sequence
from dataclasses import dataclass
from typing import NamedTuple

from robomind_assets.contract.paths import PathFacts


class Content(NamedTuple):
    """Digests. That of the images is None where no other recording has these arrays."""

    vectors: str
    images: str | None


@dataclass(frozen=True)
class Sighting:
    """A file that could be read."""

    content: Content
    facts: PathFacts
    own: int | None = None
    """The episode that was taken from this file before."""


@dataclass(frozen=True)
class Held:
    """An episode that the warehouse has."""

    content: Content
    is_source_gone: bool = False
    is_named: bool = False
    """For replacement."""
    is_lacking: bool = False
    """Deleted or damaged, so that replacing it with the same content does some good."""


@dataclass(frozen=True)
class Source:
    """The file is this episode's source, touched or moved as it may be."""

    episode: int


@dataclass(frozen=True)
class Admit:
    """The file becomes an episode. Once that is stored, these go."""

    replaces: tuple[int, ...] = ()


@dataclass(frozen=True)
class CopyOfHeld:
    episode: int


@dataclass(frozen=True)
class CopyOfNew:
    sighting: int


@dataclass(frozen=True)
class Changed:
    """It no longer holds this episode, which is kept since no one asked to replace it."""

    episode: int


Outcome = Source | Admit | CopyOfHeld | CopyOfNew | Changed


class Decisions(NamedTuple):
    outcomes: list[Outcome]
    retired: list[int]
    """Episodes whose replacement the warehouse already has, as another episode."""


def decide(sightings: Sequence[Sighting], held: Mapping[int, Held]) -> Decisions:
    """An outcome for each sighting. They come in path order, which settles ties."""
    outcomes: dict[int, Outcome] = {}
    leaving = {index for index, one in held.items() if one.is_named and one.is_lacking}
    for at, (content, own) in enumerate((s.content, s.own) for s in sightings):
        if own is None or own in leaving:
            continue
        if content == held[own].content:
            outcomes[at] = Source(own)
        elif held[own].is_named:
            leaving.add(own)
        else:
            outcomes[at] = Changed(own)

    staying = {one.content: i for i, one in sorted(held.items()) if i not in leaving}
    has_source = {outcome.episode for outcome in outcomes.values() if isinstance(outcome, Source)}
    copies: dict[Content, list[int]] = {}
    for at, sighting in enumerate(sightings):
        if at not in outcomes:
            copies.setdefault(sighting.content, []).append(at)

    retired = []
    for content, places in copies.items():
        # A file that is to replace its episode comes first, then the path that says most.
        first, *rest = sorted(
            places, key=lambda at: (sightings[at].own is None, sightings[at].facts.rank)
        )
        owners = [own for at in (first, *rest) if (own := sightings[at].own) is not None]
        if (twin := staying.get(content)) is None:
            replaced = [*owners, *(i for i in sorted(leaving) if held[i].content == content)]
            outcomes[first] = Admit(tuple(dict.fromkeys(replaced)))
            outcomes |= dict.fromkeys(rest, CopyOfNew(first))
        else:
            outcomes |= dict.fromkeys(places, CopyOfHeld(twin))
            if held[twin].is_source_gone and twin not in has_source:
                outcomes[first] = Source(twin)
            retired += owners
    # One whose content lives on in another file goes when that is stored, and hands its edits on.
    succeeded = {index for o in outcomes.values() if isinstance(o, Admit) for index in o.replaces}
    return Decisions(
        [outcomes[at] for at in range(len(sightings))], [i for i in retired if i not in succeeded]
    )
