"""The one place that tells the styles of watch apart."""

from statebook.config.watch import Entry, Project, SdkWatch, Watch
from statebook.lifecycle.rules import Names
from statebook.styles.handover import HandoverStyle
from statebook.styles.sdk.ansible_version import version_warnings
from statebook.styles.sdk.differences import differences
from statebook.styles.sdk.settings import Settings
from statebook.styles.sdk.style import SdkStyle
from statebook.styles.states.style import StatesStyle
from statebook.styles.style import Style


def style_of(entry: Entry, sdk_flags: Settings = Settings()) -> Style:
    match entry:
        case SdkWatch():
            return SdkStyle(entry, sdk_flags)
        # A finalizer of the author's naming may be one that a playbook or role left behind.
        case Watch() if entry.former or entry.rules.names.finalizer != Names().finalizer:
            return HandoverStyle(entry, sdk_flags)
        case Watch():
            return StatesStyle(entry)
    raise TypeError(entry)


def environment_warnings(project: Project) -> list[str]:
    """What the project's entries expect of this Python environment, and do not get."""
    return list(version_warnings(project))


def migration_warnings(project: Project) -> list[str]:
    """What behaves differently here than under the operator that the project was written for."""
    return differences(project)
