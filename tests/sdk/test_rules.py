"""The parts that need no cluster."""

import json
from dataclasses import replace
from pathlib import Path

import pytest
from prometheus_client import CollectorRegistry, Gauge, generate_latest

from statebook.cli.run_flags import split_arguments, translate
from statebook.config.watch import Playbook, SdkWatch
from statebook.control.reconciler import Scope
from statebook.errors import ConfigError
from statebook.kube.client.discovery import Served
from statebook.kube.resources import Ref, Resource
from statebook.styles.sdk.concurrency import ConcurrencyLimit
from statebook.styles.sdk.conditions import Outcome
from statebook.styles.sdk.playbook_metrics import PlaybookMetrics
from statebook.styles.sdk.reconcile import SdkReconciler
from statebook.styles.sdk.schedule import Schedule
from statebook.styles.sdk.settings import Settings, for_kind
from statebook.styles.sdk.snake_case import snake_case

WATCH = SdkWatch("my-org.io", "v1", "Cache", Playbook(Path("a.yml"), 60))
CACHES = Resource("my-org.io/v1", "caches")


@pytest.mark.parametrize(
    ("key", "name"),
    [
        ("replicaCount", "replica_count"),
        ("already_done", "already_done"),
        ("dashed-and spaced", "dashed_and_spaced"),
        ("StorageClass", "_storage_class"),
        ("tlsCACert", "tls_ca_cert"),
        ("baseURL", "base_url"),
        ("URLPrefix", "url_prefix"),
        ("allowedIPsOnly", "allowed_ips_only"),
        ("useHTTPS", "use_http_s"),
        ("IP", "__ip"),
        ("s3Bucket", "s3_bucket"),
        ("ipv4CIDR", "ipv4cidr"),
        ("onK8sNodes", "on_k8s_nodes"),
        ("ec2m5Size", "ec_2_m5_size"),
        ("xY", "xy"),
        ("app.kubernetes.io/partOf", "app.kubernetes.io/part_of"),
        ("", ""),
    ],
)
def test_keys_are_spelt_as_roles_expect(key, name):
    assert snake_case(key) == name


def test_the_run_at_start_up_is_routine_and_status_wakes_nothing():
    served, scope = Served("Cache", CACHES, True, frozenset({"status"})), Scope((), bool, print)
    urgency = SdkReconciler(WATCH, served, None, Settings(), scope).urgency

    def cache(name, generation=1, reason="Successful", **metadata):
        conditions = [{"type": "Running", "reason": reason}] if reason else []
        metadata |= {"name": name, "namespace": "a", "uid": name, "generation": generation}
        return {"metadata": metadata, "status": {"conditions": conditions}}

    assert urgency(cache("old")) is False
    assert urgency(cache("old", reason="Running", labels={"a": "b"})) is None
    assert urgency(cache("old", generation=2)) is True
    assert urgency(cache("new", reason=None)) is True
    assert urgency(cache("going", deletionTimestamp="now")) is True


def test_a_playbook_that_keeps_being_woken_by_a_child_is_slowed_until_an_edit():
    schedule, pauses = Schedule(), []
    schedule.see("first", 100)
    for now in range(100, 106):
        schedule.ran(Outcome({}), 0, now, 0)
        schedule.child_changed(now)
        pauses.append(schedule.due.at - now)
    assert pauses == [0, 0, 0, 1, 2, 4]
    schedule.see("edited", 106)
    assert schedule.due.at == 106


def test_failures_back_off_whatever_the_children_do():
    schedule = Schedule()
    for _ in range(4):
        schedule.ran(Outcome({}, "no"), 1, 0, 0)
    schedule.child_changed(0)
    assert schedule.due.at == 8


def test_a_place_passes_on_even_from_an_object_that_no_longer_needs_it():
    woken = []
    limit = ConcurrencyLimit(1, lambda ref, urgent: woken.append(ref.name))
    a, b, c, d = (Ref(CACHES, "a", name) for name in "abcd")
    entered = [limit.enter(ref, urgent) for ref, urgent in ((a, 1), (b, 0), (c, 1), (d, 1))]
    assert entered == [True, False, False, False]
    for ref in (a, c, b):
        limit.leave(ref)
    assert woken == ["c", "b", "d"]
    assert (limit.enter(a, True), limit.enter(d, True)) == (False, True)


