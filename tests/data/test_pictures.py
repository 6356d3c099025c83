import io
import os
import pickle
import struct
import subprocess
import sys
import warnings
import zlib
from datetime import datetime
from pathlib import Path

import cv2
import numpy as np
import pytest
import tifffile
from PIL import ExifTags, Image, ImageOps

from whatwhere.data.pictures import is_plain, read_picture, read_shot
from whatwhere.data.suffixes import PICTURES
from whatwhere.errors import PictureError

SAMPLES = Path(__file__).parents[3] / "shared" / "data" / "formats"
needs_samples = pytest.mark.skipif(not SAMPLES.is_dir(), reason="the sample pictures are absent")

# A different colour in each corner, so that every turn and flip shows.
CORNERS = np.array([[(255, 0, 0), (0, 255, 0)], [(0, 0, 255), (250, 250, 0)]], np.uint8)
UPRIGHT = CORNERS.repeat(32, axis=0).repeat(48, axis=1)
# How a camera stores that picture under each orientation, from the EXIF standard's table.
STORED = {
    1: UPRIGHT,
    2: UPRIGHT[:, ::-1],
    3: UPRIGHT[::-1, ::-1],
    4: UPRIGHT[::-1],
    5: UPRIGHT.transpose(1, 0, 2),
    6: np.rot90(UPRIGHT),
    7: UPRIGHT[::-1, ::-1].transpose(1, 0, 2),
    8: np.rot90(UPRIGHT, -1),
}
RAMP = np.tile(np.linspace(0, 1, 256), (8, 1))


def exif(orientation):
    tags = Image.Exif()
    tags[ExifTags.Base.Orientation] = orientation
    return tags


def differ(first, second):
    return np.abs(np.asarray(first, float) - np.asarray(second, float)).mean()


@pytest.mark.parametrize("orientation", STORED)
@pytest.mark.parametrize("suffix", [".jpg", ".png", ".tif", ".webp", ".avif", ".heic"])
def test_every_orientation_comes_out_upright(tmp_path, suffix, orientation):
    if suffix == ".heic":
        pytest.importorskip("pillow_heif").register_heif_opener()
    path = tmp_path / f"p{suffix}"
    Image.fromarray(STORED[orientation]).save(path, exif=exif(orientation).tobytes())
    with Image.open(path) as image:
        pictures = read_picture(path), read_picture(image), read_picture(image)
    small = read_picture(path, 24 * 16)
    assert all(differ(picture.pixels, UPRIGHT) < 8 for picture in pictures)
    assert differ(small.pixels, UPRIGHT[::4, ::4]) < 15
    assert {(p.width, p.height) for p in (*pictures, small)} == {(96, 64)}
    assert is_plain(path) == (orientation == 1 and suffix in (".jpg", ".png"))


@pytest.mark.parametrize("orientation", STORED)
@pytest.mark.parametrize("dtype", [np.uint16, np.float32])
def test_deep_colour_tiffs_come_out_upright(tmp_path, dtype, orientation):
    samples = STORED[orientation].astype(dtype) * (257 if dtype is np.uint16 else 1)
    tag = (274, "H", 1, orientation, True)
    tifffile.imwrite(tmp_path / "p.tif", samples, photometric="rgb", extratags=[tag])
    assert np.array_equal(read_picture(tmp_path / "p.tif").pixels, UPRIGHT)


@pytest.mark.parametrize("suffix", [".png", ".tif"])
@pytest.mark.parametrize("channels", [1, 3])
@pytest.mark.parametrize("bits", [10, 12, 14, 16])
def test_a_sensors_data_keeps_its_contrast_in_a_16_bit_file(tmp_path, bits, channels, suffix):
    samples = np.dstack([np.rint(RAMP * (2**bits - 1)).astype(np.uint16)] * channels)
    cv2.imwrite(str(path := tmp_path / f"p{suffix}"), samples)
    for source in (path, samples):
        assert differ(read_picture(source).pixels, RAMP[..., None] * 255) < 0.5


@pytest.mark.parametrize(
    "samples",
    [
        RAMP,
        RAMP.astype(np.float16),
        RAMP * 255,
        np.rint(RAMP * 255).astype(np.int64),
        RAMP * 4 - 2,
        (RAMP * 2000 - 1000).astype(np.int16),
        (RAMP * 1020 + 29000).astype(np.uint16),
        np.dstack([RAMP, RAMP, RAMP, np.ones_like(RAMP)]),
        Image.fromarray(RAMP.astype(np.float32)),
        Image.fromarray((RAMP * 4095).astype(np.int32)),
    ],
)
def test_arrays_and_images_of_any_range_fill_eight_bits(samples):
    assert differ(read_picture(samples).pixels, RAMP[..., None] * 255) < 0.6


