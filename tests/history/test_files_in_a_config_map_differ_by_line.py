"""A ConfigMap often holds whole files. As JSON, each would be a single line of a diff."""

from statebook.execution.hooks.object_diffs import diffs_of_objects

OLD, NEW = "a = 1\nb = 2\n", "a = 1\nb = 3\n"
TITLE = "ConfigMap shop/web"


def diffs(before, after, kind="ConfigMap", method="update"):
    result = {"kind": kind, "metadata": {"name": "web", "namespace": "shop", "uid": "1"}, **after}
    diff = {"before": before, "after": after}
    found = diffs_of_objects({"changed": True, "method": method, "result": result, "diff": diff})
    return {each["after_header"]: (each["before"], each["after"]) for _, each in found}


def test_an_edited_file_is_a_diff_of_its_own():
    assert diffs({"data": {"app.ini": OLD}}, {"data": {"app.ini": NEW}}) == {
        f"{TITLE}: app.ini": (OLD, NEW)
    }


def test_values_of_one_line_stay_with_the_object():
    before = {"data": {"size": "1", "gone": OLD, "shrunk": OLD}}
    after = {"data": {"size": "2", "new": NEW, "shrunk": ""}}
    assert diffs(before, after) == {
        TITLE: ({"data": {"size": "1"}}, {"data": {"size": "2"}}),
        f"{TITLE}: gone (removed)": (OLD, ""),
        f"{TITLE}: new": ("", NEW),
        f"{TITLE}: shrunk": (OLD, ""),
    }


def test_a_new_config_map_is_shown_with_its_files():
    found = diffs({}, {"data": {"app.ini": NEW}}, method="create")
    assert list(found) == [TITLE, f"{TITLE}: app.ini"]
    assert "data" not in found[TITLE][1]


def test_a_secret_is_left_whole_for_its_values_to_be_hidden():
    found = diffs({"data": {"key": OLD}}, {"data": {"key": NEW}}, kind="Secret")
    assert list(found) == ["Secret shop/web"]
