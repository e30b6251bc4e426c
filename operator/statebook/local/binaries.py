"""Where programs come from: KUBEBUILDER_ASSETS, else conda-forge, once per user."""

import hashlib
import importlib.util
import os
import platform
import shutil
import subprocess
import sys
from dataclasses import dataclass
from pathlib import Path

import platformdirs

from statebook.errors import StatebookError


@dataclass(frozen=True)
class Bundle:
    """Packages that are installed together."""

    name: str
    packages: tuple[str, ...]
    other_source: str = ""
    """How to do without the download, as the end of a sentence."""

    @property
    def prefix(self) -> Path:
        """Named after the pins, so that a new pin never meets an old installation."""
        pins = hashlib.sha256(repr((platform.machine(), self.packages)).encode()).hexdigest()
        return cache_folder() / f"{self.name}-{pins[:10]}"


KUBERNETES_PROGRAMS = ("etcd", "kube-apiserver", "kube-controller-manager", "kubectl")
KUBERNETES = Bundle(
    "Kubernetes",
    ("etcd==3.4.16", "kubernetes-server==1.34.3", "kubernetes-client==1.34.3"),
    f", or set KUBEBUILDER_ASSETS to a folder with {', '.join(KUBERNETES_PROGRAMS)}",
)
POSTGRES = Bundle("PostgreSQL", ("postgresql==18.6",))
KUSTOMIZE = Bundle("Kustomize", ("kustomize==5.8.1",), ", or put kustomize on PATH")
OPENSSH = Bundle("OpenSSH", ("openssh==10.5p1", "nss_wrapper==1.1.16"))
HELM = {
    3: Bundle("Helm-3", ("kubernetes-helm==3.19.0",)),
    4: Bundle("Helm-4", ("kubernetes-helm==4.2.0",)),
}
"""By major version. Helm 3 patches and replaces, where Helm 4 applies on the server."""


def cache_folder() -> Path:
    return platformdirs.user_cache_path("statebook")


def kubernetes_programs() -> dict[str, Path]:
    """Programs by name. envtest's assets lack the controller manager, so each is found alone."""
    assets = os.environ.get("KUBEBUILDER_ASSETS")

    def find(name: str) -> Path:
        given = shutil.which(name, path=assets) if assets else None
        return Path(given).absolute() if given else installed(KUBERNETES) / "bin" / name

    return {name: find(name) for name in KUBERNETES_PROGRAMS}


def installed(bundle: Bundle) -> Path:
    """The bundle's prefix. It appears by a rename, so one that exists is complete."""
    if bundle.prefix.is_dir():
        return bundle.prefix
    if not all(importlib.util.find_spec(name) for name in ("rattler", "filelock")):
        raise StatebookError(
            f"{bundle.name} is not installed, and downloading it needs the extra `local`: "
            f"run `pip install py-rattler filelock`{bundle.other_source}."
        )
    from filelock import FileLock

    try:
        cache_folder().mkdir(parents=True, exist_ok=True)
        with FileLock(f"{bundle.prefix}.lock"):
            if not bundle.prefix.is_dir():
                _download(bundle)
    except OSError as error:
        raise StatebookError(
            f"cannot install {bundle.name} in {cache_folder()}: {error}. "
            "Set XDG_CACHE_HOME to a folder that you can write to."
        ) from error
    return bundle.prefix


def _download(bundle: Bundle) -> None:
    """In a process of its own, which Ctrl-C ends and which takes the solver's memory with it."""
    work = Path(f"{bundle.prefix}.partial")
    shutil.rmtree(work, ignore_errors=True)
    work.mkdir()
    print(f"Installing {bundle.name} from conda-forge in {bundle.prefix} (once)", file=sys.stderr)
    try:
        command = [sys.executable, "-P", "-m", "statebook.local.conda"]
        command += [str(work), str(bundle.prefix), *bundle.packages]
        result = subprocess.run(command, stdout=subprocess.PIPE, text=True)
        if result.returncode:
            cause = result.stdout.strip() or f"exit status {result.returncode}"
            raise StatebookError(
                f"cannot download {bundle.name} from conda-forge: {cause}\n"
                f"Check the network and HTTPS_PROXY, then try again{bundle.other_source}."
            )
        (work / "prefix").rename(bundle.prefix)
    finally:
        shutil.rmtree(work, ignore_errors=True)
