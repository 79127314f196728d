"""`installer: conda` with the real releases that clusters have, from before conda could parse a SHA-256."""

import pytest
from msgspec import structs

from inferdiff import locations
from inferdiff.cache import build_once
from inferdiff.envs import conda
from inferdiff.envs.lock import Recipe
from inferdiff.errors import UserError
from support.package_server import publish_conda, serving


@pytest.mark.parametrize("release", ["4.12", *(pytest.param(one, marks=pytest.mark.slow) for one in ("22.11", "24.7"))])
def test_an_old_conda_installs_a_lock_and_a_changed_package_is_refused(here, monkeypatch, release):
    recipe = Recipe(["conda-forge"], ["python=3.9", f"conda={release}"], [])
    prefix = build_once(locations.cache() / f"envs/conda-{release}", lambda to: conda.install(conda.solve(recipe), to))
    monkeypatch.setenv("PATH", f"{prefix}/bin:/usr/bin:/bin")
    for name in ("INFERDIFF_CACHE", "CONDA_PKGS_DIRS", "HOME"):
        monkeypatch.setenv(name, str(here / name))
    publish_conda(here / "server", "greeting")
    with serving(here / "server") as address:
        channels = [f"{address}/ours"]
        [package] = conda.solve(Recipe(channels, ["greeting"], []))
        for name in ("locked", "changed"):
            (here / name).mkdir()
        conda.install_with_conda([package], here / "locked", channels)
        assert (here / "locked/greeting").read_text() == "installed"
        with pytest.raises(UserError, match="is not the file that was locked"):
            conda.install_with_conda([structs.replace(package, sha256="0" * 64)], here / "changed", channels)