def test_a_dim_picture_is_as_dim_in_every_type():
    dim = np.rint(RAMP * 9 + 100)
    for samples in (dim.astype(np.uint8), dim.astype(int), dim / 255):
        assert np.array_equal(read_picture(samples).pixels[..., 0], dim)


def test_a_stuck_pixel_does_not_darken_twelve_bit_data():
    samples = np.full((200, 200), 2048, np.uint16)
    samples[:100], samples[3, 3] = 4095, 65535
    assert read_picture(samples).pixels[150, 0, 0] == 128


@pytest.mark.parametrize("value", [0, 0.5, np.nan, np.inf, -3])
@pytest.mark.parametrize("shape", [(1, 1), (1, 500), (500, 2, 3)])
def test_tiny_and_flat_pictures_stay_flat(value, shape):
    pixels = read_picture(np.full(shape, value, float), 100).pixels
    assert 1 <= pixels.size // 3 <= 170
    assert len(np.unique(pixels)) == 1


@pytest.mark.parametrize("max_pixels", [None, 150])
@pytest.mark.parametrize(("mode", "name"), [("RGBA", "p.png"), ("LA", "p.png"), ("RGBA", "p.gif")])
def test_what_is_transparent_is_white(tmp_path, mode, name, max_pixels):
    pixels = np.zeros((60, 80, 4), np.uint8)
    pixels[:, 40:] = 90, 90, 90, 255
    Image.fromarray(pixels).convert(mode).save(tmp_path / name)
    seen = read_picture(tmp_path / name, max_pixels).pixels
    assert seen[0, 0].tolist() == [255] * 3
    assert differ(seen[-1, -1], 90) < 2


@pytest.mark.parametrize(("mode", "name"), [("CMYK", "p.jpg"), ("CMYK", "p.tif"), ("P", "p.bmp")])
def test_other_colour_modes(tmp_path, mode, name):
    Image.fromarray(UPRIGHT).convert(mode).save(tmp_path / name)
    assert differ(read_picture(tmp_path / name).pixels, UPRIGHT) < 4
    assert differ(read_picture(tmp_path / name, 96).pixels, UPRIGHT[::8, ::8]) < 15


@pytest.mark.parametrize("suffix", [".gif", ".tif", ".webp", ".png"])
def test_the_first_frame_is_read_with_a_note(tmp_path, suffix):
    first, second = Image.fromarray(UPRIGHT), Image.fromarray(STORED[3])
    first.save(tmp_path / f"one{suffix}")
    first.save(tmp_path / f"two{suffix}", save_all=True, append_images=[second])
    picture = read_picture(tmp_path / f"two{suffix}")
    assert differ(picture.pixels, UPRIGHT) < 5
    assert "first of several" in picture.note
    assert read_picture(tmp_path / f"one{suffix}").note is None


@pytest.mark.parametrize("suffix", [".jpg", ".png"])
def test_the_far_end_of_a_strip_survives(tmp_path, suffix):
    strip = np.zeros((83, 20_003, 3), np.uint8)
    strip[:, -80:] = 255
    Image.fromarray(strip).save(tmp_path / f"p{suffix}")
    picture = read_picture(tmp_path / f"p{suffix}", 20_000)
    assert (picture.width, picture.height) == (20_003, 83)
    assert picture.pixels.shape == (9, 2195, 3)
    assert picture.pixels[4, :, 0].sum() / 255 == pytest.approx(80 * 2195 / 20_003, abs=0.2)


@pytest.mark.skipif(sys.platform != "linux", reason="reads the peak from /proc")
def test_a_fifty_megapixel_photo_costs_little_memory(tmp_path):
    Image.new("RGB", (8660, 5774), "teal").save(tmp_path / "p.jpg", exif=exif(6))
    script = """
import re, sys; from pathlib import Path; from whatwhere.data.pictures import read_picture
peak = lambda: int(re.search(r"VmHWM:\\s*(\\d+)", Path("/proc/self/status").read_text())[1])
before = peak(); read_picture(Path(sys.argv[1]), 250_000); print(peak() - before)"""
    kilobytes = subprocess.check_output([sys.executable, "-c", script, tmp_path / "p.jpg"])
    assert int(kilobytes) < 25_000


