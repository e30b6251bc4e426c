"""`statebook run`"""

import logging
import os
import re
from pathlib import Path
from typing import Annotated, Literal

from typer import Context, Option

from statebook.cli.run_flags import IGNORED, set_search_path, split_arguments
from statebook.errors import ConfigError

log = logging.getLogger(__name__)

_PORTS, _REPLICAS, _WEBHOOKS = "Ports", "Replicas", "Webhooks"
_SDK = "Entries with a playbook or role, as in Operator SDK"


def run(
    context: Context,
    watches_file: Annotated[Path, Option(help="The project's watches.yaml.")] = Path(
        "watches.yaml"
    ),
    namespace: Annotated[
        list[str] | None,
        Option(envvar="WATCH_NAMESPACE", help="Watch only these, comma-separated or repeated."),
    ] = None,
    max_concurrent_reconciles: Annotated[
        int | None,
        Option(min=1, help="Runs at once, over all kinds. Default: what the cgroup fits."),
    ] = None,
    executor: Annotated[
        Literal["warm", "cold"],
        Option(help="Fork runs from a loaded Ansible, or start each afresh."),
    ] = "warm",
    in_place_tasks: Annotated[
        bool,
        Option(envvar="STATEBOOK_IN_PLACE_TASKS", help="Run plain local tasks without a fork."),
    ] = True,
    graceful_shutdown_timeout: Annotated[
        str, Option(help="How long runs may go on after SIGTERM.")
    ] = "25s",
    timing: Annotated[
        str,
        Option(envvar="STATEBOOK_TIMING", help="Shorter waits for tests, as retry=100ms,lease=3s."),
    ] = "",
    log_format: Annotated[Literal["text", "json"], Option(help="One line per entry.")] = "text",
    log_level: Annotated[
        Literal["debug", "info", "warning", "error"], Option(help="Playbook output is at info.")
    ] = "info",
    metrics_bind_address: Annotated[
        str | None, Option(help="For /metrics; 0 is off. Default: :8080.", rich_help_panel=_PORTS)
    ] = None,
    metrics_secure: Annotated[
        bool, Option(help="Serve /metrics over TLS, self-signed.", rich_help_panel=_PORTS)
    ] = False,
    metrics_require_rbac: Annotated[
        bool, Option(help="Only to tokens that may get /metrics.", rich_help_panel=_PORTS)
    ] = False,
    health_probe_bind_address: Annotated[
        str | None,
        Option(help="For /healthz and /readyz; 0 is off. Default: :8081.", rich_help_panel=_PORTS),
    ] = None,
    leader_elect: Annotated[
        bool, Option(help="Work only with a Lease.", rich_help_panel=_REPLICAS)
    ] = False,
    leader_election_id: Annotated[
        str | None,
        Option(
            help="Names the Lease and the webhook's objects. Default: from the first watch.",
            rich_help_panel=_REPLICAS,
        ),
    ] = None,
    leader_election_namespace: Annotated[
        str | None, Option(help="Default: the operator's own.", rich_help_panel=_REPLICAS)
    ] = None,
    shard: Annotated[
        str | None,
        Option(
            metavar="I/N", help="Take one Nth of the objects, from 0.", rich_help_panel=_REPLICAS
        ),
    ] = None,
    webhook_bind_address: Annotated[
        str | None,
        Option(help="Default: :9443 in a pod, a free port outside.", rich_help_panel=_WEBHOOKS),
    ] = None,
    webhook_url: Annotated[
        str | None, Option(help="Where the API server reaches it.", rich_help_panel=_WEBHOOKS)
    ] = None,
    webhook_service: Annotated[
        str | None, Option(help="Or its Service, in this namespace.", rich_help_panel=_WEBHOOKS)
    ] = None,
    webhook_cert_dir: Annotated[
        Path | None, Option(help="A mounted tls.crt and tls.key.", rich_help_panel=_WEBHOOKS)
    ] = None,
    disable_admission_webhook: Annotated[
        bool,
        Option("--disable-admission-webhook", help="Enforce no guards.", rich_help_panel=_WEBHOOKS),
    ] = False,
    reconcile_period: Annotated[
        str, Option(help="The pause between runs; 0 is never.", rich_help_panel=_SDK)
    ] = "10h",
    ansible_args: Annotated[
        str, Option(help="More arguments for ansible-playbook.", rich_help_panel=_SDK)
    ] = "",
    ansible_verbosity: Annotated[
        int, Option(min=0, max=7, help="As in -vv. Results go to the log.", rich_help_panel=_SDK)
    ] = 0,
    ansible_log_events: Annotated[
        Literal["tasks", "everything", "nothing"],
        Option(case_sensitive=False, help="nothing hides the output.", rich_help_panel=_SDK),
    ] = "tasks",
    ansible_roles_path: Annotated[
        str | None, Option(help="Sets ANSIBLE_ROLES_PATH.", rich_help_panel=_SDK)
    ] = None,
    ansible_collections_path: Annotated[
        str | None, Option(help="Sets ANSIBLE_COLLECTIONS_PATH.", rich_help_panel=_SDK)
    ] = None,
    inject_owner_ref: Annotated[
        bool, Option(help="Make an object the owner of what its runs create.", rich_help_panel=_SDK)
    ] = True,
    osdk_metric_port: Annotated[
        int | None,
        Option(
            min=0, max=65535, help="On loopback; 0 is off. Default: 5050.", rich_help_panel=_SDK
        ),
    ] = None,
) -> None:
    """Run the operator against the cluster of KUBECONFIG, or of its service account.

    Example: statebook run --namespace team-a --log-format json
    """
    from statebook.service.init import reap_as_init

    reap_as_init()

    import asyncio

    from statebook.config.load import load_project
    from statebook.config.watch import Project
    from statebook.control.slots import Capacity
    from statebook.service.limits import default_capacity
    from statebook.service.logs import set_up_logs
    from statebook.service.operator import run_operator
    from statebook.service.options import Options, Shard, parse_address, parse_namespaces
    from statebook.styles.sdk.settings import Settings
    from statebook.timing import Timing

    set_search_path("ANSIBLE_ROLES_PATH", ansible_roles_path)
    set_search_path("ANSIBLE_COLLECTIONS_PATH", ansible_collections_path)
    project = load_project(watches_file)
    metrics, health, osdk_port = (":8080", ":8081", 0)
    if project.sdk_watches:  # its manifests count on ansible-operator's defaults
        metrics, health, osdk_port = (":8443", ":6789", 5050)
    leader_elect = leader_elect or shard is not None
    if leader_elect:  # with states too, or moving the last kind would change the Lease
        leader_election_id = leader_election_id or os.environ.get("OPERATOR_NAME")
    metrics = metrics if metrics_bind_address is None else metrics_bind_address
    health = health if health_probe_bind_address is None else health_probe_bind_address
    debug_logs = os.environ.get("ANSIBLE_DEBUG_LOGS", "").lower() in ("1", "t", "true")
    at_once = max_concurrent_reconciles
    options = Options(
        name=_name(leader_election_id or project.name),
        namespaces=parse_namespaces(namespace or []),
        capacity=Capacity(at_once, at_once) if at_once else default_capacity(),
        executor=executor,
        in_place_tasks=in_place_tasks,
        metrics_address=parse_address("--metrics-bind-address", metrics),
        health_address=parse_address("--health-probe-bind-address", health),
        leader_elect=leader_elect,
        lease_namespace=leader_election_namespace,
        shard=Shard.parse(shard) if shard else Shard(),
        grace=_seconds("--graceful-shutdown-timeout", graceful_shutdown_timeout),
        webhook_address=_webhook_address(webhook_bind_address, webhook_url),
        webhook_url=webhook_url,
        webhook_service=webhook_service,
        webhook_cert_dir=webhook_cert_dir,
        admission=not disable_admission_webhook,
        timing=Timing.parse(timing),
        metrics_tls=metrics_secure,
        metrics_rbac=metrics_require_rbac,
        sdk=Settings(
            period=_seconds("--reconcile-period", reconcile_period),
            verbosity=ansible_verbosity,
            arguments=split_arguments(ansible_args),
            injects_owner=inject_owner_ref,
            logs_output=ansible_log_events != "nothing" or debug_logs,
        ),
        osdk_metric_port=osdk_port if osdk_metric_port is None else osdk_metric_port,
    )

    def start(project: Project, options: Options) -> None:
        set_up_logs(log_format, log_level)
        if ignored := context.meta.get(IGNORED):
            log.warning("These flags have no effect: %s", ", ".join(ignored))
        asyncio.run(run_operator(project, options))

    # Whoever invokes the command from Python may pass, as `obj`, what to start instead.
    (context.obj or start)(project, options)


def _name(text: str) -> str:
    if not re.fullmatch(r"[a-z0-9]([a-z0-9.-]{0,61}[a-z0-9])?", text):
        raise ConfigError(
            f'the name "{text}", from --leader-election-id or OPERATOR_NAME, must be at most 63 '
            "lower-case letters, digits, dashes and dots"
        )
    return text


def _seconds(flag: str, text: str) -> float:
    from statebook.lifecycle.durations import parse_duration

    try:
        return parse_duration(text)
    except ValueError as error:
        raise ConfigError(f"{flag}: {error}") from None


def _webhook_address(text: str | None, url: str | None) -> tuple[str, int]:
    from statebook.kube.client.credentials import in_pod
    from statebook.service.options import parse_address

    default = ":9443" if in_pod() or url else ":0"
    address = parse_address("--webhook-bind-address", text or default)
    if address is None:
        raise ConfigError("to do without guards, pass --disable-admission-webhook")
    return address
