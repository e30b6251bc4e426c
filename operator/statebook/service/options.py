"""How one operator process is set up. The command line fills this in."""

import hashlib
import re
from dataclasses import dataclass, field
from pathlib import Path
from typing import Literal

from statebook.control.slots import Capacity
from statebook.errors import ConfigError
from statebook.http_server import Address
from statebook.kube.client.credentials import in_pod
from statebook.kube.resources import Ref
from statebook.styles.sdk.settings import Settings
from statebook.timing import Timing


@dataclass(frozen=True)
class Shard:
    index: int = 0
    count: int = 1

    @classmethod
    def parse(cls, text: str) -> "Shard":
        match = re.fullmatch(r"([0-9]{1,4})/([0-9]{1,4})", text)
        if match is None or int(match[1]) >= int(match[2]):
            raise ConfigError(f"--shard {text} must be I/N with I from 0 to N-1, like 0/2 or 1/2")
        return cls(int(match[1]), int(match[2]))

    def has(self, ref: Ref) -> bool:
        """Replicas of two releases run side by side in an upgrade, so this must never change."""
        hashed = hashlib.sha256(f"{ref.resource}/{ref}".encode()).digest()
        return int.from_bytes(hashed[:8]) % self.count == self.index


@dataclass(frozen=True)
class Options:
    name: str
    """Names the Lease and the webhook's objects."""
    namespaces: tuple[str, ...]
    """Empty means all."""
    capacity: Capacity
    executor: Literal["warm", "cold"]
    in_place_tasks: bool
    metrics_address: Address | None
    health_address: Address | None
    leader_elect: bool
    lease_namespace: str | None
    shard: Shard
    grace: float
    webhook_address: Address
    webhook_url: str | None
    webhook_service: str | None
    webhook_cert_dir: Path | None
    admission: bool
    timing: Timing = Timing()
    metrics_tls: bool = False
    metrics_rbac: bool = False
    sdk: Settings = field(default_factory=Settings)
    """For the entries in Operator SDK's style."""
    osdk_metric_port: int = 0
    """Zero is off."""


def parse_address(flag: str, text: str) -> Address | None:
    """`HOST:PORT`, `:PORT` or `0` for off. No host means all in a pod, and loopback outside."""
    if text in ("0", ""):
        return None
    host, colon, port = text.rpartition(":")
    if not colon or not re.fullmatch(r"[0-9]{1,5}", port) or int(port) > 65535:
        raise ConfigError(f"{flag} {text} must look like 127.0.0.1:8080 or :8080, or be 0 for off")
    return host.strip("[]") or ("" if in_pod() else "127.0.0.1"), int(port)


def parse_namespaces(values: list[str]) -> tuple[str, ...]:
    names = [name.strip() for value in values for name in value.split(",") if name.strip()]
    for name in names:
        if not re.fullmatch(r"[a-z0-9]([a-z0-9-]{0,61}[a-z0-9])?", name):
            raise ConfigError(f'"{name}" is no namespace; give names, or none for all namespaces')
    return tuple(dict.fromkeys(names))
