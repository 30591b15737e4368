"""`robomind preview` of a video, beside the time that the video plays."""

from collections.abc import Iterator

import av

from benchmarks import corpora
from benchmarks.measure import BIN, Places, Target, run, scratch, show
from robomind_assets.lake.version import open_version

FRAMES = 640


def targets(places: Places) -> Iterator[Target]:
    if places.footage:
        source = corpora.filmed(places.work, places.footage)
    else:
        source = corpora.tree_of(places.work, corpora.LARGE_THIRD)
    with scratch(places.work) as folder:
        warehouse, output = {"ROBOMIND_WAREHOUSE": folder / "warehouse"}, folder / "preview.mp4"
        run((BIN / "robomind", "ingest", "--executor", "local", "--input", source), warehouse)
        longest = max(open_version(folder / "warehouse").episodes, key=lambda e: e.frame_count)
        preview = BIN / "robomind", "preview", longest.source_episode_key, "--output", output
        cost = min(
            run((*preview, "--frames", f"0:{FRAMES}"), warehouse) for _ in range(places.repeats)
        )
        with av.open(output) as video:
            frames, playing = video.streams.video[0].frames, video.duration / av.time_base
        figures = {"to make, s": cost.seconds, "to play, s": playing, "peak MB": cost.peak_mb}
    show(f"Preview of {source.name}", {f"{frames} frames": figures})
    name = f"{frames}-frame preview, against its playing time"
    yield Target(name, 100 * cost.seconds / playing, 100, "%", True)
