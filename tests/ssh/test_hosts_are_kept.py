"""Objects keep files on real SSH servers, which go down, come back, leave and are shared."""

import json
import shutil
import subprocess
from pathlib import Path

import pytest
import yaml

from statebook.local.sshd import new_key
from tests.harness.objects import core, is_true, message, record, says
from tests.production.replicas import metric
from tests.ssh.fleets import results

long = pytest.mark.long


def test_hosts_are_configured_retired_and_cleaned_up(subject, hosts):
    a, b, c = hosts
    one = subject("Fleet").login(hosts).on(a, b)
    live = one.ready()
    assert results(live) == {"host1": "Ok", "host2": "Ok"}
    assert says(live, "Degraded") == "False/NoHostFailed: "
    one.move_to(a, c)
    assert results(one.ready(), "departed") == {}
    assert [one.text_on(each) for each in hosts] == ["hello", None, "hello"]
    one.delete()
    one.gone()
    assert [one.text_on(each) for each in hosts] == [None] * 3
    assert one.trail == [
        ("Transition", "host1", "host2"),
        ("SpecChanged", "host1", "host3"),
        ("HostsRemoved", "host2"),
        ("Transition", "host1", "host3"),
    ]
    # ansible.cfg asks for connections that last an hour.
    one.cluster.wait_until(lambda: not any(each.connections for each in hosts))
    assert not any(Path(run["files"]).exists() for run in one.runs)


def test_a_host_that_is_down_within_the_tolerance_is_caught_up(subject, hosts):
    a, b, c = hosts
    a.stop()
    # Ansible itself would stop at the first batch, and never get to the others.
    one = subject("Tolerant").login(hosts).on(a, b, c, serial=1)
    live = one.ready()
    assert says(live, "Degraded").startswith("True/HostsFailed: Unreachable: host1. ")
    assert "Connection refused" in message(live, "Degraded")
    assert results(live) == {"host1": "Unreachable", "host2": "Ok", "host3": "Ok"}
    a.start()
    one.until(lambda obj: not is_true(obj, "Degraded"))
    assert one.text_on(a) == "hello"
    assert one.trail[-1][0] == "Retry"
    assert one.event("Degraded")


@long
def test_past_the_tolerance_each_host_is_named_and_a_failed_batch_ends_a_rollout(subject, hosts):
    a, b, c = hosts
    a.stop()
    entries = [a.entry, b.entry | {"vars": {"command": "false"}}, c.entry]
    one = subject("Tolerant").login(hosts).create({"hosts": entries})
    live = one.saying("Ready", "False/Error: Failed: host2. Unreachable: host1.")
    assert "At most 1 may fail" in message(live, "Ready")
    assert results(live) == {"host1": "Unreachable", "host2": "Failed", "host3": "Ok"}

    one.edit(hosts=entries[1:], serial=1, text="new")
    live = one.until(lambda obj: results(obj) == {"host2": "Failed", "host3": "Unfinished"})
    assert (is_true(live, "Ready"), one.text_on(c)) == (False, "hello")


@long
def test_a_host_that_leaves_while_it_is_down_is_cleaned_up_later(subject, hosts):
    a, b, c = hosts
    one = subject("Fleet").login(hosts).on(a, b, c)
    one.ready()
    b.stop()
    one.move_to(a)
    live = one.saying("Ready", "False/Error: Left the list, and not cleaned up: host2.")
    assert results(live, "departed") == {"host2": "Unreachable"}
    assert (one.text_on(b), one.text_on(c)) == ("hello", None)
    b.start()
    one.ready()
    assert (one.text_on(a), one.text_on(b)) == ("hello", None)


@long
def test_a_deletion_waits_for_every_host_until_one_is_forgotten(subject, hosts):
    a, b, c = hosts
    one = subject("Tolerant").login(hosts).on(a, b, c)
    one.ready()
    b.stop()
    one.move_to(a, c)
    one.saying("Degraded", "True/RemovalFailed")
    one.ready()
    one.delete()
    one.saying("Ready", "To give a host up, name it in statebook.dev/forget-hosts. Attempt")
    assert one.trail[-1][1:] == ("host1", "host3", "host2")
    one.annotate("forget-hosts", "host2")
    one.gone()
    assert [one.text_on(each) for each in hosts] == [None, "hello", None]


