"""What is chosen for one installation of an operator, and the names that follow from it."""

import re
from dataclasses import dataclass

from statebook.config.watch import Project
from statebook.errors import ConfigError
from statebook.kube.resources import Object
from statebook.webhooks.options import Service, WebhookOptions

NAME_LABEL = "app.kubernetes.io/name"

_LONGEST_NAME = 48
"""Leaves room for the suffixes of a shard and of the Service within 63 characters."""


@dataclass(frozen=True)
class Installation:
    name: str
    namespace: str
    image: str
    watched_namespaces: tuple[str, ...] = ()
    """Empty means all."""
    shards: int = 1
    replicas: int = 2
    """Of each shard."""
    makes_namespace: bool = False

    def __post_init__(self) -> None:
        if len(self.name) > _LONGEST_NAME or not re.fullmatch(r"[a-z](-*[a-z0-9])*", self.name):
            raise ConfigError(
                f'--name "{self.name}" must be at most {_LONGEST_NAME} lower-case letters, digits '
                "and dashes, and begin with a letter"
            )
        if not re.fullmatch(r"[a-z0-9]([a-z0-9-]{0,61}[a-z0-9])?", self.namespace):
            raise ConfigError(
                f'--namespace "{self.namespace}" must name the one namespace that the operator '
                "runs in; those that it serves go in --watch-namespace"
            )
        if not re.fullmatch(r"[A-Za-z0-9][\w.:/@-]*", self.image, re.ASCII):
            raise ConfigError(f'--image "{self.image}" must look like example.com/operator:1.0')

    @property
    def labels(self) -> dict[str, str]:
        return {NAME_LABEL: self.name}

    @property
    def webhooks(self) -> WebhookOptions:
        """As the operator will work them out from its flags."""
        return WebhookOptions(
            name=self.name,
            namespace=self.namespace,
            service=Service(f"{self.name}-webhook", self.namespace),
            watched_namespaces=self.watched_namespaces,
        )

    def object(
        self, api_version: str, kind: str, name: str, namespace: str | None, **fields: object
    ) -> Object:
        place = {"namespace": namespace} if namespace else {}
        metadata = {"name": name, **place, "labels": self.labels}
        return {"apiVersion": api_version, "kind": kind, "metadata": metadata, **fields}


def default_name(project: Project) -> str:
    """A Service's name cannot have dots."""
    return project.name.replace(".", "-")[:_LONGEST_NAME].rstrip("-")
