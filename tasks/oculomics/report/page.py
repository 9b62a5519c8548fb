"""A report as data, and its rendering as one HTML file that needs no network."""

from collections.abc import Sequence
from dataclasses import dataclass, field
from pathlib import Path

from jinja2 import Environment, FileSystemLoader, StrictUndefined

from oculomics.cohort.small_counts import BASE, MIN_PEOPLE

NOTICE = (
    f"Counts of people are rounded to the nearest {BASE}, so they may not add up. Counts under "
    f"{MIN_PEOPLE} are withheld, with any figure that rests on so few cases or controls. Shares "
    "are of rounded counts, so they are rough in small groups. Exact figures stay in Postgres."
)
SCREENED = b'<meta name="disclosure-rules" content="1">'


@dataclass(frozen=True)
class Figure:
    """A chart, as a data URL."""

    source: str
    caption: str
    wide: bool = False


@dataclass(frozen=True)
class Link:
    """A cell that leads to a section of the same page."""

    text: str
    anchor: str


@dataclass(frozen=True)
class Grid:
    """A table of text. The first `labels` columns are words, and the rest are figures."""

    caption: str
    header: list[str]
    rows: Sequence[Sequence[str | Link]]
    labels: int = 1
    folded: bool = False


@dataclass(frozen=True)
class Section:
    """A heading, a few sentences, and what they introduce."""

    title: str
    text: str
    figures: list[Figure] = field(default_factory=list)
    grids: list[Grid] = field(default_factory=list)
    anchor: str = ""
    """Makes it a part of the section before, which readers reach by a `Link`."""


@dataclass(frozen=True)
class Page:
    """Every report opens with what was found and what to be wary of."""

    title: str
    findings: list[str]
    warnings: list[str]
    sections: list[Section]
    notice: str = ""
    """`NOTICE`, if it was drawn from screened tables alone. Only then can it be exported."""


def is_screened(html: bytes) -> bool:
    """Whether a rendered page had the notice. Users' text is escaped, so it cannot pass as this."""
    return SCREENED in html


def render_template(name: str, **values: object) -> str:
    """Fill in a template beside this module. Text is escaped, since labels come from users."""
    environment = Environment(
        loader=FileSystemLoader(Path(__file__).parent),
        autoescape=True,
        undefined=StrictUndefined,
        trim_blocks=True,
        lstrip_blocks=True,
    )
    return environment.get_template(name).render(**values)
