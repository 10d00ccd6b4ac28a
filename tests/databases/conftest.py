from copy import copy

import pytest

from tan_pipelines.databases import lease
from tests.engines import ENGINES, by_name, installed


@pytest.fixture
def sqlalchemy(postgres):
    """A database of which tan knows only what SQLAlchemy tells it."""
    installed("pg8000")
    engine = copy(postgres)
    engine.name = "sqlalchemy"
    engine.url = postgres.url.replace("postgresql:", "postgresql+pg8000:")
    engine.connect = postgres.connect
    return engine


@pytest.fixture(params=[*ENGINES, "sqlalchemy"])
def engine(request):
    return by_name(request)


@pytest.fixture
def short_lease(monkeypatch):
    """So that the run after a killed one need not wait."""
    monkeypatch.setattr(lease, "LOOKS", 60_000)
    monkeypatch.setattr(lease, "_has_run_out", lambda since: True)
