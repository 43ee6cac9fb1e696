"""Spools a Pub/Sub subscription. A message is acknowledged only once a commit holds it."""

from collections.abc import Iterable, Iterator
from dataclasses import replace

import pyarrow as pa

from ..algorithms.packing import table_from_bytes, table_to_bytes
from ..formats.brokers import pubsub
from ..formats.chunks import Split
from ..formats.storage import FileInfo
from ..results.files import store
from ..results.ledger import Intake
from ..results.manifest import Deliveries, Manifest
from .planning import Round
from .receipts import Reading, Receipt, stored_receipts
from .spooling import Batch
from .tasks import Piece, identity_of

_MESSAGES_IN_A_RECEIPT = 20_000
_MESSAGES_IN_A_ROUND = 500_000


def pull_subscription(this: Round, address: str, salt: str) -> Round:
    """The round with a receipt for the messages that no commit holds yet."""
    root, identity = this.draft.root, identity_of(salt, address)
    acknowledge(root, this.base, address)
    receipts = list(stored_receipts(this.draft, identity))
    spooled = [receipt.deliveries for receipt in receipts if receipt.deliveries]
    committed, seen = _identities(root, this.base.deliveries), _identities(root, spooled)
    batch = Batch(this.job, this.draft, identity, len(receipts))
    for deliveries in _gathered(pubsub.pull(address)):
        again = [each.ack_id for each in deliveries if each.identity in committed]
        pubsub.acknowledge(address, again)
        deliveries = [each for each in deliveries if each.identity not in committed]
        new = {each.identity: each.data for each in deliveries if each.identity not in seen}
        seen.update(new)
        if deliveries:
            receipts.append(_spool(this, batch, address, deliveries, list(new.values())))
        if len(seen) >= _MESSAGES_IN_A_ROUND:
            # A backlog comes in no order, so time must stand still until all of it is in.
            this = replace(this, holds=True)
            break
    return replace(this, receipts=[*this.receipts, *receipts])


def acknowledge(root: str, manifest: Manifest, address: str) -> None:
    """Acknowledge the messages of the last commit. It does no harm to do so again."""
    for each in manifest.deliveries:
        if each.address == address and each.commit == manifest.checkpoint.number:
            pubsub.acknowledge(address, _column(root, each, "ack_id"))


def _gathered(pulls: Iterable[list[pubsub.Delivery]]) -> Iterator[list[pubsub.Delivery]]:
    gathered: list[pubsub.Delivery] = []
    for deliveries in pulls:
        gathered += deliveries
        if len(gathered) >= _MESSAGES_IN_A_RECEIPT:
            yield gathered
            gathered = []
    yield gathered


def _spool(
    this: Round,
    batch: Batch,
    address: str,
    deliveries: list[pubsub.Delivery],
    messages: list[bytes],
) -> Receipt:
    intake = Intake(FileInfo(address, 0, ""), "")
    chunk = this.job.parse_messages(messages, 0)
    batch.add(Piece(intake, Split(address, batch.number), 0, address), chunk, 0)
    batch.readings.append(Reading(intake, batch.number, chunk.lines, None, True))
    identities, ack_ids, _ = zip(*deliveries, strict=True)
    data = table_to_bytes(pa.table({"identity": identities, "ack_id": ack_ids}), "zstd")
    stored = store(this.draft.root, this.draft.new_path("deliveries"), data)
    record = Deliveries(
        address=address, stored=stored, count=len(ack_ids), commit=this.draft.number
    )
    return batch.flush((0, None, 0), record)


def _identities(root: str, deliveries: Iterable[Deliveries]) -> set[str]:
    return {identity for each in deliveries for identity in _column(root, each, "identity")}


def _column(root: str, deliveries: Deliveries, name: str) -> list[str]:
    return table_from_bytes(deliveries.stored.under(root).read())[name].to_pylist()
