import json
import subprocess
from pathlib import Path

import pytest

from inferdiff import locations
from inferdiff.cache import build_once
from inferdiff.envs import install, provide, settings
from inferdiff.envs.installed import InstallRecord
from inferdiff.envs.lock import Lock, Request, find_lock, read_recipe
from inferdiff.errors import UserError
from inferdiff.files import digest, read_record
from support import networks
from support.workdir import ROOT, Workdir

LOCKS = sorted((ROOT / "envs").glob("*.lock.json"))


@pytest.mark.parametrize("path", LOCKS, ids=lambda path: path.name)
def test_a_shipped_lock_matches_its_file_and_holds_hashes_but_no_address(path):
    lock = read_record(path, Lock)
    assert lock.recipe == digest(read_recipe(path.with_name(path.name.replace(".lock.json", ".yaml"))))
    hashes = [one.sha256 for one in lock.conda] + [one.sha256[0] for one in lock.wheels]
    assert {len(one) for one in hashes} == {64}
    assert "://" not in path.read_text()
    assert "openvino-telemetry" not in lock.packages


def test_old_onnxruntime_no_longer_asks_for_an_executable_stack(program):
    lock = find_lock(Request("onnxruntime", "release", "onnxruntime-1.10"))
    prefix = install.install(lock, "rattler", "onnxruntime")
    library = next(prefix.glob("lib/python3.9/site-packages/onnxruntime/capi/*pybind11_state*.so"))
    headers = subprocess.check_output([program("readelf"), "-lW", library], text=True)
    assert next(line for line in headers.splitlines() if "GNU_STACK" in line).split()[6] == "RW"
    assert any(library.name in name for name in install.cleared_libraries(prefix))


def test_a_half_built_folder_is_built_again_from_nothing(tmp_path):
    def interrupted(folder):
        (folder / "half").touch()
        raise KeyboardInterrupt

    with pytest.raises(KeyboardInterrupt):
        build_once(tmp_path / "env", interrupted)
    folder = build_once(tmp_path / "env", lambda folder: (folder / "whole").touch())
    assert [path.name for path in folder.glob("[!.]*")] == ["whole"]


def test_the_users_mirrors_proxies_and_certificates_are_passed_on(tmp_path, monkeypatch):
    (tmp_path / "pip.conf").write_text("[global]\nindex-url = http://localhost:1/simple\ncert = /a.pem\n")
    (tmp_path / "condarc").write_text("channel_alias: http://localhost:2\n")
    cleaned = {"PIP_CONFIG_FILE": str(tmp_path / "pip.conf"), "CONDARC": str(tmp_path / "condarc")}
    monkeypatch.setattr("os.environ", cleaned | {"PIP_PROXY": "http://localhost:3"})
    for reader in ("pip_settings", "conda_settings"):
        monkeypatch.setattr(settings, reader, getattr(settings, reader).__wrapped__)
    passed = settings.uv_environment()
    assert (passed["UV_INDEX_URL"], passed["SSL_CERT_FILE"]) == ("http://localhost:1/simple", "/a.pem")
    assert passed["HTTPS_PROXY"] == "http://localhost:3"
    assert settings.channel_url("conda-forge") == "http://localhost:2/conda-forge"


def test_any_release_and_the_users_own_file_get_locks_that_later_runs_keep(work):
    (work / "own.yaml").write_text(
        "dependencies:\n  - python=3.9\n  - pip:\n    - onnxruntime==1.14.1\n    - numpy<2\n"
    )
    versions = "frameworks={onnxruntime: [1.10, 1.20, {name: own, file: own.yaml}]}"
    work.configure(models={"m": networks.tiny()}, probes=["outputs"]).snakemake("--config", versions)
    assert [case["imported_version"] for case in work.report["cases"]] == ["1.10.0", "1.20.1", "1.14.1"]
    assert (work / "envs/onnxruntime-1.20.lock.json").exists()
    assert work.snakemake("--config", versions).ran == []


def test_a_cache_that_a_node_cannot_see_is_a_clear_error(tmp_path, monkeypatch):
    monkeypatch.setenv("INFERDIFF_CACHE", str(tmp_path))
    request = Request("opencv", "release", "opencv-4.8")
    receipt = InstallRecord(request=request, installer="rattler", pin=None, lock=find_lock(request))
    with pytest.raises(UserError, match=r"this node cannot see .*Point INFERDIFF_CACHE"):
        provide.python(receipt, 1, on_node=True)


@pytest.mark.slow
def test_the_prepare_target_fills_a_cache_that_the_install_records_have_outlived(work, tmp_path):
    work.configure(frameworks={"onnxruntime": ["1.19"]}, models={"m": networks.tiny()}).snakemake("prepare")
    work.env["INFERDIFF_CACHE"] = str(tmp_path / "other")
    work.snakemake("prepare")
    assert len(list(tmp_path.glob("other/envs/*/.complete"))) == 1


@pytest.mark.slow
def test_two_runs_share_an_empty_cache(tmp_path):
    runs = []
    for name in "ab":
        work = Workdir(tmp_path / name)
        work.env["INFERDIFF_CACHE"] = str(tmp_path / "cache")
        work.configure(frameworks={"onnxruntime": ["1.10"]}, models={"m": networks.tiny()}, probes=["outputs"])
        runs.append((work, work.start()))
    for work, process in runs:
        assert process.wait() == 0
        assert work.case("1.10")["status"] == "ok"
    assert len(list((tmp_path / "cache/envs").glob("*/.complete"))) == 1


@pytest.fixture(scope="module")
def conda(tmp_path_factory):
    from inferdiff.envs import conda
    from inferdiff.envs.lock import Recipe

    prefix = locations.cache() / "envs" / "conda"
    build_once(prefix, lambda folder: conda.install(conda.solve(Recipe(["conda-forge"], ["conda"], [])), folder))
    return prefix / "bin"


@pytest.mark.slow
def test_the_real_conda_creates_a_shipped_environment_file(conda, tmp_path):
    subprocess.run(
        [conda / "conda", "env", "create", "-q", "-p", tmp_path / "env", "-f", ROOT / "envs/opencv-4.7.yaml"],
        check=True,
    )
    version = subprocess.check_output([tmp_path / "env/bin/python", "-c", "import cv2; print(cv2.__version__)"])
    assert version.strip() == b"4.7.0"


@pytest.mark.slow
def test_the_real_conda_installs_the_same_packages_as_the_default(conda, work):
    work.env["PATH"] += f":{conda}"
    work.configure(
        frameworks={"onnxruntime": ["1.19"]}, models={"m": networks.tiny()}, probes=["outputs"], installer="conda"
    )
    assert work.snakemake().case("1.19")["status"] == "ok"
    lock = find_lock(Request("onnxruntime", "release", "onnxruntime-1.19"))

    def listed(prefix: Path):
        packages = json.loads(subprocess.check_output([conda / "conda", "list", "--json", "-p", prefix]))
        return sorted((one["name"], one["version"], one["build_string"]) for one in packages)

    ours = listed(install.install(lock, "rattler", "onnxruntime"))
    assert listed(install.prefix_of(lock, "conda")) == ours
    assert len(ours) == len(lock.packages)
