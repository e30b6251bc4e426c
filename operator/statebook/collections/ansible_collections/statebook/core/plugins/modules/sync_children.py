"""The VidraResources of a sync, whatever its source."""

from collections.abc import Callable
from functools import partial
from typing import Any

from ansible.module_utils.basic import AnsibleModule

from ..module_utils.cluster_access import own_cluster
from ..module_utils.cluster_api import ApiError, Object, terminating
from ..module_utils.cluster_rehearsal import recorded
from ..module_utils.manifest_objects import is_empty, read_objects
from ..module_utils.sync_failure import Failure, Refusal, summary
from ..module_utils.sync_family import Child, Family
from ..module_utils.sync_listing import (
    LARGEST_MANIFEST,
    MADE_AGAIN,
    NOTHING_LISTED,
    TOO_LARGE,
    Artifact,
    Listing,
)
from ..module_utils.sync_report import children_condition, has_failed, next_look, with_file_names

DOCUMENTATION = """
module: sync_children
short_description: Keep one VidraResource for each artifact in a source's listing
description:
  - Prunes only this sync's own children, and only when nothing is amiss.
  - Writes before it prunes, so that a withdrawn child can hand its objects to a successor.
  - A problem with one artifact is reported and is no failure, so the others keep their pace.
  - Supports check mode, and diffs, which show each manifest object by object.
author: The Statebook authors
options:
  sync:
    description: The sync, with C(destination), C(interval), C(allowEmpty), C(wait) and C(timeout).
    type: dict
    required: true
  listing:
    description: What a source module returned as C(listing).
    type: dict
    required: true
"""

EXAMPLES = """
- name: Write and prune the children
  statebook.core.sync_children:
    sync: "{{ statebook.object }}"
    listing: "{{ fetched.listing }}"
"""

RETURN = """
checksums:
  description: For each artifact, the checksum of what its child holds.
  type: dict
  returned: success
complete:
  description: Whether the children match the source. If not, C(msg) says why.
  type: bool
  returned: success
conditions:
  description: The condition C(ChildrenReady), which shows the children's failures.
  type: list
  returned: success
next_poll:
  description: A duration.
  type: str
  returned: success
status:
  description: The status fields C(artifacts) and C(revision), to be saved.
  type: dict
  returned: success
"""

OPTIONS = {key: {"required": True, "type": "dict"} for key in ("sync", "listing")}
SOON = "3s"
TRIES = 5


class NotYet(Failure):
    """The next poll is likely to mend it."""


class Poll:
    def __init__(self, sync: Object, listing: Listing, check_mode: bool = False) -> None:
        self._sync, self._spec, self._listing = sync, sync["spec"], listing
        self._cluster = recorded(own_cluster(), check_mode)
        self._family = Family(self._cluster, sync)
        self._children = self._family.children()
        self._checksums = {key: child.checksum for key, child in self._children.items()}
        self._listed = {artifact.id for artifact in listing.artifacts}
        self._problems, self._hurry = list(listing.problems), False

    def run(self, diff: bool = False) -> dict[str, Any]:
        listing = self._listing
        for artifact in listing.artifacts:
            self._attempt(artifact.id, partial(self._deliver, artifact))
        if not (listing.artifacts or self._problems or self._spec.get("allowEmpty")):
            self._problems.append(f"{listing.why_empty}. {NOTHING_LISTED}")
        unlisted = sorted(self._children.keys() - self._listed)
        held = " Nothing is pruned meanwhile." if self._problems and unlisted else ""
        for key in () if self._problems else unlisted:
            self._attempt(key, self._family.prune)
            del self._checksums[key]
            if not has_failed(self._children[key]):  # one that cannot be deleted is still shown
                del self._children[key]
        checksums = {key: checksum for key, checksum in self._checksums.items() if checksum}
        condition = children_condition(self._children.values())
        usual = next_look(self._sync, condition, self._spec.get("interval", "1m"))
        wait = SOON if self._hurry else usual
        revision = None if self._problems else listing.revision
        result = {
            "changed": self._family.changed,
            "checksums": checksums,
            "complete": not self._problems,
            "conditions": [condition],
            "msg": summary([*self._problems, *listing.warnings]) + held,
            "next_poll": f"{listing.retry_after}s" if listing.retry_after else wait,
            "status": {"artifacts": len(checksums), "revision": revision},
        }
        return self._cluster.with_changes(result, diff)

    def _attempt(self, key: str, step: Callable[[Child], None]) -> None:
        """A child's own runs write its status, so it may have changed since it was read."""
        child = self._children.get(key)
        for tries_left in reversed(range(TRIES)):
            try:
                return step(child or self._family.find(key))
            except Failure as error:
                child = None
                if not (isinstance(error, ApiError) and error.status == 409 and tries_left):
                    self._hurry |= isinstance(error, NotYet)
                    return self._problems.append(f"Artifact {key}: {error}")
        return None

    def _deliver(self, artifact: Artifact, child: Child) -> None:
        live, content, files = child.live, artifact.content, artifact.files
        if live and terminating(live):
            raise NotYet(MADE_AGAIN.format(child.name))
        if content is None:
            if not live or child.checksum != artifact.checksum:
                self._checksums[artifact.id] = None
                raise NotYet(f"the VidraResource {child.name} is about to be restored")
            content, files = live["spec"]["manifest"], child.files
            if has_failed(child) or self._children.keys() - self._listed:
                self._check_stored(artifact.id, content)
            if self._family.is_current(live):
                self._children[artifact.id] = child
                return
        elif len(content.encode()) > LARGEST_MANIFEST:
            raise Failure(TOO_LARGE)
        elif not self._spec.get("allowEmpty") and is_empty(content):
            raise Failure("it is empty. If all its objects should go, set spec.allowEmpty")
        else:
            self._check_new(artifact, content)
        # Also if nothing differs: after a crash, this is how Statebook learns of the child again.
        written = self._family.write(child, artifact.id, artifact.checksum, content, files)
        self._children[artifact.id], self._checksums[artifact.id] = written, artifact.checksum

    def _check_stored(self, key: str, manifest: str) -> None:
        """An earlier release delivered what does not parse, such as an unbuilt Kustomize folder."""
        try:
            read_objects(manifest)
        except Refusal as error:
            self._checksums[key] = None
            raise NotYet(f"it is about to be read again, because {error}") from None

    def _check_new(self, artifact: Artifact, manifest: str) -> None:
        """One that does not parse is not delivered, so its child goes on repairing the last one."""
        try:
            read_objects(manifest)
        except Refusal as error:
            if self._checksums.get(artifact.id) == artifact.checksum:
                self._checksums[artifact.id] = None
            raise Failure(with_file_names(str(error), artifact.files)) from None


def main() -> None:
    module = AnsibleModule(argument_spec=OPTIONS, supports_check_mode=True)
    given = module.params["listing"]
    try:
        listing = Listing(**given | {"artifacts": [Artifact(**a) for a in given["artifacts"]]})
    except (KeyError, TypeError) as error:
        module.fail_json(msg=f"the source's listing is malformed: {error}")
    try:
        module.exit_json(
            **Poll(module.params["sync"], listing, module.check_mode).run(module._diff)
        )
    except Failure as error:
        module.fail_json(msg=str(error))


if __name__ == "__main__":
    main()
