import base64
import json
import random
import shlex
from urllib.parse import quote, quote_plus

import pytest

from statebook.execution.redaction import MASK, Redactor

SECRET = "pä's\\s \"w/rd+&?"


@pytest.mark.parametrize(
    "spell",
    [
        str,
        json.dumps,
        repr,
        quote,
        quote_plus,
        shlex.quote,
        lambda text: json.dumps(repr(text)),
        lambda text: json.dumps(json.dumps(text), ensure_ascii=False),
        lambda text: text.replace("'", "''"),
        lambda text: base64.b64encode(text.encode()).decode(),
    ],
)
def test_a_secret_is_masked_however_it_is_escaped(spell):
    masked = Redactor([SECRET]).mask(f"<{spell(SECRET)}>")
    assert masked.translate(str.maketrans("", "", "'\"\\")) == f"<{MASK}>"


def test_base64_is_masked_wherever_the_secret_starts_in_the_encoded_text():
    rng = random.Random(1)
    for _ in range(200):
        secret = rng.randbytes(rng.randint(4, 20)).hex()
        before, after = rng.randint(0, 7), rng.randint(0, 7)
        encoded = base64.b64encode(b"u" * before + secret.encode() + b"v" * after).decode()
        shown = Redactor([secret]).mask(encoded).replace(MASK, "").rstrip("=")
        assert len(shown) <= (before + after) * 4 / 3 + 3


def test_each_line_of_a_long_value_is_masked_on_its_own():
    redactor = Redactor(["{\n  first-line-of-key\r\nsecond-line-of-key\n}\n"])
    assert redactor.mask("{ second-line-of-key, first-line-of-key }") == f"{{ {MASK}, {MASK} }}"


def test_a_trailing_newline_does_not_hide_a_secret():
    assert Redactor(["abc\n"]).mask("got abc.") == f"got {MASK}."


def test_a_short_value_is_masked_only_as_a_whole_word():
    assert Redactor(["app"]).mask(r"apply app, x\napp") == rf"apply {MASK}, x\n{MASK}"


def test_overlapping_secrets_leave_no_remnant():
    assert Redactor(["abcdefgh", "efghijkl"]).mask("<abcdefghijkl>") == f"<{MASK}>"


def test_blank_and_binary_values_disturb_nothing():
    assert Redactor(["", " \n", "\udcff\udcfe"]).mask("all is well") == "all is well"
