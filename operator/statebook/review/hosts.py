"""What is wrong or surprising in a watch's `hosts`, given its CRD and its playbooks."""

from collections.abc import Iterator

from statebook.config.files.mistakes import Place
from statebook.config.status_schema import has_field
from statebook.config.watch import Watch
from statebook.config.watches.field_types import format_field_path
from statebook.kube.resources import Object
from statebook.review.findings import Finding, at


def host_findings(watch: Watch, crd: Object, place: Place) -> Iterator[Finding]:
    if (hosts := watch.rules.hosts) is None:
        return
    if hosts.source[0] != "dependencies" and not has_field(crd, watch.version, hosts.source):
        yield Finding(
            f"the CRD of {watch.kind} has no field {format_field_path(hosts.source)}; "
            "correct `from`, or add the field to the schema",
            at(place / "from"),
        )
    states = watch.rules.machine.states
    repeats = any(states[name].settled for name in watch.playbooks if name in states)
    if hosts.tolerate and not repeats:
        message = "a tolerated host is never tried again, as no settled state has a playbook"
        yield Finding(message, at(place / "tolerate"), warning=True)
    if repeats and not hosts.cleans_up:
        message = "a host that leaves the list keeps what it was given; add `removed` to clean up"
        yield Finding(message, at(place), warning=True)
