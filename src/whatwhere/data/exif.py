"""When a picture was taken, and by which camera."""

from contextlib import suppress
from datetime import datetime

from PIL import Image
from PIL.ExifTags import IFD, Base

from whatwhere.data.dataset import Shot

_TIMES = (Base.DateTimeOriginal, Base.DateTimeDigitized, Base.DateTime)
_CAMERA = (Base.Make, Base.Model, Base.BodySerialNumber, Base.CameraSerialNumber)


def exif_shot(image: Image.Image) -> Shot:
    """What an image's EXIF says."""
    tags = {**image.getexif(), **image.getexif().get_ifd(IFD.Exif)}

    def text(tag: int) -> str:
        return str(tags.get(tag, "")).strip("\0 ")

    camera = " ".join(filter(None, map(text, _CAMERA)))
    for stamp in (
        text(tag) + zone for tag in _TIMES for zone in (text(Base.OffsetTimeOriginal), "")
    ):
        with suppress(ValueError):
            day, _, time = stamp.partition(" ")
            return Shot(datetime.fromisoformat(f"{day.replace(':', '-')}T{time}"), camera)
    return Shot(camera=camera)
