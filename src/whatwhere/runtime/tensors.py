"""Named arrays as safetensors bytes, and digests that name a piece of work."""

import hashlib
import json
from collections.abc import Mapping
from pathlib import Path

import numpy as np
import safetensors.numpy

from whatwhere.arrays import Arrays


def contiguous(arrays: Arrays) -> Arrays:
    """The arrays in row-major order, which is how they come back from a file."""
    return {name: np.asarray(array, order="C") for name, array in arrays.items()}


def to_bytes(arrays: Arrays, header: Mapping[str, str] | None = None) -> bytes:
    """The content of a safetensors file."""
    return safetensors.numpy.save(contiguous(arrays), dict(header) if header else None)


def digest(*values: object) -> str:
    """The SHA-256, in hexadecimal, of JSON values. The order of a mapping's keys does not count."""
    return hashlib.sha256(json.dumps(values, sort_keys=True, default=dict).encode()).hexdigest()


def digest_arrays(arrays: Arrays) -> str:
    """The SHA-256, in hexadecimal, of the arrays' names, types, shapes and values."""
    return digest(
        {
            name: [array.dtype.str, array.shape, hashlib.sha256(array.tobytes()).hexdigest()]
            for name, array in arrays.items()
        }
    )


def generator(key: str) -> np.random.Generator:
    """The random numbers that belong to a digest."""
    return np.random.default_rng(int(key, 16))


def digest_file(path: Path) -> str:
    """The SHA-256, in hexadecimal, of a file's content."""
    with path.open("rb") as file:
        return hashlib.file_digest(file, "sha256").hexdigest()


def nest(prefix: str, arrays: Arrays) -> Arrays:
    """The arrays under longer names, to share a file with others."""
    return {prefix + name: np.asarray(array) for name, array in arrays.items()}


def under(prefix: str, arrays: Arrays) -> Arrays:
    """The inverse of ``nest``."""
    return {name.removeprefix(prefix): a for name, a in arrays.items() if name.startswith(prefix)}
