"""A diagnosis as one HTML page that needs nothing else."""

from collections.abc import Iterable, Sequence
from html import escape

import numpy as np

from robomind_assets.analysis.diagnostics import SUGGESTION_SCORE, Diagnosis, Finding, arm_joints
from robomind_assets.analysis.metrics import BINS, METRICS, Coverage
from robomind_assets.contract.vectors import Array

_WORST = 20
_TRACE_POINTS = 1200
_STYLE = """
body { font: 15px/1.45 system-ui, sans-serif; color: #1e2228; max-width: 1120px; margin: 2em auto;
  padding: 0 1em }
h2 { margin-top: 1.8em } p, figcaption small, td small { color: #5b6470 }
table { border-collapse: collapse; width: 100%; font-variant-numeric: tabular-nums }
th, td { text-align: left; padding: .3em .7em; border-bottom: 1px solid #dee1e6;
  overflow-wrap: anywhere }
th { white-space: nowrap }
.figures { display: grid; grid-template-columns: repeat(auto-fill, minmax(250px, 1fr)); gap: 1.5em }
figure { margin: 0 } svg { display: block }
.axis { display: flex; justify-content: space-between; width: 240px; font-size: 12px }
.outlier { color: #c0392b; font-weight: 600; white-space: nowrap }
rect { fill: #1f6ac4 } polyline { fill: none; stroke-width: 1.2 }
"""


def render_report(diagnosis: Diagnosis) -> str:
    batch, summary = diagnosis.batch, diagnosis.summary()
    title = escape(
        batch.source + (f" at {batch.tag}" if batch.tag else ", unpublished" * batch.is_warehouse)
    )
    joints = arm_joints(batch)
    worst = _table(
        ("Episode", "Score", "Why", "Joint speed over time: action (blue), state (orange)"),
        (_finding_cells(finding, joints) for finding in diagnosis.findings[:_WORST]),
    )
    figures = "".join(
        _distribution(metric.title, values)
        for name, metric in METRICS.items()
        if len(values := diagnosis.values(name))
    )
    no_clock = "" if "jitter" in summary["metrics"] else "<p>There is no real clock to judge.</p>"
    return f"""<!doctype html>
<html lang="en"><meta charset="utf-8"><meta name="viewport" content="width=device-width">
<title>Diagnostics: {title}</title><style>{_STYLE}</style>
<h1>Diagnostics</h1>
<p>{title}<br>{summary["episodes"]:,} episodes, {summary["frames"]:,} frames,
{summary["outliers"]:,} outliers</p>
<h2>Most unusual episodes</h2>
<p>The score is the distance of an episode's worst metric from its task's median, in robust
standard deviations. From {SUGGESTION_SCORE} on, it is worth a look.</p>{worst}
<h2>Timing and smoothness, by episode</h2>{no_clock}<div class="figures">{figures}</div>
{_coverage(diagnosis.coverage, batch.state_names) if diagnosis.coverage else ""}
</html>"""


def _table(header: Sequence[str], rows: Iterable[Sequence[str]]) -> str:
    """Cells are HTML."""
    head = "".join(f"<th>{name}</th>" for name in header)
    body = "".join(f"<tr>{''.join(f'<td>{cell}</td>' for cell in row)}</tr>" for row in rows)
    return f"<table><tr>{head}</tr>{body}</table>"


def _finding_cells(finding: Finding, joints: Array) -> tuple[str, ...]:
    episode = finding.episode
    signals = {"#1f6ac4": episode.actions}
    if (
        state := episode.observations.get("state")
    ) is not None and state.shape == episode.actions.shape:
        signals = {"#e67e22": state, **signals}
    style = ' class="outlier"' if finding.score >= SUGGESTION_SCORE else ""
    return (
        f"{escape(episode.key)}<br><small>{escape(episode.task or '')}</small>",
        f"<span{style}>{finding.score:.1f}</span>",
        escape(finding.reason),
        _traces({colour: _speed(values[:, joints]) for colour, values in signals.items()}),
    )


def _speed(path: Array) -> Array:
    with np.errstate(invalid="ignore", over="ignore"):
        speed = np.nan_to_num(np.linalg.norm(np.diff(path, axis=0), axis=1), posinf=0)
    # The largest of each stretch, so that thinning cannot hide a spike.
    stride = max(1, len(speed) // _TRACE_POINTS)
    return np.maximum.reduceat(speed, np.arange(0, len(speed), stride)) if len(speed) else speed


def _traces(speeds: dict[str, Array], width: int = 380, height: int = 44) -> str:
    top = max(speed.max(initial=0) for speed in speeds.values()) or 1
    lines = ""
    for colour, speed in speeds.items():
        xs, ys = np.linspace(0, width, len(speed)), height - 1 - speed / top * (height - 2)
        points = " ".join(f"{x:.1f},{y:.1f}" for x, y in zip(xs, ys, strict=True))
        lines += f'<polyline stroke="{colour}" points="{points}"/>'
    return f'<svg width="{width}" height="{height}">{lines}</svg>'


def _bars(counts: Array, height: int, width: int = 240) -> str:
    step = width / len(counts)
    # At least a sliver for any count, since the rare ones are what is being looked for.
    heights = np.where(counts > 0, np.maximum(counts / (counts.max() or 1) * height, 1.5), 0)
    bars = "".join(
        f'<rect x="{at * step:.1f}" y="{height - h:.1f}" width="{step - 1:.1f}" height="{h:.1f}"/>'
        for at, h in enumerate(heights)
    )
    return f'<svg width="{width}" height="{height}">{bars}</svg>'


def _distribution(title: str, values: Array) -> str:
    low, high = values.min(), values.max()
    counts, _ = np.histogram(values, BINS, (low, high if high - low > 1e-9 else low + 1))
    return (
        f"<figure><figcaption>{title}<br><small>median {np.median(values):.4g}</small></figcaption>"
        f'{_bars(counts, 70)}<div class="axis"><span>{low:.4g}</span><span>{high:.4g}</span></div>'
        "</figure>"
    )


def _coverage(coverage: Coverage, names: Sequence[str]) -> str:
    shares = ", ".join(f"{share:.0%}" for share in coverage.principal_shares[:5])
    rows = (
        (escape(name), f"{low:.3f}", f"{high:.3f}", f"{entropy:.2f}", _bars(counts, 22))
        for name, low, high, counts, entropy in zip(names, *coverage[:4], strict=True)
    )
    return f"<h2>State coverage</h2><p>Variance by principal component: {shares}.</p>" + _table(
        ("Joint", "Min", "Max", "Entropy", "Frames from min to max"), rows
    )
