"""Work that every run would repeat with the same outcome, done once or done more cheaply.

Guarantee: a shortcut gives what Ansible itself would, or steps aside and lets Ansible do the work.
What runs share was made from the project's files before any run began. Whatever a run adds stays
in its own process.
"""

from statebook.execution.warm.internals.shortcuts import (
    copying,
    documents,
    rehearsal,
    start_up,
    waiting,
)
from statebook.execution.warm.survey import Survey


def take(survey: Survey) -> None:
    waiting.wake_on_results()
    start_up.build_the_argument_parser()
    start_up.fill_lazy_caches()
    start_up.skip_documentation_without_options()
    copying.share_immutable_values()
    rehearsal.compile_once(survey)
    documents.parse_once(survey.documents)
