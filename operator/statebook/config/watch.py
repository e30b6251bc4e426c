"""One entry of watches.yaml, checked and frozen."""

from abc import ABC, abstractmethod
from collections.abc import Mapping
from dataclasses import KW_ONLY, dataclass, field
from pathlib import Path
from typing import Any, ClassVar, Literal

from statebook.config.credentials import ConnectionSecret, ServiceAccount, VaultPassword
from statebook.config.hosts import Ssh
from statebook.lifecycle.rules import FieldPath, Rules


@dataclass(frozen=True)
class Role:
    name: str
    """An absolute path, a name on Ansible's roles path, or a collection's role."""
    tasks_from: str | None = None
    gathers: bool = False
    """Facts are gathered unless ANSIBLE_GATHERING is `explicit`, as in Operator SDK."""


@dataclass(frozen=True)
class Playbook:
    """What runs in one state."""

    source: Path | Role
    timeout: float


@dataclass(frozen=True)
class Dependency:
    kind: str
    name: str | None = None
    name_from: FieldPath | None = None
    optional: bool = False
    needed_for_deletion: bool = True
    _: KW_ONLY
    api_version: str = "v1"
    namespace: str | None = None
    operator_namespace: bool = False
    wait_for: str | None = None
    fields: tuple[FieldPath, ...] = ()
    protect: Literal["always", "namespace"] | None = None
    plural: str | None = None

    @property
    def holds_data(self) -> bool:
        """Playbooks get its keys and values, and not the object."""
        return self.api_version == "v1" and self.kind in ("Secret", "ConfigMap")

    @property
    def is_elsewhere(self) -> bool:
        """In a namespace that the author has fixed."""
        return self.operator_namespace or self.namespace is not None


@dataclass(frozen=True)
class Conversion:
    from_version: str
    to_version: str
    template: Path


@dataclass(frozen=True)
class History:
    keep: int = 10
    diff: bool = False


@dataclass(frozen=True)
class Entry(ABC):
    """What both styles of watch have."""

    group: str
    version: str
    kind: str
    _: KW_ONLY
    vars: Mapping[str, Any] = field(default_factory=dict)
    selector: str = ""
    """In the API server's label selector syntax; empty selects everything."""
    watch_children: bool = True
    child_status: frozenset[str] = frozenset()
    """The kinds of children, as `Kind` or `Kind.group`, whose status starts a run."""
    allow_empty_plays: bool = False
    permissions: tuple[Mapping[str, Any], ...] = ()
    """RBAC rules that the playbooks need, as the API server spells them."""
    history: History | None = None
    max_verbosity: int = 0
    plural: str | None = None
    """For generated roles, if the project has no CRD for it. The operator asks the cluster."""

    can_orphan: ClassVar[bool] = False
    """Whether the operator may take its owner reference off a child."""

    @property
    def api_version(self) -> str:
        return f"{self.group}/{self.version}" if self.group else self.version

    @property
    @abstractmethod
    def all_playbooks(self) -> tuple[Playbook, ...]: ...

    @property
    def longest_run(self) -> float:
        return max(playbook.timeout for playbook in self.all_playbooks)

    @property
    @abstractmethod
    def finalizers(self) -> tuple[str, ...]:
        """Those that its objects may have from us."""


@dataclass(frozen=True)
class Watch(Entry):
    """An entry with `states`."""

    playbooks: Mapping[str, Playbook]
    """By state, with the fallbacks filled in."""
    rules: Rules
    revision: str
    """A hash of this kind's playbooks, roles and vars."""
    dependencies: Mapping[str, Dependency] = field(default_factory=dict)
    connection_secret: ConnectionSecret | None = None
    vault_password: VaultPassword | None = None
    service_account: ServiceAccount | None = None
    ssh: Ssh | None = None
    removed: Playbook | None = None
    """For hosts that leave the list."""
    conversions: tuple[Conversion, ...] = ()
    converts: bool = False
    """Its CRD is registered with the conversion webhook, which needs no conversion to exist yet."""
    former: "SdkWatch | None" = None
    """What ran for this kind before it had states."""

    can_orphan = True

    @property
    def all_playbooks(self) -> tuple[Playbook, ...]:
        return (*self.playbooks.values(), *filter(None, [self.removed]))

    @property
    def finalizers(self) -> tuple[str, ...]:
        return (self.rules.names.finalizer, *(self.former.finalizers if self.former else ()))


@dataclass(frozen=True)
class Finalizer:
    name: str
    playbook: Playbook
    vars: Mapping[str, Any] = field(default_factory=dict)


@dataclass(frozen=True)
class SdkWatch(Entry):
    """An entry in Operator SDK's style: one playbook or role, and no states."""

    playbook: Playbook
    finalizer: Finalizer | None = None
    period: float | None = None
    """None leaves it to --reconcile-period."""
    manage_status: bool = True
    watch_cluster_scoped: bool = False
    watch_annotations: bool = False
    snake_case: bool = True
    templates_spec: bool = False
    """Jinja in an object's spec is evaluated, because the entry says `markUnsafe: false`."""
    blacklist: frozenset[tuple[str, str]] = frozenset()
    """The apiVersion and kind of children that are not watched."""
    written: frozenset[str] = frozenset()
    """The keys that the entry spells out."""

    @property
    def all_playbooks(self) -> tuple[Playbook, ...]:
        return (self.playbook, self.finalizer.playbook) if self.finalizer else (self.playbook,)

    @property
    def finalizers(self) -> tuple[str, ...]:
        return (self.finalizer.name,) if self.finalizer else ()


@dataclass(frozen=True)
class Project:
    watches_file: Path
    """Absolute."""
    entries: tuple[Entry, ...]
    """In the file's order."""

    @property
    def watches(self) -> tuple[Watch, ...]:
        """The entries with `states`."""
        return tuple(entry for entry in self.entries if isinstance(entry, Watch))

    @property
    def sdk_watches(self) -> tuple[SdkWatch, ...]:
        """The entries with `playbook` or `role`."""
        return tuple(entry for entry in self.entries if isinstance(entry, SdkWatch))

    @property
    def root(self) -> Path:
        return self.watches_file.parent

    @property
    def name(self) -> str:
        """The operator's name unless it is given one: that of the file's first kind.

        It names the Lease, so it must not change when another kind gains states.
        """
        first = self.entries[0]
        return f"{first.kind.lower()}.{first.group}"[:63].rstrip(".-")
