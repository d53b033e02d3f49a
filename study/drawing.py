"""Charts as small SVG panels, each of which fits a phone's screen with its text at full size."""

import io
import textwrap
import warnings
from collections.abc import Iterator, Mapping, Sequence
from contextlib import contextmanager
from typing import Any

import matplotlib
import numpy as np
from attrs import frozen
from matplotlib.axes import Axes
from matplotlib.figure import Figure

WIDTH = 3.4
"""In inches, as every size here is."""
LINE = 0.165
"""The height of a line of text."""
_INK = "#010203"
"""Stands for the colour of text until the SVG is written, where it becomes `currentColor`."""
_PALETTE = (
    "#3b82d6",
    "#e8822a",
    "#35a06a",
    "#d9534f",
    "#9a6fd0",
    "#a9785a",
    "#dd74b8",
    "#a8a827",
    "#25aebb",
    "#8a9099",
)
_STYLE: Any = {
    "font.size": 9,
    "font.sans-serif": ["Arial", "Helvetica", "Liberation Sans", "DejaVu Sans"],
    "text.parse_math": False,
    "svg.hashsalt": "sctg",
    "svg.fonttype": "none",
    "axes.spines.top": False,
    "axes.spines.right": False,
    "axes.linewidth": 0.6,
    "legend.frameon": False,
    **dict.fromkeys(("text.color", "axes.edgecolor", "axes.labelcolor", "xtick.color", "ytick.color"), _INK),
}
_ACROSS = 3
_SIDES = ((8, 6), (-8, 6), (8, -6), (-8, -6), (10, 0), (-10, 0), (0, 10), (0, -10))
"""Where a name can stand beside its point, in points."""
_ROOM_ENOUGH = 9.9


@frozen
class Panel:
    title: str
    svg: str
    height: float

    @property
    def themed(self) -> str:
        """For a page that turns dark when the reader's system does."""
        style = "<style>svg{color:#1c2024}@media(prefers-color-scheme:dark){svg{color:#e3e6ea}}</style>"
        return self.svg.replace("</svg>", f"{style}</svg>")


@frozen
class Chart:
    stem: str
    title: str
    caption: str
    panels: list[Panel]

    @property
    def sheet(self) -> str:
        """All the panels as one SVG file."""
        width, height = 72 * WIDTH, 72 * max(panel.height for panel in self.panels)
        across, down = min(_ACROSS, len(self.panels)), -(-len(self.panels) // _ACROSS)
        places = (
            f'<g transform="translate({index % _ACROSS * width:g} {index // _ACROSS * height:g}) scale(0.75)">'
            f"{panel.svg}</g>"  # a panel's size is in points, each 4/3 of a unit
            for index, panel in enumerate(self.panels)
        )
        right, bottom = across * width, down * height
        size = f'width="{right:g}pt" height="{bottom:g}pt" viewBox="0 0 {right:g} {bottom:g}"'
        return f'<svg xmlns="http://www.w3.org/2000/svg" {size}>{"".join(places)}</svg>\n'


def colour(index: int) -> str:
    return _PALETTE[index % len(_PALETTE)]


def wrapped(text: str, width: int = 44, lines: int = 2) -> str:
    return textwrap.fill("".join(filter(str.isprintable, text)), width, max_lines=lines, placeholder="…")


@contextmanager
def styled() -> Iterator[None]:
    with matplotlib.rc_context(_STYLE), warnings.catch_warnings():
        warnings.filterwarnings("ignore", "Glyph")  # the text stays text, and the viewer's fonts draw it
        yield


def new_axes(height: float, left: float = 0.55, below: float = 0.45, above: float = 0.1, title: str = "") -> Axes:
    """Axes of this height, within these margins. A layout engine would take most of the report's time."""
    above += 2 * LINE * bool(title)
    total = height + below + above
    figure = Figure((WIDTH, total))
    if title:
        figure.text(0.01, 1 - (above - 0.06) / total, wrapped(title), weight="bold", va="bottom")
    return figure.add_axes((left / WIDTH, below / total, (WIDTH - left - 0.15) / WIDTH, height / total))


def name_points(axes: Axes, points: Mapping[str, tuple[float, float]]) -> None:
    """Put each name on the side of its point that is furthest from the other points, and from the names so far."""
    axes.autoscale_view()
    places = axes.transData.transform(list(points.values())) * 72 / axes.figure.dpi
    taken = list(places)
    for (name, point), place in zip(points.items(), places, strict=True):
        room = [min(np.linalg.norm(np.array(taken) - (place + side), axis=1).min(), _ROOM_ENOUGH) for side in _SIDES]
        side = _SIDES[np.argmax(room)]
        taken.append(place + side)
        axes.annotate(name, point, side, textcoords="offset points", ha="center", va="center_baseline")


def legend_height(labels: Sequence[str]) -> float:
    return 0.1 + sum(LINE * (wrapped(label).count("\n") + 1) + 0.01 for label in labels)


def add_legend(axes: Axes, handles: Sequence[Any], labels: Sequence[str]) -> None:
    """In the room that `legend_height` measured, at the panel's foot."""
    axes.figure.legend(handles, [wrapped(label) for label in labels], loc="lower left", labelspacing=0.35, borderpad=0)


def finished(axes: Axes, title: str) -> Panel:
    figure, text = axes.get_figure(root=True), io.StringIO()
    assert figure is not None
    figure.savefig(text, format="svg", transparent=True, metadata=dict.fromkeys(("Date", "Creator", "Format", "Type")))
    svg = text.getvalue()
    return Panel(title, svg[svg.index("<svg") :].replace(_INK, "currentColor"), figure.get_figheight())
