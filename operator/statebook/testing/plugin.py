"""Pytest fixtures. Every pytest run in the environment loads this, so they import when used."""

from __future__ import annotations

import contextlib
import re
import secrets
from collections.abc import Callable, Generator, Iterator, Mapping
from pathlib import Path
from typing import TYPE_CHECKING, Any

import pytest

from statebook.errors import StatebookError

if TYPE_CHECKING:
    from statebook.local.control_plane import ControlPlane
    from statebook.local.operator import Operator
    from statebook.local.postgres import Postgres
    from statebook.local.sshd import SshServers
    from statebook.testing.cluster import Cluster

_CALLERS = pytest.StashKey[list[pytest.FixtureRequest | pytest.Item]]()
"""The test and the fixtures whose code is running now, the innermost last."""


def pytest_addoption(parser: pytest.Parser) -> None:
    parser.addini(
        "statebook_watches_file",
        "what the `operator` fixture runs, relative to the rootdir",
        default="watches.yaml",
    )


@pytest.hookimpl(wrapper=True)
def pytest_fixture_setup(request: pytest.FixtureRequest) -> Generator[None, Any, Any]:
    with _calling(request):
        return (yield)


@pytest.hookimpl(wrapper=True)
def pytest_runtest_protocol(item: pytest.Item) -> Generator[None, Any, Any]:
    with _calling(item):
        return (yield)


@contextlib.contextmanager
def _calling(caller: pytest.FixtureRequest | pytest.Item) -> Iterator[None]:
    callers = caller.config.stash.setdefault(_CALLERS, [])
    callers.append(caller)
    try:
        yield
    finally:
        callers.pop()


@contextlib.contextmanager
def _without_traceback() -> Iterator[None]:
    try:
        yield
    except StatebookError as error:
        raise pytest.fail.Exception(str(error), pytrace=False) from None


@pytest.fixture(scope="session")
def control_plane() -> Iterator[ControlPlane]:
    """A real Kubernetes control plane on loopback."""
    from statebook.local.control_plane import ControlPlane

    with _without_traceback(), ControlPlane() as running:
        yield running


@pytest.fixture(scope="session")
def cluster(control_plane: ControlPlane) -> Cluster:
    """A client for the control plane, with waits."""
    from statebook.testing.cluster import Cluster

    return Cluster(control_plane)


@pytest.fixture
def namespace(cluster: Cluster, request: pytest.FixtureRequest) -> str:
    """The name of a new namespace. It stays, because deleting it would start more runs."""
    stem = re.sub(r"[^a-z0-9]+", "-", request.node.name.lower().removeprefix("test"))
    name = f"{stem[:24].strip('-') or 'test'}-{secrets.token_hex(3)}"
    cluster.create({"apiVersion": "v1", "kind": "Namespace", "metadata": {"name": name}})
    return name


@pytest.fixture(scope="session")
def start_operator(cluster: Cluster, pytestconfig: pytest.Config) -> Callable[..., Operator]:
    """Starts `statebook run`. The operator ends with the test or fixture that started it."""
    from statebook.local.operator import Operator

    def start(
        watches_file: Path | str,
        *flags: str,
        env: Mapping[str, str] | None = None,
        kubeconfig: Path | None = None,
        wait: bool = True,
    ) -> Operator:
        kubeconfig = kubeconfig or cluster.control_plane.kubeconfig
        started = Operator(Path(watches_file), kubeconfig, flags, env)
        caller = pytestconfig.stash[_CALLERS][-1]
        caller.addfinalizer(started.close)
        started.start(wait)
        cluster.operators.append(started)
        caller.addfinalizer(lambda: cluster.operators.remove(started))
        return started

    return start


@pytest.fixture(scope="module")
def operator(
    cluster: Cluster, start_operator: Callable[..., Operator], pytestconfig: pytest.Config
) -> Operator:
    """The project's operator, running, with the project's CRDs installed."""
    from statebook.config.load import load_project
    from statebook.history.installation import crds_to_install

    watches_file = pytestconfig.rootpath / pytestconfig.getini("statebook_watches_file")
    with _without_traceback():
        cluster.apply(crds_to_install(load_project(watches_file)))
        return start_operator(watches_file)


@pytest.fixture(scope="session")
def postgres() -> Iterator[Postgres]:
    """A real PostgreSQL server on loopback."""
    from statebook.local.postgres import Postgres

    with _without_traceback(), Postgres() as running:
        yield running


@pytest.fixture(scope="session")
def start_sshd(pytestconfig: pytest.Config) -> Callable[..., SshServers]:
    """Starts real SSH servers on loopback. They end with the test or fixture that started them."""
    from statebook.local.sshd import SshServers
    from statebook.local.sshd_accounts import UnsupportedHere

    def start(count: int = 1, *, become: bool = False, **settings: Any) -> SshServers:
        stack = contextlib.ExitStack()
        pytestconfig.stash[_CALLERS][-1].addfinalizer(stack.close)
        with _without_traceback():
            try:
                return stack.enter_context(SshServers(count, become=become, **settings))
            except UnsupportedHere as reason:
                pytest.skip(str(reason))

    return start
