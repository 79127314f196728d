"""Keeps users' text plain in Markdown."""

import re

_SPECIAL = re.compile(r"(?<= )`[\w .:{}\[\],=-]+`(?=[ .,]|$)|[\\`*<>&~$]|\](?=[(\[:])|(?<![^\W_])_|_(?![^\W_])")
_CONTROL = re.compile(r"[\x00-\x1f\x7f-\x9f\u2028\u2029]")


def _escape(match: re.Match[str]) -> str:
    """A plain word in backticks, as our messages have them, stays code."""
    return match[0] if len(match[0]) > 1 else {"<": "&lt;", ">": "&gt;"}.get(match[0], "\\" + match[0])


def text(value: str) -> str:
    escaped = _SPECIAL.sub(_escape, value)
    return _CONTROL.sub(
        " ", re.sub(r"^([#+-]|\d+(?=[.)] ))", lambda match: f"&#{ord(match[0][0])};{match[0][1:]}", escaped)
    )


def code(value: str) -> str:
    fence = "`" * (max(map(len, re.findall("`+", value)), default=0) + 1)
    return (
        f"{fence}{_CONTROL.sub(' ', value)}{fence}"
        if len(fence) == 1
        else f"{fence} {_CONTROL.sub(' ', value)} {fence}"
    )
