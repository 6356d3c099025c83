"""The settings of ``deep``."""

from dataclasses import dataclass

FEWEST_TOKENS, MOST_TOKENS = 16, 100_000


@dataclass(frozen=True)
class DeepSettings:
    """The last five switch steps off, for the ablation, and are experimental.

    Attributes:
        tokens: At most about so many squares of 14 pixels are seen of a picture.
        backbone: A folder, or a name on the Hugging Face hub.
        device: Where the backbone runs, as torch names it.
        int8: DINOv2 on a CPU multiplies in eight bits.
        salience: What the backbone attends to steers the seeds.
        novelty: Where there are negatives, what is unlike them may seed a class and score it.
        self_training: A token classifier is fitted to the seeds, which else serve as they are.
        refine: Outlines follow colour edges.
        instances: Touching objects of one class are parted.
    """

    tokens: int = 600
    backbone: str = "facebook/dinov2-small"
    device: str = "cpu"
    int8: bool = True
    salience: bool = True
    novelty: bool = True
    self_training: bool = True
    refine: bool = True
    instances: bool = True

    def __post_init__(self) -> None:
        if not FEWEST_TOKENS <= self.tokens <= MOST_TOKENS:
            raise ValueError(f"tokens must be from {FEWEST_TOKENS} to {MOST_TOKENS:,}.")
