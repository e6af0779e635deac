import pytest

from planner.services.checks import files


@pytest.fixture
def bundled_catalogue(catalogue, monkeypatch):
    """Checks then need no database, so the proofs run on only one."""
    monkeypatch.setattr(files, "current", lambda _: catalogue)
