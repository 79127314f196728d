"""What an environment is made of can change without its entry in the config changing."""

import subprocess
import sys
from pathlib import Path

import pytest

from inferdiff.envs import fingerprint
from inferdiff.envs.lock import Lock, Request, Wheel, find_lock, included_digest, lock_path, read_recipe
from inferdiff.files import digest, write_record
from support import networks
from support.environments import python_of

FILE = Path("env.yaml")
REQUEST = Request("onnxruntime", "file", "own", path=str(FILE))
NEGATING = """
import onnxruntime
run = onnxruntime.InferenceSession.run
onnxruntime.InferenceSession.run = lambda *arguments: [{} * output for output in run(*arguments)]
"""


def own_python(folder, base=sys.executable):
    subprocess.run([base, "-m", "venv", "--without-pip", "--system-site-packages", folder], check=True)
    return str(folder / "bin/python"), next(folder.glob("lib/python*/site-packages"))


def test_a_package_that_is_a_link_to_its_source_is_measured_again_when_that_changes(work):
    python, packages = own_python(work / "venv", python_of("onnxruntime-1.19"))
    (work / "source").mkdir()
    (work / "source/__init__.py").write_text(NEGATING.format(1))
    (work / "source/loop").symlink_to(work / "source")
    (packages / "sitecustomize").symlink_to(work / "source")
    versions = ["1.19", {"name": "mine", "python": python}]
    work.configure(frameworks={"onnxruntime": versions}, models={"m": networks.tiny()}, probes=["outputs"])
    work.inferdiff("run")
    (work / "source/__init__.py").write_text(NEGATING.format(-1))
    work.inferdiff("run", expect=[1])


def test_an_editable_install_is_followed_to_its_source(here):
    python, packages = own_python(here / "venv", python_of("onnxruntime-1.19"))
    (packages / "__editable___mine_finder.py").write_text(f"MAPPING = {{'mine': {str(here / 'mine')!r}}}")
    (packages / "mine.pth").write_text("import __editable___mine_finder")
    before = fingerprint.of_python(python, "onnxruntime", {}, "")
    (here / "mine.py").write_text("changed = True")
    assert fingerprint.of_python(python, "onnxruntime", {}, "") != before


def test_a_changed_included_file_is_locked_and_measured_again(work):
    (work / FILE).write_text("dependencies: [python=3.9, pip: [-r pins.txt]]")
    versions = ["1.10", {"name": "mine", "file": str(FILE)}]
    work.configure(frameworks={"onnxruntime": versions}, models={"m": networks.tiny()}, probes=["outputs"])
    for release in ("1.19.2", "1.18.1"):
        (work / "pins.txt").write_text(f"onnxruntime=={release}\nnumpy<2\n")
        work.inferdiff("run")
        assert work.case("mine")["imported_version"] == release


@pytest.mark.parametrize("flag", ["-r", "-c"])
@pytest.mark.parametrize("of_an_earlier_release", [False, True])
def test_a_lock_holds_until_a_pin_at_any_depth_changes(here, flag, of_an_earlier_release):
    FILE.write_text(f"dependencies: [python, pip: [mine, {flag} outer.txt]]")
    Path("outer.txt").write_text(f"{flag} inner.txt")
    Path("inner.txt").write_text("Mine==1.0")
    lock = Lock(
        platform="", recipe=digest(read_recipe(FILE)), generated=False, conda=[], wheels=[Wheel("mine", "1.0", [])]
    )
    lock.included = None if of_an_earlier_release else included_digest(FILE)
    write_record(lock_path(REQUEST), lock)
    Path("inner.txt").write_bytes(b"# a comment\r\nMine==1.0\r\n")
    assert find_lock(REQUEST) == lock
    Path("inner.txt").write_text("Mine==1.1")
    assert find_lock(REQUEST) is None
