import re

from hypothesis import given, settings
from hypothesis import strategies as st

from whatwhere.outputs.formats.file_names import unique_stems

PIECES = st.sampled_from(["a", "A", "/", "..", ".jpg", "_", "-2", "con", " ", "é", "猫" * 70, "\\"])


def test_names_that_differ_are_kept_and_equal_ones_take_their_folders():
    assert unique_stems(["x/a.jpg", "y/b.PNG"]) == ["a", "b"]
    assert unique_stems(["x/a.jpg", "y/a.jpg", "y/a.png"]) == ["x_a", "y_a", "y_a-3"]


@settings(derandomize=True, deadline=None, database=None)
@given(st.lists(st.lists(PIECES, min_size=1, max_size=4).map("".join), max_size=12))
def test_stems_are_safe_and_differ_on_every_file_system(names):
    stems = unique_stems(names)
    assert len({stem.casefold() for stem in stems}) == len(names)
    for stem in stems:
        assert re.fullmatch(r"[^./\\ ]+", stem) and len(stem.encode()) < 240 and stem != "con"
