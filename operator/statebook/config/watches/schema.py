"""The keys of watches.yaml, as pydantic models. The docstrings here are what editors show."""

from typing import Annotated, Any

from pydantic import Field, TypeAdapter

from statebook.config.watches import field_types
from statebook.config.watches.change_control import ChangeControlKeys
from statebook.config.watches.credentials import CredentialKeys
from statebook.config.watches.dependencies import ChildKind, DependencySchema
from statebook.config.watches.field_types import Duration, OneOrMore, Text
from statebook.config.watches.history import HistorySchema
from statebook.config.watches.hosts_schema import HostsSchema
from statebook.config.watches.keys import Schema
from statebook.config.watches.playbook_keys import Sources
from statebook.config.watches.selectors import SelectorSchema


class NamesSchema(Schema):
    """For objects that already carry another operator's names."""

    finalizer: field_types.Finalizer | None = None
    """Instead of statebook.dev/finalizer."""
    field_owner: field_types.FieldOwner | None = None
    """Instead of statebook, as the field manager of server-side apply."""
    external_prefix: field_types.KeyPrefix | None = None
    """Instead of statebook.dev/external-."""
    policy_annotation: field_types.LabelKey | None = None
    """Instead of statebook.dev/reconciliation-policy."""
    reapply_annotation: field_types.LabelKey | None = None
    """Instead of statebook.dev/reapply-period."""


class StateSchema(Schema):
    """One state of a declared machine."""

    next: Annotated[list[Text], OneOrMore] = []
    """Where its playbook may send the object. An unsettled state defaults to the first."""
    settled: bool = False
    """The object is Ready here, and stays unless the playbook says otherwise."""
    halted: bool = False
    """The object is Stalled here until it is edited or a run is requested."""
    deadline: Duration | None = None
    """The longest that an object may stay here before it goes to onError."""
    on_error: Text | None = None
    """Where the object goes when a run fails, instead of being retried."""


class MachineSchema(Schema):
    """A state machine that replaces the built-in lifecycle. The deletion states are added."""

    initial: Text
    """The state of a new object."""
    states: dict[str, StateSchema]
    """The states, by name."""


class GuardSchema(Schema):
    """Fields that the admission webhook keeps from changing."""

    fields: Annotated[list[field_types.FieldName], Field(min_length=1), OneOrMore]
    """Such as spec.replicas."""
    locked_in: Annotated[list[Text], OneOrMore] = []
    """The states in which they cannot change."""
    immutable: bool = False
    """They can never change."""


class ConversionSchema(Schema):
    """How an object of one version is written in another."""

    from_version: field_types.Version = Field(alias="from")
    """The version that the template reads."""
    to_version: field_types.Version = Field(alias="to")
    """The version that the template writes."""
    template: Text
    """A Jinja2 template's path, relative to this file."""


class PermissionSchema(Schema):
    """An RBAC rule, as in a Role."""

    api_groups: Annotated[list[str], Field(min_length=1)]
    """API groups; "" is the core group."""
    resources: Annotated[list[Text], Field(min_length=1)]
    """Plural names, such as deployments or deployments/scale."""
    verbs: Annotated[list[Text], Field(min_length=1)]
    """Such as get, list, watch, create, patch, update and delete."""
    resource_names: list[Text] = []
    """Only objects with these names."""


class EntrySchema(Schema):
    """What every entry has, whatever runs for it."""

    group: field_types.Group
    """The kind's API group, such as db.example.com."""
    version: field_types.Version
    """The version in which playbooks see the objects."""
    kind: field_types.Kind
    """The kind to watch, such as Database."""
    vars: dict[str, Any] = {}
    """Variables for every playbook. Names that start with statebook are reserved."""
    selector: SelectorSchema | None = None
    """Only objects with these labels are handled."""
    watch_dependent_resources: bool = True
    """Whether a change to a child runs the playbook again."""
    allow_empty_plays: bool = False
    """Whether a run goes on past a play that matches no host, as long as another play does."""
    permissions: list[PermissionSchema] = []
    """RBAC rules that the playbooks need."""
    history: HistorySchema | None = None
    """Keeps each run as a PlaybookRun. `history: {}` takes the defaults."""
    max_verbosity: Annotated[int, Field(ge=0, le=7, strict=True)] = 0
    """The most that an object's annotation statebook.dev/verbosity can ask for; 2 is -vv."""


