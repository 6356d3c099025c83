"""Read Label Studio's brush strokes: bit-packed run lengths of a row-major RGBA picture."""

from collections.abc import Sequence

import numpy as np

from whatwhere.geometry import Mask


def brush_mask(packed: Sequence[int], width: int, height: int) -> Mask:
    """The pixels that are more than half opaque."""
    bits, at = (np.unpackbits(np.array(packed, np.uint8)) + ord("0")).tobytes(), 0

    def take(count: int) -> int:
        nonlocal at
        at += count
        return int(bits[at - count : at], 2)

    size, value_bits, length_bits = take(32), take(5) + 1, [take(4) + 1 for _ in range(4)]
    if size != 4 * width * height:
        raise ValueError(f"a brush stroke is not of {width}×{height} pixels")
    inside, start = np.zeros(width * height, bool), 0
    while start < size:
        repeated, length = take(1), take(length_bits[take(2)]) + 1
        for run in [length] if repeated else [1] * length:
            # Alpha is the last of a pixel's four values.
            inside[start // 4 : (start + run) // 4] = take(value_bits) >> (value_bits - 1)
            start += run
    return Mask.from_array(inside.reshape(height, width))
