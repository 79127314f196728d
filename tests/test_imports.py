import ast
import re
import subprocess
import sys

from inferdiff import locations
from inferdiff.frameworks.registry import FRAMEWORKS

MODULES = {known.module for known in FRAMEWORKS.values()}
PROBE = sorted([*locations.PACKAGE.glob("worker/**/*.py"), *locations.PACKAGE.glob("frameworks/*/adapter*.py")])
PROBE += [locations.PACKAGE / "stats/parts.py", locations.PACKAGE / "exits.py"]


def imported(path):
    for node in ast.walk(ast.parse(path.read_text())):
        if isinstance(node, ast.Import):
            yield from (alias.name.split(".")[0] for alias in node.names)
        elif isinstance(node, ast.ImportFrom) and node.level != 1:
            yield (node.module or "..").split(".")[0]


def test_the_probe_imports_only_the_standard_library_numpy_and_its_framework():
    for path in PROBE:
        own = {FRAMEWORKS[path.parent.name].module} if path.parent.name in FRAMEWORKS else set()
        assert set(imported(path)) <= sys.stdlib_module_names | {"numpy", "inferdiff"} | own, path
        ast.parse(path.read_text(), feature_version=(3, 7))


def test_nothing_else_imports_a_framework():
    for path in set(locations.PACKAGE.rglob("*.py")) - set(PROBE):
        assert MODULES.isdisjoint(imported(path)), path


def test_planning_imports_no_heavy_library():
    code = (
        "import sys, inferdiff.engine.rules; print(*{'numpy', 'pandas', 'onnx', 'scipy', 'rattler'} & set(sys.modules))"
    )
    assert subprocess.check_output([sys.executable, "-c", code], text=True).strip() == ""


def test_only_system_and_the_worker_touch_the_operating_system():
    linux = {"ctypes", "fcntl", "mmap", "resource", "select", "signal", "socket"}
    for path in set(locations.PACKAGE.rglob("*.py")) - set(PROBE) - set(locations.PACKAGE.glob("system/**/*.py")):
        assert linux.isdisjoint(imported(path)), path
        assert not re.search(
            r"/proc/|/sys/|os\.(sched_|kill|fork|memfd|posix_)|preexec_fn|system\.linux", path.read_text()
        ), path


def test_the_portable_system_needs_no_fork_and_no_proc():
    for path in locations.PACKAGE.glob("system/portable/*.py"):
        assert not re.search(r"/proc/|os\.fork|preexec_fn|system\.linux", path.read_text()), path
