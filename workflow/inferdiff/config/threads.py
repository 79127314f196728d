"""Turns a list of thread counts into one model for each count."""

from typing import Any

from inferdiff.errors import UserError
from inferdiff.records.names import with_threads


def _counts(given: int | list[int]) -> list[int]:
    return list(dict.fromkeys(given)) if isinstance(given, list) else [given]


def expand(merged: dict[str, Any], origin: str) -> None:
    """The first count keeps the model's name. The others are its variants, so that all are timed in one job."""
    usual, given, models = merged.get("threads", 1), merged.get("models", {}), {}
    for name, entry in given.items():
        asked = entry.get("threads", usual)
        first, *others = _counts(asked)
        models[name] = entry | ({"threads": first} if isinstance(asked, list) else {})
        for count in others:
            if (own := with_threads(name, count)) in given:
                raise UserError(f"{origin}: models.{own}: `threads` makes a model of this name. Rename yours.")
            models[own] = entry | {"threads": count, "variant_of": entry.get("variant_of") or name}
    merged["models"] = models
    if "threads" in merged:
        merged["threads"] = _counts(usual)[0]
