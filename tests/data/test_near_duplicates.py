import io

import numpy as np
from PIL import Image

from whatwhere.data.near_duplicates import fingerprint, near_duplicates
from whatwhere.scenes import CLASSES, draw_scene


def test_copies_are_joined_and_other_scenes_are_not():
    rng = np.random.default_rng(0)
    scenes = [Image.fromarray(draw_scene(CLASSES[:1], rng).pixels) for _ in range(12)]
    scenes[0].save(file := io.BytesIO(), "JPEG", quality=40)
    copies = [Image.open(file), scenes[1].resize((128, 96)), scenes[2].point(lambda v: 0.8 * v + 9)]
    lump = near_duplicates(np.stack([fingerprint(np.asarray(image)) for image in scenes + copies]))
    assert len(set(lump[:12])) == 12
    assert lump[12:].tolist() == lump[:3].tolist()


def test_a_fixed_camera_does_not_make_one_lump_of_everything():
    rng = np.random.default_rng(0)
    bits = (rng.random(256) < 0.5) ^ (rng.random((300, 256)) < 0.05)
    bits[1] = bits[0]
    lump = near_duplicates(np.packbits(bits, axis=1).view(np.uint16))
    assert lump[0] == lump[1]
    assert np.unique(lump, return_counts=True)[1].max() <= 50
