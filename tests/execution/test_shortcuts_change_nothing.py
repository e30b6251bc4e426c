"""Templates and YAML are prepared once, and a run still gets what Ansible alone would give it."""

import re

import pytest
from ansible.parsing.vault import VaultLib, VaultSecret

from tests.execution.projects import play, write

pytestmark = pytest.mark.asyncio(loop_scope="module")


def vaulted(text):
    return VaultLib().encrypt(text, VaultSecret(b"sesame")).decode()


DESCRIBE = """
    def describe(value):
        "A value with all that Ansible attaches to it: its class, trust, and place in a file."
        marks = [type(value).__name__, repr(getattr(value, "ansible_pos", None))]
        marks += sorted(map(repr, getattr(value, "_ansible_tags_mapping", {}).values()))
        if isinstance(value, dict):
            return [marks, [[describe(k), describe(v)] for k, v in value.items()]]
        if isinstance(value, list):
            return [marks, [describe(item) for item in value]]
        return [marks, repr(value).replace("{", "(")]

    class FilterModule:
        def filters(self):
            return {"describe": describe}
"""
SPY = """
    import os
    import jinja2.parser
    from ansible.parsing import dataloader
    from ansible.plugins.callback import CallbackBase

    def spy(owner, name, what):
        real = getattr(owner, name)
        def spying(*args, **named):
            with open(os.environ["SPY"], "a") as log:
                print(what(*args, **named), file=log)
            return real(*args, **named)
        setattr(owner, name, spying)

    if "SPY" in os.environ:
        spy(jinja2.parser.Parser, "__init__", lambda _, env, text, *a, **k: f"compiled {text!r}")
        spy(dataloader, "from_yaml", lambda data, file_name, *a, **k: f"parsed {file_name}")

    class CallbackModule(CallbackBase):
        CALLBACK_VERSION, CALLBACK_TYPE, CALLBACK_NAME = 2.0, "aggregate", "spy"
"""
COLLECTION = "collections/ansible_collections/my/things"
PROJECT = {
    "ansible.cfg": "[defaults]\njinja2_extensions = jinja2.ext.do",
    "password": "sesame",
    "callback_plugins/spy.py": SPY,
    "filter_plugins/describe.py": DESCRIBE,
    "roles/own/filter_plugins/own.py": """
        import jinja2
        @jinja2.pass_context
        def upper(context, text):
            return f"{text} for {context['inventory_hostname']}"
        class FilterModule:
            def filters(self):
                return {"upper": upper, "to_json": lambda value: "own", "twice": lambda n: 2 * n}
    """,
    "roles/own/test_plugins/own.py": """
        import jinja2
        class TestModule:
            def tests(self):
                return {"even": jinja2.pass_environment(lambda environment, n: n == 3)}
    """,
    "roles/own/defaults/main.yml": """
        base: &base {size: 1, ratio: 0.5, day: 2020-01-02, nothing: null, list: [a, "{{ word }}"]}
        derived: {<<: *base, raw: !unsafe "{{ word }}"}
    """,
    "roles/own/templates/page.j2": """
        {% import 'parts/macros.j2' as macros %}
          {% for n in numbers %}
        {{ macros.cell(n | twice) }} {{ 'a\\tb' ~ n }}
          {% endfor %}
        {% include 'parts/' ~ part %}
        [% word %] {{ text }}
    """,
    "roles/own/templates/header.conf": """
        #jinja2:variable_start_string:'<<', variable_end_string:'>>', trim_blocks:False
        {% if word %}
        << word >> {{ word }}
        {% endif %}
        {% include 'parts/foot.j2' %}
    """,
    "roles/own/templates/child.j2": """
        {% extends 'parts/base.j2' %}{% block b %}{{ word }}{% endblock %}
    """,
    "roles/own/templates/parts/base.j2": "({% block b %}{% endblock %})",
    "roles/own/templates/parts/macros.j2": "{% macro cell(n) %}<{{ n }}>{% endmacro %}",
    "roles/own/templates/parts/foot.j2": "{% if word %}\n<< word >> {{ word }}\n{% endif %}\n",
    "roles/own/tasks/main.yml": r"""
        - set_fact:
            statebook_shadowed: ["{{ word | upper }}", "{{ numbers | to_json }}", "{{ n is even }}"]
            statebook_defaults: "{{ derived | describe }}"
            statebook_input: "{{ relayed | describe }}"
            statebook_escaped: "{{ word | regex_replace('(w)', '\\1\\1') }} {{ 'a\\tb' ~ n }}"
            statebook_done: "{% set all = [] %}{% do all.append(n) %}{{ all }}"
            statebook_files:
              - "{{ lookup('template', 'page.j2') | describe }}"
              - "{{ lookup('template', 'header.conf') }}"
              - "{{ lookup('template', 'child.j2') }}"
              - >-
                {{ lookup('template', 'page.j2', variable_start_string='[%',
                          variable_end_string='%]') | replace('{', '(') }}
          vars: {relayed: "{{ text }}!"}
          when: [n is even, word | upper != 'WORD']
        - set_fact: statebook_free={{ n + 1 }}
        - debug: {var: numbers.0}
        - template:
            src: page.j2
            dest: "{{ work }}/page"
            lstrip_blocks: true
            newline_sequence: '\r\n'
        - slurp: {src: "{{ work }}/page"}
          register: page
        - set_fact: {statebook_page: "{{ page.content }}"}
        - include_tasks: each.yml
          loop: "{{ numbers }}"
    """,
    "roles/own/tasks/each.yml": """
        - set_fact: {statebook_each: "{{ statebook_each | default([]) + [item] }}"}
    """,
    "prepared.yml": play("""
        - set_fact:
            statebook_built_in: ["{{ word | upper }}", "{{ numbers | to_json }}", "{{ n is even }}"]
        - include_role: {name: own}
    """),
    "changing.yml": play("""
        - set_fact:
            statebook_drawn: "{{ statebook_drawn | default([]) + [drawn, shuffled, time, piped] }}"
          vars:
            drawn: "n{{ 1000000000000 | random }}"
            shuffled: "{{ 'abcdefghijklmnopqrstuvwxyz' | shuffle | join }}"
            time: "t{{ now().timestamp() }}"
            piped: "u{{ lookup('file', '/proc/sys/kernel/random/uuid') }}"
          loop: [1, 2]
    """),
    f"{COLLECTION}/meta/runtime.yml": """
        plugin_routing:
          filter:
            old: {redirect: my.things.new, deprecation: {removal_version: 9.0.0}}
    """,
    f"{COLLECTION}/plugins/filter/things.py": """
        def new(n):
            return n + 1
        class FilterModule:
            calls = 0
            def count(self, _):
                self.calls += 1
                return self.calls
            def filters(self):
                return {"new": new, "count": self.count}
    """,
    "vars/twice.yml": "a: 1\na: 2",
    "vars/broken.yml": "a: 1\nb: [",
    "vars/whole.yml": vaulted("whole: '{{ word }} of honour'"),
    "vars/inline.yml": "inline: !vault |\n  " + vaulted("hidden").replace("\n", "\n  "),
    "templates/vaulted.j2": vaulted("{{ word }} in a vault"),
    "templates/syntax.j2": "one\n{% if %}\n",
    "templates/outer.j2": "one\n{% include 'syntax.j2' %}",
    "templates/divides.j2": "one\n{% include 'inner.j2' %}",
    "templates/inner.j2": "one\ntwo\n{{ n / 0 }}",
    "templates/imports.j2": "{% from 'child.j2' import absent %}{{ absent() }}",
    "templates/child.j2": "",
    "faults.yml": play("""
        - include_vars: {file: "{{ item }}.yml"}
          loop: [twice, whole, inline]
        - {include_vars: broken.yml, ignore_errors: true}
        - set_fact: {statebook_vault: "{{ [whole, inline, lookup('template', 'vaulted.j2')] }}"}
        - debug: {msg: "{{ lookup('template', item ~ '.j2') }}"}
          loop: [syntax, outer, divides, imports]
          ignore_errors: true
        - {debug: {msg: "{{ n | twice }}"}, ignore_errors: true}
        - {debug: {msg: "{{ n | twice if n > 5 else 'not needed' }}"}, ignore_errors: true}
        - {debug: {msg: "{{ n + }}"}, ignore_errors: true}
        - {debug: {msg: "{{ word.absent.more }}"}, ignore_errors: true}
        - {debug: {}, when: n +, ignore_errors: true}
        - {debug: {}, when: word, ignore_errors: true}
        - debug: {msg: "{{ n | my.things.old }} {{ n | my.things.count }}"}
        - debug: {msg: "{{ n | my.things.old }} {{ n | my.things.count }} again"}
        - {name: Last, debug: {}, when: absent > 1}
    """),
    "roles/edited/defaults/main.yml": "colour: old",
    "roles/edited/templates/outer.j2": "old {% include 'part.j2' %}",
    "roles/edited/templates/part.j2": "old",
    "roles/edited/tasks/main.yml": """
        - set_fact: {statebook_text: "old {{ colour }} {{ lookup('template', 'outer.j2') }}"}
    """,
    "edited.yml": play("- import_role: {name: edited}"),
}
INPUTS = {"word": "word", "n": 3, "numbers": [1, 2], "text": "{{ 6*7 }}", "part": "foot.j2"}


