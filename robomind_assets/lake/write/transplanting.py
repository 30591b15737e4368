"""The ledger's entry for episodes that are copied from a version of another warehouse."""

from collections.abc import Iterable

from robomind_assets.contract.tables import Quality
from robomind_assets.contract.vectors import Array
from robomind_assets.lake import edits
from robomind_assets.lake.edits import Edits, Span
from robomind_assets.lake.episodes import Episode
from robomind_assets.lake.write.adoption import with_steps_of
from robomind_assets.lake.write.ledger import Ledger
from robomind_assets.lake.write.records import Entry, EpisodeRecord


def transplanted(theirs: Ledger, moved: Iterable[tuple[EpisodeRecord, Episode, Array]]) -> Entry:
    """Each has its new record, its row in the version, and its frames' statuses there.

    The version may be older than the ledger, so its rows decide what counts as edited.
    """
    records, found, broken, edited, shown, flags = [], {}, {}, {}, {}, {}
    unproven = {}
    for record, episode, statuses in moved:
        old, index = theirs.episodes[episode.episode_index], record.index
        records.append(record)
        if theirs.unproven.get(old.index):
            unproven[index] = True
        found[index] = with_steps_of(episode, theirs.found[old.index])
        unedited = edits.episode_values(
            theirs.group.robot, found[index], Edits(), theirs.usual_shapes
        )
        shown[index] = {name: episode.value(name) for name in unedited}
        flags[index] = [Span(*run) for run in edits.runs(statuses) if run[2]]
        broken[index] = [
            span
            for span in theirs.broken.get(old.index, ())
            if (statuses[span.start : span.stop] == Quality.INVALID).all()
        ]
        own = theirs.edits_of(old)
        if (
            edits.episode_values(theirs.group.robot, found[index], own, theirs.usual_shapes)
            != shown[index]
        ):
            values = ((name, shown[index][name]) for name in edits.EDITABLE)
            own = Edits({name: value for name, value in values if value != unedited[name]})
        unbroken = [Span(span.start, span.stop, Quality.VALID) for span in broken[index]]
        spans = [*flags[index], *unbroken, *episode.frame_labels]
        edited[index] = Edits(own.values, own.task_values).with_frames(spans)
    return Entry(
        records,
        unproven=unproven,
        found=found,
        broken={index: spans for index, spans in broken.items() if spans},
        edits={index: own for index, own in edited.items() if own != Edits(frames=[])},
        shown=shown,
        shown_flags={index: spans for index, spans in flags.items() if spans},
    )
