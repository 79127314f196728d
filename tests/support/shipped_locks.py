"""Locks the default config's versions for the other platforms, into envs/ of the working directory.

Run `python -m support.shipped_locks` with tests/ on PYTHONPATH. A lock that is there is solved anew.
"""

from inferdiff import locations
from inferdiff.envs import solve
from inferdiff.errors import UnavailableError
from inferdiff.plan import environments
from inferdiff.probes.registry import load_config
from inferdiff.records.settings import Sources
from support.guests import as_platform

OTHERS = ("win-64", "osx-arm64", "linux-aarch64")


def requests():
    config = load_config(Sources([str(locations.DEFAULT_CONFIG)])).config
    entries = ((name, entry) for name, own in config.frameworks.items() for entry in own)
    return [environments.request(name, entry, "cpu", config, False, name) for name, entry in entries]


def solved(subdir):
    """By each version's stem, its lock or why it has none."""
    found = {}
    with as_platform(subdir):
        for request in requests():
            try:
                found[request.stem] = solve.write_lock(request, request.framework)
            except UnavailableError as error:
                found[request.stem] = str(error)
    return found


if __name__ == "__main__":
    for subdir in OTHERS:
        for stem, lock in solved(subdir).items():
            print(subdir, stem, lock if isinstance(lock, str) else lock.packages["python"])
