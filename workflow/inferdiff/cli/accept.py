"""`accept`: adds a regression of the last report to the config, with today's size as its limit."""

import argparse
from pathlib import Path

from inferdiff import locations
from inferdiff.config import editing
from inferdiff.config.config import DEFAULTS, files_of
from inferdiff.config.schema import Acceptance
from inferdiff.diagnose import reported
from inferdiff.errors import UserError
from inferdiff.gate import accept as rules
from inferdiff.gate import series
from inferdiff.probes.registry import load_config
from inferdiff.records.finding import Finding, Findings
from inferdiff.records.settings import Sources


def _entry(finding: Finding, findings: Findings, reason: str) -> editing.Entry:
    """What has no size, or is wrong by 100%, is accepted for this version alone."""
    entry: editing.Entry = {"model": finding.model, "aspect": finding.aspect}
    entry |= {"framework": finding.framework, "target": finding.target}
    # A version is compared with the one before it and with the baseline, and the entry has to cover both.
    own = (*series.key(finding), finding.candidate, finding.aspect, "regressed")
    alike = [one for one in findings.findings if (*series.key(one), one.candidate, one.aspect, one.verdict) == own]
    limit = rules.limit(alike)
    if limit is None or (finding.aspect == "outputs" and limit >= 1):
        # A name such as `latest` or `nightly` will stand for another release one day.
        releases = series.releases(findings)
        before, after = (releases.get((finding.framework, name)) for name in (finding.baseline, finding.candidate))
        is_moving = (after != before or findings.config.pr) and not finding.candidate[:1].isdecimal()
        entry["version"] = after.partition("-")[0] if after and is_moving else finding.candidate
    return entry | ({"up_to": limit} if limit else {}) | {"reason": reason}


def _update(
    known: list[Acceptance], finding: Finding, findings: Findings, entry: editing.Entry
) -> tuple[int | None, editing.Entry]:
    """The place of an entry that is to change, if there is one, and what to write there."""
    scope = (finding.framework, finding.target, entry.get("version"))
    for place, rule in enumerate(known):
        if not rules.matches(rule, finding, findings):
            continue
        reasons: editing.Entry = {"reason": "; ".join(dict.fromkeys([rule.reason, str(entry["reason"])]))}
        if rule.up_to is None:  # It accepts all that it matches, and has to go on doing so.
            regressed = [one for one in findings.findings if one.verdict == "regressed"]
            limit = rules.limit([one for one in regressed if rules.matches(rule, one, findings)])
            is_limit = limit and (limit < 1 or finding.aspect != "outputs")
            return place, {"up_to": limit} | reasons if limit and is_limit else {}
        if "up_to" in entry and (rule.framework, rule.target, rule.version) == scope:
            return place, entry | reasons
    return None, entry


def accept(options: argparse.Namespace) -> int:
    if not options.reason.strip():
        raise UserError("--reason is empty. Say why this regression is acceptable, for whoever reads the config next.")
    findings, finding = reported.regression(options.finding.strip())
    entry = _entry(finding, findings, options.reason.strip())
    sources = Sources(options.configfile or findings.config.files)
    own = [
        name
        for name in files_of(sources)
        if Path(name).resolve() != locations.DEFAULT_CONFIG and Path(name).resolve().parent != locations.STATE.resolve()
    ]
    if not own or "accept" in findings.config.overrides:
        why = "`--config` gave the last run its `accept`" if own else "the last run had no config file of yours"
        raise UserError(
            f"{why}. Add this under `accept`, or name a config with --configfile; `inferdiff init` writes one: "
            f"{editing.shown(entry)}"
        )
    loaded = load_config(sources)
    origin = loaded.origins.get("accept", DEFAULTS)
    path = own[-1] if origin == DEFAULTS else origin  # A later file's list would replace an earlier one's.
    place, entry = _update(loaded.config.accept, finding, findings, entry)
    if not entry:
        print(f"{path}: accept[{place}] already covers this finding, so nothing was changed.")
        return 0
    editing.accept(Path(path), entry, place)
    print(f"{path}: {'added to' if place is None else 'updated in'} `accept`: {editing.shown(entry)}")
    print("`inferdiff check` gives the exit code now, and the next run shows it in the report.")
    return 0
