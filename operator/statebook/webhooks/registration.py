"""Tells the API server where the webhooks are and what to trust.

Nothing is taken back on exit: a guard whose operator is down must fail closed, and a CRD without
its conversion would serve objects under the wrong version.
"""

import base64
import logging
import re
from collections.abc import Sequence

from statebook.config.watch import Project
from statebook.kube.client.api import Api, ApiError
from statebook.kube.resources import Object, Ref
from statebook.lifecycle.observation import value_at
from statebook.webhooks.kinds import Kind
from statebook.webhooks.manifests import CONFIGURATIONS, conversion_settings, webhook_configuration
from statebook.webhooks.options import WebhookOptions

log = logging.getLogger(__name__)

FIELD_OWNER = "statebook-webhooks"

_PEM = re.compile(rb"-----BEGIN CERTIFICATE-----[^-]+-----END CERTIFICATE-----")


class Registration:
    def __init__(
        self, api: Api, project: Project, kinds: Sequence[Kind], options: WebhookOptions
    ) -> None:
        self._api, self._project, self._kinds, self._options = api, project, kinds, options
        self._ref = Ref(CONFIGURATIONS, None, options.configuration_name)

    async def write(self, trusted: bytes, former: bytes = b"") -> None:
        """`former` stays trusted, for replicas that have not seen the new certificate yet."""
        bundle = b"".join(pem + b"\n" for pem in dict.fromkeys(_PEM.findall(trusted + former)))
        crds = [kind.crd for kind in self._kinds]
        if configuration := webhook_configuration(self._project, crds, self._options, bundle):
            await self._api.apply(self._ref, configuration, FIELD_OWNER)
        settings = conversion_settings(self._options, bundle)
        # A merge patch, as only that removes an address of the other form, whoever wrote it.
        client = settings["webhook"]["clientConfig"]
        client |= {form: None for form in ("url", "service") if form not in client}
        for kind in self._kinds:
            if kind.watch.converts:
                await self._api.merge(kind.crd_ref, {"spec": {"conversion": settings}})

    async def is_intact(self, trusted: bytes) -> bool:
        """Whether every webhook is there and trusts us.

        The rest may differ: in a rolling update an old replica must not undo a new one's guards.
        """
        hooks: list[Object | None] = []
        if self._options.guarded(self._project):
            hooks += (await self._api.get(self._ref) or {}).get("webhooks") or [None]
        for kind in self._kinds:
            if kind.watch.converts and (crd := await self._api.get(kind.crd_ref)):
                hooks.append(value_at(crd, ("spec", "conversion", "webhook")))
        wanted = set(_PEM.findall(trusted))
        return all(hook is not None and wanted <= _trusted_by(hook) for hook in hooks)


def _trusted_by(hook: Object) -> set[bytes]:
    return set(_PEM.findall(base64.b64decode(hook["clientConfig"].get("caBundle", ""))))


async def withdraw_guards(api: Api, options: WebhookOptions) -> None:
    """A configuration left by an earlier start would refuse every edit of a guarded field."""
    ref = Ref(CONFIGURATIONS, None, options.configuration_name)
    try:
        await api.request("DELETE", ref.path)
        log.info("deleted the ValidatingWebhookConfiguration %s", ref)
    except ApiError as error:
        if error.status == 403:
            log.info("if the ValidatingWebhookConfiguration %s exists, delete it by hand", ref)
        elif error.status != 404:
            raise
