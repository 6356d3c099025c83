import errno

import pytest

from whatwhere.errors import WhatwhereError
from whatwhere.runtime.atomic import replacing, write_text


def test_a_full_disk_leaves_the_earlier_file_and_no_litter(tmp_path):
    path = tmp_path / "new/file.txt"
    write_text(path, "earlier")
    with pytest.raises(WhatwhereError, match=r"file\.txt.*No space"), replacing(path) as partial:
        partial.write_text("half")
        raise OSError(errno.ENOSPC, "No space left on device")
    assert path.read_text() == "earlier"
    assert list(path.parent.iterdir()) == [path]
