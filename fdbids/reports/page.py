"""What all pages share: escaping, embedded pictures, and the shell in templates/base.html."""

import base64
import math
from functools import cache
from pathlib import Path
from typing import Any

import jinja2

from fdbids import __version__
from fdbids.bids.writing import write_text

# Okabe and Ito's colours, which colour-blind readers can tell apart.
BLUE, ORANGE, GREEN, VERMILION = "#0072B2", "#E69F00", "#009E73", "#D55E00"
SKY, PURPLE, GREY = "#56B4E9", "#CC79A7", "#666666"


def data_uri(content: bytes, media_type: str = "image/png") -> str:
    return f"data:{media_type};base64,{base64.b64encode(content).decode()}"


def number(value: float | None, style: str = ".3g") -> str:
    """A number for a reader; the templates have it as the filter ``number``."""
    return "n/a" if value is None or math.isnan(value) else format(value, style)


@cache
def _environment() -> jinja2.Environment:
    environment = jinja2.Environment(
        loader=jinja2.PackageLoader("fdbids.reports"),
        autoescape=True,
        undefined=jinja2.StrictUndefined,
        trim_blocks=True,
        lstrip_blocks=True,
    )
    environment.filters["number"] = number
    return environment


def render(template: str, **content: Any) -> str:
    """A template's text, with all of the content escaped."""
    return _environment().get_template(template).render(version=__version__, **content)


def write_page(path: Path, template: str, **content: Any) -> None:
    """Render a template that extends base.html, which needs ``title``."""
    write_text(path, render(template, **content))
