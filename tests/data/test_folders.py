import sys
from pathlib import Path

import numpy as np
import pytest
from PIL import Image

from whatwhere.data import DataOptions, list_pictures, read_dataset
from whatwhere.errors import UsageError, WhatwhereError
from whatwhere.runtime.atomic import make_folder


def fill(root, *names):
    """Reading a data set decodes nothing, so a file need only hold something of its own."""
    for name in names:
        (root / name).parent.mkdir(parents=True, exist_ok=True)
        (root / name).write_text(name, "utf-8")
    return root


def read(root, out=None, **options):
    return read_dataset(root, DataOptions(**options), out=out)


def labels(root, **options):
    return {entry.name: entry.labels for entry in read(root, **options).entries}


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
    assert not read(tmp_path, layout="group/class").notes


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
    assert read(tmp_path / "data").skipped == (("cat/knot", "a link that leads nowhere"),)


def test_a_picture_filed_under_two_classes_has_both(tmp_path):
    fill(tmp_path, "cat/1.jpg", "dog/1.jpg")
    (tmp_path / "dog/copy.jpg").write_bytes((tmp_path / "cat/1.jpg").read_bytes())
    both = {"cat", "dog"}
    assert labels(tmp_path) == {"cat/1.jpg": both, "dog/1.jpg": {"dog"}, "dog/copy.jpg": both}


def test_the_output_folder_is_no_class(tmp_path, monkeypatch):
    fill(tmp_path, "cat/1.jpg", "out/report/1.jpg", "old/results.sqlite", "old/report/1.jpg")
    monkeypatch.chdir(tmp_path)
    assert labels(".", out=Path("out")) == {"cat/1.jpg": {"cat"}}
    assert [name for name, _ in read(".", Path("out")).skipped] == [
        "old/report/1.jpg",
        "out/report/1.jpg",
    ]


@pytest.mark.parametrize(("layout", "meant"), [("group/class", ("b", "a")), ("class/group", "ab")])
def test_a_level_may_be_the_group(tmp_path, layout, meant):
    (entry,) = read(fill(tmp_path, "a/b/c/1.jpg"), layout=layout).entries
    assert (*entry.labels, entry.group) == tuple(meant)


def test_background_and_unlabelled_folders(tmp_path):
    fill(tmp_path, "cat/1.jpg", "Empty/1.jpg", "todo/1.jpg")
    assert labels(tmp_path, background="empty/", unlabelled="todo") == {
        "cat/1.jpg": {"cat"},
        "Empty/1.jpg": set(),
        "todo/1.jpg": None,
    }
    with pytest.raises(UsageError, match="--background none: no such class among Empty, cat"):
        read(tmp_path, background="none")


@pytest.mark.parametrize(
    ("names", "data", "message"),
    [
        ([], "missing", "not found"),
        (["cat/notes.txt"], ".", "no pictures"),
        (["1.jpg"], ".", "no class folders"),
        (["1.jpg"], "1.jpg", "is one picture"),
        (["train/cat/1.jpg", "val/Cat/1.jpg"], ".", "folder val/Cat: .*letter case"),
        (["train/1.jpg", "valid/2.jpg"], ".", "train, valid name parts of a split"),
        (["train/images/1.jpg", "val/images/2.jpg"], ".", "train, val name parts of a split"),
        (["cat/1.CR2"], ".", "no pictures.*raw file"),
        (["cat/1.jpg", "dog/2.jpg", "cat+dog/3.jpg"], ".", r'--label-separator "\+"'),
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


def test_every_file_is_read_skipped_or_noted(tmp_path):
    read_names, unread = ["cat/1.MPO", "cat/2.AVI"], ["cat/3.NEF", "cat/4.mts", "cat/5", "more.zip"]
    dataset = read(fill(tmp_path, *read_names, *unread, "cat/1.xmp", "notes.txt"))
    assert [entry.name for entry in dataset.entries] == read_names
    assert [name for name, _ in dataset.skipped] == unread
    assert dataset.notes == ("Passed over 2 files as no pictures: cat/1.xmp, notes.txt.",)
    assert list_pictures([tmp_path]).skipped == dataset.skipped


def test_joined_folder_names_are_parted_or_kept_as_the_user_says(tmp_path):
    fill(tmp_path, "hot/1.jpg", "dog/2.jpg", "hot dog/3.jpg")
    assert labels(tmp_path, label_separator=" ")["hot dog/3.jpg"] == {"hot", "dog"}
    assert labels(tmp_path, label_separator=";")["hot dog/3.jpg"] == {"hot dog"}


@pytest.mark.parametrize("options", [{}, {"background": "good"}])
def test_mvtecs_good_pictures_are_negative_and_its_masks_no_class(tmp_path, options):
    fill(tmp_path, "train/good/0.png", "test/dent/0.png", "ground_truth/dent/0_mask.png")
    assert labels(tmp_path, **options) == {"test/dent/0.png": {"dent"}, "train/good/0.png": set()}
    assert "1 file as masks" in read(tmp_path).notes[0]


def test_masks_are_told_from_pictures_of_masks(tmp_path):
    noise = np.random.default_rng(0).integers(0, 256, (20, 20), np.uint8)
    fill(tmp_path, "dent/1.png", "mask/1.png", "dent/masks/1.png")
    Image.fromarray(noise).save(tmp_path / "mask/1.png")
    for name in ("dent/1_mask.png", "dent/masks/1.png"):
        Image.fromarray(noise > 128).save(tmp_path / name)
    assert list(labels(tmp_path)) == ["dent/1.png", "mask/1.png"]


def test_roboflows_tables_are_read_together(tmp_path):
    fill(tmp_path, "train/1.jpg", "valid/1.jpg", "valid/2.jpg")
    (tmp_path / "train/_classes.csv").write_text("filename, fox, id\n1.jpg, 1, 1\n")
    (tmp_path / "valid/_classes.csv").write_text("fox, id, filename, note\n0, 0, 1.jpg, ok\n")
    assert list(labels(tmp_path).items()) == [
        ("train/1.jpg", {"fox", "id"}),
        ("valid/1.jpg", set()),
        ("valid/2.jpg", None),
    ]


def test_a_class_that_may_mean_nothing_gets_a_hint(tmp_path):
    fill(tmp_path, "cat/1.jpg", "Empty/2.jpg")
    assert "add --background Empty" in read(tmp_path).notes[0]
    assert not read(tmp_path, background="empty").notes


def test_a_column_cannot_be_named_for_folders(tmp_path):
    with pytest.raises(UsageError, match="--bursts names a column"):
        read(fill(tmp_path, "cat/1.jpg"), bursts="5s")


@pytest.mark.slow
@pytest.mark.skipif(sys.platform != "linux", reason="other systems have shorter paths")
def test_folders_may_be_nested_deeper_than_python_recurses(tmp_path):
    folders = [tmp_path / ("cat" + "/a" * depth) for depth in range(1100)]
    make_folder(folders[-1])
    (folders[-1] / "1.jpg").touch()
    try:
        assert list(labels(tmp_path).values()) == [{"cat"}]
    finally:
        # pytest's own removal recurses.
        (folders[-1] / "1.jpg").unlink()
        for folder in folders[::-1]:
            folder.rmdir()
