"""The operator's pods. They meet the `restricted` Pod Security level."""

from statebook.deploy.installation import Installation
from statebook.kube.client.lease import SHARDS
from statebook.kube.resources import Object
from statebook.webhooks.options import Service

SHARD = "statebook.dev/shard"

_PORTS = {"metrics": 8080, "health": 8081}
_GRACE = 25
_TO_WRAP_UP = 10
"""Seconds to kill what is left and release the Lease."""
_TO_LEAVE_THE_SERVICE = 5


def workload(install: Installation, webhook: Service | None) -> list[Object]:
    """A Deployment for each shard: a StatefulSet would not replace the pod of a dead node."""
    objects = [_deployment(install, shard, webhook) for shard in range(install.shards)]
    budget = {"maxUnavailable": 1, "selector": {"matchLabels": install.labels}}
    home = install.namespace
    objects += [install.object("policy/v1", "PodDisruptionBudget", install.name, home, spec=budget)]
    if webhook:
        port = {"name": "webhook", "port": webhook.port, "targetPort": "webhook"}
        spec = {"selector": install.labels, "ports": [port]}
        objects.append(install.object("v1", "Service", webhook.name, home, spec=spec))
    return objects


def _deployment(install: Installation, shard: int, webhook: Service | None) -> Object:
    labels = install.labels | {SHARD: str(shard), SHARDS: str(install.shards)}
    spread = {
        "topologyKey": "kubernetes.io/hostname",
        "maxSkew": 1,
        "whenUnsatisfiable": "ScheduleAnyway",
        "labelSelector": {"matchLabels": labels},
    }
    pod = {
        "serviceAccountName": install.name,
        "enableServiceLinks": False,
        "terminationGracePeriodSeconds": _GRACE + _TO_WRAP_UP + _TO_LEAVE_THE_SERVICE,
        "securityContext": {"runAsNonRoot": True, "seccompProfile": {"type": "RuntimeDefault"}},
        "topologySpreadConstraints": [spread],
        "containers": [_container(install, shard, webhook)],
        # Run folders hold the values of Secrets, which must not reach the node's disk.
        "volumes": [{"name": "tmp", "emptyDir": {"medium": "Memory", "sizeLimit": "256Mi"}}],
    }
    spec = {
        "replicas": install.replicas,
        "selector": {"matchLabels": labels},
        "strategy": {"rollingUpdate": {"maxUnavailable": 0, "maxSurge": 1}},
        "template": {"metadata": {"labels": labels}, "spec": pod},
    }
    name = install.name if install.shards == 1 else f"{install.name}-{shard}-of-{install.shards}"
    deployment = install.object("apps/v1", "Deployment", name, install.namespace, spec=spec)
    deployment["metadata"]["labels"] = labels
    return deployment


def _container(install: Installation, shard: int, webhook: Service | None) -> Object:
    ports = _PORTS | ({"webhook": 9443} if webhook else {})
    container = {
        "name": "operator",
        "image": install.image,
        "command": ["statebook", "run"],
        "args": _arguments(install, shard, webhook),
        "ports": [{"name": name, "containerPort": port} for name, port in ports.items()],
        "startupProbe": _probe("/healthz", every=2, failures=60),
        "livenessProbe": _probe("/healthz", every=10, failures=6),
        "readinessProbe": _probe("/readyz", every=5, failures=3),
        "resources": {
            "requests": {"cpu": "250m", "memory": "512Mi"},
            "limits": {"cpu": "2", "memory": "1Gi"},
        },
        "securityContext": {
            "allowPrivilegeEscalation": False,
            "readOnlyRootFilesystem": True,
            "capabilities": {"drop": ["ALL"]},
        },
        "volumeMounts": [{"name": "tmp", "mountPath": "/tmp"}],
    }
    if webhook:  # guards fail closed, so no request may be sent to a pod that has stopped
        container["lifecycle"] = {"preStop": {"sleep": {"seconds": _TO_LEAVE_THE_SERVICE}}}
    return container


def _arguments(install: Installation, shard: int, webhook: Service | None) -> list[str]:
    flags = {
        "leader-election-id": install.name,
        "shard": install.shards > 1 and f"{shard}/{install.shards}",
        "namespace": ",".join(install.watched_namespaces),
        "webhook-service": webhook and webhook.name,
        "graceful-shutdown-timeout": f"{_GRACE}s",
        "metrics-bind-address": f":{_PORTS['metrics']}",
        "health-probe-bind-address": f":{_PORTS['health']}",
        "log-format": "json",
    }
    return ["--leader-elect", *(f"--{flag}={value}" for flag, value in flags.items() if value)]


def _probe(path: str, every: int, failures: int) -> Object:
    return {
        "httpGet": {"path": path, "port": "health"},
        "periodSeconds": every,
        "timeoutSeconds": 5,
        "failureThreshold": failures,
    }
