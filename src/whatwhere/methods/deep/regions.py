"""The regions that ``deep`` shows as its evidence, and offers to a reviewer."""

import cv2
import numpy as np

from whatwhere.arrays import Bools, Pixels, unit
from whatwhere.methods.deep.anomaly import AnomalyMap
from whatwhere.methods.deep.class_maps import ClassMaps
from whatwhere.methods.deep.description import Description
from whatwhere.methods.deep.outlines import at_edge_size
from whatwhere.methods.deep.snapping import nearest_cells
from whatwhere.methods.method import Regions


def scored_regions(
    pixels: Pixels, description: Description, anomalies: AnomalyMap | None, maps: ClassMaps
) -> Regions:
    """Sets of tokens, drawn along colour edges, each with its mean probability of each class."""
    cells = _token_sets(description, anomalies, maps)
    nearest = nearest_cells(at_edge_size(pixels, description.grid), *description.grid)
    weights = cells.astype(np.float32)
    return Regions(
        # Column by column in memory, which is how masks are encoded.
        masks=cells.take(nearest.T, axis=1).transpose(0, 2, 1),
        scores=weights @ maps.probabilities[:-1].T / weights.sum(axis=1, keepdims=True),
        signatures=unit(weights @ description.tokens),
    )


def _token_sets(description: Description, anomalies: AnomalyMap | None, maps: ClassMaps) -> Bools:
    """(regions, tokens): the segments, tighter and looser outlines, and the anomalies' peaks."""
    levels = [one > level for one in maps.raised[:-1] for level in (0.1, 0.5, 0.9)]
    if anomalies is not None:
        levels += [anomalies.excess.reshape(description.grid) > level for level in (0.3, 0.6)]
    regions = list(description.segments.astype(bool))
    for level in levels:
        count, pieces = cv2.connectedComponents(level.view(np.uint8))
        largest = np.argsort(-np.bincount(pieces.ravel(), minlength=count)[1:], kind="stable")
        regions += [pieces.ravel() == piece + 1 for piece in largest[:3]]
    return np.array(list({region.tobytes(): region for region in regions}.values()))
