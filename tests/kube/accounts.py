"""Users of the local cluster, and kubeconfigs for them."""

import base64
from datetime import UTC, datetime, timedelta

import yaml
from cryptography import x509
from cryptography.hazmat.primitives import hashes, serialization
from cryptography.hazmat.primitives.asymmetric import ec

from tests.harness.objects import core

WHO_AM_I = "/apis/authentication.k8s.io/v1/selfsubjectreviews"
V1 = "client.authentication.k8s.io/v1"


def admin(control_plane):
    """The cluster and the user of its kubeconfig."""
    config = yaml.safe_load(control_plane.kubeconfig.read_text())
    return config["clusters"][0]["cluster"], config["users"][0]["user"]


def authority(control_plane):
    return base64.b64decode(admin(control_plane)[0]["certificate-authority-data"]).decode()


def kubeconfig(cluster, user, name="a", **context):
    return {
        "current-context": name,
        "clusters": [{"name": name, "cluster": cluster}],
        "users": [{"name": name, "user": user}],
        "contexts": [{"name": name, "context": {"cluster": name, "user": name} | context}],
    }


def new_token(cluster, namespace, name):
    """Of a new service account."""
    account = cluster.create(core("ServiceAccount", name, namespace))
    return cluster.request("POST", f"{cluster.path(account)}/token", {})["status"]["token"]


def new_certificate(control_plane, name):
    """A client's certificate and key, in PEM form."""
    signer = (control_plane.kubeconfig.parent / "server.key").read_bytes()
    key, now = ec.generate_private_key(ec.SECP256R1()), datetime.now(UTC)
    certificate = x509.CertificateBuilder(
        x509.load_pem_x509_certificate(authority(control_plane).encode()).subject,
        x509.Name.from_rfc4514_string(f"CN={name}"),
        key.public_key(),
        x509.random_serial_number(),
        now - timedelta(days=1),
        now + timedelta(days=1),
    ).sign(serialization.load_pem_private_key(signer, None), hashes.SHA256())
    pem, plain = serialization.Encoding.PEM, serialization.NoEncryption()
    private = key.private_bytes(pem, serialization.PrivateFormat.PKCS8, plain)
    return certificate.public_bytes(pem).decode(), private.decode()


async def who(api):
    return (await api.request("POST", WHO_AM_I, {}))["status"]["userInfo"]
