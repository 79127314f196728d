"""Packages from elsewhere than the usual index and channel. Their credentials reach no file and no message."""

import platform
import subprocess
import sys
from pathlib import Path

import msgspec
import pytest
from uv import find_uv_bin

from inferdiff import secrets
from inferdiff.config.schema import Config, VersionEntry
from inferdiff.engine import pinning
from inferdiff.envs import conda, git, install, provide, recipes, releases, requirements, settings, solve, wheels
from inferdiff.envs.lock import Lock, Recipe, Request, Source, Wheel, find_lock, lock_path, read_recipe
from inferdiff.errors import UnavailableError, UserError
from inferdiff.files import digest, file_digest, write_record
from inferdiff.plan import environments
from inferdiff.probes.registry import load_config
from inferdiff.records.settings import Sources
from support.package_server import TOKEN, holding_the_token, publish, publish_conda, serving, write_wheel

PYTHON = f"3.{sys.version_info.minor}"


@pytest.fixture
def server(here, tmp_path_factory, monkeypatch):
    """The working directory holds the cache, so a search of it covers all that we write."""
    monkeypatch.setenv("INFERDIFF_CACHE", str(here / "cache"))
    monkeypatch.setenv(secrets.VARIABLE, "{}")
    for reader in ("pip_settings", "conda_settings"):
        monkeypatch.setattr(settings, reader, getattr(settings, reader).__wrapped__)
    root = tmp_path_factory.mktemp("server")
    publish(root, "needed", "1.0")
    publish(root, "mine", "1.0", requires=["needed"])
    publish(root, "mine", "2.0.dev1")
    publish_conda(root, "greeting")
    with serving(root) as address:
        yield address


def installed_version(lines, file=Path("env.yaml")):
    """Solves a `pip:` list, installs its lock in a new environment, and imports `mine` there."""
    listed = requirements.parse(lines, file)
    locked = wheels.solve(listed, PYTHON, ())
    assert {len(sha256) for wheel in locked for sha256 in wheel.sha256} == {64}
    Path("lock.json").write_bytes(msgspec.json.encode(locked))
    subprocess.run([find_uv_bin(), "venv", "-q", "--python", sys.executable, "venv"], check=True)
    wheels.install(locked, Path("venv/bin/python"), listed)
    return subprocess.check_output(["venv/bin/python", "-c", "import mine; print(mine.__version__)"], text=True).strip()


@pytest.mark.parametrize(
    ("lines", "version"),
    [
        (["--index-url {}/simple", "mine"], "1.0"),
        (["-i={}/simple", "--pre", "mine"], "2.0.dev1"),
        (["--no-index", "mine @ {}/simple/mine/mine-2.0.dev1-py3-none-any.whl"], "2.0.dev1"),
    ],
)
def test_the_options_and_addresses_of_a_pip_list_serve_the_install_too(server, here, lines, version):
    assert installed_version([line.format(server) for line in lines]) == version
    assert holding_the_token(here) == []


def test_pips_own_index_may_have_a_password_and_only_md5_hashes(server, here, monkeypatch):
    for name in ("UV_DEFAULT_INDEX", "UV_INDEX_URL"):
        monkeypatch.delenv(name, raising=False)
    monkeypatch.setenv("PIP_INDEX_URL", f"{server}/simple")
    assert installed_version(["mine"]) == "1.0"
    assert holding_the_token(here) == []


@pytest.mark.parametrize(("cached", "locked"), [("old", "new"), ("patched", "patched")])
def test_of_two_builds_of_a_release_pips_is_locked_though_a_cache_has_only_the_other(
    server, here, tmp_path_factory, monkeypatch, cached, locked
):
    root = tmp_path_factory.mktemp("index")

    def build(folder, source, system):
        name = f"two-1.0-cp37-abi3-{system}_{platform.machine()}.whl"
        return write_wheel(folder, "two", "1.0", f"build = {source!r}").rename(folder / name)

    files = {"old": build(root / "simple/two", "old", "manylinux2014")}
    files["new"] = build(root / "simple/two", "new", "manylinux_2_28")
    files[cached] = build(here / "wheelhouse", cached, "manylinux2014")
    publish(root, "two", "0.1")
    for name in ("UV_DEFAULT_INDEX", "UV_INDEX_URL"):
        monkeypatch.delenv(name, raising=False)
    monkeypatch.setenv("PIP_FIND_LINKS", str(here / "wheelhouse"))
    monkeypatch.setattr(releases, "published", releases.published.__wrapped__)
    with serving(root) as address:
        monkeypatch.setenv("PIP_INDEX_URL", f"{address}/simple")
        found = Wheel("two", "1.0", [file_digest(files[cached])])
        assert solve.as_pip_chooses(found, PYTHON).sha256 == [file_digest(files[locked])]


