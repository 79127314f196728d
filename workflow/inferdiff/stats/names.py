"""Which outputs a rule of the config is for. The worker uses this too."""

import re
from fnmatch import fnmatchcase


def matches(name: str, pattern: str, is_nested: bool) -> bool:
    """In a function's nest, a rule for `hits` covers `hits[0].score`, and brackets are an index."""
    if not is_nested:
        return fnmatchcase(name, pattern)
    patterns = {pattern, pattern.replace("[", "[[]")}
    wholes = [name, *(name[: part.start()] for part in re.finditer(r"\.[A-Za-z_]|\[", name))]
    return any(fnmatchcase(whole, one) for whole in wholes for one in patterns)
