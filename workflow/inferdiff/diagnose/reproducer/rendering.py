"""The templates of a reproducer: those that all frameworks share, and those in each framework's folder."""

import re
from pathlib import Path

import jinja2

from inferdiff import escaping, locations
from inferdiff.errors import UserError
from inferdiff.worker.adapter import as_flag


def _block(text: str) -> str:
    """An indented block of Markdown, in which any text stays text."""
    return "\n".join(f"    {line}" for line in text.splitlines())


_TEMPLATES = jinja2.Environment(
    loader=jinja2.FileSystemLoader([Path(__file__).parent / "templates", locations.PACKAGE / "frameworks"]),
    undefined=jinja2.StrictUndefined,
    trim_blocks=True,
    lstrip_blocks=True,
    keep_trailing_newline=True,
)
_TEMPLATES.filters |= {
    "python": ascii,
    "identifier": lambda text: re.sub(r"\W", "_", text, flags=re.ASCII),
    "flag": as_flag,
    "text": escaping.text,
    "cell": lambda text: escaping.text(text).replace("|", "\\|"),
    "block": _block,
}


def render(template: str, /, **values: object) -> str:
    try:
        return _TEMPLATES.get_template(template).render(values)
    except jinja2.TemplateNotFound as error:
        raise UserError(f"frameworks/{error.name}: is missing, so this framework has no reproducers yet.") from None
