"""Masks what a playbook says is secret."""

from typing import Any

from statebook.execution.facts import CONNECTION, SECRETS, texts_in
from statebook.execution.redaction import Redactor
from statebook.execution.redaction.ordinary import secrets_among


async def hide_fact(redactor: Redactor, name: str, value: Any) -> None:
    if name == SECRETS:
        redactor.add(text for _, text in texts_in(value))
    elif name == CONNECTION:
        redactor.add(secrets_among(texts_in(value, "secret"), redactor.public))
    await redactor.prepare()
