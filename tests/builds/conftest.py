import pytest

from tests.builds.installs import write_wheel
from tests.builds.sweeps import Sweeps
from tests.projects import Project


@pytest.fixture(scope="session")
def shared_env_dir(tmp_path_factory):
    """Making an environment takes longer than most tests."""
    return tmp_path_factory.mktemp("env")


@pytest.fixture
def sweeps(project, shared_env_dir):
    return Sweeps(project, shared_env_dir)


@pytest.fixture(scope="module")
def shared_environments(tmp_path_factory):
    project = Project(tmp_path_factory.mktemp("installs"))
    project.commit()
    return project


@pytest.fixture
def demo(shared_environments):
    """An emptied repository, whose environment has been through the tests before."""
    shared_environments.git("rm", "-rqf", "--ignore-unmatch", ".")
    return shared_environments


@pytest.fixture
def wheels(tmp_path, monkeypatch):
    """Packages that only pip's configuration file knows of."""
    folder = tmp_path / "wheels"
    for version in ("1", "2"):
        write_wheel(folder, "adapter_test_dep", version)
        write_wheel(folder, "adapter_test_pin", version)
    (tmp_path / "pip.conf").write_text(f"[install]\nfind-links = {folder}\n")
    monkeypatch.setenv("PIP_CONFIG_FILE", str(tmp_path / "pip.conf"))
    monkeypatch.delenv("PIP_FIND_LINKS", raising=False)
    return folder
