import pytest

from statebook.errors import ConfigError
from statebook.timing import Timing


def test_given_waits_replace_the_defaults():
    timing = Timing.parse(" retry=100ms, lease=3 ,")
    assert timing == Timing(retry=0.1, lease=3)
    assert (timing.backoff(2), timing.backoff(99)) == (0.2, 30)


@pytest.mark.parametrize(
    ("text", "said"),
    [("retries=1s", "choose from retry"), ("lease", "not a duration"), ("retry=0", "at least")],
)
def test_a_bad_wait_is_named(text, said):
    with pytest.raises(ConfigError, match=said):
        Timing.parse(text)
