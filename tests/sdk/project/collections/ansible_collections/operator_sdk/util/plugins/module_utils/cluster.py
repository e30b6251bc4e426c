import os

from kubernetes import config, dynamic


def resource(api_version, kind):
    client = config.new_client_from_config(os.environ["K8S_AUTH_KUBECONFIG"])
    return dynamic.DynamicClient(client).resources.get(api_version=api_version, kind=kind)
