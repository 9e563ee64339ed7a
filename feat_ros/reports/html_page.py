"""One self-contained HTML page of tables and figures. Every name that reaches it stays text."""

import base64
import io
from dataclasses import dataclass, field

import jinja2
import matplotlib
from matplotlib.axes import Axes
from matplotlib.figure import Figure

matplotlib.rcParams.update(
    {"text.parse_math": False, "axes.spines.top": False, "axes.spines.right": False, "font.size": 9}
)


@dataclass
class Section:
    title: str
    text: str = ""
    figure: bytes = b""  # PNG
    table: list[list[str]] = field(default_factory=list)  # the first row is the header


def panels(rows: int, columns: int, height: float = 2.8) -> tuple[Figure, list[Axes]]:
    figure = Figure(figsize=(max(7.5, min(11, 3.8 * columns)), height * rows), layout="constrained")
    return figure, list(figure.subplots(rows, columns, squeeze=False, sharex=columns == 1).flat)


def png(figure: Figure) -> bytes:
    buffer = io.BytesIO()
    figure.savefig(buffer, format="png", dpi=120, metadata={"Software": None})
    return buffer.getvalue()


def render(title: str, lead: str, sections: list[Section]) -> bytes:
    environment = jinja2.Environment(loader=jinja2.PackageLoader("feat_ros.reports", "."), autoescape=True)
    environment.filters["base64"] = lambda data: base64.b64encode(data).decode()
    return environment.get_template("page.html").render(title=title, lead=lead, sections=sections).encode()
