"""`pr`: the working tree against the commit that its branch started from."""

import argparse
from pathlib import Path

from inferdiff import locations
from inferdiff.cli import run
from inferdiff.engine.folder import RunFolder
from inferdiff.files import write_text
from inferdiff.pr import repository, sides, trees, unchanged
from inferdiff.probes.registry import load_config

_WRITTEN = (locations.STATE, locations.RESULTS, locations.REPORTS, Path(".snakemake"))


def _keep_out_of_git() -> None:
    """So that `git status` is afterwards what it was before."""
    for folder in (folder for folder in _WRITTEN if not folder.exists()):
        write_text(folder / ".gitignore", "*\n")


def pr(options: argparse.Namespace, rest: list[str]) -> int:
    with run.failure_withdraws(options.configfile or []):
        repo = repository.around(Path.cwd())
        _keep_out_of_git()
        base, commit = repo.merge_base(options.base)
        with RunFolder().take():
            copies = trees.make(repo, commit)
            given = sides.of(run.sources(options), copies, base, commit)
            assert given.pr is not None
            given.pr.head = repo.commit("HEAD") or ""
            given.pr.unchanged = unchanged.find(load_config(given), given, copies)
            given.pr.changes_files = bool(copies.changed.keys() - {given.pr.lock})
            if not (loaded := load_config(given)).config.models:
                from inferdiff.engine import judging

                judging.report_unchanged(loaded, given)
                return run.shown(given)
            trees.make(repo, commit)  # without what a program has just written there
        return run.to_verdict(given, run.with_shipped_profile(rest))
