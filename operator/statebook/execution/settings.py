"""The environment of a run: the project's own Ansible settings, with ours on top."""

import os
from collections.abc import Mapping
from dataclasses import dataclass
from functools import partial
from pathlib import Path

FOLDER_VARIABLE = "_STATEBOOK_FOLDER"
"""Names the run's folder for hooks/connections.py, which keeps more in it."""

_PACKAGE = Path(__file__).resolve().parent

_PROXY_VARIABLES = ("http_proxy", "all_proxy", "k8s_auth_proxy")
"""Those that apply to plain HTTP, which is how a run reaches the operator."""
_ROUTES_TO_THE_CLUSTER = ("K8S_AUTH_", "HELM_KUBE", "KUBERNETES_SERVICE_", "KUBERNETES_MASTER")


@dataclass(frozen=True)
class Settings:
    """What is the same for every run of a project."""

    variables: Mapping[str, str]
    has_inventory: bool
    has_home: bool

    def environment(self, inherited: Mapping[str, str], folder: Path) -> dict[str, str]:
        """Everything that Ansible and its modules write on their own goes under `folder`."""
        private = {
            FOLDER_VARIABLE: folder,
            "TMPDIR": folder / "tmp",
            "KUBECACHEDIR": folder / "kube",
            "ANSIBLE_LOCAL_TEMP": folder / "tmp",
            "ANSIBLE_SSH_CONTROL_PATH_DIR": folder / "cp",
            "ANSIBLE_PERSISTENT_CONTROL_PATH_DIR": folder / "pc",
        }
        if not self.has_home:  # Ansible would create it
            private["ANSIBLE_HOME"] = folder
        return {**inherited, **self.variables, **{key: str(path) for key, path in private.items()}}


def read_settings() -> Settings:
    """Ask Ansible, since a variable of ours would replace a path in ansible.cfg, not add to it."""
    from ansible.config.manager import ConfigManager

    config = ConfigManager()
    home, root = config.get_config_value("ANSIBLE_HOME"), Path.cwd()
    value = partial(config.get_config_value, variables={"ANSIBLE_HOME": home})
    paths = {
        "ANSIBLE_COLLECTIONS_PATH": [
            root / "collections",
            _PACKAGE.parent / "collections",
            *value("COLLECTIONS_PATHS"),
        ],
        "ANSIBLE_ROLES_PATH": [root / "roles", *value("DEFAULT_ROLES_PATH")],
        "ANSIBLE_CALLBACK_PLUGINS": [
            *value("DEFAULT_CALLBACK_PLUGIN_PATH"),
            _PACKAGE / "callbacks",
        ],
    }
    variables = {name: os.pathsep.join(map(str, folders)) for name, folders in paths.items()} | {
        # Nothing may outlive a run: facts, retry files, bytecode, or unmasked arguments in a log.
        "ANSIBLE_CACHE_PLUGIN": "memory",
        "ANSIBLE_RETRY_FILES_ENABLED": "false",
        "ANSIBLE_NO_TARGET_SYSLOG": "true",
        "PYTHONDONTWRITEBYTECODE": "1",
        # Output is read line by line, as it comes.
        "ANSIBLE_FORCE_COLOR": "false",
        "ANSIBLE_NOCOLOR": "true",
        "ANSIBLE_NOCOWS": "true",
        "PYTHONUNBUFFERED": "1",
        "_STATEBOOK_REPORTS": "stdin",
    }
    if value("DEFAULT_LOG_PATH"):
        variables["ANSIBLE_LOG_PATH"] = os.devnull
    return Settings(
        variables,
        has_inventory=config.get_config_value_and_origin("DEFAULT_HOST_LIST")[1] != "default",
        has_home=Path(home).expanduser().is_dir(),
    )


def through_kubeconfig(environment: Mapping[str, str], kubeconfig: Path) -> dict[str, str]:
    """Leave clients no other way to the cluster, and keep an HTTP proxy out of this one."""
    kept = {k: v for k, v in environment.items() if not k.startswith(_ROUTES_TO_THE_CLUSTER)}
    kept |= proxy_exemptions(kept)
    return kept | {"KUBECONFIG": str(kubeconfig), "K8S_AUTH_KUBECONFIG": str(kubeconfig)}


def proxy_exemptions(environment: Mapping[str, object], has_proxy: bool = False) -> dict[str, str]:
    """The variables that add the loopback address to the hosts that bypass a proxy."""
    if not has_proxy and not any(str(name).lower() in _PROXY_VARIABLES for name in environment):
        return {}
    usual = environment.get("no_proxy") or environment.get("NO_PROXY") or ""
    lists = {name: str(environment.get(name) or usual) for name in ("no_proxy", "NO_PROXY")}
    if own := environment.get("K8S_AUTH_NO_PROXY"):
        lists["K8S_AUTH_NO_PROXY"] = str(own)
    return {
        name: hosts if hosts == "*" else f"{hosts},127.0.0.1".lstrip(",")
        for name, hosts in lists.items()
        if "127.0.0.1" not in str(environment.get(name)).split(",")
    }
