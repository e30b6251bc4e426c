"""Operators that start inside another command, and what they tell over HTTP."""

import functools
import http.client
import subprocess

from prometheus_client.parser import text_string_to_metric_families

from statebook.local.operator import Operator

UNSHARE = ("unshare", "--user", "--map-root-user", "--mount")


class Replica(Operator):
    def __init__(self, watches_file, kubeconfig, flags=(), env=None, within=(), python=None):
        """`within` is put before the command, and `python` may be another environment's."""
        super().__init__(watches_file, kubeconfig, flags, env)
        self._command[0] = python or self._command[0]
        self._command[:0] = within
        self.temp = self._env["TMPDIR"]


@functools.cache
def why_not(*command):
    """Why this machine refuses a command that needs namespaces, or nothing."""
    try:
        done = subprocess.run(command, capture_output=True, text=True)
    except OSError as error:
        return str(error)
    return (done.stderr.strip() or "it failed") if done.returncode else ""


def fetch(port, path):
    connection = http.client.HTTPConnection("127.0.0.1", port, timeout=30)
    try:
        connection.request("GET", path)
        response = connection.getresponse()
        return response.status, response.read().decode()
    finally:
        connection.close()


def samples(operator):
    families = text_string_to_metric_families(fetch(operator.metrics_port, "/metrics")[1])
    return [sample for family in families for sample in family.samples]


def metric(operator, name, **labels):
    """The sum over the series that have these labels."""
    found = (each for each in samples(operator) if each.name == name)
    return sum(each.value for each in found if labels.items() <= each.labels.items())


def leads(operator):
    return metric(operator, "statebook_leader") == 1
