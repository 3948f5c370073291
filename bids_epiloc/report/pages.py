"""Rendering a page: one file, with everything inside it."""

import gzip
from collections.abc import Mapping
from functools import cache
from pathlib import Path

import jinja2
from markupsafe import Markup

from bids_epiloc import RESEARCH_NOTICE, __version__
from bids_epiloc.derivatives.staging import replacing

HERE = Path(__file__).parent


def _asset(name: str) -> Markup:
    content = (HERE / "static" / name).read_bytes()
    return Markup((gzip.decompress(content) if name.endswith(".gz") else content).decode())


def _percent(value: float | None) -> str:
    return "n/a" if value is None or value != value else f"{value:.0%}"


def _fixed(value: float | None, digits: int = 2) -> str:
    return "n/a" if value is None or value != value else f"{value:.{digits}f}"


def _interval(bounds: list[float] | None) -> str:
    return "n/a" if bounds is None else f"{bounds[0]:.0%} to {bounds[1]:.0%}"


def _p_value(p: float | None) -> str:
    if p is None:
        return "n/a"
    return "< 0.001" if p < 0.001 else f"{p:.3f}"


@cache
def _environment() -> jinja2.Environment:
    loader = jinja2.FileSystemLoader(HERE / "templates")
    environment = jinja2.Environment(loader=loader, autoescape=True, trim_blocks=True, lstrip_blocks=True)
    environment.filters |= {"percent": _percent, "fixed": _fixed, "interval": _interval, "p_value": _p_value}
    environment.globals |= {"asset": _asset, "notice": RESEARCH_NOTICE, "version": __version__}
    return environment


def render(template: str, content: Mapping[str, object]) -> str:
    return _environment().get_template(template).render(content)


def write_page(path: Path, template: str, content: Mapping[str, object]) -> None:
    html = render(template, content)
    with replacing(path) as temporary:
        temporary.write_text(html, encoding="utf-8")
