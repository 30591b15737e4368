"""A diagnosis as one HTML page that needs nothing else."""

from pathlib import Path

import jinja2
import numpy as np

from robomind_assets.analysis.diagnosis.finding import OUTLIER_SCORE, Finding
from robomind_assets.analysis.diagnosis.metrics import METRICS
from robomind_assets.analysis.diagnosis.plots import Picture, Plotter, plot_coverage
from robomind_assets.analysis.diagnosis.result import Diagnosis
from robomind_assets.errors import counted

_PLOTTED = 40
"""Of each list. The others are in words only, which keeps a long report quick and small."""


def write_report(diagnosis: Diagnosis, path: Path, worst: int = 10) -> None:
    path.write_text(render_report(diagnosis, worst), encoding="utf-8", errors="replace")


def render_report(diagnosis: Diagnosis, worst: int = 10) -> str:
    """With every outlier, and at least the `worst` most unusual episodes."""
    layout, summary = diagnosis.layout, diagnosis.summary(0)
    plotter = Plotter(layout)
    ranked = [f for f in diagnosis.findings[: max(worst, summary["outliers"])] if not f.is_handled]
    pictures = {finding: _plot(plotter, finding) for finding in ranked[: max(worst, _PLOTTED)]}
    shared = [
        (f, plotter.joint(f.example, f.rows, ()) if f.example and at < _PLOTTED else None)
        for at, f in enumerate(diagnosis.shared)
    ]
    histograms = [
        plotter.histogram(METRICS[name].title, values)
        for name in summary["metrics"]
        if not np.allclose(values := diagnosis.values(name), values[0], atol=1e-9)
    ]
    states, coverage = layout.names[layout.action_width :], diagnosis.coverage
    templates = jinja2.Environment(
        loader=jinja2.PackageLoader(__name__.rpartition(".")[0], "."),
        autoescape=True,
        undefined=jinja2.StrictUndefined,
        trim_blocks=True,
        lstrip_blocks=True,
    )
    templates.filters["counted"] = counted
    return templates.get_template("report.html").render(
        batch=diagnosis.batch,
        summary=summary,
        shared=shared,
        ranked=ranked,
        pictures=pictures,
        histograms=histograms,
        states=states,
        coverage=coverage,
        coverage_picture=coverage and plot_coverage(coverage, states),
        metrics=METRICS,
        outlier_score=OUTLIER_SCORE,
    )


def _plot(plotter: Plotter, finding: Finding) -> Picture:
    flaw = finding.flaws[0]
    marked = flaw.frames if finding.is_outlier else ()
    if METRICS[flaw.metric].topic == "clock":
        return plotter.clock(finding.episode, marked)
    return plotter.joint(finding.episode, flaw.place.rows.tolist(), marked)
