"""What every segmenter provides."""

from abc import ABC, abstractmethod

from whatwhere.arrays import Arrays, Floats, Pixels


class Segmenter(ABC):
    """Finds the edges that go with a rough hint of where things are."""

    @abstractmethod
    def embed(self, pixels: Pixels) -> Arrays:
        """All the work on a picture that does not depend on the hints."""

    @abstractmethod
    def refine(self, embedding: Arrays, probabilities: Floats) -> Floats:
        """(maps, height, width) logits from coarse (maps, rows, columns), the background last."""
