"""A run's way through the proxy, with a plain HTTP client in the playbook's place."""

import json
from contextlib import asynccontextmanager
from types import SimpleNamespace

import aiohttp

from statebook.kube.client.api import APPLY


@asynccontextmanager
async def admitted(setting, **restrictions):
    async with setting.proxy.admit(setting.owner, setting.children, **restrictions) as access:
        headers = {"Authorization": f"Bearer {access.token}"}
        url = f"http://127.0.0.1:{setting.proxy.port}"
        async with aiohttp.ClientSession(url, headers=headers) as http:
            yield SimpleNamespace(http=http, access=access, url=url, headers=headers)


async def apply(run, path, body):
    text = body if isinstance(body, str) else json.dumps(body)
    headers, params = {"Content-Type": APPLY}, {"fieldManager": "test"}
    async with run.http.patch(path, data=text, headers=headers, params=params) as response:
        assert response.status < 300, await response.text()
        return await response.json()


def owned(cluster, namespace, name):
    return "ownerReferences" in cluster.get("ConfigMap", name, namespace)["metadata"]


def names(setting):
    return [child.name for child in setting.children.children]
