"""A watch together with its CRD, which knows the plural, the versions and what /scale writes."""

from collections.abc import Iterable, Iterator, Sequence
from dataclasses import dataclass

from statebook.config.crds import crd_of
from statebook.config.status_schema import has_field
from statebook.config.watch import Watch
from statebook.config.watches.conversions import route
from statebook.config.watches.field_types import format_field_path
from statebook.errors import ConfigError
from statebook.kube.resources import CRDS, Object, Ref, Resource
from statebook.lifecycle.rules import FieldPath


@dataclass(frozen=True)
class Kind:
    watch: Watch
    crd: Object

    @property
    def resource(self) -> Resource:
        return Resource(self.watch.api_version, self.crd["spec"]["names"]["plural"])

    @property
    def crd_ref(self) -> Ref:
        return Ref(CRDS, None, str(self.resource))

    @property
    def guarded_fields(self) -> list[FieldPath]:
        return list(dict.fromkeys(path for g in self.watch.rules.guards for path in g.fields))

    @property
    def guarded_replicas(self) -> FieldPath | None:
        """The field that /scale writes, if a guard covers it or something around it."""
        version = next(v for v in self.crd["spec"]["versions"] if v["name"] == self.watch.version)
        if not (scale := (version.get("subresources") or {}).get("scale")):
            return None
        path = tuple(scale["specReplicasPath"].removeprefix(".").split("."))
        return path if any(path[: len(field)] == field for field in self.guarded_fields) else None

    def problems(self) -> Iterator[str]:
        """Where the watch and the CRD disagree, so that a webhook would do nothing, or harm."""
        watch = self.watch
        for path in self.guarded_fields:
            if not has_field(self.crd, watch.version, path):
                yield (
                    f"{watch.kind} has a guard on {format_field_path(path)}, but its CRD has no "
                    f"such field in {watch.version}; correct the guard or the CRD"
                )
        pairs = [(each.from_version, each.to_version) for each in watch.conversions]
        for version in self.crd["spec"]["versions"] if watch.converts else ():
            if route(pairs, version["name"], watch.version) is None:
                yield (
                    f"the CRD of {watch.kind} has the version {version['name']}, but no conversion "
                    f"leads from it to {watch.version}; add both directions to `conversions`"
                )


def kinds_of(watches: Iterable[Watch], crds: Sequence[Object]) -> list[Kind]:
    kinds: list[Kind] = []
    problems: list[str] = []
    for watch in watches:
        if crd := crd_of(crds, watch.group, watch.kind):
            kinds.append(Kind(watch, crd))
            problems += kinds[-1].problems()
        else:
            problems.append(f"{watch.kind} has guards or conversions, so the project needs its CRD")
    if problems:
        raise ConfigError("\n".join(problems))
    return kinds
