"""Fresh seeds, and their AES-256-CTR streams as words."""

import secrets

import numpy as np
from cryptography.hazmat.primitives.ciphers import Cipher, algorithms, modes

from fedstream._secure.fixed_point import WORD, Words

_SEED_BYTES = 32
_AES_BLOCK_BYTES = 16
_BLOCK_WORDS = 1 << 14
_ZEROS = memoryview(bytes(_BLOCK_WORDS * WORD.itemsize))


class Masks:
    """For one message, and one thread. It takes no seeds, so none can be used twice."""

    def __init__(self, holders: int) -> None:
        self.seeds = [secrets.token_bytes(_SEED_BYTES) for _ in range(holders)]
        counter = modes.CTR(bytes(_AES_BLOCK_BYTES))
        self._streams = [Cipher(algorithms.AES(seed), counter).encryptor() for seed in self.seeds]
        self._buffer = bytearray(len(_ZEROS) + _AES_BLOCK_BYTES)  # The library asks for room.
        self._mask = np.frombuffer(self._buffer, WORD)

    def subtract_from(self, words: Words) -> None:
        """Takes the streams' next words: first those of the tally, and then those of the values."""
        for first in range(0, len(words), _BLOCK_WORDS):
            block = words[first : first + _BLOCK_WORDS]
            for stream in self._streams:
                if stream.update_into(_ZEROS[: block.nbytes], self._buffer) != block.nbytes:
                    raise RuntimeError("this library's AES-CTR holds bytes back")
                block -= self._mask[: len(block)]
