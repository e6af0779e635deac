import pytest


@pytest.fixture(autouse=True)
def _no_database(request):
    if "db" not in request.fixturenames and "live_server" not in request.fixturenames:
        request.getfixturevalue("bundled_catalogue")
