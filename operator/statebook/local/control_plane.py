"""A real Kubernetes control plane on loopback, with no Docker and no root."""

import contextlib
import os
from typing import Self

from statebook.local.api import Api
from statebook.local.binaries import kubernetes_programs
from statebook.local.credentials import Credentials
from statebook.local.kubelet import Kubelet
from statebook.local.sandbox import Program, Sandbox

CONTROLLERS = (
    "clusterrole-aggregation",
    "deployment",
    "garbagecollector",
    "horizontalpodautoscaling",
    "namespace",
    "pvc-protection",
    "replicaset",
    "serviceaccount",
    "serviceaccount-token",
    "statefulset",
)

# etcd asks for no password, so it listens on sockets in the private folder and not on ports.
# It insists on host:port even there, and takes the whole of that for the file's name.
ETCD_CLIENTS = "unix://etcd:1"
ETCD_PEERS = "unix://etcd:2"


class ControlPlane:
    """etcd, kube-apiserver, kube-controller-manager and a stand-in for the kubelet.

    It runs within a `with` block, and leaves no process or file after it or after its owner dies.
    """

    def __enter__(self) -> Self:
        self._programs = kubernetes_programs()
        self.kubectl_path = self._programs["kubectl"]
        with contextlib.ExitStack() as stack:
            self._sandbox = stack.enter_context(contextlib.closing(Sandbox("cluster")))
            self._port = self._sandbox.reserve_port()
            self.url = f"https://127.0.0.1:{self._port}"
            self.kubeconfig = self._sandbox.folder / "kubeconfig"
            self._credentials = Credentials.create(self._sandbox.folder)
            self._credentials.write_kubeconfig(self.kubeconfig, self.url)
            self.api = Api(self.url, self._credentials.token, self._credentials.certificate)
            stack.callback(self.api.server.close)
            self._start_etcd()
            self._api_server: Program | None = None
            self.start_api_server()
            self._start_controllers()
            kubelet = Kubelet(self.api)
            kubelet.start()
            stack.callback(kubelet.stop)
            self._stack = stack.pop_all()
        return self

    def __exit__(self, *_: object) -> None:
        self._stack.close()

    def start_api_server(self) -> None:
        """Start it, if it is stopped, at the same address and with the same objects."""
        if self._api_server:
            return
        credentials = self._credentials
        self._api_server = self._start(
            "kube-apiserver",
            f"--etcd-servers={ETCD_CLIENTS}",
            "--bind-address=127.0.0.1",
            "--advertise-address=127.0.0.1",
            f"--secure-port={self._port}",
            f"--tls-cert-file={credentials.certificate}",
            f"--tls-private-key-file={credentials.key}",
            f"--client-ca-file={credentials.certificate}",
            f"--token-auth-file={credentials.token_file}",
            "--authorization-mode=RBAC",
            # As on OpenShift, so that roles which pass here pass there.
            "--enable-admission-plugins=OwnerReferencesPermissionEnforcement",
            "--service-account-issuer=https://kubernetes.default.svc",
            f"--service-account-key-file={credentials.service_account_key}",
            f"--service-account-signing-key-file={credentials.service_account_key}",
            "--service-cluster-ip-range=10.96.0.0/16",
            "--endpoint-reconciler-type=none",
            "--allow-privileged",
            "--enable-priority-and-fairness=false",
            "--profiling=false",
        )
        self._api_server.wait_until(lambda: self.api.answers("/readyz"), self._etcd)

    def stop_api_server(self) -> None:
        """Kill it, as in an outage. A graceful stop would wait a minute for open watches."""
        if self._api_server:
            self._api_server.stop()
            self._api_server = None

    def restart_api_server(self) -> None:
        self.stop_api_server()
        self.start_api_server()

    def _start_etcd(self) -> None:
        self._etcd = self._start(
            "etcd",
            "--data-dir=data",
            f"--listen-client-urls={ETCD_CLIENTS}",
            f"--advertise-client-urls={ETCD_CLIENTS}",
            f"--listen-peer-urls={ETCD_PEERS}",
            f"--initial-advertise-peer-urls={ETCD_PEERS}",
            f"--initial-cluster=default={ETCD_PEERS}",
            "--enable-grpc-gateway=false",
            "--unsafe-no-fsync",
            # A watch that names no resourceVersion waits 3 s for the API server's cache to catch
            # up, then fails. This etcd cannot be asked for its progress, so it has to offer it.
            "--experimental-watch-progress-notify-interval=1s",
        )
        self._etcd.wait_until((self._sandbox.folder / ETCD_CLIENTS.removeprefix("unix://")).exists)

    def _start_controllers(self) -> None:
        controllers = self._start(
            "kube-controller-manager",
            f"--kubeconfig={self.kubeconfig}",
            f"--controllers={','.join(CONTROLLERS)}",
            f"--service-account-private-key-file={self._credentials.service_account_key}",
            f"--root-ca-file={self._credentials.certificate}",
            "--horizontal-pod-autoscaler-sync-period=1s",
            "--kube-api-qps=200",
            "--kube-api-burst=400",
            "--leader-elect=false",
            "--secure-port=0",
        )
        first_work = "/api/v1/namespaces/default/serviceaccounts/default"
        controllers.wait_until(lambda: self.api.answers(first_work))

    def _start(self, name: str, *flags: str) -> Program:
        # Only these variables: etcd takes any ETCD_* for a flag, and Go obeys proxy settings.
        # Collecting garbage less often trades memory for CPU.
        environment = {"PATH": os.defpath, "GOGC": "300"}
        return self._sandbox.start(name, [self._programs[name], *flags], env=environment)
