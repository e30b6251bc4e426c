"""However Ansible quotes a secret, no event or failure shows it."""

import asyncio
import base64
import itertools
import json
import random
import shlex
import textwrap

import pytest
import yaml

from statebook.execution.events import Output
from statebook.execution.redaction import MASK, Redactor, index
from tests.execution.projects import both

pytestmark = pytest.mark.asyncio(loop_scope="module")

PROJECT = {
    "playbooks/library/warn.py": """
        #!/usr/bin/python
        from ansible.module_utils.basic import AnsibleModule
        module = AnsibleModule({"text": {}})
        module.warn("rejected " + module.params["text"])
        module.deprecate("rejected " + module.params["text"], version="9.9")
        module.exit_json()
    """,
    "playbooks/action_plugins/flood.py": """
        from ansible.plugins.action import ActionBase
        from ansible.utils.display import Display
        class ActionModule(ActionBase):
            def run(self, tmp=None, task_vars=None):
                for text in ("x\\n" * 100000, "y" * 3000000, "\\udcff\\0 binary", "the end"):
                    Display().display(text)
                return {}
    """,
}
APIKEY = base64.b64encode(random.Random(1).randbytes(135)).decode()
PHRASE = 'pässwörd-Geheim it\'s "quoted" back\\slash ' + " ".join(textwrap.wrap(APIKEY[::-1], 9))
PEM = base64.encodebytes(random.Random(2).randbytes(150_000)).decode()


def assert_hidden(secret, text, length=6):
    pieces = {secret[at : at + length] for at in range(len(secret) - length + 1)}
    assert [piece for piece in pieces if piece in text] == []


@both
async def test_no_input_is_quoted_from_its_file(site):
    """Without `secrets`, so that masking cannot be what hides them."""
    login = {"apikey": APIKEY, "password": "pässwörd-Geheim", "timeout": "30s", "z": ["Geheim"]}
    result = await site.tasks(
        """
        - {ping: {}, timeout: "{{ login.timeout }}", no_log: true, ignore_errors: true}
        - {ping: {}, when: login.timeout, ignore_errors: true}
        - {ping: {}, loop: "{{ login.timeout }}", ignore_errors: true}
        - {ping: {}, timeout: "{{ own.timeout }}"}
        """,
        inputs={"login": login},
        vars={"own": login},
    )
    assert "timeout" in result.failure.message
    for secret in (APIKEY, "Geheim"):
        assert_hidden(secret, repr((site.events, result)))


@pytest.mark.parametrize("result_format", ["json", "yaml"])
async def test_warnings_results_and_commands_show_no_part_of_a_secret(site, result_format):
    result = await site.tasks(
        """
        - {warn: {text: "{{ item }}"}, loop: "{{ values }}"}
        - debug: {msg: "{{ values | to_nice_yaml }} {{ values | to_json }} {{ values | string }}"}
        - debug: {msg: "{{ values[0] | truncate(50) }} {{ values[0] | truncate(12, true) }}"}
        - {command: printenv A, environment: {A: "{{ values[1] }}", LC_ALL: C.UTF-8}}
        - {ping: {}, timeout: "{{ values[0] ~ values[1] }}"}
        """,
        inputs={"values": [APIKEY, PHRASE]},
        secrets=frozenset({APIKEY, PHRASE}),
        arguments=("-vvv",),
        environment={"ANSIBLE_CALLBACK_RESULT_FORMAT": result_format},
    )
    assert any("rejected" in line for line in site.output)
    for secret in (APIKEY, PHRASE):
        assert_hidden(secret, repr((site.events, result)))


@pytest.mark.parametrize(
    "spell",
    [
        lambda text: text[:40],
        lambda text: f"{text[:9]}...",
        lambda text: text[-45:],
        lambda text: textwrap.shorten(text, 120),
        lambda text: textwrap.fill(text, 11),
        lambda text: yaml.safe_dump({"key": text}, width=20),
        lambda text: json.dumps(yaml.safe_dump([text], width=20, allow_unicode=True)),
        lambda text: repr(shlex.quote(shlex.quote(shlex.quote(text))).encode()),
        lambda text: base64.b64encode(text.encode()).decode()[:50],
    ],
)
@pytest.mark.parametrize("secret", [APIKEY, PHRASE], ids=["key", "phrase"])
async def test_a_secret_is_masked_when_cut_wrapped_or_quoted_again(secret, spell):
    masked = Redactor([secret]).mask(spell(secret))
    assert not any(
        map(str.isalnum, masked.removeprefix("key").removeprefix("b").replace("\\n", ""))
    )


async def test_any_value_is_masked_whole_wherever_it_stands(amount):
    rng = random.Random(3)
    for _ in range(amount(300, quick=15)):
        secret = "".join(rng.choices("abnt0'\"\\ \n.é", k=rng.choice([8, 20, 300]))).strip()
        before = "#" * rng.choice([0, 8190]) + rng.choice(["", "\\", "'"])
        spelling = rng.choice([str, repr, json.dumps])(secret)
        masked = Redactor([secret]).mask(f"{before}{spelling}#")
        assert not set(masked) & set("ab0.é"), (secret, spelling)


async def test_text_that_only_resembles_a_secret_stays_readable():
    redactor = Redactor(["appuser", "postgresql://u:hunter2hunter2@db.prod.example.com:5432/app"])
    text = "community.postgresql made the app user on db.prod.example.com"
    assert redactor.mask(text) == text


async def test_the_password_in_a_url_is_masked_by_itself():
    redactor = Redactor(["DB=postgresql://shop:hunter%402@db:5432/app", "redis://:s3cret@cache"])
    masked = redactor.mask("shop on db: tried hunter@2, hunter%402 and s3cret")
    assert masked == f"shop on db: tried {MASK}, {MASK} and {MASK}"


async def test_a_large_secret_is_indexed_once_and_lets_the_loop_run_meanwhile(monkeypatch):
    first = Redactor([PEM])
    building = asyncio.create_task(first.prepare())
    await asyncio.sleep(0)
    assert not building.done()
    await building
    monkeypatch.setattr(index.Index, "_add", None)
    lines = PEM.splitlines()
    assert Redactor({PEM}).mask(f"+{lines[7]}\n+{lines[-1]}") == f"+{MASK}\n+{MASK}"


async def test_a_long_message_is_cut_without_showing_the_secret_at_the_cut():
    masked = Redactor([APIKEY]).mask_message(("." * 1000 + APIKEY) * 2000)
    assert len(masked) < 20000
    assert set(masked) == {".", "*"}


async def test_a_flood_of_output_arrives_whole_and_lets_the_loop_run(site):
    backlog = []

    async def watch():
        while True:
            backlog.append(len(site.events))
            await asyncio.sleep(0)

    watching = asyncio.create_task(watch())
    await site.facts("- flood: {}", secrets=frozenset({PEM}))
    watching.cancel()
    assert site.events.count(Output("x")) == 100000
    assert {"(a line of over 1 MiB)", "the end"} < set(site.output)
    assert max(after - before for before, after in itertools.pairwise(backlog)) < 20000
