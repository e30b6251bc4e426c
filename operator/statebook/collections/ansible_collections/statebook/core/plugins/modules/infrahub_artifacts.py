"""The artifacts of one name in Infrahub."""

import hashlib
from collections.abc import Mapping
from functools import partial
from typing import Any

from ..module_utils.infrahub_api import Infrahub, Overloaded
from ..module_utils.sync_downloads import download_all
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
        outcomes = _artifacts(infrahub, nodes, checksums)
    except Overloaded as error:
        return Listing(problems=[str(error)], retry_after=error.seconds)
    finally:
        infrahub.log_out()
    for node in nodes:
        match outcomes.get(node["id"]):
            case Overloaded() as failure:
                if not listing.retry_after:
                    listing.problems.append(str(failure))
                listing.retry_after = max(listing.retry_after, failure.seconds)
            case Failure() as failure:
                listing.problems.append(f"Artifact {node['id']}: {failure}")
            case Artifact() as artifact:
                listing.artifacts.append(artifact)
                # A render that gives the stored checksum again does not reset the status, so Error
                # can last for ever, and cannot be told from a render that still fails.
                if _value(node, "status") == "Error":
                    listing.warnings.append(
                        f"Artifact {artifact.id} has the status Error; its last good render is used"
                    )
    return listing


def _artifacts(
    infrahub: Infrahub, nodes: list[dict[str, Any]], checksums: Mapping[str, str]
) -> dict[str, Artifact | Failure]:
    outcomes: dict[str, Artifact | Failure] = {}
    downloads = {}
    for node in nodes:
        id, status, checksum = node["id"], _value(node, "status"), _value(node, "checksum")
        storage_id = _value(node, "storage_id")
        if status not in ("Ready", "Error") or not checksum or not storage_id:
            outcomes[id] = Failure(f"it is not ready, with the status {status or 'unknown'}")
        elif checksum == checksums.get(id):
            outcomes[id] = Artifact(id, checksum)
        else:
            downloads[id] = partial(_download, infrahub, id, checksum, storage_id)
    return outcomes | download_all(downloads, stop_on=Overloaded)


def _download(infrahub: Infrahub, id: str, checksum: str, storage_id: str) -> Artifact:
    content = infrahub.download(storage_id, LARGEST_MANIFEST)
    found = hashlib.md5(content, usedforsecurity=False).hexdigest()
    if found != checksum and len(content) <= LARGEST_MANIFEST:
        raise Failure(f"the download has the checksum {found}, but {checksum} is listed")
    return Artifact(id, checksum, as_text(content))


def _value(node: Mapping[str, Any], attribute: str) -> str:
    found = node.get(attribute)
    return str(found.get("value") or "") if isinstance(found, dict) else ""


if __name__ == "__main__":
    run_source(fetch)
