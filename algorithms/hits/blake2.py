"""Keyed BLAKE2b (RFC 7693) of a whole column.

`hashlib` takes one text at a time and holds the interpreter lock. Here each step of the hash is a
loop over several texts, which the compiler turns into vector instructions.
"""

import hashlib
from functools import lru_cache

import numpy as np
import pyarrow as pa

from ..columns import read_only
from ..compiled import borrowing_kernel, borrowing_part
from .text import offsets_and_bytes

_DIGEST_BYTES, _BLOCK_BYTES, _WORDS = 8, 128, 16
_LANES = 64
_IV = np.frombuffer(
    bytes.fromhex(
        "6a09e667f3bcc908 bb67ae8584caa73b 3c6ef372fe94f82b a54ff53a5f1d36f1"
        "510e527fade682d1 9b05688c2b3e6c1f 1f83d9abfb41bd6b 5be0cd19137e2179"
    ),
    ">u8",
).astype(np.uint64)
_SIGMA = (
    *("0123456789abcdef", "ea489fd61c02b753", "b8c052fdae367194", "7931dcbe265a40f8"),
    *("905724afe1bc683d", "2c6a0b834d75fe19", "c51fed4a0763928b", "db7ec13950f4862a"),
    *("6fe9b308c2d714a5", "a2847615fb9e3cd0"),
)
_QUARTERS = ("048c", "159d", "26ae", "37bf", "05af", "16bc", "278d", "349e")
_MIXES = np.array(
    [
        [int(digit, 16) for digit in quarter + _SIGMA[turn % 10][2 * index : 2 * index + 2]]
        for turn in range(12)
        for index, quarter in enumerate(_QUARTERS)
    ],
    np.uint8,
)
"""For each use of the mixing function: four words of the state, and two of the block."""


def keyed_hashes(texts: pa.Array, key: bytes, purpose: bytes) -> np.ndarray:
    """Each text's 8-byte digest as a little-endian number. `purpose` is the personalisation."""
    start, of_nothing = _keyed(key, purpose)
    offsets, data = offsets_and_bytes(texts)
    hashes = _states(start, _BLOCK_BYTES if key else 0, offsets, data, is_last=True)[0].copy()
    hashes[offsets[1:] == offsets[:-1]] = of_nothing
    return hashes


@lru_cache(maxsize=8)
def _keyed(key: bytes, purpose: bytes) -> tuple[np.ndarray, int]:
    """The state after the key's block, and the hash of no text, for which that block is last."""
    of_nothing = hashlib.blake2b(key=key, digest_size=_DIGEST_BYTES, person=purpose).digest()
    parameters = bytes([_DIGEST_BYTES, len(key), 1, 1]).ljust(48, b"\0") + purpose.ljust(16, b"\0")
    state = _IV ^ np.frombuffer(parameters, "<u8")
    if key:
        block = offsets_and_bytes(pa.array([key.ljust(_BLOCK_BYTES, b"\0")]))
        state = _states(state, 0, *block, is_last=False)[:, 0]
    return state, int.from_bytes(of_nothing, "little")


def _states(
    start: np.ndarray, before: int, offsets: np.ndarray, data: np.ndarray, is_last: bool
) -> np.ndarray:
    """The state after each text, from a `start` that has taken in `before` bytes."""
    states = np.repeat(start[:, None], len(offsets) - 1, axis=1)
    work, blocks = np.zeros((2, _WORDS, _LANES), np.uint64)
    block = np.empty(_BLOCK_BYTES, np.uint8)
    _absorb(
        states, before, offsets, data, is_last, work, blocks, block, read_only(block.view("<u8"))
    )
    return states


@borrowing_kernel
def _absorb(
    states: np.ndarray,
    before: int,
    offsets: np.ndarray,
    data: np.ndarray,
    is_last: bool,
    work: np.ndarray,
    blocks: np.ndarray,
    block: np.ndarray,
    block_words: np.ndarray,
) -> None:
    """`work` and `blocks` have a lane for each text. `block_words` is a view of `block`."""
    count = len(offsets) - 1
    for first in range(0, count, _LANES):
        lanes, done, longest = min(_LANES, count - first), 0, 1
        while done < longest:
            for lane in range(lanes):
                start, size = (
                    offsets[first + lane],
                    offsets[first + lane + 1] - offsets[first + lane],
                )
                longest, taken = max(longest, size), min(size - done, _BLOCK_BYTES)
                if taken <= 0:
                    continue
                for at in range(_BLOCK_BYTES):
                    block[at] = 0
                for at in range(taken):
                    block[at] = data[np.uint64(start + done + at)]
                for word in range(_WORDS):
                    blocks[word, lane] = block_words[word]
                for word in range(8):
                    work[word, lane], work[8 + word, lane] = states[word, first + lane], _IV[word]
                work[12, lane] ^= np.uint64(before + done + taken)
                if is_last and done + taken == size:
                    work[14, lane] = ~work[14, lane]
            for mix in range(len(_MIXES)):
                _mix(work, blocks, _MIXES[mix])
            for lane in range(lanes):
                if done < offsets[first + lane + 1] - offsets[first + lane]:
                    for word in range(8):
                        states[word, first + lane] ^= work[word, lane] ^ work[8 + word, lane]
            done += _BLOCK_BYTES


@borrowing_part
def _mix(work: np.ndarray, blocks: np.ndarray, words: np.ndarray) -> None:
    i, j, k, m, x, y = words[0], words[1], words[2], words[3], words[4], words[5]
    for lane in range(work.shape[1]):
        a, b, c, d = work[i, lane], work[j, lane], work[k, lane], work[m, lane]
        a += b + blocks[x, lane]
        d = _rotated(d ^ a, np.uint64(32))
        c += d
        b = _rotated(b ^ c, np.uint64(24))
        a += b + blocks[y, lane]
        d = _rotated(d ^ a, np.uint64(16))
        c += d
        b = _rotated(b ^ c, np.uint64(63))
        work[i, lane], work[j, lane], work[k, lane], work[m, lane] = a, b, c, d


@borrowing_part
def _rotated(word: np.uint64, bits: np.uint64) -> np.uint64:
    return word >> bits | word << np.uint64(64) - bits