def encoded(format):
    Image.fromarray(UPRIGHT).save(buffer := io.BytesIO(), format)
    return buffer.getvalue()


def png_claiming(side):
    header = b"IHDR" + struct.pack(">IIBBBBB", side, side, 8, 2, 0, 0, 0)
    return (
        encoded("PNG")[:12] + header + struct.pack(">I", zlib.crc32(header)) + encoded("PNG")[33:]
    )


@pytest.mark.filterwarnings("ignore")
@pytest.mark.parametrize(
    ("content", "reason"),
    [
        (None, "No such file"),
        (b"", "empty file"),
        (b"<html>404</html>", "not a picture"),
        (b"%!PS-Adobe-3.0 EPSF-3.0\n%%BoundingBox: 0 0 9 9\n", "not a picture"),
        *[(encoded(kind)[:-60], "damaged") for kind in ("JPEG", "PNG", "TIFF", "WEBP", "AVIF")],
        (encoded("TIFF")[:20], "damaged"),
        (png_claiming(17_000), "250 megapixels"),
        (png_claiming(100_000), "250 megapixels"),
    ],
    ids=lambda value: value if isinstance(value, str) else "",
)
def test_a_bad_file_is_named_with_its_reason(tmp_path, content, reason):
    if content is not None:
        (tmp_path / "p.jpg").write_bytes(content)
    with pytest.raises(PictureError, match=rf"p\.jpg: .*{reason}") as raised:
        read_picture(tmp_path / "p.jpg", 1000)
    from_a_worker = pickle.loads(pickle.dumps(raised.value))
    assert reason in from_a_worker.reason
    assert "p.jpg" not in from_a_worker.reason


@pytest.mark.filterwarnings("ignore")
@pytest.mark.parametrize("tags", [b"Exif\0\0garbage", b"Exif\0\0II*\0\xff\xff", exif(0), exif(9)])
def test_damaged_exif_does_not_cost_the_picture(tmp_path, tags):
    Image.fromarray(UPRIGHT).save(tmp_path / "p.jpg", exif=tags)
    assert differ(read_picture(tmp_path / "p.jpg").pixels, UPRIGHT) < 5


@pytest.mark.parametrize("shape", [(3, 32, 32), (5,), (0, 4, 3), (2, 4, 4, 3)])
def test_an_array_that_is_no_picture_is_refused(shape):
    with pytest.raises(PictureError, match=r"shape|empty"):
        read_picture(np.zeros(shape))


def test_heic_without_the_extra_says_how_to_install_it(tmp_path, monkeypatch):
    monkeypatch.setitem(sys.modules, "pillow_heif", None)
    (tmp_path / "p.heic").write_bytes(b"\0\0\0\x18ftypheic")
    with pytest.raises(PictureError, match=r"whatwhere\[heif\]"):
        read_picture(tmp_path / "p.heic")


@needs_samples
def test_every_sample_reads_whole_and_small():
    paths = [path for path in SAMPLES.glob("*/*") if path.suffix in PICTURES]
    assert len(paths) > 190
    for path in paths:
        whole, small = read_picture(path), read_picture(path, 200)
        assert whole.pixels.shape == (small.height, small.width, 3), path
        assert abs(whole.pixels.mean() - small.pixels.mean()) < 4, path
        with Image.open(path) as image:
            if image.mode == "RGB" and "16" not in path.name and not image.has_transparency_data:
                assert differ(whole.pixels, ImageOps.exif_transpose(image)) < 1, path


NOISE = np.random.default_rng(0).integers(0, 256, (192, 256, 3), np.uint8)
GREY, PART = UPRIGHT[..., :1] / 255, np.full((64, 96, 1), 0.4)
# The samples, PhotometricInterpretation, ExtraSamples, and what a viewer shows.
LAYOUTS = {
    "rgb": (UPRIGHT / 255, 2, None, UPRIGHT),
    "white is zero": (1 - GREY, 0, None, GREY * 255),
    "a fourth band": (np.dstack([UPRIGHT / 255, PART]), 2, [0], UPRIGHT),
    "five bands": (np.dstack([UPRIGHT / 255, PART, PART]), 1, [0] * 4, UPRIGHT),
    "alpha": (np.dstack([UPRIGHT / 255, PART]), 2, [2], 0.4 * UPRIGHT + 153),
    "premultiplied": (np.dstack([0.4 * UPRIGHT / 255, PART]), 2, [1], 0.4 * UPRIGHT + 153),
    "grey with alpha": (np.dstack([GREY, PART]), 1, [2], 102 * GREY + 153),
    "cmyk": (np.dstack([1 - UPRIGHT / 255, 0 * PART]), 5, None, UPRIGHT),
}


