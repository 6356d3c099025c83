"""The names that Label Studio gives to pictures, and those that the pictures had before."""

import re
import unicodedata
from urllib.parse import unquote

# An upload gets eight digits of a UUID, and a download eight of its address's hash. A date or a
# counter that people put there is part of the name.
_PREFIX = re.compile(r"([0-9a-f]{8}__)?((?!(19|20)\d\d[01]\d[0-3]\d|000\d{5})[0-9a-f]{8}-)?")
_ADDRESS = re.compile(r"/data/upload/|%[0-9A-F]{2}[^/]*$")
_LOCAL_FILE = "?d="


def original_name(name: str) -> str | None:
    """What is known of a picture's own path. None if ``name`` is not one of Label Studio's.

    ``images/3fa2b100-1.jpg``, ``f007bc30__1.jpg`` and ``/data/upload/7/1.jpg`` were ``1.jpg``, and
    ``/data/local-files/?d=fox/1.jpg`` was ``fox/1.jpg``.
    """
    file = name.rpartition("/")[2]
    if _LOCAL_FILE in name:
        own = name.partition(_LOCAL_FILE)[2]
    elif (bare := _PREFIX.sub("", file, count=1)) != file or _ADDRESS.search(name):
        own = bare
    else:
        return None
    return unquote(own).replace("\\", "/")


def as_uploaded(file: str) -> str:
    """A file's name as an upload leaves it, in lower case: ``IMG (2).JPG`` is ``img_2.jpg``."""
    return re.sub(r"[^-\w.]", "", unicodedata.normalize("NFC", file).replace(" ", "_")).casefold()
