"""What a source module returns, and the role `sync` turns into VidraResources."""

import codecs
from collections.abc import Callable, Mapping
from dataclasses import asdict, dataclass, field
from typing import Any

from ansible.module_utils.basic import AnsibleModule

from .sync_failure import Failure, Refusal

LARGEST_MANIFEST = 1024 * 1024
"""As in the VidraResource's CRD. etcd stores 1.5 MiB, and the status needs the rest."""

TOO_LARGE = f"it is too large to store: a manifest's limit is {LARGEST_MANIFEST} bytes (1 MiB)"

NOTHING_LISTED = "If that is meant, set spec.allowEmpty"
"""In the message of a sync whose only problem is an empty listing, and of no other."""

MADE_AGAIN = "the VidraResource {} is made again once it has gone"
"""In the message of a sync whose child someone else has deleted."""

_SHARED_OPTIONS = {
    "source": {"required": True, "type": "dict"},
    # With no_log, Ansible would blank out a password wherever a manifest happens to spell it.
    # Statebook masks the Secret's values in all output.
    "credentials": {"type": "dict", "no_log": False},
    "checksums": {"type": "dict", "default": {}},
    "timeout": {"type": "float", "default": 30},
}


@dataclass(frozen=True)
class Artifact:
    id: str
    """The same for as long as it is the same artifact, since it names the child."""
    checksum: str
    content: str | None = None
    """None if the checksum is the known one, and so nothing was downloaded."""
    files: Mapping[str, int] = field(default_factory=dict)
    """If it is joined from files, the line on which each begins, so that errors can name them."""


@dataclass
class Listing:
    artifacts: list[Artifact] = field(default_factory=list)
    problems: list[str] = field(default_factory=list)
    """While there is one, nothing is pruned and the sync is not Ready."""
    why_empty: str = "The source has no artifacts"
    revision: str | None = None
    """Saved as `.status.revision` once all is in sync."""
    retry_after: int = 0
    """The source has asked to be left alone for so many seconds."""
    warnings: list[str] = field(default_factory=list)
    """Shown in the sync's message. They hold nothing up."""


def as_text(content: bytes) -> str:
    if len(content) > LARGEST_MANIFEST:
        raise Failure(TOO_LARGE)
    wide = content.startswith((codecs.BOM_UTF16_LE, codecs.BOM_UTF16_BE))
    try:
        return content.decode("utf-16" if wide else "utf-8-sig")
    except UnicodeDecodeError as error:
        line = content.count(b"\n", 0, error.start) + 1
        raise Failure(f"line {line} is not UTF-8 text") from None


def run_source(fetch: Callable[..., Listing], **more_options: Mapping[str, Any]) -> None:
    """The whole `main` of a source module. `fetch` gets the module's options by name."""
    module = AnsibleModule(argument_spec=_SHARED_OPTIONS | more_options, supports_check_mode=True)
    try:
        module.exit_json(listing=asdict(fetch(**module.params)))
    except Failure as error:
        module.fail_json(msg=str(error), permanent=isinstance(error, Refusal))
