"""Visitors as keyed hashes, from which no address, agent or user id can be read back."""

import hashlib
from itertools import pairwise

import numpy as np
import pyarrow as pa
import pyarrow.compute as pc

from ..columns import offsets_and_bytes
from ..grouping import numbered
from .text import Coded, distinct_pairs, sizes

BUSIEST_CLIENTS = 20
_LINE_FEED = pa.scalar("\n")


def visitor_hashes(users: Coded, addresses: Coded, agents: Coded, key: bytes) -> np.ndarray:
    """For each row, the hash of its user id if it has one, else of its address and agent."""
    identified = users.present()
    if not identified.any():
        return _client_hashes(addresses, agents, key)
    names, codes = users.compact()
    hashes = _hashes(names, key, b"user").take(codes)
    rows = np.flatnonzero(~identified)
    hashes[rows] = _client_hashes(addresses.at(rows), agents.at(rows), key)
    return hashes


def visit_hashes(visitors: np.ndarray, sessions: Coded, key: bytes) -> np.ndarray:
    """For each row, the hash of its visitor and session id, or with no id the visitor itself."""
    owners, distinct = numbered(visitors)
    owner, session, codes = distinct_pairs(owners, sessions.codes)
    prefixes = pa.array(distinct.take(owner).astype("<u8")).view(pa.binary(8)).cast(pa.binary())
    ids = sessions.values.take(session).cast(pa.binary())
    hashes = _hashes(pc.binary_join_element_wise(prefixes, ids, b""), key, b"visit")
    return np.where(sessions.present(), hashes.take(codes), visitors)


def busiest_clients(clients: Coded, key: bytes) -> dict[int, int]:
    """The hashes of the commonest addresses, with the requests of each."""
    counts = np.bincount(clients.codes, minlength=len(clients.values))
    counts[sizes(clients.values) == 0] = 0
    top = np.argpartition(-counts, min(BUSIEST_CLIENTS, len(counts) - 1))[:BUSIEST_CLIENTS]
    top = top[counts[top] > 0]
    hashes = _hashes(clients.values.take(top), key, b"address")
    busiest: dict[int, int] = {}
    for address, count in zip(hashes.tolist(), counts[top].tolist(), strict=True):
        busiest[address] = busiest.get(address, 0) + count
    return busiest


def _client_hashes(addresses: Coded, agents: Coded, key: bytes) -> np.ndarray:
    address, agent, codes = distinct_pairs(addresses.codes, agents.codes)
    names = pc.binary_join_element_wise(
        addresses.values.take(address), agents.values.take(agent), _LINE_FEED
    )
    return _hashes(names, key, b"client").take(codes)


def _hashes(texts: pa.Array, key: bytes, purpose: bytes) -> np.ndarray:
    fresh = hashlib.blake2b(key=key, digest_size=8, person=purpose).copy
    offsets, array = offsets_and_bytes(texts)
    data, digests = array.tobytes(), []
    for start, stop in pairwise(offsets.tolist()):
        state = fresh()
        state.update(data[start:stop])
        digests.append(state.digest())
    return np.frombuffer(b"".join(digests), "<u8")
