"""An episode as one picture."""

from collections.abc import Iterable, Iterator
from itertools import islice
from pathlib import Path

from PIL import Image

from robomind_assets.analysis.episode import LoadedEpisode
from robomind_assets.analysis.preview import captions
from robomind_assets.analysis.preview.excerpt import Excerpt
from robomind_assets.analysis.preview.layout import in_a_row, save, stacked
from robomind_assets.analysis.preview.lettering import line
from robomind_assets.analysis.preview.style import FAINT, GAP, MARGIN
from robomind_assets.analysis.preview.tiles import MOMENTS, THUMBNAIL, spread, thumbnails
from robomind_assets.analysis.preview.traces import draw_traces

_NAMES = 124
_WIDTH = _NAMES + MOMENTS * (THUMBNAIL[0] + GAP)
_PLOT_HEIGHT, _MOST_LINES = 64, 20


def write_picture(episode: LoadedEpisode, path: Path, frames: slice | None = None) -> None:
    """The cameras over time, the joints, and the lists of steps and labels."""
    excerpt = Excerpt(episode, frames)
    labels = [label for label in excerpt.labels if label.status or label.reason]
    step_lines = (captions.step_line(*step, _WIDTH) for step in excerpt.steps.items())
    label_lines = (captions.label_line(label, _WIDTH) for label in labels)
    parts = [
        captions.heading(excerpt, _WIDTH),
        *_cameras(excerpt),
        draw_traces(excerpt, _WIDTH, _PLOT_HEIGHT).image,
        *_first_few(step_lines, len(excerpt.steps)),
        *_first_few(label_lines, len(labels)),
    ]
    save(stacked(parts, 2 * GAP, MARGIN), path)


def _cameras(excerpt: Excerpt) -> Iterator[Image.Image]:
    episode = excerpt.episode
    assert episode.frame_quality is not None
    if moments := [excerpt.positions[at] for at in spread(len(excerpt.positions))]:
        numbers = captions.frame_numbers(episode.frame_indices, episode.frame_quality, moments)
        rows = [in_a_row([line("", _NAMES, 12), numbers])]
        for footage in (*episode.images.values(), *episode.depths.values()):
            name = line(captions.camera_name(footage.camera), _NAMES, 12)
            rows.append(in_a_row([name, *thumbnails(footage, moments)]))
        yield stacked(rows, GAP)


def _first_few(lines: Iterable[Image.Image], count: int) -> Iterator[Image.Image]:
    shown = list(islice(lines, _MOST_LINES))
    if count > len(shown):
        rest = f"and {count - len(shown):,} more, which --frames can show"
        shown.append(line(rest, _WIDTH, colour=FAINT))
    if shown:
        yield stacked(shown)
