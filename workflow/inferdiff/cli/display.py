"""Shows a run's progress: a bar in a terminal, and plain lines in a log."""

import re
import sys
import time
from collections.abc import Callable, Iterator
from contextlib import contextmanager
from typing import TYPE_CHECKING

from inferdiff import words

if TYPE_CHECKING:
    from rich.console import RenderableType

_EVENT = re.compile(r"inferdiff ([|+~\-!=@#])(?: (.*))?")  # what jobs write through `inferdiff.errors`
_CONTROL = re.compile(r"[\x00-\x1f\x7f-\x9f]")
_LEAST_FOR_ESTIMATE = 3  # tasks
_TOLD_ONE_BY_ONE = 10  # tasks. A log gets only this many lines on the tasks of a longer stage.


def _clock(seconds: float) -> str:
    return f"{int(seconds) // 60}:{int(seconds) % 60:02}"


def _rounded(seconds: float) -> str:
    return f"{round(seconds / 60)} min" if seconds > 90 else f"{int(seconds // 5 + 1) * 5} s"


class Display:
    """Counts tasks, in stages: the measurements, and then the follow-up tasks that their verdicts call for."""

    def __init__(self, say: Callable[[str], None], plain: bool, clock: Callable[[], float] = time.monotonic) -> None:
        self.say, self.plain, self.clock = say, plain, clock
        self.began = self.stage_began = clock()
        self.stages = self.done = self.total = 0
        self.running: list[str] = []
        self.budgets_s: dict[str, float] = {}  # by title, of the unfinished tasks that stop when they are sure
        self.started: dict[str, float] = {}
        self.warned: set[str] = set()
        self.on_cluster = False
        self.planning = False  # a stage's tasks can be announced in several parts, before the first one starts

    def read(self, line: str) -> None:
        """Takes one line that Snakemake or a job wrote, and passes over all but our own events."""
        line = _CONTROL.sub(" ", line.rstrip())
        if event := _EVENT.fullmatch(line):
            self._handle(event[1], event[2] or "")

    def _handle(self, kind: str, text: str) -> None:
        if kind == "|":
            self._end_planning()
            # A line such as `building X: 3 of 900 files` takes the place of the one before it.
            subject = text.partition(": ")[0] + ": "
            self.running = [*(title for title in self.running if not title.startswith(subject)), text]
            self.started[text] = self.clock()
            if self.total <= _TOLD_ONE_BY_ONE or subject != f"{text}: ":
                self._log(text)
        elif kind == "~":
            seconds, _, title = text.partition(" ")
            self.budgets_s[title] = float(seconds)
        elif kind == "-":
            self.budgets_s.pop(text, None)
            if text in self.running:
                self.running.remove(text)
            if self.done < self.total and not self.on_cluster:
                self.done += 1
                if self._ends_a_tenth():
                    self._log(f"[{self.done}/{self.total}] done: {text}")
        elif kind == "+" and text.isdecimal() and int(text):
            if not self.planning:
                self.done, self.total, self.running, self.stage_began = 0, 0, [], self.clock()
                self.stages += 1
            self.total += int(text)
            self.planning = True
        elif kind == "!" and text not in self.warned:
            self.warned.add(text)
            self.say(f"Warning: {text}")
        elif kind == "@":  # A cluster job's stderr does not reach us, so Snakemake's own count of jobs has to do.
            self._end_planning()
            self.on_cluster = True
            self._log(text)
        elif kind == "#" and self.on_cluster:
            self.done, self.total = map(int, text.split())
            if self._ends_a_tenth():
                self._log(f"{self.done} of the {self.total} jobs known so far are done.")
        elif kind == "=":
            self.say(text)

    def _ends_a_tenth(self) -> bool:
        return self.done * _TOLD_ONE_BY_ONE % max(self.total, 1) < _TOLD_ONE_BY_ONE

    def _end_planning(self) -> None:
        if self.planning:
            self._log(f"{words.count(self.total, 'more task' if self.stages > 1 else 'task')} to run.")
        self.planning = False

    def _log(self, line: str) -> None:
        if self.plain:
            self.say(line)

    def time_left(self) -> str:
        """The pace so far says little about a task with a budget, which takes anything up to all of it."""
        now, budgets_s = self.clock(), {} if self.on_cluster else dict(self.budgets_s)
        others = self.total - self.done - len(budgets_s)
        if self.done >= self.total or (others > 0 and self.done < _LEAST_FOR_ESTIMATE):
            return ""
        least_s = max(others, 0) * (now - self.stage_began) / max(self.done, 1)
        unspent_s = sum(
            max(budget_s - (now - self.started.get(title, now)), 0) for title, budget_s in budgets_s.items()
        )
        if not budgets_s:
            return f"about {_rounded(least_s)} left"
        return f"{_rounded(least_s) if least_s else 'up'} to {_rounded(least_s + unspent_s)} left"

    def bar(self) -> "RenderableType":
        from rich.console import Group
        from rich.progress_bar import ProgressBar
        from rich.table import Table
        from rich.text import Text

        stage = "Cluster jobs" if self.on_cluster else ("Preparing", "Measuring", "Following up")[min(self.stages, 2)]
        count = f"{self.done}/{self.total}" if self.total else ""
        row = Table.grid(padding=(0, 1))
        row.add_row(
            Text(stage, style="bold"),
            ProgressBar(self.total or None, self.done, width=24),
            Text("  ".join(filter(None, (count, _clock(self.clock() - self.began), self.time_left())))),
        )
        running = self.running[::-1]  # a copy, since Rich draws from a thread of its own
        return Group(row, Text(words.listed(running, 2), style="dim", no_wrap=True, overflow="ellipsis"))


@contextmanager
def on_stderr() -> Iterator[Display]:
    if sys.stderr.isatty():
        from rich.console import Console
        from rich.live import Live

        console = Console(stderr=True)
        if console.is_interactive:
            display = Display(lambda line: console.out(line, highlight=False), plain=False)
            # Drawn once a second only, since it shares the machine with the timing.
            with Live(console=console, get_renderable=display.bar, refresh_per_second=1, transient=True):
                yield display
            return
    yield Display(lambda line: print(line, file=sys.stderr, flush=True), plain=True)
