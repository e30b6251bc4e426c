"""A guarded, scalable kind in a group of its own, and webhooks for it on a thread of their own."""

import asyncio
import contextlib
import secrets
import threading

import yaml

from statebook.config.crds import completed_crds
from statebook.kube.client.api import connect
from statebook.webhooks.options import WebhookOptions
from statebook.webhooks.serving import serve_webhooks
from tests.harness.objects import OPEN, crd, refusal
from tests.harness.project import Project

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


class Pools(Project):
    def __init__(self, folder, versions=None, files=None, **keys):
        super().__init__(folder)
        watch = {"group": self.group, "version": "v1", "kind": "Pool"}
        watch |= {"states": {"Initial": "initial.yml"}, **keys}
        definition = crd(self.group, "Pool", versions=versions or [version("v1")])
        usual = {"watches.yaml": yaml.dump([watch]), "crds/pool.yaml": yaml.dump(definition)}
        self.write({**usual, "initial.yml": "[]", **(files or {})})
        self.project = self.load()
        [self.crd] = completed_crds(self.project)

    def options(self, **options):
        return WebhookOptions(self.name, **options)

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
        return refusal(self.cluster, pool, patch, subresource)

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
