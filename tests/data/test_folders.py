from pathlib import Path

import pytest

from whatwhere.data import list_pictures, read_dataset
from whatwhere.errors import UsageError, WhatwhereError


def fill(root, *names):
    """Reading a data set decodes nothing, so a file need only hold something of its own."""
    for name in names:
        (root / name).parent.mkdir(parents=True, exist_ok=True)
        (root / name).write_text(name, "utf-8")
    return root


def labels(root, **options):
    return {entry.name: entry.labels for entry in read_dataset(root, **options).entries}


def test_extensions_depths_scripts_and_equal_names(tmp_path):
    names = ("cat/1.JPG", "cat/2024/may/1.Tiff", "dog/1.JPG", "собака/画像 1.webp")
    assert labels(fill(tmp_path, *names)) == {name: {name.split("/")[0]} for name in names}


def test_litter_is_neither_class_nor_picture(tmp_path):
    litter = (".git/a.png", "__MACOSX/cat/1.jpg", "cat/._1.jpg", "cat/Thumbs.db", "cat/.DS_Store")
    fill(tmp_path, "cat/1.jpg", *litter, "cat/.thumbs/1.jpg", "cat/@eaDir/1.jpg", "notes/a.txt")
    assert labels(tmp_path) == {"cat/1.jpg": {"cat"}}


def test_splits_above_the_classes_are_read_together(tmp_path):
    dataset = read_dataset(fill(tmp_path, "Train/cat/1.jpg", "val/cat/1.jpg", "test/1.jpg"))
    assert [(entry.labels, entry.columns["split"]) for entry in dataset.entries] == [
        ({"cat"}, "Train"),
        (None, "test"),
        ({"cat"}, "val"),
    ]
    assert "read together" in dataset.notes[0] and "test/1.jpg" in dataset.notes[1]


def test_the_folder_above_the_class_folders_gets_a_hint(tmp_path):
    fill(tmp_path, "photos/cat/1.jpg", "photos/dog/1.jpg")
    (note,) = read_dataset(tmp_path).notes
    assert f"give {tmp_path / 'photos'}" in note
    assert not read_dataset(tmp_path / "photos").notes
    assert not read_dataset(tmp_path, layout="group/class").notes


def test_a_train_may_be_a_class(tmp_path):
    fill(tmp_path, "train/steam/1.jpg", "bus/1.jpg")
    assert read_dataset(tmp_path).classes == ("bus", "train")


def test_links_are_followed_and_loops_are_not(tmp_path):
    fill(tmp_path, "data/cat/1.jpg", "elsewhere/2.jpg")
    links = {"dog": "elsewhere", "cat/self": "data/cat", "cat/up": "data", "cat/above": "."}
    links |= {"dog/back": "data", "cat/knot": "data/cat/knot", "cat/gone.jpg": "gone.jpg"}
    for name, target in links.items():
        (tmp_path / "data" / name).symlink_to(tmp_path / target)
    # The broken link stays, so that the job lists it among the pictures that it could not read.
    assert list(labels(tmp_path / "data")) == ["cat/1.jpg", "cat/gone.jpg", "dog/2.jpg"]


def test_a_picture_filed_under_two_classes_has_both(tmp_path):
    fill(tmp_path, "cat/1.jpg", "dog/1.jpg")
    (tmp_path / "dog/copy.jpg").write_bytes((tmp_path / "cat/1.jpg").read_bytes())
    both = {"cat", "dog"}
    assert labels(tmp_path) == {"cat/1.jpg": both, "dog/1.jpg": {"dog"}, "dog/copy.jpg": both}


def test_the_output_folder_is_no_class(tmp_path, monkeypatch):
    fill(tmp_path, "cat/1.jpg", "out/report/1.jpg", "old/results.sqlite", "old/report/1.jpg")
    monkeypatch.chdir(tmp_path)
    assert labels(".", exclude=Path("out")) == {"cat/1.jpg": {"cat"}}


@pytest.mark.parametrize(("layout", "read"), [("group/class", ("b", "a")), ("class/group", "ab")])
def test_a_level_may_be_the_group(tmp_path, layout, read):
    (entry,) = read_dataset(fill(tmp_path, "a/b/c/1.jpg"), layout=layout).entries
    assert (*entry.labels, entry.group) == tuple(read)


def test_background_and_unlabelled_folders(tmp_path):
    fill(tmp_path, "cat/1.jpg", "Empty/1.jpg", "todo/1.jpg")
    assert labels(tmp_path, background="empty/", unlabelled="todo") == {
        "cat/1.jpg": {"cat"},
        "Empty/1.jpg": set(),
        "todo/1.jpg": None,
    }
    with pytest.raises(UsageError, match="--background none: no such class among Empty, cat"):
        read_dataset(tmp_path, background="none")


@pytest.mark.parametrize(
    ("names", "data", "message"),
    [
        ([], "missing", "not found"),
        (["cat/notes.txt"], ".", "no pictures"),
        (["1.jpg"], ".", "no class folders"),
        (["1.jpg"], "1.jpg", "is one picture"),
        (["train/cat/1.jpg", "val/Cat/1.jpg"], ".", "folder val/Cat: .*letter case"),
    ],
)
def test_what_is_no_data_set_says_why(tmp_path, names, data, message):
    with pytest.raises(WhatwhereError, match=message):
        read_dataset(fill(tmp_path, *names) / data)


def test_a_table_whose_paths_all_miss_says_where_it_looked(tmp_path):
    (tmp_path / "t.csv").write_text("picture,labels\npictures/1.jpg,cat\n")
    with pytest.raises(WhatwhereError, match=f"relative to {tmp_path}"):
        read_dataset(tmp_path / "t.csv")


def test_pictures_are_listed_in_the_order_given(tmp_path, monkeypatch):
    monkeypatch.chdir(fill(tmp_path, "z.jpg", "a/1.jpg", "b/1.jpg"))
    Path("b/t.csv").write_text("file\n1.jpg\n")
    entries = list_pictures(["z.jpg", "b/t.csv", "a"]).entries
    assert [entry.name for entry in entries] == ["z.jpg", "b/1.jpg", "a/1.jpg"]
    assert all(entry.path == tmp_path / entry.name for entry in entries)
    assert [entry.name for entry in list_pictures(["a"]).entries] == ["1.jpg"]
