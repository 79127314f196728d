"""The summary: Markdown that leads with the answer, and fits the screen of a terminal."""

import math
from collections.abc import Callable

from msgspec import Struct

from inferdiff import words
from inferdiff.escaping import code, text
from inferdiff.gate import answers, series
from inferdiff.probes.registry import TITLES
from inferdiff.records.finding import Case, Choice, Findings
from inferdiff.records.gate import Gate
from inferdiff.report import causes, columns, hunt, lead, remarks

SCREEN_LINES, SCREEN_COLUMNS = 40, 120
_MOST_ENTRIES, _MOST_CHOICES = 20, 4
_PAGE_ONLY = ("p95", "Throughput per second", "p99 under load", "CPU time", "Ran on")


def _height(lines: list[str]) -> int:
    return sum(math.ceil(len(line) / SCREEN_COLUMNS) or 1 for line in lines)


class _List(Struct):
    title: str
    entries: list[str]
    weight: int = 1  # its claim on the screen's lines
    rest: Callable[[int], str] | None = None  # sums up the entries from this one on
    footer: list[str] = []
    shown: int = _MOST_ENTRIES

    def lines(self) -> list[str]:
        if not self.entries:
            return []
        entries = self.entries[: self.shown]
        if hidden := len(self.entries) - len(entries):
            entries.append(f"… and {hidden} more{self.rest(self.shown) if self.rest else ''}, in the report.")
        return ["", f"**{self.title}**", *(f"- {entry}" for entry in entries + self.footer)]


def _fitted(head: list[str], lists: list[_List]) -> list[str]:
    """Shortens the longest lists until all fits the screen. Each keeps its first entry."""
    for part in lists:
        part.shown = min(part.shown, len(part.entries))
    while True:
        lines = head + [line for part in lists for line in part.lines()]
        longer = [part for part in lists if part.shown > 1 and (len(part.entries) > 2 or _height(part.entries[1:]) > 1)]
        if _height(lines) <= SCREEN_LINES or not longer:
            return lines
        max(longer, key=lambda part: _height(part.lines()) / part.weight).shown -= 1


def _line(card: lead.Card) -> str:
    first = card.starts[0]
    move = f" {first.label} → {card.newest}" * (first.label != card.newest)
    return text(
        " ".join(filter(None, [f"{card.title}{move}: {first.answer.headline}.", first.answer.detail, *card.notes]))
    )


def _best(findings: Findings) -> list[Choice]:
    """The first of each ranking."""
    return list({(one.model, one.target): one for one in reversed(findings.choices)}.values())[::-1]


def _answers(findings: Findings, overview: answers.Overview, cards: list[lead.Card]) -> list[str]:
    """One line for each framework, or where no versions are compared, for each model that has a choice."""
    advice = [
        text(choice.summary or f"Nothing can be recommended for {series.title(choice)}.") for choice in _best(findings)
    ]
    lines = advice[:_MOST_CHOICES] if advice and not overview.compares_versions else list(map(_line, cards))
    return [*(f"- {line}" for line in lines), "", overview.exit_sentence]


def _from_other_versions(cards: list[lead.Card]) -> _List:
    """Where the answer is not the one from the first version."""
    entries = []
    for card in cards:
        starts: dict[str, list[str]] = {}
        for start in (one for one in card.starts if one.answer.headline != card.starts[0].answer.headline):
            starts.setdefault(start.answer.headline, []).append(start.label)
        told = [f"{card.title} {words.listed(own, 3, 'or')}: {headline}." for headline, own in starts.items()]
        entries += [text(" ".join(told))] * bool(told)
    return _List("If you are on another version", entries)


def _choices(findings: Findings, overview: answers.Overview) -> list[_List]:
    def named(one: Choice) -> str:
        return f"{one.variant} on {words.version(one.framework, one.version)}{words.on_target(one.target)}"

    def advice(choices: list[Choice]) -> list[str]:
        return [text(f"Use {named(one)}.") for one in choices if one.recommended]

    ruled_out = [text(f"{named(one)}: {one.obstacle}") for one in findings.choices if one.obstacle]
    if overview.compares_versions:
        return [_List("Which should I use?", advice(findings.choices))]
    return [
        _List("For other models", advice(_best(findings)[_MOST_CHOICES:])),
        _List("Not recommended", ruled_out, weight=2),
    ]


