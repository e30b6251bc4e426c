"""Reads and merges kubeconfig files by kubectl's rules.

The `kubernetes` package has other rules: there the last file's current-context wins, so it can
choose another cluster than kubectl does, and it ignores impersonation.
"""

import os
from dataclasses import dataclass
from pathlib import Path
from typing import Annotated, Any, Literal

from pydantic import (
    AfterValidator,
    BaseModel,
    ConfigDict,
    Field,
    ValidationError,
    ValidationInfo,
    model_validator,
)

from statebook.config.files.documents import read_text
from statebook.config.files.manifests import parse_manifests
from statebook.config.files.mistakes import Mistakes, hint, quoted
from statebook.errors import StatebookError


def _beside_its_file(path: str, info: ValidationInfo) -> str:
    return os.path.normpath(Path(str(info.context), path)) if path else ""


def _program(command: str, info: ValidationInfo) -> str:
    """A bare name is looked for on PATH."""
    return _beside_its_file(command, info) if os.sep in command else command


_File = Annotated[str, AfterValidator(_beside_its_file)]


class _Section(BaseModel):
    """Unknown keys are ignored, and null stands for the default."""

    model_config = ConfigDict(
        strict=True, frozen=True, alias_generator=lambda name: name.replace("_", "-")
    )

    @model_validator(mode="before")
    @classmethod
    def _without_nulls(cls, given: Any) -> Any:
        return {k: v for k, v in given.items() if v is not None} if type(given) is dict else given


class Variable(_Section):
    name: str = Field(min_length=1)
    value: str = ""


class Exec(_Section):
    api_version: str = Field(alias="apiVersion")
    command: Annotated[str, AfterValidator(_program)]
    args: list[str] = []
    env: list[Variable] = []
    install_hint: str = Field(default="", alias="installHint")
    provide_cluster_info: bool = Field(default=False, alias="provideClusterInfo")
    interactive_mode: Literal["", "Never", "IfAvailable", "Always"] = Field(
        default="", alias="interactiveMode"
    )


class Cluster(_Section):
    server: str = ""
    tls_server_name: str = ""
    insecure_skip_tls_verify: bool = False
    certificate_authority: _File = ""
    certificate_authority_data: str = ""
    proxy_url: str = ""
    disable_compression: bool = False
    extensions: list[dict[str, Any]] = []


class User(_Section):
    token: str = ""
    token_file: _File = Field(default="", alias="tokenFile")
    username: str = ""
    password: str = ""
    client_certificate: _File = ""
    client_certificate_data: str = ""
    client_key: _File = ""
    client_key_data: str = ""
    exec: Exec | None = None
    auth_provider: dict[str, Any] | None = None
    as_user: str = Field(default="", alias="as")
    as_uid: str = ""
    as_groups: list[str] = []
    as_user_extra: dict[str, list[str]] = {}


class _Context(_Section):
    cluster: str = ""
    user: str = ""
    namespace: str = ""


class _Entry(_Section):
    name: str = ""
    cluster: Cluster = Cluster()
    user: User = User()
    context: _Context = _Context()


class _Config(_Section):
    api_version: Literal["", "v1"] = Field(default="", alias="apiVersion")
    kind: Literal["", "Config"] = ""
    current_context: str = ""
    clusters: list[_Entry] = []
    users: list[_Entry] = []
    contexts: list[_Entry] = []


@dataclass(frozen=True)
class Context:
    """What the current context names. Its paths are absolute."""

    cluster: Cluster
    user: User
    namespace: str


def current_context(paths: str, name: str | None = None) -> Context:
    """Of a list such as KUBECONFIG, in which missing files are passed over.

    The first file that sets current-context wins. So does the first that has an entry of some
    name, with that entry as a whole. `name` stands in for current-context, as --context does.
    """
    configs = [_read(path) for path in _existing(paths.split(os.pathsep))]
    if not configs:
        raise StatebookError("there is no such file")
    name = name or next((each.current_context for each in configs if each.current_context), None)
    if not name:
        raise StatebookError("no current-context is set")
    context = _first(configs, "context", name).context
    cluster = _first(configs, "cluster", context.cluster).cluster
    try:
        user = _first(configs, "user", context.user).user if context.user else User()
    except StatebookError:
        if not cluster.server.startswith("http://"):  # `kubectl proxy` logs in by itself
            raise
        user = User()
    return Context(cluster, user, context.namespace or "default")


def _existing(names: list[str]) -> list[Path]:
    """kubectl leaves `~` to the shell, so it is expanded only where kubectl would find nothing."""
    for spelling in (names, map(os.path.expanduser, names)):
        if found := [Path(name) for name in spelling if name and Path(name).exists()]:
            return found
    return []


def _first(configs: list[_Config], section: str, name: str) -> _Entry:
    entries: list[_Entry] = [each for config in configs for each in getattr(config, f"{section}s")]
    if found := next((entry for entry in entries if entry.name == name), None):
        return found
    names = dict.fromkeys(entry.name for entry in entries)
    raise StatebookError(f"there is no {section} {quoted(name)}{hint(name, names)}")


def _read(path: Path) -> _Config:
    documents = parse_manifests(read_text(path), Mistakes(path), last_key_wins=True)
    try:
        value = documents[0].value if documents else {}
        config = _Config.model_validate(value, context=path.absolute().parent)
    except ValidationError as error:  # its own text would quote tokens
        first = error.errors()[0]
        where = ".".join(map(str, first["loc"])) or "the file"
        problem = "it must be a mapping" if first["type"] == "model_type" else first["msg"]
        raise StatebookError(f"{path}: {where}: {problem}") from None
    for section in ("clusters", "users", "contexts"):
        names = [entry.name for entry in getattr(config, section)]
        if twice := [name for name in names if names.count(name) > 1]:
            raise StatebookError(f"{path}: two {section} are called {quoted(twice[0])}")
    return config
