"""The templates of the pages. Whatever they are given stays text."""

import base64
import io
import re

import jinja2
from markupsafe import Markup
lazy from PIL import Image

from filable.axes import MEANINGS
from filable.report import words
from filable.report.tables import shown


def templates() -> jinja2.Environment:
    environment = jinja2.Environment(
        loader=jinja2.PackageLoader(__package__, "templates"),
        autoescape=True,
        undefined=jinja2.StrictUndefined,
        trim_blocks=True,
        lstrip_blocks=True,
    )
    environment.filters |= {
        "shown": shown,
        "percent": words.percent,
        "inline": _inline,
        "css_text": lambda text: Markup(re.sub(r"[^A-Za-z0-9]", lambda found: f"\\{ord(found[0]):x} ", text)),
    }
    environment.globals["axis_meanings"] = MEANINGS
    return environment


def in_256_colours(png: bytes, kind: str = "png") -> bytes:
    """At under a third of the size, and as WebP at a quarter less again."""
    Image.open(io.BytesIO(png)).convert("RGB").quantize(method=Image.Quantize.FASTOCTREE).save(
        file := io.BytesIO(), kind, lossless=True
    )
    return file.getvalue()


def _inline(png: bytes) -> str:
    return f"data:image/webp;base64,{base64.b64encode(in_256_colours(png, 'webp')).decode()}"
