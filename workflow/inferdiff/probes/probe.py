"""How a probe describes itself. Planning reads this, so a description imports nothing heavy.

Beside `description.py`, a probe's folder has:

- `measure.py`, with `measure(launch, result, **settings)`, which fills the record. A `timed` probe has
  `run(context, planned, stored)` instead, which returns it.
- `compare.py`, with `describe(side)`, which adds a version's figures to its case, and `compare(pair)`, which adds
  the findings. An aspect with one figure also has `is_worse(aspect, before, after, tolerance)` there.
- If it draws, `draw.py` with `pictures(shown)`, and `tables.html`.
"""

from collections.abc import Callable
from importlib import import_module
from types import ModuleType
from typing import Any, Literal

from msgspec import Struct

from inferdiff.config.schema import Config
from inferdiff.records.names import Concern, Format


class Aspect(Struct, frozen=True):
    name: str
    title: str
    by_default: Literal["required", "gated", "reported"]  # `gated` fails the gate, but needs no answer
    concern: Concern | None = None  # the switches that may be a workaround
    figure: str | None = None  # the field of a case
    follows: str | None = None  # accepting that aspect accepts this one, if it rose no further
    only_on_cuda: bool = False
    more_is_better: bool = False


class Probe(Struct, frozen=True, kw_only=True):
    name: str
    protocol: int  # Raise it when a change of the code would change a figure. Results are then measured again.
    record: type
    heading: str = ""  # of its evidence on the page; by default, its name
    aspects: tuple[Aspect, ...] = ()
    # How it uses a model, such as "when repeated". Without this it uses it plainly, and decides a case's status.
    when: str = ""
    timed: bool = False  # one task has all versions of a model, and runs alone
    draws: bool = False
    left_out: tuple[Format, ...] = ()  # the workloads that it makes no sense for
    # Roughly what it takes on a tiny model, and how often it loads the model. Jobs are sized by these.
    cost_s: float = 1
    loads: int = 2
    # Each of the rest is a function of the config and a model's name.
    settings: Callable[[Config, str], dict[str, Any]] = lambda config, model: {}
    budget_s: Callable[[Config, str], float] = lambda config, model: 0
    largest_batch: Callable[[Config, str], int] = lambda config, model: 1
    callers: Callable[[Config, str], int] = lambda config, model: 1  # inferences that run at once
    is_wanted: Callable[[Config, str], bool] | None = None  # for a probe that is not chosen by the key `probes`

    def part(self, name: Literal["measure", "compare", "draw"]) -> ModuleType:
        return import_module(f"inferdiff.probes.{self.name}.{name}")