@long
def test_a_host_that_known_hosts_lacks_is_refused_and_needs_no_clean_up(subject, hosts):
    one = subject("Tolerant").login(hosts, known_hosts=hosts[1].known_hosts).on(hosts[0])
    live = one.saying("Ready", "No host succeeded")
    assert "Host key verification failed" in message(live, "Ready")
    assert one.text_on(hosts[0]) is None
    one.move_to()
    one.ready()
    assert "HostsRemoved" not in {reason for reason, *_ in one.trail}


@long
def test_a_kill_loses_no_host_or_pin_and_leaves_no_key_or_connection(subject, hosts, project):
    a, b, c = hosts
    early = (
        subject("Fleet", "early").login(hosts, known_hosts=a.known_hosts).hold().on(a, gated=True)
    )
    early.started(1)
    logins, stuck = c.logins, c.entry | {"vars": {"command": "sleep 600"}}
    cluster = early.cluster
    busy = subject("Trusting", "busy").create({"hosts": [b.entry, stuck], "serial": 1})
    cluster.wait_until(lambda: c.logins > logins)
    project.operator.kill()

    assert list(results(early.live)) == ["host1"]
    assert all("key" in host for host in record(busy.live)["hosts"]["present"])
    folders = [Path(each.runs[0]["files"]) for each in (early, busy)]
    cluster.wait_until(lambda: not (c.connections or any(map(Path.exists, folders))))

    c.stop()
    busy.annotate("reconciliation-policy", "skip")
    early.move_to()
    early.let_go()
    project.operator.start()
    early.ready()
    assert early.trail[-1] == ("HostsRemoved", "host1")


@long
def test_a_rotated_key_is_used_at_once(subject, hosts):
    a, key = hosts[0], new_key()
    one = subject("Fleet").login(hosts).on(a)
    one.ready()
    a.authorize(key.public)
    try:
        one.edit(text="rotated")
        one.saying("Ready", "Permission denied")
        one.login(hosts, key=key.private.replace("\n", "\r\n").strip())
        one.ready()
    finally:
        a.authorize(hosts.key.public)
    assert one.text_on(a) == "rotated"


@long
def test_a_key_is_opened_with_its_passphrase(subject, hosts, tmp_path):
    file = tmp_path / "key"
    file.touch(mode=0o600)
    file.write_text(hosts.key.private)
    subprocess.run(["ssh-keygen", "-qp", "-N", "open 'sesame", "-f", file], check=True)
    one = subject("Fleet").login(hosts, key=file.read_text()).on(hosts[0])
    one.saying("Stalled", "is encrypted, and no passphrase")
    one.login(hosts, key=file.read_text(), passphrase="mistaken")
    one.saying("Stalled", "cannot be opened with its passphrase")
    assert one.runs == []
    one.login(hosts, key=file.read_text(), passphrase="open 'sesame\n").ready()
    assert one.text_on(hosts[0]) == "hello"


@long
def test_a_password_logs_in_and_variables_keep_their_types(subject, hosts, project):
    a, payload = hosts[0], {"n": 1, "s": "1", "none": None, "deep": [{"on": True, "b": "${#x}"}]}
    entry = a.entry | {"vars": {"payload": payload}}
    one = subject("Fleet").login(hosts, password=True).create({"hosts": [entry]})
    one.ready()
    assert json.loads((a.home / f"{one.namespace}.one.json").read_text()) == payload
    assert "Accepted password" in a.output
    assert hosts.password not in project.operator.output


@long
def test_a_site_with_roles_groups_serial_handlers_and_become_runs(subject, hosts, start_sshd):
    servers = start_sshd(2, become=True)
    web, other = servers
    entries = [web.entry | {"groups": ["web"]}, other.entry]
    method = "sudo" if shutil.which("sudo") else "su"
    subject("Site").login(servers).create({"hosts": entries, "method": method}).ready()
    assert (web.root / "etc/statebook-motd").read_text() == "Hello from host1 on Linux\n"
    assert (web.root / "etc/statebook-announced").read_text() == "root\n"
    assert other.logins == 0


@long
def test_a_name_cannot_lead_an_entry_away_from_its_machine(subject, hosts):
    """host_vars/control.yml has another connection, address and port."""
    a, b, _ = hosts
    entries = [a.entry | {"name": "localhost"}, b.entry | {"name": "control"}]
    one = subject("Placed").login(hosts).create({"hosts": entries})
    one.ready()
    assert [one.text_on(each) for each in (a, b)] == ["deploy, after a local task"] * 2


