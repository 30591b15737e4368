import pytest

from robomind_assets.contract.paths import PathFacts
from robomind_assets.ingest.decisions import (
    Admit,
    Changed,
    Content,
    CopyOfHeld,
    CopyOfNew,
    Held,
    Sighting,
    Source,
    decide,
)

A, B, C = (Content(name, name) for name in "abc")


def seen(content, own=None, split="train", success=True):
    return Sighting(content, PathFacts("id", "task", split, success), own)


def named(content, **more):
    return Held(content, is_named=True, **more)


CASES = {
    "new": ([seen(A), seen(B)], [], [Admit(), Admit()]),
    "equal arrays alone": ([seen(Content("a", "other"))], [Held(A)], [Admit()]),
    "new copies, in path order": ([seen(A), seen(A)], [], [Admit(), CopyOfNew(0)]),
    "the copy that says more": (
        [seen(A, split="unassigned"), seen(A)],
        [],
        [CopyOfNew(1), Admit()],
    ),
    "train over test": ([seen(A, split="test"), seen(A)], [], [CopyOfNew(1), Admit()]),
    "failure over success": ([seen(A), seen(A, success=False)], [], [CopyOfNew(1), Admit()]),
    "a copy": ([seen(A)], [Held(A)], [CopyOfHeld(0)]),
    "touched": ([seen(A, 0)], [Held(A)], [Source(0)]),
    "moved": ([seen(A), seen(A)], [Held(A, is_source_gone=True)], [Source(0), CopyOfHeld(0)]),
    "moved with its tree": (
        [seen(A), seen(A, 0)],
        [Held(A, is_source_gone=True)],
        [CopyOfHeld(0), Source(0)],
    ),
    "changed": ([seen(B, 0), seen(A)], [Held(A)], [Changed(0), CopyOfHeld(0)]),
    "replaced": ([seen(B, 0)], [named(A)], [Admit((0,))]),
    "nothing to replace": ([seen(A, 0)], [named(A)], [Source(0)]),
    "repaired": ([seen(A), seen(A, 0)], [named(A, is_lacking=True)], [CopyOfNew(1), Admit((0,))]),
    "repaired after a move": ([seen(A)], [named(A, is_lacking=True)], [Admit((0,))]),
    "changed places": (
        [seen(B, 0), seen(A, 1)],
        [named(A), named(B)],
        [Admit((0, 1)), Admit((1, 0))],
    ),
    "replaced by a third's copy": (
        [seen(C, 0), seen(A, 1)],
        [named(A), named(B), Held(C)],
        [CopyOfHeld(2), Admit((1, 0))],
    ),
}


@pytest.mark.parametrize(("sightings", "held", "outcomes"), CASES.values(), ids=CASES)
def test_outcomes(sightings, held, outcomes):
    assert decide(sightings, dict(enumerate(held))) == (outcomes, [])


def test_an_episode_that_is_replaced_by_anothers_copy_goes():
    assert decide([seen(B, 0)], {0: named(A), 1: Held(B)}) == ([CopyOfHeld(1)], [0])
