"""`statebook run`"""

import re
from pathlib import Path
from typing import Annotated, Literal

from typer import Option

from statebook.errors import ConfigError

_PORTS, _REPLICAS, _WEBHOOKS = "Ports", "Replicas", "Webhooks"


def run(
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
    graceful_shutdown_timeout: Annotated[
        str, Option(help="How long runs may go on after SIGTERM.")
    ] = "25s",
    log_format: Annotated[Literal["text", "json"], Option(help="One line per entry.")] = "text",
    log_level: Annotated[
        Literal["debug", "info", "warning", "error"], Option(help="Playbook output is at info.")
    ] = "info",
    metrics_bind_address: Annotated[
        str, Option(help="For /metrics; 0 is off.", rich_help_panel=_PORTS)
    ] = ":8080",
    health_probe_bind_address: Annotated[
        str, Option(help="For /healthz and /readyz; 0 is off.", rich_help_panel=_PORTS)
    ] = ":8081",
    leader_elect: Annotated[
        bool, Option("--leader-elect", help="Work only with a Lease.", rich_help_panel=_REPLICAS)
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
) -> None:
    """Run the operator against the cluster of KUBECONFIG, or of its service account.

    Example: statebook run --namespace team-a --log-format json
    """
    from statebook.service.init import reap_as_init

    reap_as_init()

    import asyncio

    from statebook.config.load import load_project
    from statebook.service.limits import default_slots
    from statebook.service.logs import set_up_logs
    from statebook.service.operator import run_operator
    from statebook.service.options import Options, Shard, parse_address, parse_namespaces

    project = load_project(watches_file)
    options = Options(
        name=_name(leader_election_id or project.name),
        namespaces=parse_namespaces(namespace or []),
        slots=max_concurrent_reconciles or default_slots(),
        executor=executor,
        metrics_address=parse_address("--metrics-bind-address", metrics_bind_address),
        health_address=parse_address("--health-probe-bind-address", health_probe_bind_address),
        leader_elect=leader_elect or shard is not None,
        lease_namespace=leader_election_namespace,
        shard=Shard.parse(shard) if shard else Shard(),
        grace=_seconds("--graceful-shutdown-timeout", graceful_shutdown_timeout),
        webhook_address=_webhook_address(webhook_bind_address, webhook_url),
        webhook_url=webhook_url,
        webhook_service=webhook_service,
        webhook_cert_dir=webhook_cert_dir,
        admission=not disable_admission_webhook,
    )
    set_up_logs(log_format, log_level)
    asyncio.run(run_operator(project, options))


def _name(text: str) -> str:
    if not re.fullmatch(r"[a-z0-9]([a-z0-9.-]{0,61}[a-z0-9])?", text):
        raise ConfigError(
            f"--leader-election-id {text} must be at most 63 lower-case letters, digits, - and ."
        )
    return text


def _seconds(flag: str, text: str) -> float:
    from statebook.lifecycle.durations import parse_duration

    try:
        return parse_duration(text)
    except ValueError as error:
        raise ConfigError(f"{flag}: {error}") from None


def _webhook_address(text: str | None, url: str | None) -> tuple[str, int]:
    from statebook.kube.credentials import in_pod
    from statebook.service.options import parse_address

    default = ":9443" if in_pod() or url else ":0"
    address = parse_address("--webhook-bind-address", text or default)
    if address is None:
        raise ConfigError("to do without guards, pass --disable-admission-webhook")
    return address
