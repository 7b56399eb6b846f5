"""Independent random streams, each derived from the run's seed and a name."""

import hashlib

import numpy as np


def derive_seed(seed: int, *purpose: str | int) -> int:
    """A seed that fits CmdStan's 31 bits and does not depend on which job asks for it."""
    digest = hashlib.sha256("/".join(map(str, (seed, *purpose))).encode()).digest()
    return int.from_bytes(digest[:4], "big") >> 1


def generator(seed: int, *purpose: str | int) -> np.random.Generator:
    return np.random.default_rng([seed, derive_seed(seed, *purpose)])
