"""All randomness derives from keys, so no generator has state to save or to share."""

import hashlib

DEFAULT_EVAL_SEED = 1000


def derive_key(seed: int, purpose: str, *indices: int) -> int:
    """A 62-bit key. Adding an episode's index to it stays within a signed 64-bit seed."""
    name = "/".join(map(str, (seed, purpose, *indices)))
    return int.from_bytes(hashlib.blake2b(name.encode(), digest_size=8).digest(), "little") >> 2