def test_a_kinds_variables_win_over_the_flags_unless_they_make_no_sense(monkeypatch, caplog):
    monkeypatch.setenv("WORKER_CACHE_MY_ORG_IO", "2")
    monkeypatch.setenv("ANSIBLE_VERBOSITY_CACHE_MY-ORG_IO", "9")
    assert for_kind(Settings(60, 1), WATCH) == Settings(60, 1, runs_at_once=2)
    assert "from 0 to 7" in caplog.text


def test_the_period_flag_holds_for_entries_without_their_own(options_for):
    flags = options_for({"A": "playbook: a.yml"}, "--reconcile-period=1m30s").sdk
    assert [for_kind(flags, replace(WATCH, period=own)).period for own in (None, 5)] == [90, 5]


def test_the_ports_are_ansible_operators_while_an_entry_has_a_playbook(options_for):
    def ports(keys, *flags):
        options = options_for({"A": keys}, *flags)
        return options.health_address[1], options.metrics_address[1], options.osdk_metric_port

    assert ports("playbook: a.yml") == (6789, 8443, 5050)
    assert ports("states: {Initial: a.yml}") == (8081, 8080, 0)
    assert ports("states: {Initial: a.yml}", "--health-probe-bind-address=:6789")[0] == 6789


def test_go_style_flags_are_respelt_and_values_are_left_alone():
    given = (
        "--enable-leader-election=F --metrics-addr=:80 --zap-log-level 2 --ansible-args --verbose"
    )
    assert translate(
        [*given.split(), "--enable-http2"], {"--ansible-args", "--metrics-bind-address"}
    ) == (
        [
            "--no-leader-elect",
            "--metrics-bind-address",
            ":80",
            "--log-level",
            "debug",
            "--ansible-args",
            "--verbose",
        ],
        ["--enable-http2"],
    )
    assert split_arguments("'--tags a'") == split_arguments("--tags 'a'") == ("--tags", "a")


@pytest.mark.parametrize("flag", ["--leader-elect=maybe", "--zap-log-level=loud", "--proxy-port"])
def test_a_bad_flag_is_named(flag):
    with pytest.raises(ConfigError, match=flag.partition("=")[0]):
        translate([flag], set())


def test_playbook_metrics_keep_their_names():
    metrics = PlaybookMetrics(registry := CollectorRegistry(auto_describe=True))
    for name, change in [
        ("made", {"counter": {"increment": True, "add": None}}),
        ("seen_total", {"counter": {}}),
        ("level", {"gauge": {"set": 5}}),
        ("level", {"gauge": {"subtract": 2}}),
        ("level", {"gauge": {"decrement": True}}),
        ("wait", {"histogram": {"observe": 2}}),
        ("size", {"summary": {"observe": 4}}),
    ]:
        metrics.record(json.dumps({"name": name, "description": "d", **change}).encode())
    lines = set(generate_latest(registry).decode().splitlines())
    assert {"made 1.0", "seen_total 0.0", "level 2.0", "size_sum 4.0"} <= lines
    assert {'wait_bucket{le="1.0"} 0.0', 'wait_bucket{le="2.5"} 1.0'} <= lines


@pytest.mark.parametrize(
    ("body", "said"),
    [
        ("[", "Invalid JSON"),
        ('{"name": "a b", "gauge": {}}', "name: "),
        ('{"name": "a"}', "exactly one"),
        ('{"name": "a", "counter": {"add": -1}}', "non-negative"),
        ('{"name": "level", "counter": {}}', "level is a gauge"),
        ('{"name": "ours", "gauge": {}}', "Duplicated"),
    ],
)
def test_a_bad_metric_is_refused_with_the_cause(body, said):
    metrics = PlaybookMetrics(registry := CollectorRegistry(auto_describe=True))
    Gauge("ours", "The operator's own.", registry=registry)
    metrics.record(b'{"name": "level", "gauge": {}}')
    with pytest.raises(ValueError, match=said):
        metrics.record(body.encode())