def without_run(value):
    return re.sub(r"/[^ \"']*statebook-runs-[^ \"']*", "RUN", str(value))


async def test_a_prepared_role_gives_the_same_values_and_nothing_is_done_again(sites, tmp_path):
    facts, work = {}, {}
    for kind, site in sites.items():
        (log := tmp_path / kind).touch()
        result = await site.run(
            "prepared.yml", inputs=INPUTS | {"work": str(tmp_path)}, environment={"SPY": str(log)}
        )
        assert not result.failure, "\n".join(site.output)
        facts[kind] = {name: without_run(value) for name, value in result.facts.items()}
        work[kind] = log.read_text().splitlines()
    assert facts["warm"] == facts["cold"]
    assert facts["warm"]["statebook_built_in"] == "['WORD', '[1, 2]', False]"
    assert facts["warm"]["statebook_shadowed"] == "['word for localhost', 'own', True]"
    assert {line.split()[0] for line in work["cold"]} == {"compiled", "parsed"}
    assert work["warm"] == []


async def test_chance_time_and_lookups_are_evaluated_each_time(site):
    runs = [(await site.run("changing.yml")).facts["statebook_drawn"] for _ in range(2)]
    assert len(set(runs[0])) == 8
    assert not set(runs[0]) & set(runs[1])


