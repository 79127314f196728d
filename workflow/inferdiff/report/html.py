"""report.html: one file that asks the network for nothing."""

import base64
import hashlib
import re
from pathlib import Path

import jinja2
import msgspec
from markupsafe import Markup, escape

from inferdiff import locations, words
from inferdiff.frameworks.registry import FRAMEWORKS
from inferdiff.gate import answers, series
from inferdiff.plan.records import Plan
from inferdiff.probes.pair import Side
from inferdiff.probes.pictures import Picture
from inferdiff.probes.registry import TITLES
from inferdiff.records.finding import Choice, Findings, Variant
from inferdiff.records.gate import Gate
from inferdiff.report import causes, charts, glance, history, hunt, lead, pictures, provenance, remarks, sections
from inferdiff.report.provenance import Provenance
from inferdiff.stats import growth

_PAGE = Path(__file__).parent / "page"
_OPEN_UP_TO = 2  # sections; a larger report opens them on demand, and so stays short


def _script(code: str) -> tuple[Markup, str]:
    """And its hash, by which the page's policy lets this script run and no other."""
    safe = code.replace("</script", r"<\/script").replace("<!--", r"<\!--").replace("\r", "")
    return Markup(safe), f"'sha256-{base64.b64encode(hashlib.sha256(safe.encode()).digest()).decode()}'"


def _ticked(sentence: str) -> Markup:
    """Our sentences put the config's keys in backticks."""
    return Markup(re.sub("`([^`]+)`", r"<code>\1</code>", str(escape(sentence))))


def environment(drawn: list[Picture]) -> jinja2.Environment:
    """Each chart that a template places is added to `drawn`."""

    def register(picture: Picture) -> int:
        drawn.append(picture)
        return len(drawn) - 1

    def chart_data() -> Markup:
        return Markup(msgspec.json.encode({"specs": charts.SPECS, "pictures": drawn}).decode().replace("<", "\\u003c"))

    templates = jinja2.Environment(
        loader=jinja2.FileSystemLoader([_PAGE, locations.PACKAGE / "probes"]),
        autoescape=True,
        auto_reload=False,
        undefined=jinja2.StrictUndefined,
        trim_blocks=True,
        lstrip_blocks=True,
    )
    templates.filters |= {"size": words.size, "duration": words.duration, "times": words.times, "rate": words.rate}
    templates.filters["ticked"] = _ticked
    templates.globals |= {
        "anchor": sections.anchor,
        "state": sections.state,
        "has_reproducer": sections.has_reproducer,
        "why_harmless": sections.why_harmless,
        "what": remarks.what,
        "inconclusive": remarks.inconclusive,
        "choice_title": pictures.choice_title,
        "outside_the_heap": growth.outside_the_heap,
        "RULES": {"inference": growth.INFERENCES, "load": growth.LOADS},
        "sized_aspect": causes.sized_aspect,
        "where_in_the_inputs": causes.where_in_the_inputs,
        "by_change": pictures.by_change,
        "change_s": pictures.change_s,
        "register": register,
        "chart_data": chart_data,
        "style": Markup((_PAGE / "style.css").read_text(encoding="utf-8")),
        "words": words,
        "TITLES": TITLES,
        "MARKS": sections.MARKS,
        "FRAMEWORKS": FRAMEWORKS,
    }
    return templates


def render(
    findings: Findings, gate: Gate, evidence: list[Side], origins: Provenance, past: history.HistoryView | None = None
) -> str:
    """`evidence` adds the charts of raw measurements, to the cases that it covers."""
    found = causes.collect(findings, gate)
    listed: dict[series.Key, list[causes.Cause]] = {}
    for cause in found:
        listed.setdefault(series.key(cause.first), []).append(cause)
    measured: dict[series.Key, list[Side]] = {}
    for side in evidence:
        measured.setdefault(series.key(side.case), []).append(side)
    parts = [
        sections.section(line, gate, listed.get(series.key(line.first), []), measured.get(series.key(line.first), []))
        for line in series.collect(findings)
    ]
    parts.sort(key=lambda part: part.badness)
    choices: dict[tuple[str, str], list[Choice]] = {}
    for row in findings.choices:
        choices.setdefault((row.model, row.target), []).append(row)
    overview = answers.overview(findings, gate)
    cards = [] if findings.hunt else lead.cards(findings, gate, overview)
    variants: dict[tuple[str, str], list[Variant]] = {}
    for variant in findings.variants:
        variants.setdefault((variant.variant, variant.model), []).append(variant)
    has_charts = choices or any(part.layer_tables or any(one.pictures for one in part.groups) for part in parts)
    scripts = [charts.script()] if has_charts or past else []
    template = environment([]).get_template("report.html")
    return template.render(
        findings=findings,
        overview=overview,
        cards=sorted(cards, key=lambda card: card.badness),
        glance=glance.view(findings, gate),
        hunt=hunt.view(findings),
        labels=series.labels(findings),
        causes=found,
        unlisted=hunt.unlisted(findings, found),
        improvements=remarks.improvements(findings),
        problems=remarks.problems(findings),
        notices=remarks.notices(findings, found),
        sections=parts,
        opened=len(parts) <= _OPEN_UP_TO,
        choices=[(rows, pictures.of_choices(rows)) for rows in choices.values()],
        variants=variants,
        provenance=origins,
        history=past,
        scripts=[_script(code) for code in (*scripts, (_PAGE / "page.js").read_text(encoding="utf-8"))],
    )


def page(plan: Plan, findings: Findings, evidence: list[Side]) -> str:
    past = None if plan.sources.pr or plan.config.hunt else history.view()
    return render(findings, plan.gate, evidence, provenance.collect(plan, findings, evidence), past)
