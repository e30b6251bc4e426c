import pytest

from statebook.config.files.templates import Template, TemplateError


@pytest.fixture
def render(tmp_path):
    def render(text, **spec):
        (tmp_path / "t.j2").write_text(text)
        return Template(tmp_path / "t.j2").render({"spec": spec})

    return render


@pytest.mark.parametrize(
    "value", ["007", "x\nb: 2", "'\"", "{{ 6*7 }}", "*a", "", 0, 1.5, False, None, [{"a": "no"}]]
)
def test_a_value_keeps_its_type_and_never_becomes_structure(render, value):
    text = 'a: {{ spec.v }}\nb: ["{{ spec.v }}", {{ spec.v | tojson }}]'
    assert render(text, v=value) == {"a": value, "b": [value, value]}


@pytest.mark.parametrize(
    ("text", "expected"),
    [
        ("{{ spec.name }}-{{ spec.n }}", "a: b-1"),
        ("{ {{ spec.name }}: 1 }", {"a: b": 1}),
        ("{{ spec.items | map('string') }}", ["1", "2"]),
        ("[{{ spec.no.such | default(omit) }}, {{ spec.values | default(2) }}]", [2]),
        ("{{ spec | combine({'name': omit, 'items': 0}) }}", {"n": 1, "items": 0}),
        ("{{ spec.items | to_json | from_json }}", [1, 2]),
        ("\n{% for item in spec.items %}\n  - x{{ item }}\n{% endfor %}", ["x1", "x2"]),
        ("{% macro m(x) %}<{{ x }}>{% endmacro %}{{ m(spec.name) }}", "<a: b>"),
    ],
)
def test_values_can_be_joined_left_out_and_looped_over(render, text, expected):
    assert render(f"a: {text}", name="a: b", n=1, items=[1, 2]) == {"a": expected}


@pytest.mark.parametrize(
    ("expression", "message"),
    [
        ("spec.nmae", "no attribute 'nmae'"),
        ("[spec.nmae]", "no attribute 'nmae'"),
        ("spec.__class__.__mro__", "unsafe"),
        ("spec.clear()", "unsafe"),
        ("range(10**9)", "too big"),
        ("1 / 0", "division by zero"),
    ],
)
def test_a_failure_names_the_line_and_the_sandbox_holds(render, expression, message):
    with pytest.raises(TemplateError, match=rf"t\.j2:2: .*{message}"):
        render(f"a: 1\nb: {{{{ {expression} }}}}")


def test_a_mappings_method_is_no_field(render):
    text = "a: {{ spec.values is defined }}\nb: {{ spec.items is undefined }}"
    assert render(text) == {"a": False, "b": True}
    assert render(text, values=1, items=1) == {"a": True, "b": False}


def test_a_filter_on_rendered_text_is_refused(render):
    with pytest.raises(TemplateError, match="filter the values in it"):
        render("{% set x %}{{ spec.a }}{% endset %}a: {{ x | upper }}", a="b")
