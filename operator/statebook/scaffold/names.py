"""The names that a new project is filled in with."""

import re
from dataclasses import dataclass

from statebook.config.files.mistakes import quoted
from statebook.errors import ConfigError

_LABEL = r"[a-z0-9]([-a-z0-9]{0,61}[a-z0-9])?"
LONGEST_KIND = 59
"""With `List` after it, it has to fit in 63 characters."""


@dataclass(frozen=True)
class NewKind:
    group: str
    kind: str
    version: str = "v1alpha1"

    def __post_init__(self) -> None:
        if problems := [*self._group_problems(), *self._kind_problems()]:
            raise ConfigError("\n".join(problems))

    @property
    def singular(self) -> str:
        return self.kind.lower()

    @property
    def plural(self) -> str:
        if re.search(r"[^aeiou]y$", self.singular):
            return f"{self.singular[:-1]}ies"
        return self.singular + (
            "es" if self.singular.endswith(("s", "x", "z", "ch", "sh")) else "s"
        )

    def _group_problems(self) -> list[str]:
        prefix = f"--group {quoted(self.group)}"
        if not re.fullmatch(rf"{_LABEL}(\.{_LABEL})+", self.group) or len(self.group) > 189:
            return [f"{prefix} must be a domain in lower case with a dot, such as web.example.com"]
        if re.search(r"(^|\.)(k8s|kubernetes)\.io$", self.group):
            return [f"{prefix} is reserved for Kubernetes; use a domain of your own"]
        return []

    def _kind_problems(self) -> list[str]:
        valid = re.compile(rf"[A-Z][A-Za-z0-9]{{0,{LONGEST_KIND - 1}}}")
        if valid.fullmatch(self.kind):
            return []
        joined = "".join(word[:1].upper() + word[1:] for word in re.split(r"[-_ ]", self.kind))
        return [
            f"--kind {quoted(self.kind)} must be a capital and then letters or digits, at most "
            f"{LONGEST_KIND} in all, such as {joined if valid.fullmatch(joined) else 'WebSite'}"
        ]
