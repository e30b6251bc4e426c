"""Releases an object, and keeps from the garbage collector the children that are to outlive it.

The record may fall short: it can be lost, and it holds only so many children. So `orphan` is done
twice over. We remove the owner from each recorded child, which also covers the annotations that the
garbage collector does not know. And we delete the owner with the Orphan policy, which covers every
owner reference.

Caveats
- That policy needs `delete` on the owner, which roles from earlier releases lack. Then the record
  has to do, and the deletion is held if the record is known to fall short.
"""

from statebook.config.watch import Watch
from statebook.control.drift import UNREADABLE, read_child
from statebook.control.reconciler import Services
from statebook.kube.children import MOST_CHILDREN, ref_of
from statebook.kube.client.api import Api, ApiError
from statebook.kube.client.metadata_patch import remove_finalizers
from statebook.kube.client.ownership import Owner, retained, set_owned
from statebook.kube.resources import Object
from statebook.lifecycle.decisions import Hold, Release
from statebook.lifecycle.record import Record
from statebook.styles.states.connection_secret import release_connection
from statebook.styles.states.credentials import connection_names
from statebook.styles.states.status_writer import StatusWriter


async def release(
    services: Services, watch: Watch, writer: StatusWriter, owner: Owner, decision: Release
) -> None:
    api, orphan = services.api, decision.orphan
    if orphan:  # the garbage collector would spare its PlaybookRuns too
        services.oversight.archive.discard(owner.ref)
    try:
        await release_connection(api, owner, connection_names(watch, writer.seen), orphan)
        by_policy = await let_go(api, owner, decision.record, orphan)
    except ApiError as error:
        if error.status == 403:
            fix = "Grant that to the operator, or give the child up with `statebook release`."
            waiting = f"Cannot keep a child from being deleted: {error}. {fix}"
            await writer.write(Hold(writer.seen.record, waiting=waiting))
        raise
    try:
        await writer.write(Hold(decision.record))
    except ApiError as error:
        # It is about to go, so a last status that the store or the CRD refuses can be spared.
        if not (error.too_large or (error.invalid and orphan)):
            raise
    if by_policy:
        await orphan_the_rest(api, owner, watch.rules.names.finalizer)
    else:
        await writer.release()


async def let_go(api: Api, owner: Owner, record: Record, orphan: bool) -> bool:
    """Removes the owner from the children that are retained, or with `orphan` from all.

    Returns whether `orphan_the_rest` is to follow. A 403 means that a child would be lost.
    """
    by_policy = orphan and await _may_orphan(api, owner, record)
    for ref in map(ref_of, record.children):
        live = None
        try:
            live = await read_child(api, ref)
            if live and (orphan or retained(live)):
                await set_owned(api, owner, ref, live, False)
        except ApiError as error:
            harmless = by_policy or (live is None and not orphan)
            if not (harmless and error.status in UNREADABLE):
                raise
    return by_policy


async def orphan_the_rest(api: Api, owner: Owner, finalizer: str) -> None:
    """Deletes the owner again, with the Orphan policy, and removes our finalizer."""
    obj = await _delete(api, owner)
    # The garbage collector answers with a write of its own. To start the step again on that
    # conflict would set it off again.
    await remove_finalizers(api, owner.ref, obj, [finalizer])


async def _may_orphan(api: Api, owner: Owner, record: Record) -> bool:
    try:
        await _delete(api, owner, dry_run=True)
    except ApiError as error:
        lost = record.upstream.record_lost or not record.upstream.attempted
        if lost or len(record.children) >= MOST_CHILDREN or error.status != 403:
            raise
        return False
    return True


async def _delete(api: Api, owner: Owner, dry_run: bool = False) -> Object:
    options = {
        "propagationPolicy": "Orphan",
        "preconditions": {"uid": owner.uid},
        "dryRun": ["All"] if dry_run else [],
    }
    return await api.request("DELETE", owner.ref.path, options)
