import pytest
import pytest_asyncio

from tests.execution.projects import open_site, write


@pytest_asyncio.fixture(scope="module", loop_scope="module")
async def sites(tmp_path_factory, request, programs):
    """Both executors, on a project made of the test module's PROJECT."""
    root = write(tmp_path_factory.mktemp("project"), getattr(request.module, "PROJECT", {}))
    async with open_site("warm", root) as warm, open_site("cold", root) as cold:
        yield {"warm": warm, "cold": cold}


@pytest.fixture
def site(sites, request):
    return sites[getattr(request, "param", "warm")]