async def test_errors_warnings_and_vaults_are_ansibles_own(sites):
    seen = {}
    for kind, site in sites.items():
        result = await site.run(
            "faults.yml", inputs=INPUTS, arguments=("--vault-password-file", "password")
        )
        # What a library says as it is imported is heard only by a cold run.
        output = re.sub(r".*\.py:\d+: \w+Warning: .*\n.*\n", "", "\n".join(site.output))
        seen[kind] = result.failure, result.facts, sorted(without_run(output).splitlines())
    for warm, cold in zip(seen["warm"], seen["cold"], strict=True):
        assert warm == cold
    failure, facts, output = seen["warm"]
    assert failure.message.startswith('task "Last" (faults.yml:19)')
    assert facts == {"statebook_vault": ["word of honour", "hidden", "word in a vault"]}
    for words in ("duplicate", "has been deprecated", "4 1 again"):
        assert any(words in line for line in output)


async def test_an_edit_is_seen_by_the_next_run_and_the_log_says_what_it_costs(site):
    assert (await site.run("edited.yml")).facts == {"statebook_text": "old old old old"}
    files = {name: text for name, text in PROJECT.items() if name.startswith("roles/edited")}
    write(site.root, {name: text.replace("old", "new") for name, text in files.items()})
    assert (await site.run("edited.yml")).facts == {"statebook_text": "new new new new"}
    edits = {name for name, cause in site.speedups.skipped if "edited since start-up" in cause}
    assert edits == {"compiled templates", "parsed YAML"}