class FinalizerSchema(Schema):
    """What runs before an object is deleted. By default, the entry's own playbook or role."""

    name: field_types.AnyFinalizer
    """Such as example.com/finalizer."""
    playbook: Text | None = None
    """A playbook's path, relative to this file."""
    role: Text | None = None
    """A role's name, its path, or its name in a collection."""
    vars: dict[str, Any] = {}
    """Variables for that run. They win over the entry's."""


class KindSchema(Schema):
    """A kind, in one version."""

    group: field_types.Group = ""
    """Empty for the core group."""
    version: field_types.Version
    """Such as v1."""
    kind: field_types.Kind
    """Such as ConfigMap."""


class SdkKeysSchema(Schema):
    """The keys that only an entry in Operator SDK's style has."""

    playbook: Text | None = None
    """A playbook's path, relative to this file."""
    role: Text | None = None
    """A role's name, its path, or its name in a collection."""
    finalizer: FinalizerSchema | None = None
    """What runs before an object is deleted."""
    reconcile_period: field_types.Period | None = None
    """The pause between runs while nothing changes. By default, --reconcile-period."""
    manage_status: bool = True
    """Whether the conditions Running, Successful and Failure are written."""
    watch_cluster_scoped_resources: bool = False
    """Whether a change to a namespaced object's cluster-scoped child starts a run."""
    watch_annotations_changes: bool = False
    """Whether a change to the object's annotations starts a run."""
    snake_case_parameters: bool = True
    """Whether the spec's keys are converted to snake case."""
    mark_unsafe: bool = True
    """false lets Jinja in an object be evaluated, with all of the operator's rights."""
    blacklist: list[KindSchema] = []
    """Kinds of children whose changes start no run."""
    max_runner_artifacts: int = 0
    """Has no effect: a run leaves no artifacts."""
    max_workers: Any = None
    """Has no effect, as in ansible-operator. Set MAX_CONCURRENT_RECONCILES_<KIND>_<GROUP>."""
    max_concurrent_reconciles: Any = None
    """Has no effect, as in ansible-operator. Set MAX_CONCURRENT_RECONCILES_<KIND>_<GROUP>."""
    ansible_verbosity: Any = None
    """Has no effect, as in ansible-operator. Set ANSIBLE_VERBOSITY_<KIND>_<GROUP>."""
    timeout: Duration = 7200.0
    """The longest that one run may take."""


class SdkSchema(SdkKeysSchema, EntrySchema):
    """A kind with one playbook or role, run as Operator SDK's ansible-operator would."""

    group: field_types.Group = ""
    """The kind's API group; empty for the core group."""
    plural: field_types.Plural | None = None
    """For `statebook manifests`, if the kind is a custom resource of another project."""


class WatchSchema(ChangeControlKeys, CredentialKeys, EntrySchema):
    """A kind whose objects are driven by one playbook per state."""

    states: Sources
    """The playbook of each state, or a folder with initial.yml, created.yml and so on."""
    dependencies: dict[str, DependencySchema] = {}
    """Other objects, each by the name it has under statebook.dependencies."""
    watch_child_status: Annotated[list[ChildKind], OneOrMore] = []
    """Kinds of children, such as Deployment, a change in whose status runs the playbook."""
    hosts: HostsSchema | None = None
    """The machines that playbooks manage over SSH."""
    timeout: Duration = 600.0
    """The longest that one run may take."""
    poll_interval: Duration = 5.0
    """The pause between runs while an object stays in an unsettled state."""
    reapply_period: field_types.Period | None = None
    """How often a settled object's playbook runs although nothing changed. By default, never."""
    names: NamesSchema | None = None
    """Other names for the finalizer, the field owner and the annotations."""
    machine: MachineSchema | None = None
    """States of your own, instead of the built-in lifecycle."""
    guards: list[GuardSchema] = []
    """Fields that cannot change in some states, or ever."""
    conversions: list[ConversionSchema] | None = None
    """Templates between the CRD's versions. An empty list only registers the webhook."""
    formerly: SdkKeysSchema | None = None
    """The Operator SDK keys that this entry had before `states`, so that its objects carry over."""


def watches_schema() -> dict[str, Any]:
    """A JSON Schema of watches.yaml, for editors."""
    return {
        "$schema": "https://json-schema.org/draft/2020-12/schema",
        "title": "Statebook watches.yaml",
        **TypeAdapter(list[WatchSchema | SdkSchema]).json_schema(),
    }
