import pytest

import tan_pipelines as tan
from tests.scoring.outputs import KINDS, make_output
from tests.support import churn


@pytest.fixture(params=KINDS)
def output(request, tmp_path):
    return make_output(request.param, tmp_path, request)


@pytest.fixture(scope="session")
def churn_model():
    return tan.fit(churn(), "churned", key="id")


@pytest.fixture
def model(churn_model, tmp_path):
    """A model folder with one version."""
    churn_model.save(tmp_path / "model")
    return tmp_path / "model"
