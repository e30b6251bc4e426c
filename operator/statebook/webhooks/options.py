"""Where the webhook server listens, and how the API server gets to it."""

from dataclasses import dataclass
from pathlib import Path
from urllib.parse import urlsplit

from statebook.config.watch import Project, Watch
from statebook.errors import ConfigError
from statebook.kube.resources import Object

DAY = 86400.0


@dataclass(frozen=True)
class Service:
    name: str
    namespace: str
    port: int = 443


@dataclass(frozen=True)
class WebhookOptions:
    name: str
    """The operator's name. With `namespace` it tells one installation from another."""
    namespace: str = "default"
    """Where the certificate's Secret is kept."""
    bind_address: tuple[str, int] = ("127.0.0.1", 0)
    """An empty host is every interface; port 0 is any free one."""
    url: str | None = None
    """It wins over `service`."""
    service: Service | None = None
    cert_dir: Path | None = None
    """A mounted certificate to use instead of making one."""
    admission: bool = True
    watched_namespaces: tuple[str, ...] = ()
    """Empty means all."""
    check_interval: float = 30.0
    """How often the certificate and the registration are looked at again."""
    certificate_lifetime: float = 360 * DAY

    def __post_init__(self) -> None:
        if self.url is not None and not _is_webhook_url(self.url):
            raise ConfigError(
                f"--webhook-url {self.url} must look like https://HOST:PORT, "
                "without a user, query or fragment"
            )

    @property
    def secret_name(self) -> str:
        return f"{self.name}-webhook-certificate"

    @property
    def configuration_name(self) -> str:
        return f"{self.name}.{self.namespace}.statebook.dev"

    @property
    def host(self) -> str | None:
        """The name that the API server expects in the certificate."""
        if self.url:
            return urlsplit(self.url).hostname
        return f"{self.service.name}.{self.service.namespace}.svc" if self.service else None

    def client_config(self, path: str) -> Object:
        if self.url or not self.service:
            return {"url": f"{(self.url or '').rstrip('/')}{path}"}
        return {"service": {**vars(self.service), "path": path}}

    def guarded(self, project: Project) -> list[Watch]:
        return [watch for watch in project.watches if watch.rules.guards and self.admission]

    def served(self, project: Project) -> list[Watch]:
        """The watches that need the server. If there are none, there is no server."""
        guarded = self.guarded(project)
        return [watch for watch in project.watches if watch.converts or watch in guarded]


def _is_webhook_url(url: str) -> bool:
    try:
        parts = urlsplit(url)
        extras = parts.username or parts.query or parts.fragment or parts.port == 0
    except ValueError:
        return False
    return parts.scheme == "https" and bool(parts.hostname) and url.isascii() and not extras
