import pytest

from support import guests


@pytest.fixture(scope="session")
def system(request):
    with guests.SYSTEMS[request.config.getoption("--platform")]().running() as running:
        yield running


@pytest.fixture
def guest(tmp_path, system):
    return guests.Guest(tmp_path / "Mes modèles & co", system)


@pytest.fixture(scope="module")
def shared_guest(tmp_path_factory, system):
    return guests.Guest(tmp_path_factory.mktemp("guest") / "Mes modèles & co", system)
