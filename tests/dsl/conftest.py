import sys
from pathlib import Path

import pytest

sys.path.append(str(Path(__file__).parents[2] / "tools/reference"))


def pytest_addoption(parser):
    parser.addoption("--full", action="store_true", help="500 programs, and every workload")
    parser.addoption("--nvcc", help="without it, no standalone file is built")


@pytest.fixture(scope="session")
def full(request):
    return request.config.getoption("full")


@pytest.fixture(scope="session")
def nvcc(request):
    return request.config.getoption("nvcc") or pytest.skip("needs --nvcc")
