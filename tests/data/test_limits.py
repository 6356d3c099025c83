"""Past a stated limit, a reader refuses before it spends the memory."""

import struct
import subprocess
import sys

import pytest

from whatwhere.data import listing
from whatwhere.errors import WhatwhereError

CAPPED = """
import re, resource, sys
from pathlib import Path
from whatwhere.data import read_dataset
from whatwhere.errors import WhatwhereError
from whatwhere.data.pictures import read_picture

used = int(re.search(r"VmSize:\\s*(\\d+)", Path("/proc/self/status").read_text())[1]) << 10
resource.setrlimit(resource.RLIMIT_AS, (used + (150 << 20),) * 2)
for path in map(Path, sys.argv[1:]):
    try:
        (read_picture if path.suffix == ".bmp" else read_dataset)(path)
    except WhatwhereError as error:
        print(error)
"""


def bitmap_header(side):
    return b"BM" + struct.pack("<I4xIIiiHH24x", 54, 54, 40, side, side, 1, 24)


@pytest.mark.skipif(sys.platform != "linux", reason="caps memory as Linux does")
def test_each_limit_is_refused_under_a_memory_cap(tmp_path):
    captions = b"".join(b"%d.jpg,%d\n" % (number, number) for number in range(100_000))
    cases = {
        "bytes.csv": (257 << 20, "limited to 256 MB"),
        "rows.csv": (b"picture,labels\n" + b"1.jpg,a\n" * 2_000_001, "2,000,001 rows"),
        "cells.csv": (
            b"picture" + b",a" * 20_000 + b"\n" + b"1.jpg\n" * 20_000,
            "100,000,000 cells",
        ),
        "classes.csv": (b"picture,labels\n" + captions, "limit of 5,000"),
        "bytes.json": (1025 << 20, "limited to 1024 MB"),
        "memory.json": (500 << 20, "too large for the memory"),
        "pixels.bmp": (bitmap_header(16_000), "250 megapixels"),
        "memory.bmp": (bitmap_header(15_000), "too large for the memory"),
    }
    for name, (content, _) in cases.items():
        with (tmp_path / name).open("wb") as file:
            file.truncate(content) if isinstance(content, int) else file.write(content)
    command = [sys.executable, "-c", CAPPED, *cases]
    lines = subprocess.check_output(command, cwd=tmp_path, text=True).splitlines()
    for line, (name, (_, message)) in zip(lines, cases.items(), strict=True):
        assert name in line and message in line


def test_a_folder_with_too_many_pictures_is_refused(tmp_path, monkeypatch):
    monkeypatch.setattr(listing, "MAX_PICTURES", 2)
    for name in "abc":
        (tmp_path / f"{name}.jpg").touch()
    with pytest.raises(WhatwhereError, match="more than 2 pictures"):
        listing.list_folder(tmp_path)