@pytest.mark.slow
def test_a_release_with_two_builds_is_installed_in_the_one_that_pip_takes(here):
    request = Request("opencv", "release", "opencv-5.0", "5.0")
    prefix = install.install(solve.write_lock(request, "a test"), "rattler", "cv2", request)
    [about] = prefix.glob("lib/python3.9/site-packages/opencv*.dist-info/WHEEL")
    assert "manylinux_2_28" in about.read_text()


@pytest.mark.parametrize("lines", [["./my dist/mine-3.0-py3-none-any.whl"], ["-r more.txt"]])
def test_paths_in_a_pip_list_start_at_its_file(server, here, lines):
    write_wheel(here / "project/my dist", "mine", "3.0")
    (here / "project/more.txt").write_text("--find-links 'my dist'  # built here\nmine\n")
    assert installed_version(["--no-index", *lines], Path("project/env.yaml")) == "3.0"


def test_a_rebuilt_wheel_makes_its_files_lock_stale(server, here):
    wheel = write_wheel(here, "mine", "3.0")
    file = Path("env.yaml")
    file.write_text(f"dependencies: [python, {{pip: [--no-index, {wheel.name}]}}]")
    request, recipe = Request("onnxruntime", "file", "own", path=str(file)), read_recipe(file)
    locked = wheels.solve(requirements.parse(recipe.pip, file), PYTHON, ())
    write_record(lock_path(request), Lock(platform="", recipe=digest(recipe), generated=False, conda=[], wheels=locked))
    assert find_lock(request).wheels == locked
    write_wheel(here, "mine", "3.0", "patched = True")
    assert find_lock(request) is None


@pytest.mark.parametrize("style", ["login", "token", "condarc"])
def test_a_conda_channels_credentials_are_sent_and_never_stored(server, here, style, monkeypatch, tmp_path_factory):
    channel = f"{server}/ours" if style == "login" else f"{server.replace(f'me:{TOKEN}@', '')}/t/{TOKEN}/ours"
    if style == "condarc":
        condarc = tmp_path_factory.mktemp("settings") / "condarc"
        condarc.write_text(f"custom_channels: {{ours: '{server}'}}")
        monkeypatch.setenv("CONDARC", str(condarc))
        channel = "ours"
    locked = conda.solve(Recipe([channel], ["greeting"], []))
    Path("lock.json").write_bytes(msgspec.json.encode(locked))
    conda.install(locked, here / "prefix", [channel])
    assert (here / "prefix/greeting").read_text() == "installed"
    assert holding_the_token(here) == []


def test_no_failure_shows_a_password(server, here, monkeypatch):
    hidden = secrets.hide_urls(f"{server}/absent")
    wrong = server.replace("me:", "you:")
    (here / "pip.conf").write_text(f"index-url = {server}/simple\n")
    failures = {
        "was not found": lambda: wheels.solve(
            requirements.Requirements(["gone"], options=[("--index-url", f"{server}/simple")]), PYTHON, ()
        ),
        "HTTP 401": lambda: releases.find("mine", "latest", "here", secrets.hide_urls(f"{wrong}/refused")),
        "lists no mine": lambda: releases.find("mine", "latest", "here", hidden),
        "cannot get conda's": lambda: conda.solve(Recipe([f"{server}/absent"], ["greeting"], [])),
        "cannot find HEAD": lambda: git.remote_commit(Source(hidden), "here"),
        "pip's settings cannot be read": lambda: (
            monkeypatch.setenv("PIP_CONFIG_FILE", "pip.conf") or settings.index_urls()
        ),
    }
    for cause, fail in failures.items():
        with pytest.raises((UserError, UnavailableError), match=cause) as error:
            fail()
        assert TOKEN not in str(error.value)


