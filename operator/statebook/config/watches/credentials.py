"""The keys connectionSecret, vaultPassword and serviceAccount."""

from collections.abc import Callable, Iterable, Mapping
from pathlib import Path
from typing import Annotated, Any

from pydantic import AfterValidator

from statebook.config.credentials import ConnectionSecret, ServiceAccount, VaultPassword
from statebook.config.files.mistakes import Place, hint, quoted
from statebook.config.watch import Dependency
from statebook.config.watches import field_types
from statebook.config.watches.keys import Schema
from statebook.lifecycle.credentials import is_name


def _suffix(text: str) -> str:
    if not is_name(f"a{text}"):
        raise ValueError(f"{quoted(text)} cannot end a Secret's name; write one like -connection")
    return text


class ConnectionSecretSchema(Schema):
    """The Secret that holds what playbooks set in statebook_connection."""

    name_from: field_types.FieldName | None = None
    """The object's field that holds its name, such as spec.writeConnectionSecretToRef.name."""
    suffix: Annotated[field_types.Text, AfterValidator(_suffix)] | None = None
    """Where that field is unset, the Secret has the object's name with this after it."""
    keep_for_deletion: bool = True
    """Whether a finalizer keeps it for the deletion playbook when its namespace is deleted."""


class VaultPasswordSchema(Schema):
    """Where the password for Ansible Vault comes from."""

    dependency: field_types.Text
    """A Secret under `dependencies`."""
    key: field_types.Text
    """The key in that Secret."""


class ServiceAccountSchema(Schema):
    """The service account, of the object's namespace, whose rights the playbooks have."""

    name_from: field_types.FieldName | None = None
    """The object's field that holds its name, such as spec.serviceAccountName."""
    default: field_types.ObjectName | None = None
    """Its name where that field is unset. Without one, such an object is Stalled."""


class CredentialKeys(Schema):
    connection_secret: ConnectionSecretSchema | None = None
    """The Secret that holds what playbooks set in statebook_connection."""
    vault_password: VaultPasswordSchema | None = None
    """Where the password for Ansible Vault comes from."""
    service_account: ServiceAccountSchema | None = None
    """The service account, of the object's namespace, whose rights the playbooks have."""


def credential_fields(
    given: CredentialKeys,
    is_valid: Callable[[str], bool],
    dependencies: Mapping[str, Dependency],
    sources: Iterable[Path],
    place: Place,
) -> dict[str, Any]:
    """The fields of a Watch. `is_valid` is false for a key whose mistake has been reported."""
    fields: dict[str, Any] = {}
    # Elsewhere an empty key counts as none. Here that would give runs the operator's rights.
    written = (*place.steps, "serviceAccount") in place.lines
    if (secret := given.connection_secret) and is_valid("connectionSecret"):
        if not (secret.name_from or secret.suffix):
            (place / "connectionSecret").report("connectionSecret needs `nameFrom` or `suffix`")
        fields["connection_secret"] = ConnectionSecret(**dict(secret))
    if (written or given.service_account) and is_valid("serviceAccount"):
        account = given.service_account or ServiceAccountSchema()
        if not (account.name_from or account.default):
            (place / "serviceAccount").report("serviceAccount needs `nameFrom` or `default`")
        fields["service_account"] = ServiceAccount(**dict(account))
    if (vault := given.vault_password) and is_valid("dependencies"):
        name, at = quoted(vault.dependency), place / "vaultPassword" / "dependency"
        if (dependency := dependencies.get(vault.dependency)) is None:
            fix = hint(vault.dependency, dependencies) or "; declare it under `dependencies`"
            at.report(f"vaultPassword: {name} is no dependency{fix}")
        elif dependency.kind != "Secret":
            at.report(f"vaultPassword: {name} must be a Secret")
        root = place.mistakes.file.parent
        outside = sorted(path for path in sources if not path.is_relative_to(root))
        fields["vault_password"] = VaultPassword(vault.dependency, vault.key, (root, *outside))
    return fields