@long
def test_a_name_that_the_projects_inventory_has_stalls_until_it_is_changed(subject, hosts):
    one = subject("Fleet").login(hosts).create({"hosts": [hosts[0].entry | {"name": "spare"}]})
    one.saying("Stalled", "the project's own inventory has spare already")
    one.edit(hosts=[])
    one.ready()


@pytest.mark.parametrize("kind", ["Fleet", pytest.param("Trusting", marks=long)])
def test_a_changed_host_key_is_refused_and_named(subject, hosts, kind):
    a = hosts[0]
    one = subject(kind).login(hosts, **{"known_hosts": ""} if kind == "Trusting" else {}).on(a)
    one.ready()
    a.change_host_key()
    logins = a.logins
    one.edit(text="secret")
    one.saying("Ready", f"the host key of [{a.address}]:{a.port} has changed")
    assert (a.logins, one.text_on(a)) == (logins, "hello")
    one.login(hosts).ready()


def test_two_objects_take_turns_on_a_host(subject, hosts, project):
    a, b, c = hosts
    first = subject("Fleet", "first").login(hosts).hold().on(a, b, gated=True)
    first.started(1)
    second = subject("Tolerant", "second").on(b)
    second.saying("Ready", f"Waiting for the host [{b.address}]:{b.port}, where it is the turn of")
    subject("Fleet", "third").on(c).ready()
    assert second.runs == []
    first.cluster.wait_until(lambda: metric(project.operator, "statebook_waiting_for_hosts"))
    assert metric(project.operator, "statebook_host_results_total", kind="Fleet", result="Ok")
    first.let_go()
    second.ready()
    assert (first.text_on(b), second.text_on(b)) == ("hello", "hello")


@long
@pytest.mark.parametrize("kind", ["Hidden", "Remote"])
def test_a_jump_host_carries_the_connection_and_has_its_key_checked(subject, hosts, bastion, kind):
    known = hosts.known_hosts + bastion.known_hosts if kind == "Hidden" else ""
    logins = bastion.logins
    one = subject(kind).login(hosts, known_hosts=known).on(hosts[0])
    one.ready()
    assert (bastion.logins, one.text_on(hosts[0])) == (logins + 1, "hello")
    one.cluster.wait_until(lambda: not bastion.connections)
    bastion.change_host_key()
    one.edit(text="secret")
    one.saying("Ready", f"the host key of [{bastion.address}]:{bastion.port} has changed")


@long
def test_a_role_plays_with_facts_on_a_list_that_a_playbook_put_in_the_status(subject, hosts):
    one = subject("Grown").login(hosts).on(hosts[0])
    one.ready()
    assert one.text_on(hosts[0]) == hosts.user


@long
def test_the_list_may_be_a_dependencys_and_its_loss_retires_nobody(subject, hosts):
    a, b, _ = hosts
    one = subject("Listed").login(hosts)

    def publish(**data):
        one.cluster.apply(core("ConfigMap", "list", one.namespace, data=data))

    publish(hosts=yaml.dump([a.entry]))
    one.create({}).ready()
    publish(other="")
    one.saying("Ready", "Waiting for dependencies.list.hosts")
    assert one.text_on(a) == "hello"
    publish(hosts=yaml.dump([b.entry]))
    one.cluster.wait_until(lambda: one.text_on(b) and not one.text_on(a))


def test_bad_input_runs_nothing_and_is_named(subject, hosts):
    one = subject("Fleet").login(hosts).create({"hosts": ["-oProxyCommand=true"]})
    one.saying("Stalled", 'spec.hosts[0]: the address "-oProxyCommand=true" is not a plain name.')
    one.login(hosts, key=hosts.key.private[:200]).move_to(hosts[0])
    one.saying("Stalled", "has a ssh-privatekey that is malformed")
    assert one.runs == []


@long
def test_neither_a_host_nor_a_playbook_can_speak_for_statebook(subject, hosts):
    degraded = {"type": "Degraded", "status": "True", "reason": "Mine"}
    one = subject("Asking").login(hosts).on(hosts[0], conditions=[degraded])
    one.saying("Ready", "the condition Degraded is written by Statebook itself")
    one.edit(conditions=[])
    status = one.ready()["status"]
    assert (status["asked"], "forged" in status) == (True, False)
    assert one.event("FactIgnored")
