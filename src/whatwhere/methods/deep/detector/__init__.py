"""The detector: from tokens and pixels to candidates, with no segmenter."""

from functools import cached_property
from pathlib import Path
from typing import Any

import numpy as np

from whatwhere.arrays import Arrays, Floats, Pixels
from whatwhere.methods.deep.candidates import SIDE, Candidates
from whatwhere.networks.quantisation import cached_small_graph
from whatwhere.networks.sessions import Session, start_session
from whatwhere.runtime.tensors import digest, digest_arrays


class Detector:
    """Its weights, and the graph that runs them. Threads may share it, and workers get a copy."""

    def __init__(self, weights: Arrays) -> None:
        self.weights = weights

    def __reduce__(self) -> Any:
        return Detector, (self.weights,)

    def __call__(self, tokens: Floats, pixels: Pixels) -> Candidates:
        """At least one candidate, the best first, with the ``logits`` of all classes as a cue.

        Args:
            tokens: As ``inputs`` gives them.
            pixels: At the cells' size.
        """
        inputs = {"tokens": tokens, "pixels": pixels}
        boxes, scores, logits, masks = self._session.run(None, inputs)
        cover = np.rint(masks * 255).astype(np.uint8)
        return Candidates(boxes, cover, logits.argmax(axis=1), scores, {"logits": logits})

    @cached_property
    def _session(self) -> Session:
        key, source = digest(digest_arrays(self.weights), SIDE), Path(__file__).parent
        return start_session(cached_small_graph(key, source, self._build))

    def _build(self) -> bytes:
        from whatwhere.methods.deep.detector.graph import detections
        from whatwhere.networks.portable import PortableGraph, Tensor

        graph = PortableGraph({})
        planes = Tensor(graph, "pixels").permute(2, 0, 1).as_float()
        found = detections(self.weights, Tensor(graph, "tokens"), planes)
        inputs = {"tokens": (np.float32, [None] * 3), "pixels": (np.uint8, [None] * 3)}
        outputs = {name: tensor.name for name, tensor in found._asdict().items()}
        return graph.serialise(inputs, outputs)
