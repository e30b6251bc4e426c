import pytest

from tests.scaler.project import Scaler, ScalerProject


@pytest.fixture(scope="module")
def project(cluster, tmp_path_factory):
    project = ScalerProject(cluster, tmp_path_factory.mktemp("scaler"))
    yield project
    project.remove()


@pytest.fixture
def scaler(project, namespace):
    """Makes a workload of that size, and returns its scaler, which does not exist yet."""

    def scaler(size, name="one", kind="StatefulSet", **spec):
        if kind == "StatefulSet":
            spec["podManagementPolicy"] = "Parallel"
        one = Scaler(project, namespace, name, kind)
        return one if size is None else one.create_workload(size, **spec)

    return scaler
