"""A picture of the losses so far."""

import numpy as np
from PIL import Image, ImageDraw, ImageFont

_WIDTH, _HEIGHT, _MARGIN = 900, 480, 64
_POINTS = 400
_CURVES = {
    "train": ("train loss (L1 + KL)", "#9aa5b1"),
    "train_l1": ("train L1", "#1f6ac4"),
    "eval_l1": ("eval L1", "#e67e22"),
}


def plot_losses(losses: dict[str, list[tuple[int, float]]]) -> Image.Image:
    """`losses` has each curve's (step, loss) points. The scale is logarithmic."""
    curves = {name: _thinned(points) for name, points in losses.items() if points}
    everything = np.vstack(list(curves.values()))
    steps = max(step for points in losses.values() for step, _ in points)
    low = np.floor(np.log10(everything[:, 1].min()))
    high = max(np.ceil(np.log10(everything[:, 1].max())), low + 1)
    picture = Image.new("RGB", (_WIDTH, _HEIGHT), "white")
    pen = ImageDraw.Draw(picture)
    pen.font = ImageFont.load_default(14)

    def place(step: float, loss: float) -> tuple[float, float]:
        x = np.interp(step, (0, steps), (_MARGIN, _WIDTH - _MARGIN))
        return float(x), float(np.interp(np.log10(loss), (low, high), (_HEIGHT - _MARGIN, _MARGIN)))

    for loss in 10.0 ** np.arange(low, high + 1):
        pen.line([place(0, loss), place(steps, loss)], "#dee1e6")
        pen.text((_MARGIN - 8, place(0, loss)[1]), f"{loss:g}", "black", anchor="rm")
    for step in np.unique(np.linspace(0, steps, 5).round()):
        pen.text((place(step, 1)[0], _HEIGHT - _MARGIN + 8), f"{step:,.0f}", "black", anchor="ma")
    pen.text((_WIDTH / 2, _HEIGHT - 28), "step", "black", anchor="ma")
    for at, (name, points) in enumerate(curves.items()):
        label, colour = _CURVES[name]
        line = [place(*point) for point in points]
        pen.line(line, colour, 2)
        pen.circle(line[-1], 4, colour)
        pen.text((_MARGIN + 200 * at, 24), label, colour)
    return picture


def _thinned(points: list[tuple[int, float]]) -> np.ndarray:
    parts = np.array_split(np.array(points), min(len(points), _POINTS))
    return np.array([part.mean(axis=0) for part in parts]).clip(1e-9)