@pytest.mark.parametrize("layout", LAYOUTS)
@pytest.mark.parametrize("planes", [False, True])
@pytest.mark.parametrize(("dtype", "white"), [("u1", 255), (">u2", 65535), ("f4", 1)])
def test_a_tiff_is_read_as_its_tags_say(tmp_path, layout, planes, dtype, white):
    shares, photometric, extras, shown = LAYOUTS[layout]
    samples = (shares * white + 0.5 * (white > 1)).astype(dtype)
    planes = planes and samples.shape[2] > 1
    tifffile.imwrite(
        tmp_path / "p.tif",
        np.moveaxis(samples, 2, 0) if planes else samples.squeeze(),
        photometric=photometric,
        extrasamples=extras,
        planarconfig="separate" if planes else None,
    )
    assert differ(read_picture(tmp_path / "p.tif").pixels, shown) < 1


def test_unused_bands_and_pages_get_a_note(tmp_path):
    tifffile.imwrite(
        tmp_path / "p.tif", np.ones((2, 9, 9, 4), "u2"), photometric=2, extrasamples=[0]
    )
    note = read_picture(tmp_path / "p.tif").note
    assert "several frames" in note and "bands" in note


ONE_BYTE_RESOLUTION = struct.pack("<HHIIHHII", 282, 1, 1, 96, 296, 3, 1, 2)


@pytest.mark.parametrize("rest", [ONE_BYTE_RESOLUTION + bytes(4), ONE_BYTE_RESOLUTION[:4]])
def test_faulty_exif_costs_neither_the_picture_nor_its_turn_and_is_not_spoken_of(tmp_path, rest):
    tags = b"Exif\0\0II*\0" + struct.pack("<IHHHII", 8, 3, 274, 3, 1, 6) + rest
    Image.fromarray(STORED[6]).save(tmp_path / "p.jpg", exif=tags)
    with warnings.catch_warnings(action="error"):
        assert differ(read_picture(tmp_path / "p.jpg").pixels, UPRIGHT) < 5
        assert not is_plain(tmp_path / "p.jpg")


