"""The words above and beside the images."""

from collections.abc import Sequence

from PIL import Image

from robomind_assets.analysis.preview import style
from robomind_assets.analysis.preview.excerpt import Excerpt
from robomind_assets.analysis.preview.layout import in_a_row, stacked
from robomind_assets.analysis.preview.lettering import line
from robomind_assets.analysis.preview.tiles import THUMBNAIL
from robomind_assets.contract.robot import Camera
from robomind_assets.contract.vectors import Array
from robomind_assets.errors import counted
from robomind_assets.lake.edits import Span
from robomind_assets.lake.episodes import Step


def heading(excerpt: Excerpt, width: int) -> Image.Image:
    episode, frames = excerpt.episode, excerpt.frames
    length = counted(episode.frame_count, "frame")
    if len(frames) < episode.frame_count:
        length = f"{frames.start}:{frames.stop} of {length}"
    outcome = style.outcome_text(episode.success, episode.failure_reason)
    quality = style.status_text(episode.quality_status, episode.quality_reason)
    facts = style.listing(length, episode.tag or "unpublished", episode.split, outcome)
    return stacked(
        [
            line(episode.key, width, 18, is_bold=True),
            line(style.listing(episode.task or "no task", episode.instruction), width),
            line(facts, width, colour=style.FAINT),
            line(f"episode {quality}", width, shade=style.shade(episode.quality_status)),
        ]
    )


def frame_numbers(numbers: Array, statuses: Array, positions: Sequence[int]) -> Image.Image:
    """To go above a row of thumbnails."""
    captions = []
    for at in positions:
        flag = f" {style.status_text(statuses[at])}" if statuses[at] else ""
        shade = style.shade(statuses[at])
        captions.append(line(f"frame {numbers[at]}{flag}", THUMBNAIL[0], 12, shade=shade))
    return in_a_row(captions)


def camera_name(camera: Camera) -> str:
    return camera.name.replace("_", " ") + " depth" * camera.is_depth


def step_line(number: int, step: Step, width: int, size: int = 14) -> Image.Image:
    text = style.listing(f"step {number}", f"{step.start}:{step.stop}", str(step.text))
    return line(text, width, size, shade=style.STEPS[number % 2])


def label_line(label: Span, width: int, size: int = 14) -> Image.Image:
    text = style.listing(f"{label.start}:{label.stop}", style.status_text(*label[2:]))
    return line(text, width, size, shade=style.shade(label.status))
