"""The artifacts of one name in Infrahub."""

import hashlib
from collections.abc import Mapping
from typing import Any

from ..module_utils.infrahub_api import Infrahub, Overloaded
from ..module_utils.sync_failure import Failure
from ..module_utils.sync_listing import LARGEST_MANIFEST, Artifact, Listing, as_text, run_source

DOCUMENTATION = """
module: infrahub_artifacts
short_description: List Infrahub's artifacts of one name, and download those that changed
description:
  - Each download is checked against the checksum in the listing. No redirect is followed.
author: The Statebook authors
options:
  source:
    description: Has C(infrahubAPIURL), C(artefactName), C(targetBranch) and C(targetDate).
    type: dict
    required: true
  credentials:
    description: Has C(token), or C(username) and C(password), and optionally C(ca.crt).
    type: dict
  checksums:
    description: By artifact id, what need not be downloaded again.
    type: dict
    default: {}
  timeout:
    description: Seconds for each request.
    type: float
    default: 30
"""

EXAMPLES = """
- name: Download the artifacts that changed
  statebook.core.infrahub_artifacts:
    source: {infrahubAPIURL: "https://infrahub.example.com", artefactName: webserver}
    checksums: "{{ statebook.checksums }}"
  register: fetched
"""

RETURN = """
listing:
  description: The input of the role C(sync).
  type: dict
  returned: success
"""


def fetch(
    source: Mapping[str, str],
    credentials: Mapping[str, str] | None,
    checksums: Mapping[str, str],
    timeout: float,
) -> Listing:
    infrahub = Infrahub(source["infrahubAPIURL"], credentials, timeout)
    name, branch = source["artefactName"], source.get("targetBranch") or "main"
    listing = Listing(why_empty=f'Infrahub has no artifact named "{name}" on the branch {branch}')
    try:
        nodes, listing.problems = infrahub.artifacts(name, branch, source.get("targetDate", ""))
        for node in nodes:
            try:
                listing.artifacts.append(_artifact(infrahub, node, checksums.get(node["id"])))
                if _value(node, "status") == "Error":
                    raise Failure("its last render failed, so the one before it is used")
            except Overloaded:
                raise
            except Failure as error:
                listing.problems.append(f"Artifact {node['id']}: {error}")
    except Overloaded as error:
        listing.problems.append(str(error))
        listing.retry_after = error.seconds
    return listing


def _artifact(infrahub: Infrahub, node: Mapping[str, Any], known: str | None) -> Artifact:
    """One in Error keeps its last good content, which can still restore a child."""
    status, checksum, storage_id = (_value(node, k) for k in ("status", "checksum", "storage_id"))
    if status not in ("Ready", "Error") or not checksum or not storage_id:
        raise Failure(f"it is not ready, with the status {status or 'unknown'}")
    if checksum == known:
        return Artifact(node["id"], checksum)
    content = infrahub.download(storage_id, LARGEST_MANIFEST)
    found = hashlib.md5(content, usedforsecurity=False).hexdigest()
    if found != checksum and len(content) <= LARGEST_MANIFEST:
        raise Failure(f"the download has the checksum {found}, but {checksum} is listed")
    return Artifact(node["id"], checksum, as_text(content))


def _value(node: Mapping[str, Any], attribute: str) -> str:
    found = node.get(attribute)
    return str(found.get("value") or "") if isinstance(found, dict) else ""


if __name__ == "__main__":
    run_source(fetch)
