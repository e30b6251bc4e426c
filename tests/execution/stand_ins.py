"""Prints what Ansible answers to many questions, before the shortcuts are applied and after."""

import copy
import json
import random
from collections import OrderedDict, UserDict, UserList

import ansible.cli.playbook  # noqa: F401
from ansible import template
from ansible.parsing.dataloader import DataLoader
from ansible.playbook.attribute import FieldAttribute
from ansible.playbook.block import Block
from ansible.playbook.handler import Handler
from ansible.playbook.play import Play
from ansible.playbook.play_context import PlayContext
from ansible.playbook.task import Task
from ansible.plugins import loader
from ansible.plugins.lookup import template as template_lookup
from ansible.utils import unsafe_proxy
from ansible.vars import clean

from statebook.execution.warm.internals import shortcuts
from statebook.execution.warm.internals.speedups import RELEASE
from statebook.execution.warm.survey import Survey

TEXTS = ["a", "", "{{ n }}", "{{ names }}", "{# c #}x", "{% if n %}y{% endif %}\n", "{{ absent }}"]
TEXTS += ["#jinja2:variable_start_string:'<',variable_end_string:'>'\n< n >", "#jinja2:wrong\n"]
TEXTS += ["{{ '\\\\1' ~ n }}", "{{ n | default(1) | ansible.builtin.string }}", "{{ n | nothing }}"]
LITERALS = ["true", "null", "-true", "1+2j", "set()", "a", "'true'", "f(true)", "*[null]", "-1"]
KEYWORDS = {"tags": ["t"], "when": "a", "no_log": True, "environment": {"A": 1}, "timeout": 3}
KEYWORDS |= {"become_user": "u", "vars": {"v": [1]}, "name": "n", "connection": "local"}
trust = getattr(template, "trust_as_template", str)


def described(value):
    marks = [type(value).__name__, getattr(value, "ansible_pos", None)]
    if isinstance(value, dict | UserDict):
        return [marks, [[described(k), described(v)] for k, v in value.items()]]
    if isinstance(value, list | tuple | UserList):
        return [marks, [described(item) for item in value]]
    return [marks, repr(value) if isinstance(value, str | bytes | int | float | set) else None]


def outcome(function, *args, **named):
    try:
        return described(function(*args, **named))
    except Exception as error:
        return [type(error).__name__, str(error)]


def value(chance, depth=3):
    if not depth or chance.random() < 0.3:
        text = chance.choice(TEXTS[: chance.choice([2, 6, len(TEXTS)])])
        parsed = DataLoader().load(trust(f"- {json.dumps(text)}\n- !unsafe {json.dumps(text)}"))
        return chance.choice([trust(text), *parsed, None, True, 1, 0.5, b"b"])
    items = [value(chance, depth - 1) for _ in range(chance.randrange(4))]
    if chance.random() < 0.4:
        return chance.choice([list, list, tuple, UserList, type(DataLoader().load("- a"))])(items)
    keys = chance.sample(["a", "_ansible_a", "_ansible_kept", 1, "{{ n }}"], len(items))
    kind = chance.choice([dict, dict, OrderedDict, UserDict, type(DataLoader().load("a: b"))])
    return kind(zip(keys, items, strict=True))


def literal(chance, depth=2):
    if not depth:
        return chance.choice(LITERALS[: chance.choice([2, len(LITERALS)])])
    a, b = (literal(chance, chance.randrange(depth)) for _ in range(2))
    return chance.choice([f"[{a}, {b}]", f"{{ {a}: {b} }}", f"[({a}, {b})]", f"{{ **{a} }}"])


def about_values(chance):
    templar = template.Templar(DataLoader(), {"n": 3, "names": ["a", trust("{{ n }}")]})
    sample = value(chance)
    options = [{}, {"fail_on_undefined": False}, {"preserve_trailing_newlines": False}]
    options += [{"escape_backslashes": False}, {"overrides": {"variable_start_string": "a"}}]
    yield outcome(templar.template, sample, **chance.choice(options))
    yield outcome(templar.template, trust("{{ '' }}" + literal(chance)))
    yield outcome(copy.deepcopy, sample)
    twice = template_lookup.deepcopy({"a": sample, "b": [sample]})
    yield [described(twice), twice["a"] is twice["b"][0]]
    yield isinstance(sample, dict | list) and twice["a"] is sample
    yield outcome(copy.copy, DataLoader().load(chance.choice(["a: [b]", "- a: b"]), "/file"))
    if RELEASE < (2, 19):
        yield outcome(unsafe_proxy.wrap_var, sample)
    if hasattr(clean, "strip_internal_keys"):
        yield outcome(clean.strip_internal_keys, sample, chance.choice([(), ("_ansible_kept",)]))


def about_tasks(chance):
    def some():
        return copy.deepcopy(dict(chance.sample(sorted(KEYWORDS.items()), 3)))

    class Own(Task):
        extra = FieldAttribute(isa="list", default=list, alias="more")

        def _get_attr_extra(self):
            return ["got"]

    tasks = [some() | {"debug": {}, "async": 5}, some() | {"block": [some() | {"debug": {}}]}]
    play = Play.load(some_for_plays(some()) | {"hosts": "all", "tasks": tasks}, loader=DataLoader())
    blocks = [block.copy() for block in play.tasks]
    for one in (play, PlayContext(play), Handler(), Own(), *blocks, *blocks[0].block):
        new = one.copy()
        if chance.random() < 0.5:
            new.squash()
        yield {name: described(getattr(new, name)) for name in new.fattributes}
        yield {name: described(item) for name, item in vars(new).items() if name != "_uuid"}
        if not isinstance(one, Play | Block):
            yield [k for k, v in vars(new).items() if type(v) is list and v is vars(one).get(k)]


def some_for_plays(keywords):
    return {name: item for name, item in keywords.items() if name != "when"}


def answers():
    chance = random.Random(1)
    found = [answer for _ in range(150) for answer in about_values(chance)]
    return found + [answer for _ in range(10) for answer in about_tasks(chance)]


loader.init_plugin_loader([])
ansibles = answers()
shortcuts.take(Survey())
print(json.dumps([ansibles, answers()]))