def test_pre_releases_count_only_on_an_entrys_own_index(server):
    index = secrets.hide_urls(f"{server}/simple")
    found = [str(releases.find("mine", number, "here", index)) for number in ("latest", "1", "2.0.dev1")]
    assert found == ["2.0.dev1", "1.0", "2.0.dev1"]


def test_a_file_that_is_not_the_frameworks_wheel_is_refused_by_its_cause(here):
    (here / "patched.whl").write_bytes(write_wheel(here, "onnxruntime", "9.0").read_bytes())
    (here / "onnxruntime-8.0-py3-none-any.whl").write_text("cut short")
    causes = {
        "absent.whl": "no such file",
        "patched.whl": "not named as a wheel is",
        "onnxruntime-8.0-py3-none-any.whl": "is truncated",
        write_wheel(here, "other", "1.0").name: "has no module `onnxruntime`",
    }
    for path, cause in causes.items():
        with pytest.raises(UserError, match=cause):
            environments.request("onnxruntime", VersionEntry(wheel=path), "cpu", Config(), False, "here")
    with pytest.raises(UnavailableError, match="no build of onnxruntime-gpu"):
        entry = VersionEntry(wheel="onnxruntime-9.0-py3-none-any.whl")
        environments.request("onnxruntime", entry, "cuda", Config(), True, "here")


@pytest.mark.parametrize(
    ("entry", "cause"),
    [
        ({"version": "latest", "index": "example.org/simple"}, "is no URL"),
        ({"version": "latest", "index": "https://example.org:port/simple"}, "is no URL"),
        ({"version": "5nightly", "index": "https://example.org"}, "is not a version"),
        ({"version": "5", "index": "https://example.org/simple", "cuda": True}, "Remove one"),
    ],
)
def test_a_mistaken_index_entry_is_refused_before_any_request(entry, cause):
    with pytest.raises(UserError, match=cause):
        environments.request("opencv", VersionEntry(**entry), "cpu", Config(), False, "here")


def test_the_default_run_alone_adds_the_next_release_for_one_that_the_index_lacks_for_cuda(
    server, here, tmp_path_factory, monkeypatch
):
    root = tmp_path_factory.mktemp("index")
    for package, version in (("onnxruntime", "1.10.0"), ("onnxruntime-gpu", "1.11.1"), ("onnxruntime-gpu", "1.12.0")):
        publish(root, package, version)
    monkeypatch.setattr(releases, "published", releases.published.__wrapped__)
    with serving(root) as address:
        monkeypatch.setenv("PIP_INDEX_URL", f"{address}/simple")
        provide.lock(Request("onnxruntime", "release", "onnxruntime-1.10-cuda", "1.10", cuda=True), "rattler", "here")

    def planned(**overrides):
        sources = Sources([], {"cuda": {"prepare": "always"}, "models": {"m": {"builtin": "prelu"}}} | overrides)
        plan = pinning.plan(load_config(sources), sources, cluster=False, dry_run=True)
        cases = [case for case in plan.cases if (case.framework, case.target) == ("onnxruntime", "cuda")]
        return {case.version: case.skipped and case.skipped[1] for case in cases}, plan.warnings

    why = "the package index has no onnxruntime-gpu 1.10. The next that it has is 1.11."
    versions, [warning] = planned()
    assert list(versions.items()) == [("1.10", why), ("1.11", None), ("1.19", None), ("1.32", None)]
    assert warning.startswith("On CUDA, ONNX Runtime 1.11 stands in for 1.10")
    assert planned(frameworks={"onnxruntime": ["1.10", "1.19"]}) == ({"1.10": why, "1.19": None}, [])


def test_an_index_without_the_cuda_package_costs_only_that_target(server):
    request = Request(
        "onnxruntime", "index", "nightly", "latest", cuda=True, index=secrets.hide_urls(f"{server}/simple")
    )
    with pytest.raises(UnavailableError, match="has no onnxruntime-gpu"):
        next(recipes.for_wheels(request, "here"))
