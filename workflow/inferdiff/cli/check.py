"""`check`: the last report's findings, under today's `gate` and `accept`, as an exit code."""

import argparse
import sys
from pathlib import Path

from inferdiff import locations, words
from inferdiff.cli import run
from inferdiff.config.config import DEFAULTS, Loaded
from inferdiff.errors import UserError
from inferdiff.gate import accept
from inferdiff.gate.outcome import outcome
from inferdiff.plan import checks
from inferdiff.probes.registry import load_config
from inferdiff.records.finding import Findings
from inferdiff.records.settings import Sources
from inferdiff.store import runs


def _require_same_subjects(findings: Findings, loaded: Loaded) -> None:
    """A config that names other versions or models than the report has not been run."""
    changed = [key for key, value in findings.config_hashes.items() if loaded.hashes.get(key, value) != value]
    versions = {name: [entry.name for entry in entries] for name, entries in loaded.config.frameworks.items()}
    changed += ["frameworks"] * (versions != findings.versions)  # Reports of earlier releases have no hashes.
    for key in (key for key in changed if loaded.origins.get(key, DEFAULTS) != DEFAULTS):
        raise UserError(f"{loaded.where(key)}: has changed since the last report was made. Run `{findings.command}`.")


def check(options: argparse.Namespace) -> int:
    findings, given = runs.latest(locations.REPORTS), run.sources(options)
    recorded = [name for name in findings.config.files if Path(name).is_file()]
    loaded = load_config(
        Sources(given.files or recorded, findings.config.overrides | given.overrides, findings.config.pr)
    )
    _require_same_subjects(findings, loaded)
    for warning in accept.mark(findings, loaded.config):
        print(f"warning: {warning}", file=sys.stderr)
    result = outcome(findings, checks.gate_of(loaded.config))
    lines = [f"regressed: {finding.summary}" for finding in result.answered("failed")]
    lines += [f"accepted: {finding.summary} ({finding.accepted})" for finding in result.answered("accepted")]
    lines += [f"inconclusive: {reason}" for reason in result.reasons("inconclusive")]
    if not result.gated:
        lines.append("passed: nothing can fail, since `gate` is empty.")
    elif result.exit_code == 0:
        answered = sum(one.answer != "not_applicable" for one in result.checks)
        lines.append(f"passed: no regression in {words.count(answered, 'check')}.")
    sys.stdout.writelines(" ".join(line.split()) + "\n" for line in lines)
    return result.exit_code
