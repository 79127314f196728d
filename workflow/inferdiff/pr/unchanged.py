"""Proves that a branch changes nothing that a workload uses."""

import os
from pathlib import Path

from inferdiff.config.config import Loaded
from inferdiff.engine import pinning
from inferdiff.envs import own_packages, provide
from inferdiff.errors import UserError
from inferdiff.plan.records import Plan, PlannedCase
from inferdiff.pr import project
from inferdiff.pr.trees import Trees
from inferdiff.probes import tracing
from inferdiff.probes.launch import JobContext, prepare
from inferdiff.records.settings import BASE, BRANCH, PullRequest, Sources
from inferdiff.workloads import describe, stored
from inferdiff.workloads import prepare as preparing

_COMPILED = (".c", ".cc", ".cpp", ".h", ".hpp", ".cu", ".pyx", ".pxd", ".rs")


def _packages(lock: Path, more: list[str], top: Path) -> tuple[object, ...]:
    """All that decides one side's environment, without the name of its folder."""
    conda, listed = project.listed(lock)
    own = (own_packages.fingerprint(one, top) for one in (listed, own_packages.parse(more, "requirements")))
    return sorted(conda), own_packages.python_of([str(lock)]), *own


def _have_same_packages(loaded: Loaded, pull: PullRequest, name: str, trees: Trees) -> bool:
    versions = next(iter(loaded.config.frameworks.values()))
    before, after = (
        _packages(
            Path(one.requirements or one.file or ""), pull.entries[name][one.name]["requirements"], trees.top(one.name)
        )
        for one in versions
    )
    old, new = (
        {key: value.replace(str(trees.top(one.name)), "") for key, value in one.env.items()} for one in versions
    )
    return before == after and old == new


def _is_untouched(plan: Plan, case: PlannedCase, trees: Trees) -> bool:
    """If the branch's program meets no changed file, the base's takes the very same steps."""
    if not trees.changed:
        return True
    is_relinked = any(
        (trees.top(side) / name).is_symlink() and not (trees.root / name).is_file()
        for side in (BASE, BRANCH)
        for name in trees.changed
    )
    if case.subject is None or is_relinked or any(name.endswith(_COMPILED) for name in trees.changed):
        return False
    model = plan.models[case.subject.model]
    provide.install_record(plan.environments[case.subject.environment].record)
    if not stored.is_prepared(case.subject.model, model):
        preparing.prepare(model, case.subject.model)
    files = tracing.used_files(prepare(JobContext(limits=plan.config.limits), case.subject), as_proof=True)
    if files is None:
        return False
    read, sought = ({os.path.realpath(path) for path in own} for own in files)
    samples = set(map(os.path.realpath, model.sample_files))
    if shared := next(
        (
            name
            for name in trees.changed
            if str(trees.root / name) in read - samples and not (trees.top(BRANCH) / name).is_symlink()
        ),
        None,
    ):
        raise UserError(
            f"{case.model} reads {shared} in your checkout, so the base would get the branch's file. Let it use a "
            "path from its working directory, or from its own file."
        )
    met = read | sought
    for name, is_new_or_gone in trees.changed.items():
        if os.path.realpath(trees.top(BRANCH) / name) in met:
            return False
        if is_new_or_gone and _shows_in_a_folder(name, trees, read, met):
            return False
    return True


def _shows_in_a_folder(name: str, trees: Trees, read: set[str], met: set[str]) -> bool:
    """Whether the program lists or looks for a folder that differs, because this file is new or gone."""
    for part in (Path(name), *Path(name).parents[:-1]):
        before, after = (trees.top(side) / part for side in (BASE, BRANCH))
        is_met = os.path.realpath(after) in met or os.path.realpath(after.parent) in read
        if is_met and os.path.lexists(before) != os.path.lexists(after):
            return True
    return False


def find(loaded: Loaded, sources: Sources, trees: Trees) -> list[str]:
    """The names of the workloads that need no measurement."""
    pull = sources.pr
    assert pull is not None
    kept = [name for name, own in pull.entries.items() if BASE in own and name not in pull.reconfigured]
    kept = [name for name in kept if _have_same_packages(loaded, pull, name, trees)]
    if not kept:
        return []
    models = describe.describe_all(loaded, dry_run=False)
    bases = describe.of_base(loaded, models, dry_run=False)
    same = [name for name in kept if name not in bases and not (models[name].unreadable or models[name].needs_hint)]
    programs = [
        name
        for name in kept
        if models[name].is_program
        and bases[name].path.removeprefix(str(trees.top(BASE)))
        == models[name].path.removeprefix(str(trees.top(BRANCH)))
        and bases[name].function == models[name].function
    ]
    if programs:
        plan = pinning.plan(loaded, sources, cluster=False, dry_run=False)
        cases = [case for case in plan.cases if case.version == BRANCH and case.requested]
        same += [
            name
            for name in programs
            if all(case.target == "cpu" and _is_untouched(plan, case, trees) for case in cases if case.model == name)
        ]
    needed = {entry.variant_of for name, entry in loaded.config.models.items() if name not in same}
    return [name for name in loaded.config.models if name in same and name not in needed]
