import pytest

from whatwhere.data import DataOptions, read_dataset

FILES = ["s,1.JPG,a", "s,2.JPG,a", "s,3.JPG,a"]


def read(folder, header, cells, files=FILES, **options):
    (folder / "a").mkdir(exist_ok=True)
    (folder / "a/1.JPG").touch()
    rows = [f"{file},false,{own}" for file, own in zip(files, cells, strict=True)]
    text = "\n".join([f"RootFolder,File,RelativePath,DeleteFlag,{header}", *rows])
    (folder / "TimelapseData.csv").write_text(text)
    return read_dataset(folder / "TimelapseData.csv", DataOptions(**options))


@pytest.mark.parametrize(
    ("header", "cells", "options"),
    [
        ("Species,Empty", ["fox,false", ",true", ",false"], {}),
        ("Species,Empty", ["fox,false", ",true", ",false"], {"background": "Empty"}),
        ("Species,Analysed", ["fox,true", ",TRUE", ",FALSE"], {}),
        ("Species", ["fox", "none", ""], {"background": "none"}),
        ("fox,Empty", ["true,false", "false,true", "false,false"], {}),
        ("fox,Empty", ["2,false", "0,true", "0,false"], {"class_column": "fox"}),
        ("fox,Empty", ["2,0", "0,1", "0,0"], {"class_column": "fox,Empty", "background": "Empty"}),
    ],
)
def test_a_row_is_negative_only_if_somebody_said_so(tmp_path, header, cells, options):
    dataset = read(tmp_path, header, cells, **options)
    assert [entry.labels for entry in dataset.entries] == [{"fox"}, set(), None]
    assert any("unlabelled: 1 picture" in note for note in dataset.notes)


def test_untagged_rows_can_be_declared_empty_and_then_still_share_their_bursts_tag(tmp_path):
    dataset = read(tmp_path, "Species", ["fox", "", ""], background="untagged")
    assert [entry.labels for entry in dataset.entries] == [{"fox"}, set(), set()]
    assert dataset.background is None


def test_a_duplicated_record_that_was_left_blank_takes_nothing_away(tmp_path):
    (entry,) = read(tmp_path, "Species", ["", "fox", "owl"], FILES[:1] * 3).entries
    assert entry.labels == {"fox", "owl"}
