"""Episodes whose bytes came out of an archive that has not passed its checksum."""

from collections.abc import Mapping
from dataclasses import replace

from robomind_assets.contract.paths import archive_of
from robomind_assets.contract.stamp import Stamp
from robomind_assets.lake.write.ledger import Ledger
from robomind_assets.lake.write.records import Entry, EpisodeRecord
from robomind_assets.source.places import is_gone


def gives_way(ledger: Ledger, record: EpisodeRecord) -> bool:
    """Whether other bytes in its file replace it without anyone asking."""
    is_packed = bool(ledger.unproven.get(record.index) and archive_of(record.path))
    return (is_packed or ledger.found[record.index].is_suspect) and not record.drop


def seeking_a_source(ledger: Ledger) -> list[EpisodeRecord]:
    """Those whose place goes to a file with their task and id, wherever that turns up."""
    records = (ledger.episodes[index] for index, is_so in ledger.unproven.items() if is_so)
    return [
        record
        for record in records
        if record.is_held
        and gives_way(ledger, record)
        and (ledger.found[record.index].is_suspect or is_gone(record.path))
    ]


def disproved(ledger: Ledger) -> list[EpisodeRecord]:
    """Those that other bytes have replaced, which a checksum has since vouched for."""
    proven = (record for record in ledger.held() if ledger.unproven.get(record.index) is False)
    return [
        old
        for new in proven
        for old in (ledger.episodes[index] for index in new.replaces)
        if ledger.unproven.get(old.index)
        and old.images_digest
        and (old.vectors_digest, old.images_digest) != (new.vectors_digest, new.images_digest)
    ]


def suspecting(ledger: Ledger, archive: str) -> Entry:
    records = (record for record in ledger.held() if archive_of(record.path) == archive)
    return _suspecting(ledger, [r.index for r in records if ledger.unproven.get(r.index)], True)


def vouching(ledger: Ledger, members: Mapping[str, Stamp]) -> Entry:
    """For the episodes that these members of a sound archive are the source of, or copies of."""
    files = [(record.path, record.stamp, record.index) for record in ledger.held()]
    copies = ledger.set_aside.values()
    files += [(file.path, file.stamp, file.copy_of) for file in copies if file.copy_of is not None]
    indices = [
        i for path, stamp, i in files if ledger.unproven.get(i) and members.get(path) == stamp
    ]
    return replace(_suspecting(ledger, indices, False), unproven=dict.fromkeys(indices, False))


def _suspecting(ledger: Ledger, indices: list[int], is_suspect: bool) -> Entry:
    changing = (index for index in indices if ledger.found[index].is_suspect != is_suspect)
    return Entry(found={i: replace(ledger.found[i], is_suspect=is_suspect) for i in changing})
