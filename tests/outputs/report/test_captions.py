from hypothesis import given
from hypothesis import strategies as st

from whatwhere.outputs.report.captions import short_names


def test_a_caption_keeps_the_folders_that_tell_namesakes_apart():
    names = ["2025/north/DCIM/100/1.jpg", "2025/south/DCIM/100/1.jpg", "2025/north/DCIM/100/2.jpg"]
    assert short_names(names, [0, 2]) == {0: "north/…/1.jpg", 2: "2.jpg"}


@given(st.sets(st.lists(st.sampled_from("abc"), min_size=1, max_size=4).map("/".join)))
def test_no_two_pictures_get_one_caption(names):
    assert len(set(short_names(list(names), range(len(names))).values())) == len(names)
