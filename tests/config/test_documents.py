import json

import pytest

from statebook.config.files.documents import read_documents
from statebook.config.files.scalars import format_documents
from statebook.config.files.trees import MAX_BYTES, MAX_DEPTH
from statebook.errors import ConfigError

CLEAN = "city: Zürich\nnote: |\n  a\n  b\nports: [80, 443]\n"
VALUE = {"city": "Zürich", "note": "a\nb\n", "ports": [80, 443]}


@pytest.fixture
def read(tmp_path):
    def read(content, name="file.yaml"):
        (tmp_path / name).write_bytes(content if isinstance(content, bytes) else content.encode())
        return read_documents(tmp_path / name)

    return read


@pytest.mark.parametrize(
    "content",
    [
        CLEAN.encode("utf-8-sig"),
        CLEAN.encode("utf-16"),
        CLEAN.encode("utf-32"),
        CLEAN.replace("\n", "\r\n"),
        CLEAN.replace("\n", "\r"),
        f"---\n{CLEAN}...\n",
        f"%YAML 1.1\n---\n# nothing\n---\n{CLEAN}---\n",
        f"# joined\n\ufeff{CLEAN}",
    ],
)
def test_yaml_as_people_save_it_reads_as_clean_yaml(read, content):
    assert read(content) == [VALUE]


def test_json_as_programs_write_it_is_read(read):
    value = {"a": ["😀", "\t/\\", "1e3", 1e22, 1e-7, None, True], "b": "\x7f\x85\u2028"}
    assert read(json.dumps(value, indent="\t"), "file.json") == [value]
    assert read('{"n":1E3}', "file.json") == [{"n": 1000}]


def test_values_are_those_of_json(read):
    text = "{day: 2024-01-02, at: 12:30, on: yes, 80: ~, max: 1e+06, sha: 12e34, s: !!str 1, e: =}"
    expected = {"day": "2024-01-02", "at": "12:30", "on": True, "80": None, "max": 1e6}
    assert read(text) == [expected | {"sha": "12e34", "s": "1", "e": "="}]


def test_anchors_and_merges_give_independent_copies(read):
    [value] = read("a: &a {x: [1], y: 1}\nb: &b {y: 2, z: 2}\nc: {x: 3, <<: [*a, *b]}\nd: *a")
    assert value["c"] == {"x": 3, "y": 1, "z": 2}
    assert value["d"] == value["a"]
    assert value["d"]["x"] is not value["a"]["x"]


def laughs(seed):
    rows = (f"a{n}: &a{n} [{', '.join([f'*a{n - 1}'] * 10)}]" for n in range(1, 12))
    return "\n".join([f"a0: &a0 {seed}", *rows])


REFUSED = {
    "duplicate": ("a: 1\nb: 2\na: 3", r':3: duplicate key "a", first on line 1'),
    "duplicates": ("a: {b: 1, b: 2}\nc: {1: 1, '1': 2}", r':1: duplicate key "b".*\n.*:2: dupl'),
    "tab": ("a:\n\tb: 1", r":2: .*tab"),
    "nbsp": ("a:\xa01\nb: 2", r":2: .*non-breaking space"),
    "fence": ("```yaml\na: 1\n```", r":1: .*Markdown fence"),
    "unclosed": ("a: [1,\nb: 2\n", r"flow sequence from line 1"),
    "jinja": ("a: {{ b }}", r":1: .*quote"),
    "latin-1": ("a: 1\nb: Zürich".encode("latin-1"), r":2: not UTF-8"),
    "no mark": ("a: 1".encode("utf-16-le"), r"not UTF-8"),
    "control": ("a: 1\nb: \x1b", r":2: .*control character"),
    "tag": ("a: !!python/object/apply:os.getcwd []", r":1: the tag"),
    "vault": ("a: !vault x", r":1: the tag !vault"),
    "infinite": ("a: .inf", r":1: .*quotes"),
    "long number": ("a: " + "1" * 5000, r":1: .*quotes"),
    "cycle": ("a: &a [*a]", r":1: \*a names no anchor"),
    "deep": ("[" * 200 + "]" * 200, f"limit of {MAX_DEPTH} levels"),
    "endless": ("[" * 1_000_000, r":1: .*nest"),
    "deep by alias": (f"a: &a {'[' * 60}{']' * 60}\nb: {'[' * 60}*a{']' * 60}", r":2: nested"),
    "many by alias": (laughs("x"), r"limit of 500,000 values"),
    "long by alias": (laughs("x" * 100_000), r":4: past the limit"),
    "large": (b"#" * (MAX_BYTES + 1), r"larger than the limit of 16 MiB"),
}


@pytest.mark.parametrize("case", REFUSED)
def test_a_file_that_cannot_be_read_is_refused_with_the_cause(read, case):
    content, message = REFUSED[case]
    with pytest.raises(ConfigError, match=message):
        read(content)


def test_text_that_kubectl_would_misread_is_written_in_quotes(read):
    value = {"y": ["n", "1e3", "0o17", "yes", "a\n b \n", "é\x85"]}
    text = format_documents([value, value])
    assert read(text) == [value, value]
    assert all(f"'{word}'" in text for word in ("y", "n", "1e3", "0o17"))
