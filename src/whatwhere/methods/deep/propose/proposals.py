"""One picture's proposals: the maps' pieces, blobs, and what the segmenter makes of both."""

import cv2
import numpy as np

from whatwhere.arrays import Floats, Pixels
from whatwhere.methods.deep.candidates import Candidates
from whatwhere.methods.deep.propose import prompts
from whatwhere.methods.deep.propose.blobs import blobs
from whatwhere.methods.deep.propose.edges import with_edges
from whatwhere.methods.deep.propose.pieces import along_colour_edges, at_levels
from whatwhere.segmenters.cached import CachedSegmenter

ON_THE_MAP = 0.4

BOXES, POINTS, PEAKS, BLOB_POINTS = 6, 8, 3, 5
"""The prompts: for each label round its pieces, all over its map and on its peaks; and on blobs."""

LEAST_EDGE, LEAST_CNR, MOST_BLOBS = 0.5, 2.0, 2500
"""The blobs that are kept. Comparing candidates costs the square of their number."""

_UNSET = {"quality": 0, "prompt": -1, "pointed": 0, "contrast": 0, "refined": 0}


def propose(maps: Floats, pixels: Pixels, segmenter: CachedSegmenter | None) -> Candidates:
    """From (labels + 1, rows, columns) maps, with the cues of every source."""
    on_the_map = (maps[:-1].max(axis=0) > ON_THE_MAP).view(np.uint8)
    found = with_edges(blobs(pixels, cv2.dilate(on_the_map, np.ones((3, 3))).view(bool)), pixels)
    found = found[(found.cues["edge"] > LEAST_EDGE) & (found.cues["cnr"] > LEAST_CNR)]
    found = found[np.argsort(-found.cues["edge"] * found.cues["contrast"])[:MOST_BLOBS]]
    parts = [found]
    asked = list(dict.fromkeys(map(prompts.centre_prompt, found.boxes[: 4 * BLOB_POINTS])))
    asked = asked[:BLOB_POINTS]
    for probability, refined in zip(maps, along_colour_edges(maps, pixels), strict=False):
        levels = at_levels(probability)
        parts += [refined.with_cues(refined=np.ones(len(refined), np.float32)), *levels]
        asked += map(prompts.box_prompt, (refined or levels[0]).boxes[:BOXES])
        asked += map(prompts.centre_prompt, levels[-1].boxes[:PEAKS])
        asked += prompts.dithered_points(probability > ON_THE_MAP, POINTS)
    if segmenter:
        asked = list(dict.fromkeys(asked))
        masks = prompts.readings(segmenter.segment(asked))
        pointed = np.array([prompt.box is None for prompt in asked], np.float32)
        parts.append(masks.with_cues(pointed=pointed[masks.cues["prompt"].astype(np.intp)]))
    return with_edges(Candidates.joined([part.with_defaults(_UNSET) for part in parts]), pixels)
