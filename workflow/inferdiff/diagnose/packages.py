"""Finds the fewest packages that have to go back to their old releases for a regression to go away."""

from collections.abc import Callable, Sequence

from inferdiff.envs import requirements
from inferdiff.envs.installed import InstallRecord
from inferdiff.envs.lock import read_recipe, recipe_path

Cures = Callable[[Sequence[str]], bool]  # whether the regression is gone with these packages put back


def pins(before: InstallRecord, after: InstallRecord) -> dict[str, str]:
    """By name, what puts back each package that has changed or gone. Conda's libraries follow those that need them."""
    assert before.lock is not None
    assert after.lock is not None
    old, new = before.lock.packages, after.lock.packages
    found = {one.name: f"{one.name}=={one.version}" for one in before.lock.wheels if one.sha256 and not one.file}
    for record in (record for record in (before, after) if record.request.kind == "file"):
        named = (
            requirements.name_of(line.rpartition("::")[2]) for line in read_recipe(recipe_path(record.request)).conda
        )
        found |= {name: f"{name}={old[name]}" for name in named if name in old and name not in found}
    found = {name: pin for name, pin in found.items() if old[name] != new.get(name) and name != "python"}
    python = [packages.get("python", "").rpartition(".")[0] for packages in (old, new)]
    return found | ({"python": f"python={python[0]}"} if python[0] != python[1] else {})


def _fewest(kept: list[str], open_: list[str], cures: Cures) -> list[str]:
    """QuickXplain (Junker, 2004). `kept` and `open_` together cure it, and `kept` alone does not."""
    if len(open_) == 1:
        return open_
    first, second = open_[: len(open_) // 2], open_[len(open_) // 2 :]
    later = [] if cures(kept + first) else _fewest(kept + first, second, cures)
    return ([] if later and cures(kept + later) else _fewest(kept + later, first, cures)) + later


def to_blame(names: list[str], likeliest: list[str], cures: Cures) -> list[str]:
    """Empty where the regression stays with all of them put back."""
    for name in (name for name in likeliest if name in names):
        if cures([name]):
            return [name]
    return _fewest([], names, cures) if names and cures(names) else []
