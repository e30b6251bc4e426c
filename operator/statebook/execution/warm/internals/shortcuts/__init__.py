"""Work that every run would repeat with the same outcome, done once or done more cheaply.

Guarantee: a shortcut gives what Ansible itself would, or steps aside and lets Ansible do the work.
What runs share was made from the project's files before any run began. Whatever a run adds stays
in its own process.
"""

from statebook.execution.warm.internals.shortcuts import (
    copying,
    documents,
    finding,
    keywords,
    rehearsal,
    start_up,
    waiting,
    walking,
)
from statebook.execution.warm.survey import Survey


def take(survey: Survey) -> None:
    waiting.wake_on_results()
    finding.remember_filters_and_tests()
    finding.remember_plugin_files()
    copying.share_immutable_values()
    copying.copy_variables_directly()
    copying.copy_yaml_directly()
    copying.copy_only_what_is_set()
    keywords.name_fields_once()
    walking.clean_results()
    walking.mark_unsafe()
    walking.search_for_templates()
    walking.read_rendered_values()
    start_up.build_the_argument_parser()
    start_up.fill_lazy_caches()
    start_up.skip_documentation_without_options()
    rehearsal.compile_once(survey)
    documents.parse_once(survey.documents)
