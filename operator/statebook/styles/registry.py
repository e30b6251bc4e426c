"""The one place that tells the styles of watch apart."""

from statebook.config.watch import Entry, SdkWatch, Watch
from statebook.lifecycle.rules import Names
from statebook.styles.handover import HandoverStyle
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
