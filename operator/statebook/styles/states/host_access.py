"""Reads what an object's dependencies say about its hosts: the list, and the credentials."""

import warnings
from collections.abc import Mapping
from dataclasses import replace
from typing import Any

import yaml
from cryptography.exceptions import UnsupportedAlgorithm
from cryptography.hazmat.primitives.serialization import load_pem_private_key, load_ssh_private_key

from statebook.config.hosts import Ssh
from statebook.config.watch import Watch
from statebook.execution.targets import KEY, KNOWN_HOSTS, PASSPHRASE, PASSWORD, as_lines
from statebook.lifecycle.hosts.values import HostContext
from statebook.lifecycle.observation import Observation, value_at
from statebook.styles.states.dependencies import Dependencies

_LONGEST_TEXT = 512 * 1024


def with_hosts(watch: Watch, seen: Observation, found: Dependencies) -> Observation:
    if watch.ssh is None or watch.rules.hosts is None:
        return seen
    source, listed = watch.rules.hosts.source, None
    if source[0] == "dependencies":
        named = source[1] in found.located  # an optional one may not be
        listed = _as_list(value_at(found.values, source[1:])) if named else []
    problem = _problem(watch.ssh, found.values.get(watch.ssh.credentials))
    return seen.within(replace(seen.context, hosts=HostContext(listed, problem)))


def _as_list(value: Any) -> Any:
    """A ConfigMap holds text: a YAML list, or addresses with white space between them."""
    if not isinstance(value, str) or len(value) > _LONGEST_TEXT:
        return value
    try:
        # An alias can make a short text into a huge list.
        if any(isinstance(event, yaml.AliasEvent) for event in yaml.parse(value)):
            return value
        parsed = yaml.safe_load(value)
    except (yaml.YAMLError, RecursionError, ValueError):
        return value
    return (parsed or "").split() if isinstance(parsed, str | None) else parsed


def _problem(ssh: Ssh, secret: Mapping[str, str] | None) -> str | None:
    name = f"The Secret of the dependency {ssh.credentials}"
    if secret is None:
        return f"{name} is not named, and hosts cannot be reached without it."
    if not (secret.get(KEY) or secret.get(PASSWORD)):
        return f"{name} has neither {KEY} nor {PASSWORD}."
    if not (ssh.first_use or secret.get(KNOWN_HOSTS, "").strip()):
        return f"{name} has no {KNOWN_HOSTS}. Add the hosts' keys, as ssh-keyscan prints them."
    if secret.get(KEY) and (flaw := _flaw(secret[KEY], bool(secret.get(PASSPHRASE)))):
        return f"{name} has a {KEY} that {flaw}."
    return None


def _flaw(key: str, has_passphrase: bool) -> str | None:
    """Only the run opens a locked key, which is slow by design."""
    data = as_lines(key).encode()
    try:
        with warnings.catch_warnings(action="ignore"):  # of old algorithms
            if b"BEGIN OPENSSH PRIVATE KEY" in data:
                load_ssh_private_key(data, None, unsafe_skip_rsa_key_validation=True)
            else:
                load_pem_private_key(data, None, unsafe_skip_rsa_key_validation=True)
    except UnsupportedAlgorithm:
        return None  # ssh may know it
    except (TypeError, ValueError) as error:
        if "password" not in str(error).lower():
            return "is malformed: it must be a whole private key, in OpenSSH's format or PEM"
        return None if has_passphrase else f"is encrypted, and no {PASSPHRASE}"
    return None
