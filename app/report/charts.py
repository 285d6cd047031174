"""Matplotlib figures as inline SVG. The page gives them their legends, type and text colour."""

import io
import textwrap
import warnings
from collections.abc import Iterator, Mapping, Sequence
from contextlib import contextmanager
from dataclasses import dataclass, field
from typing import Any
from xml.etree import ElementTree

import matplotlib.style
from markupsafe import Markup
from matplotlib.axes import Axes
from matplotlib.axis import Axis
from matplotlib.figure import Figure
from matplotlib.ticker import MaxNLocator

# Okabe and Ito's hues, which colour-blind readers can tell apart, on a light page or a dark one.
COLOURS = ("#2f7fc1", "#e69f00", "#009e73", "#cc79a7", "#56b4e9", "#d55e00")
GREY = "#98a1ad"
_STYLE: dict[Any, Any] = {
    "svg.fonttype": "none",
    "svg.hashsalt": "corrigo",
    # Labels hold users' text, in which dollar signs are not Matplotlib's to read.
    "text.parse_math": False,
    "font.size": 10,
    "axes.edgecolor": GREY,
    "axes.spines.top": False,
    "axes.spines.right": False,
    "axes.spines.left": False,
    "axes.axisbelow": True,
    "axes.grid": True,
    "axes.grid.axis": "y",
    "grid.color": GREY,
    "grid.alpha": 0.25,
    "xtick.major.size": 0,
    "ytick.major.size": 0,
    "xtick.major.pad": 6,
    "lines.linewidth": 2,
    "lines.markersize": 5,
}


@dataclass
class Chart:
    title: str
    legend: dict[str, str] = field(default_factory=dict)
    """Each series' colour, by its name."""
    tips: dict[str, Sequence[str]] = field(default_factory=dict)
    """For a line with this `gid`, what each of its markers says when it is pointed at."""
    svg: Markup = field(default_factory=Markup)

    def colour(self, series: str) -> str:
        """The series' colour, which is also entered in the legend."""
        return self.legend.setdefault(series, COLOURS[len(self.legend) % len(COLOURS)])


@contextmanager
def drawing(chart: Chart, height: float = 2.9, width: float = 5.2) -> Iterator[Axes]:
    """Axes that become `chart.svg` when the block ends. A user's own matplotlibrc has no say."""
    with matplotlib.style.context(["default", _STYLE]), warnings.catch_warnings():
        # The browser draws the text, with fonts of its own.
        warnings.filterwarnings("ignore", "Glyph .* missing from")
        figure = Figure(figsize=(width, height), layout="constrained")
        yield figure.add_subplot()
        file = io.StringIO()
        figure.savefig(file, format="svg", transparent=True)
    chart.svg = _inline(file.getvalue(), chart.title, chart.tips)


def label(text: str, width: int = 24) -> str:
    """Any text as one short line that XML can hold."""
    line = " ".join("".join(c if c.isprintable() else " " for c in text[: 4 * width]).split())
    return line if len(line) <= width else textwrap.wrap(line, width - 1)[0] + "…"


def in_percent(axis: Axis) -> None:
    axis.set_major_locator(MaxNLocator(5, steps=[1, 2, 5, 10]))
    axis.set_major_formatter(lambda share, _: f"{round(100 * share, 3) + 0:g}%")


def rate_axis(axes: Axes, top: float = 1) -> None:
    axes.set_ylim(0, top)
    in_percent(axes.yaxis)


def _inline(document: str, title: str, tips: Mapping[str, Sequence[str]]) -> Markup:
    root = ElementTree.fromstring(document)
    for element in root.iter():
        element.tag = element.tag.rpartition("}")[2]
        element.attrib = {key.rpartition("}")[2]: value for key, value in element.attrib.items()}
    for parent in list(root.iter()):
        # The style sheet would apply to the whole page, and the metadata holds a date.
        parent[:] = [child for child in parent if child.tag not in ("style", "metadata")]
        if parent.tag == "g" and (texts := tips.get(parent.attrib.pop("id", ""))):
            for marker, text in zip(list(parent.iter("use")), texts, strict=True):
                ElementTree.SubElement(marker, "title").text = text
    root.attrib = {"viewBox": root.attrib["viewBox"], "role": "img", "aria-label": title}
    return Markup(ElementTree.tostring(root, encoding="unicode"))
