"""A validation split that holds each class in proportion, and the preferred pictures first."""

from collections import Counter
from collections.abc import Collection, Sequence

import numpy as np

from whatwhere.arrays import Bools, Ints


def choose_validation(
    labels: Sequence[Collection[str]],
    lump: Ints,
    preferred: Bools,
    share: float,
    rng: np.random.Generator,
) -> Bools:
    """(pictures,) True for about ``share`` of them, in whole lumps.

    Lumps are tried by their share of preferred pictures. A first round takes those that bring the
    classes nearer to their quotas, and a second those that bring the total nearer. Every class,
    and the pictures of no class, keep a lump for training; so all may be False.
    """
    sizes = np.bincount(lump)
    contents: list[Counter[str | None]] = [Counter() for _ in sizes]
    totals: Counter[str | None] = Counter()
    for number, own in zip(lump, labels, strict=True):
        outcomes: Collection[str | None] = own if own else [None]
        contents[number].update(outcomes)
        totals.update(outcomes)
    order = np.lexsort((rng.random(len(sizes)), -np.bincount(lump, preferred) / sizes))
    chosen, count = np.zeros(len(sizes), bool), 0
    held: Counter[str | None] = Counter()

    def can_be_spared(number: int) -> bool:
        return all(held[name] + n < totals[name] for name, n in contents[number].items())

    for by_class in (True, False):
        for number in order[~chosen[order]]:
            # Adding n to h brings it nearer to a quota q where h + n / 2 < q.
            if by_class:
                counts = contents[number].items()
                excess = sum(n * ((held[c] + n / 2) / totals[c] - share) for c, n in counts)
            else:
                excess = count + sizes[number] / 2 - share * len(lump)
            if excess < 0 and can_be_spared(number):
                chosen[number] = True
                count += sizes[number]
                held.update(contents[number])
    if not count and (spare := list(filter(can_be_spared, order))):
        chosen[min(spare, key=sizes.__getitem__)] = True
    return chosen[lump]
