import cv2
import numpy as np
import pytest
import tifffile
from PIL import Image

from whatwhere.data.pictures import read_extremes, read_picture
from whatwhere.data.scale import fit_scale
from whatwhere.errors import PictureError

RAMP = np.tile(np.linspace(0, 1, 256), (20, 1))


def fitted(*classes, kind="integer"):
    pictures = [(label, {kind: ends}) for label, own in enumerate(classes) for ends in own]
    return fit_scale(pictures)[kind]


@pytest.mark.parametrize(
    ("extremes", "kind", "ends"),
    [
        ([(100, 109)], "integer", (0, 255)),
        ([(30, 900), (50, 3900)], "integer", (0, 4095)),
        ([(30, 3900), (50, 4200)], "integer", (0, 5120)),
        ([(0, 65535)], "integer", (0, 65535)),
        ([(51385, 51530), (51385, 52615)], "integer", (51200, 52864)),
        ([(-1000, 1000)], "integer", (-1280, 1280)),
        ([(700, 700)], "integer", (0, 1023)),
        ([(0.1, 0.4)], "float", (0, 1)),
        ([(0, 0.9), (0, 1.1)], "float", (0, 1.25)),
        ([(290, 298)], "float", (289, 299)),
    ],
)
def test_a_job_keeps_its_sensors_range_or_is_stretched_with_room_to_spare(extremes, kind, ends):
    assert fitted(extremes, kind=kind) == ends


def test_a_faulty_frame_does_not_flatten_the_rest_and_a_rare_class_is_not_cut_off():
    ice, seal = [(51385, 51530)] * 100, [(51385, 52615)]
    assert fitted([*ice, (0, 51530), (0, 65535)], seal) == fitted(ice + seal * 100)


def test_a_few_more_pictures_like_the_others_leave_the_scale_as_it_is():
    assert fitted([(51385, 52615)]) == fitted([(51385, 52615), (51379, 52640)])


@pytest.mark.parametrize("channels", [1, 3])
@pytest.mark.parametrize("suffix", [".png", ".tif"])
def test_every_source_goes_by_the_scale_and_not_by_its_own_values(tmp_path, suffix, channels):
    samples = np.dstack([1000 + 255 * RAMP] * channels).squeeze().round().astype(np.uint16)
    cv2.imwrite(str(path := tmp_path / f"p{suffix}"), samples)
    assert read_extremes(path) == {"integer": (1000, 1255)}
    sources = [path, samples, samples.astype(int), samples.astype(np.float32)]
    for source in [*sources, Image.fromarray(samples)] if channels == 1 else sources:
        picture = read_picture(source, scale={"integer": (1000, 1000 + 255 * 5)})
        assert np.array_equal(picture.pixels[0, :, 1], np.rint(np.arange(256) / 5))
        assert picture.note is None
    assert "by itself" in read_picture(path).note


def test_eight_bits_and_shares_are_not_counts(tmp_path):
    Image.fromarray(pixels := (RAMP * 255).round().astype(np.uint8)).save(tmp_path / "p.png")
    assert read_extremes(tmp_path / "p.png") == read_extremes(tmp_path / "gone.png") == {}
    for source in (tmp_path / "p.png", RAMP):
        picture = read_picture(source, scale={"integer": (1000, 2000)})
        assert np.array_equal(picture.pixels[..., 0], pixels) and picture.note is None


def test_each_stain_has_its_own_range(tmp_path):
    tifffile.imwrite(tmp_path / "p.tif", np.dstack([RAMP * 60000, RAMP * 900]).astype(np.uint16))
    scale = fit_scale([(None, read_extremes(tmp_path / "p.tif"))])
    assert scale == {"integer 1": (0, 65535), "integer 2": (0, 1023)}


def test_a_picture_beyond_the_scale_is_not_passed_off_as_blank():
    with pytest.raises(PictureError, match="3000 to 3255, lie outside the model's scale of 1000"):
        read_picture((3000 + 255 * RAMP).astype(np.uint16), scale={"integer": (1000, 2000)})
