"""A test that takes `device` runs on the one that --device names. Any other runs only with the host."""

import sys
from pathlib import Path

import hypothesis
import pytest

sys.path.append(str(Path(__file__).parents[2] / "tools/reference"))

_COMMON = dict(deadline=None, database=None, suppress_health_check=list(hypothesis.HealthCheck))
hypothesis.settings.register_profile("quick", max_examples=25, derandomize=True, **_COMMON)
hypothesis.settings.register_profile("long", max_examples=1000, **_COMMON)
hypothesis.settings.load_profile("quick")


def pytest_addoption(parser):
    parser.addoption("--device", default="cpu", choices=["cpu", "cuda"])


def pytest_collection_modifyitems(config, items):
    if config.getoption("device") == "cpu":
        items[:] = [item for item in items if "gpu" not in item.fixturenames]
    else:
        items[:] = [item for item in items if {"device", "gpu"} & set(item.fixturenames)]


@pytest.fixture(scope="session")
def device(request):
    return {"cpu": "cpu", "cuda": "cuda:0"}[request.config.getoption("device")]


@pytest.fixture(scope="session")
def gpu():
    """For a test that runs only with --device cuda."""
    return "cuda:0"
