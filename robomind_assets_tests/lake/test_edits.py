from itertools import pairwise

from hypothesis import given
from hypothesis import strategies as st

from robomind_assets.lake.edits import Span, painted

spans = st.builds(
    lambda start, length, status, reason: Span(start, start + length, status, reason),
    *(st.integers(0, 20), st.integers(1, 9), st.integers(0, 2), st.sampled_from([None, "why"])),
)


def by_frame(many):
    return {frame: span[2:] for span in many for frame in range(span.start, span.stop)}


@given(st.lists(spans, max_size=8))
def test_later_spans_win_and_like_neighbours_merge(many):
    result = painted(many)
    assert by_frame(result) == by_frame(many)
    for before, after in pairwise(result):
        assert before.stop < after.start or (before.stop == after.start and before[2:] != after[2:])