@pytest.mark.parametrize("progressive", [False, True])
def test_a_jpeg_may_lack_a_few_bytes_but_not_many(tmp_path, progressive):
    Image.fromarray(NOISE).save(path := tmp_path / "p.jpg", progressive=progressive)
    content, whole = path.read_bytes(), read_picture(path)
    for missing in (1, 2, 10):
        path.write_bytes(content[:-missing])
        picture = read_picture(path)
        assert np.array_equal(picture.pixels[:170], whole.pixels[:170])
        assert "last few bytes" in picture.note and not is_plain(path)
    path.write_bytes(content[: len(content) // 2])
    with pytest.raises(PictureError, match="damaged"):
        read_picture(path)


def test_no_decoder_prints_its_own_complaint(tmp_path, capfd):
    Image.fromarray(NOISE).save(tmp_path / "p.tif", compression="tiff_adobe_deflate")
    cv2.imwrite(str(tmp_path / "p.png"), NOISE.astype(np.uint16))
    for path in (tmp_path / "p.tif", tmp_path / "p.png"):
        content = path.read_bytes()
        path.write_bytes(content[:500] + bytes(4000) + content[4500:])
        with pytest.raises(PictureError, match="damaged"):
            read_picture(path)
    os.write(2, b"ours")
    assert capfd.readouterr().err == "ours"


@pytest.mark.skipif(not hasattr(os, "mkfifo"), reason="needs named pipes")
def test_a_named_pipe_is_refused_without_waiting(tmp_path):
    os.mkfifo(tmp_path / "p.jpg")
    with pytest.raises(PictureError, match="a pipe"):
        read_picture(tmp_path / "p.jpg")


@pytest.mark.parametrize(
    ("stamp", "zone", "taken"),
    [
        ("2025:05:04 06:00:01", None, "2025-05-04T06:00:01"),
        ("2025:05:04 06:00:01", "+02:00", "2025-05-04T06:00:01+02:00"),
        ("2025:05:04 06:00:01", "   :  ", "2025-05-04T06:00:01"),
        ("0000:00:00 00:00:00", None, None),
    ],
)
def test_the_time_taken_comes_from_exif(tmp_path, stamp, zone, taken):
    tags = Image.Exif()
    tags.get_ifd(ExifTags.IFD.Exif).update({36867: stamp} | ({36881: zone} if zone else {}))
    Image.fromarray(UPRIGHT).save(tmp_path / "p.jpg", exif=tags)
    assert read_shot(tmp_path / "p.jpg").time == (taken and datetime.fromisoformat(taken))


CORNER = np.add(*np.mgrid[:64, :96]) > 130


@pytest.mark.parametrize(
    ("clean", "value", "declared"),
    [
        (GREY[..., 0].astype("f4") * 0.8, -9999, True),
        (GREY[..., 0].astype("f4") * 0.8, -9999, False),
        (GREY[..., 0].astype("f4") * 0.8, -3.4028235e38, True),
        (GREY[..., 0].astype("f4") * 0.8, 9.96921e36, False),
        (GREY[..., 0].astype("f4") * 0.8, -1.1, True),
        (GREY[..., 0].astype("i2") * 900, -32767, True),
        (UPRIGHT.astype("u2") * 16, 65535, True),
        ((UPRIGHT / 255).astype("f4"), 255, True),
    ],
)
def test_missing_data_is_black_and_leaves_the_rest_as_it_is(tmp_path, clean, value, declared):
    (tile := clean.copy())[CORNER] = value
    tags = [(42113, "s", 0, str(value), True)] * declared
    look = "rgb" if tile.ndim == 3 else "minisblack"
    tifffile.imwrite(tmp_path / "p.tif", tile, photometric=look, extratags=tags)
    pixels = read_picture(tmp_path / "p.tif").pixels
    assert np.array_equal(pixels[~CORNER], read_picture(clean).pixels[~CORNER])
    assert pixels[~CORNER].max() > 200 and not pixels[CORNER].any()


def test_a_maps_smaller_copies_are_no_frames(tmp_path):
    with tifffile.TiffWriter(tmp_path / "p.tif") as tiff:
        tiff.write(UPRIGHT, metadata=None)
        tiff.write(UPRIGHT[::2, ::2], subfiletype=1, metadata=None)
    assert read_picture(tmp_path / "p.tif").note is None


def stack(channels, axes):
    """With zeros at the second place of each further axis."""
    for _ in axes[3:]:
        channels = np.stack([channels, 0 * channels], -1)
    order = "YXC" + "".join(axis for axis in axes if axis not in "YXC")
    return channels.transpose([order.index(axis) for axis in axes])


@pytest.mark.parametrize(("dtype", "factor"), [("u1", 1), ("u2", 257)])
@pytest.mark.parametrize("count", [2, 3, 5])
@pytest.mark.parametrize(
    ("axes", "options"),
    [
        ("YXC", {"photometric": "minisblack"}),
        ("YXC", {"photometric": "minisblack", "planarconfig": "contig"}),
        ("CYX", {"imagej": True, "metadata": {"axes": "CYX"}}),
        ("TZCYX", {"imagej": True, "metadata": {"axes": "TZCYX"}}),
        ("CZYX", {"ome": True, "photometric": "minisblack", "metadata": {"axes": "CZYX"}}),
    ],
)
def test_channels_are_red_green_and_blue_however_they_are_stored(
    tmp_path, axes, options, count, dtype, factor
):
    channels = np.dstack([UPRIGHT, UPRIGHT])[..., :count].astype(dtype) * factor
    tifffile.imwrite(tmp_path / "p.tif", stack(channels, axes), **options)
    picture = read_picture(tmp_path / "p.tif")
    assert np.array_equal(picture.pixels, UPRIGHT * [1, 1, count > 2])
    said = ["frames" in (picture.note or ""), "bands" in (picture.note or "")]
    assert said == [len(axes) > 3, count > 3]


def test_a_faint_stain_shows_beside_a_bright_one_in_a_file_and_in_its_array(tmp_path):
    channels = UPRIGHT[..., :2].astype("u2") * np.uint16([257, 4])
    tifffile.imwrite(tmp_path / "p.tif", channels)
    for source in (tmp_path / "p.tif", channels):
        assert differ(read_picture(source).pixels, UPRIGHT * [1, 1, 0]) < 0.5
