"""The regions that ``deep`` shows as its evidence, and offers to a reviewer."""

from collections.abc import Sequence

import cv2
import numpy as np

from whatwhere.arrays import Bools, Pixels, unit
from whatwhere.methods.deep.background.anomaly import AnomalyMap
from whatwhere.methods.deep.candidates import Candidates
from whatwhere.methods.deep.features.description import Description
from whatwhere.methods.deep.features.snapping import nearest_cells
from whatwhere.methods.deep.propose.pieces import at_edge_size
from whatwhere.methods.method import Regions

MOST_OBJECTS = 20


def scored_regions(
    pixels: Pixels,
    description: Description,
    anomalies: AnomalyMap | None,
    objects: Candidates,
    labels: Sequence[int],
) -> Regions:
    """Sets of tokens, drawn along colour edges, each scored by the objects that cover it."""
    covers = objects.covers(description.grid)
    covers = np.minimum(2 * covers / (covers.max(axis=(1, 2), keepdims=True) + 1e-9), 1)
    sure = (covers * objects.scores[:, None, None]).reshape(-1, len(description.tokens))
    maps = np.reshape(
        [sure[objects.labels == c].max(0, initial=0) for c in labels], (-1, sure.shape[1])
    )
    cells = _token_sets(description, anomalies, covers[:MOST_OBJECTS] > 0.5)
    nearest = nearest_cells(at_edge_size(pixels, description.grid), *description.grid)
    weights = cells.astype(np.float32)
    return Regions(
        # Column by column in memory, which is how masks are encoded.
        masks=cells.take(nearest.T, axis=1).transpose(0, 2, 1),
        scores=weights @ maps.T / weights.sum(axis=1, keepdims=True),
        signatures=unit(weights @ description.tokens),
    )


def _token_sets(description: Description, anomalies: AnomalyMap | None, objects: Bools) -> Bools:
    """(regions, tokens): the segments, some objects, and the anomalies' peaks."""
    levels = list(objects)
    if anomalies is not None:
        levels += [anomalies.excess.reshape(description.grid) > level for level in (0.3, 0.6)]
    regions = list(description.segments.astype(bool))
    for level in levels:
        count, pieces = cv2.connectedComponents(level.view(np.uint8))
        largest = np.argsort(-np.bincount(pieces.ravel(), minlength=count)[1:], kind="stable")
        regions += [pieces.ravel() == piece + 1 for piece in largest[:3]]
    return np.array(list({region.tobytes(): region for region in regions}.values()))
