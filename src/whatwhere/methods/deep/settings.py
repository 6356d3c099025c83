"""The settings of ``deep``."""

from dataclasses import dataclass

from whatwhere.methods.settings import feature, inference, training
from whatwhere.segmenters.loading import DEFAULT, NONE

FEWEST_TOKENS, MOST_TOKENS = 16, 100_000
SMALLEST_SIDE, LARGEST_SIDE = 128, 1024


@dataclass(frozen=True)
class DeepSettings:
    """The last four switch steps off, for the ablation, and are experimental.

    Attributes:
        tokens: At most about so many squares of 14 pixels are seen of a picture. Unless the user
            names it, a job raises it where objects are small.
        zoom: A small picture is seen in so many times its usual tokens, up to that limit.
        segmenter: SAM 2, as a folder or a name on the hub, or ``none`` to go without.
        segmenter_side: It sees as many pixels as a square of this side has. Unless the user names
            it, a job lowers it where objects are large.
        things, defects, textures: Classes to treat as such, with commas between.
        steps: The most that the detector's last round takes. Few pictures need fewer.
        warm_start: A job that has changed little goes on from the detector in its results folder.
        glance: A picture that a cheap first look shows to be plainly empty gets no second one.
        backbone: A folder, or a name on the Hugging Face hub. After training it only says where
            the same weights lie.
        device: Where the backbone and the segmenter's encoder run, as torch names it.
        int8: DINOv2 on a CPU multiplies in eight bits.
        int8_check: Only as far as that leaves its tokens nearly as they are.
        salience: What the backbone attends to steers the seeds.
        novelty: Where there are negatives, what is unlike them may seed a class and score it.
        self_training: A token classifier is fitted to the seeds, which else serve as they are.
        teaching: The objects that are selected teach a detector. Else they are the answer.
    """

    tokens: int = feature(600)
    zoom: int = feature(1)
    segmenter: str = inference(DEFAULT)
    segmenter_side: int = training(512)
    things: str = training("")
    defects: str = training("")
    textures: str = training("")
    steps: int = training(1500)
    warm_start: bool = training(True)
    glance: bool = inference(True)
    backbone: str = inference("facebook/dinov2-small")
    device: str = inference("cpu")
    int8: bool = feature(True)
    int8_check: bool = feature(True)
    salience: bool = training(True)
    novelty: bool = training(True)
    self_training: bool = training(True)
    teaching: bool = training(True)

    def __post_init__(self) -> None:
        if not FEWEST_TOKENS <= self.tokens <= MOST_TOKENS:
            raise ValueError(f"tokens must be from {FEWEST_TOKENS} to {MOST_TOKENS:,}.")
        if not SMALLEST_SIDE <= self.segmenter_side <= LARGEST_SIDE:
            raise ValueError(f"segmenter_side must be from {SMALLEST_SIDE} to {LARGEST_SIDE}.")
        if min(self.zoom, self.steps) < 1:
            raise ValueError("zoom and steps must be at least 1.")
        if self.segmenter.lower() == NONE:
            object.__setattr__(self, "segmenter", NONE)
