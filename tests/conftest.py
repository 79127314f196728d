import os
import shutil

import pytest
from hypothesis import settings

from inferdiff.system import IS_PORTABLE
from support.workdir import Workdir

os.environ["SLURM_CONF"] = os.devnull  # or the executor plugin would look for a controller at every start
settings.register_profile("seeded", derandomize=True, max_examples=60, deadline=None, database=None)
settings.load_profile("seeded")


def pytest_addoption(parser):
    parser.addoption(
        "--slow", action="store_true", help="add the tests that take long, or need many releases or the real conda"
    )
    parser.addoption("--platform", choices=["windows", "aarch64"], help="test that platform, under Wine or qemu")


def pytest_collection_modifyitems(config, items):
    def is_wanted(item):
        platforms, chosen = item.get_closest_marker("platforms"), config.getoption("--platform")
        if platforms or chosen:
            return bool(platforms) and chosen in platforms.args
        if IS_PORTABLE and item.get_closest_marker("linux_figures"):
            return False
        return config.getoption("--slow") or not item.get_closest_marker("slow")

    config.hook.pytest_deselected(items=[item for item in items if not is_wanted(item)])
    items[:] = filter(is_wanted, items)


@pytest.fixture
def work(tmp_path):
    return Workdir(tmp_path)


@pytest.fixture(scope="module")
def shared_work(tmp_path_factory):
    """For one run that several tests look at."""
    return Workdir(tmp_path_factory.mktemp("work"))


@pytest.fixture
def here(tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)
    return tmp_path


@pytest.fixture(scope="session")
def program():
    def find(name):
        path = shutil.which(name, path=os.environ["PATH"] + ":/usr/sbin")
        if path is None:
            (pytest.fail if os.environ.get("INFERDIFF_TEST_NO_SKIPS") else pytest.skip)(f"{name} is not installed")
        return path

    return find
