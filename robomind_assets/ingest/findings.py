"""Working out an episode's found facts, at first and again."""

from collections.abc import Sequence
from dataclasses import replace

from robomind_assets.contract.paths import UNASSIGNED, as_text, as_uri, merge_facts
from robomind_assets.ingest.tasks import Inspection
from robomind_assets.lake.edits import Found
from robomind_assets.source.files import SourceFile
from robomind_assets.source.instructions import Instructions

NOTHING_FOUND = Found("", "", None, UNASSIGNED, None, None, None, (), {}, {}, None, None, ())


def with_content(found: Found, inspection: Inspection) -> Found:
    return replace(
        found,
        own_instruction=inspection.instruction,
        still_arms=inspection.still_arms,
        shapes=inspection.shapes,
        array_shapes=inspection.array_shapes,
        flags=inspection.flags,
        lacks=inspection.lacks,
        color_orders=inspection.color_orders,
    )


def with_paths(found: Found, files: Sequence[SourceFile]) -> Found:
    """`files` are its source and then its copies."""
    _, task, split, success = merge_facts([file.facts for file in files])
    # A path with neither split nor outcome is outside RoboMIND's layout, and so no news.
    is_bare = (split, success) == (UNASSIGNED, None) and (found.split, found.success) != (
        split,
        success,
    )
    if found.uri and (
        is_bare or (task, split, success) == (found.task, found.split, found.success)
    ):
        return found
    return replace(
        found,
        source_key=as_text(files[0].source_key),
        uri=as_uri(files[0].path),
        task=task,
        split=split,
        success=success,
        sheet_instruction=found.sheet_instruction if task == found.task else None,
    )


def with_sheet(found: Found, instructions: Instructions | None) -> Found:
    """A run without a sheet, or a sheet without the task, takes nothing away."""
    text = instructions.for_task(found.task) if instructions and found.task else None
    return (
        replace(found, sheet_instruction=text)
        if text not in (None, found.sheet_instruction)
        else found
    )
