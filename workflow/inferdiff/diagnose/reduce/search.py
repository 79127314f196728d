"""Binary search where some places give no answer."""

from collections.abc import Callable


def first_bad(good: int, bad: int, is_bad: Callable[[int], bool | None]) -> tuple[int, int]:
    """Narrows the two ends. What is left between them gave no answer."""
    silent: set[int] = set()
    while open_places := [at for at in range(good + 1, bad) if at not in silent]:
        at = min(open_places, key=lambda place: abs(place - (good + bad) / 2))
        answer = is_bad(at)
        if answer is None:
            silent.add(at)
        elif answer:
            bad = at
        else:
            good = at
    return good, bad
