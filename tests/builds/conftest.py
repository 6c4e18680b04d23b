import pytest

from tests.builds.sweeps import Sweeps


@pytest.fixture(scope="session")
def shared_env_dir(tmp_path_factory):
    """Making an environment takes longer than most tests."""
    return tmp_path_factory.mktemp("env")


@pytest.fixture
def sweeps(project, shared_env_dir):
    return Sweeps(project, shared_env_dir)