def _regressions(found: list[causes.Cause]) -> _List:
    entries = []
    for cause in found:
        workaround = [code(workaround.code) for workaround in cause.first.workarounds[:1]]
        entries.append(" ".join([text(cause.sentence), *workaround, f"(finding {cause.first.id}; {text(cause.tag)})"]))

    def rest(first: int) -> str:
        return f" ({text(words.listed((cause.first.model for cause in found[first:]), 6))})"

    return _List("Regressions", entries, weight=4, rest=rest)


def _improvements(found: list[remarks.Improvement]) -> _List:
    def rest(first: int) -> str:
        """So that even a list that is cut short hides the size of no improvement."""
        ratios: dict[str, list[float]] = {}
        for finding in (finding for improvement in found[first:] for finding in improvement.findings):
            ratios.setdefault(TITLES[finding.aspect], []).extend(filter(None, [finding.ratio]))
        ranges = [
            f"{aspect} {' to '.join(dict.fromkeys(words.times(end(sizes)) for end in (min, max)))}" if sizes else aspect
            for aspect, sizes in ratios.items()
        ]
        models = words.listed((improvement.findings[0].model for improvement in found[first:]), 4)
        return f" ({text(models)}: {', '.join(ranges)})"

    return _List("Improvements", [text(improvement.sentence) for improvement in found], weight=2, rest=rest)


def _table(cases: list[Case]) -> list[str]:
    names = {
        "Model": [case.model for case in cases],
        "Version": [words.version(case.framework, case.version) + words.on_target(case.target) for case in cases],
    }
    filled = names | columns.filled(cases, without=_PAGE_ONLY)
    rows = [[text(cell).replace("|", "\\|") for cell in row] for row in (filled, *zip(*filled.values(), strict=True))]
    widths = [max(map(len, column)) for column in zip(*rows, strict=True)]
    rows.insert(1, ["-" * width for width in widths])
    return [f"| {' | '.join(cell.ljust(width) for cell, width in zip(row, widths, strict=True))} |" for row in rows]


def verdicts(findings: Findings, gate: Gate) -> str:
    """What stands before the search for causes begins."""
    if findings.hunt:
        return hunt.summary_lines(findings)[0]
    entries = [text(cause.first.summary) for cause in causes.collect(findings, gate)]
    overview = answers.overview(findings, gate)
    head = _answers(findings, overview, lead.cards(findings, gate, overview))
    return "\n".join([*head, *_List("Regressions", entries, shown=3).lines()])


def summary(findings: Findings, gate: Gate) -> str:
    overview, found = answers.overview(findings, gate), causes.collect(findings, gate)
    unknown = overview.outcome.answered("inconclusive")
    cards = [] if findings.hunt else lead.cards(findings, gate, overview)
    more = [f"To decide, measure for longer: {code(finding.command)}" for finding in unknown if finding.command][:1]
    plain = {
        "Variants": [variant.summary for variant in findings.variants],
        **{title: [problem.sentence for problem in own] for title, own in remarks.problems(findings).items()},
        **remarks.notices(findings, found),
    }
    lines = _fitted(
        [*hunt.summary_lines(findings), "", overview.exit_sentence]
        if findings.hunt
        else _answers(findings, overview, cards),
        [
            _regressions(hunt.unlisted(findings, found)),
            _List("Inconclusive", list(map(text, remarks.inconclusive(findings, overview.outcome))), footer=more),
            _from_other_versions(cards),
            *_choices(findings, overview),
            _improvements(remarks.improvements(findings)),
            *(_List(title, list(map(text, entries))) for title, entries in plain.items()),
        ],
    )
    shown = [case for case in findings.cases if case.status != "unavailable"]
    table = ["", *_table(shown)] if 0 < len(shown) < SCREEN_LINES and not findings.hunt else []
    return "\n".join(lines + table * (_height(lines + table) <= SCREEN_LINES)) + "\n"
