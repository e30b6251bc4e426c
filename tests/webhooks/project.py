"""A guarded, scalable kind in a group of its own, and webhooks for it on a thread of their own."""

import asyncio
import contextlib
import secrets
import socket
import threading

import yaml

from statebook.config.crds import completed_crds
from statebook.config.load import load_project
from statebook.kube.client.api import connect
from statebook.testing import ApiError
from statebook.webhooks.serving import WebhookOptions, serve_webhooks

OPEN = {"type": "object", "x-kubernetes-preserve-unknown-fields": True}
GUARDS = [
    {"fields": ["spec.pool.size"], "lockedIn": ["Creating", "Updating"]},
    {"fields": ["spec.region", 'metadata.labels["example.com/tier"]'], "immutable": True},
]


def version(name, storage=True, replicas=".spec.pool.size", spec=OPEN):
    scale = {"specReplicasPath": replicas, "statusReplicasPath": ".status.replicas"}
    return {
        "name": name,
        "served": True,
        "storage": storage,
        "subresources": {"scale": scale},
        "schema": {"openAPIV3Schema": {"type": "object", "properties": {"spec": spec}}},
    }


class Pools:
    def __init__(self, folder, versions=None, files=None, **keys):
        self.name = f"t{secrets.token_hex(4)}"
        self.group = f"{self.name}.example.com"
        watch = {"group": self.group, "version": "v1", "kind": "Pool"}
        crd = {
            "apiVersion": "apiextensions.k8s.io/v1",
            "kind": "CustomResourceDefinition",
            "metadata": {"name": f"pools.{self.group}"},
            "spec": {
                "group": self.group,
                "scope": "Namespaced",
                "names": {"kind": "Pool", "plural": "pools"},
                "versions": versions or [version("v1")],
            },
        }
        (folder / "crds").mkdir()
        for name, text in {
            "watches.yaml": yaml.dump([{**watch, "states": {"Initial": "initial.yml"}, **keys}]),
            "crds/pool.yaml": yaml.dump(crd),
            "initial.yml": "[]",
            **(files or {}),
        }.items():
            (folder / name).write_text(text)
        self.project = load_project(folder / "watches.yaml")
        [self.crd] = completed_crds(self.project)

    def install(self, cluster):
        self.cluster = cluster
        cluster.apply(self.crd)
        return self

    def remove(self):
        """An unconvertible kind left behind would stall the garbage collector for other tests."""
        self.cluster.patch(
            self.crd, {"spec": {"conversion": {"strategy": "None", "webhook": None}}}
        )
        self.cluster.delete(self.crd)
        if configuration := self.configuration():
            self.cluster.delete(configuration)

    def options(self, **options):
        return WebhookOptions(self.name, **options)

    def configuration(self):
        return self.cluster.get("ValidatingWebhookConfiguration", self.options().configuration_name)

    def secret(self):
        return self.cluster.get("Secret", self.options().secret_name, "default")

    def manifest(self, spec, version="v1", name=None, namespace="default"):
        metadata = {"name": name or f"pool-{secrets.token_hex(4)}", "namespace": namespace}
        identity = {"apiVersion": f"{self.group}/{version}", "kind": "Pool"}
        return {**identity, "metadata": metadata, "spec": spec}

    def create(self, spec, state=None, **where):
        pool = self.cluster.apply(self.manifest(spec, **where))
        return self.move(pool, state) if state else pool

    def move(self, pool, state):
        status = {"statebook": {"state": state}, "conditions": [{"type": "State", "reason": state}]}
        return self.cluster.patch(pool, {"status": status}, "status")

    def refusal(self, pool, patch, subresource=None):
        """Why the API server would refuse this edit, or ""."""
        path = f"{self.cluster.path(pool)}/{subresource or ''}".rstrip("/")
        try:
            self.cluster.request("PATCH", path, patch, params={"dryRun": "All"})
        except ApiError as error:
            return error.message
        return ""

    def wait_guarded(self):
        """The API server takes a moment to notice a registration."""
        pool = self.create({"region": "eu"})
        self.cluster.wait_until(
            lambda: "immutable" in self.refusal(pool, {"spec": {"region": "us"}})
        )
        return pool

    @contextlib.contextmanager
    def serving(self, kubeconfig=None, **options):
        async def start():
            kubeconfig_file = kubeconfig or self.cluster.control_plane.kubeconfig
            api = await stack.enter_async_context(connect(kubeconfig_file))
            webhooks = serve_webhooks(api, self.project, self.options(**options))
            await stack.enter_async_context(webhooks)

        stack, loop = contextlib.AsyncExitStack(), asyncio.new_event_loop()
        thread = threading.Thread(target=loop.run_forever)
        thread.start()
        try:
            asyncio.run_coroutine_threadsafe(start(), loop).result()
            yield
        finally:
            asyncio.run_coroutine_threadsafe(stack.aclose(), loop).result()
            loop.call_soon_threadsafe(loop.stop)
            thread.join()
            loop.close()


@contextlib.contextmanager
def reserved_port():
    """Bound but not listening, so that the system gives it to nobody else meanwhile."""
    with socket.socket() as holder:
        holder.setsockopt(socket.SOL_SOCKET, socket.SO_REUSEADDR, 1)
        holder.bind(("127.0.0.1", 0))
        yield holder.getsockname()[1]
