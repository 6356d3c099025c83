import csv
import io

import pytest
from hypothesis import given, settings
from hypothesis import strategies as st

from whatwhere.data.tables import read_table
from whatwhere.errors import WhatwhereError

quick = settings(derandomize=True, max_examples=200, deadline=None, database=None)
CLEAN = [("a/1.jpg", {"cat", "dog"}), ("a/2.jpg", {"dog"}), ("b.jpg", set()), ("c.jpg", None)]


@pytest.fixture(scope="module")
def read(tmp_path_factory):
    path = tmp_path_factory.mktemp("tables") / "labels.csv"

    def read(content, **options):
        path.write_bytes(content if isinstance(content, bytes) else content.encode())
        return read_table(path, **options)

    return read


def pairs(dataset):
    return [(entry.name, entry.labels) for entry in dataset.entries]


SAVED = {
    "clean": "picture,labels\na/1.jpg,cat;dog\na/2.jpg,dog\nb.jpg,\nc.jpg,?\n",
    "semicolons": 'picture;labels\r\na/1.jpg;"cat;dog"\r\na/2.jpg;dog\r\nb.jpg;\r\nc.jpg;?',
    "tabs": "picture\tlabels\ra/1.jpg\tcat;dog\ra/2.jpg\tdog\rb.jpg\rc.jpg\t?\r",
    "mark": "\ufeffpicture,labels\na/1.jpg,cat;dog\na/2.jpg,dog\nb.jpg,\nc.jpg,?\n",
    "title": "Images,\nby site; 2024,\n,\nfile,tags\na/1.jpg,cat;dog\na/2.jpg,dog\nb.jpg\nc.jpg,?",
    "sep": "sep=,\npath,class\n\na/1.jpg,cat;dog\n,\na/2.jpg,dog\nb.jpg,\nc.jpg,?\n,\n,\n",
    "spaces": " File Name , LABEL \n a/1.jpg , cat ; dog ;\na/2.jpg,\xa0dog\nb.jpg, \nc.jpg, ? \n",
    "backslashes": "image,label\na\\1.jpg,dog;cat\na\\2.jpg,dog\nb.jpg,\nc.jpg,?\n",
    "margins": ",labels,picture,,\n,cat;dog,a/1.jpg,,\n,dog,a/2.jpg,,\n,,b.jpg,,\n,?,c.jpg,,\n",
    "row a label": "picture,label\na/1.jpg,cat\na/2.jpg,dog\n./a/1.jpg,dog\nb.jpg,\nc.jpg,?\n",
    "column a class": "picture,cat,dog\na/1.jpg,1E+00,1\na/2.jpg,0,1.0\nb.jpg,0,\nc.jpg,?,?\n",
    "ticks": "picture;cat;dog\na/1.jpg;TRUE;x\na/2.jpg;FALSE;x\nb.jpg;FALSE;\nc.jpg;?;\n",
    "joined": "picture,labels\na/1.jpg,cat;dog\na/2.jpg,dog\npicture,labels\nb.jpg,\nc.jpg,?\n",
}


@pytest.mark.parametrize("form", SAVED)
def test_a_table_reads_the_same_however_it_was_saved(read, form):
    assert pairs(read(SAVED[form])) == CLEAN


def test_labels_stay_text(read):
    labels = ("007", "7", "NA", "1e3", "None", "nan", "=1+1", "../x", "<script>", "ねこ")
    table = "picture,labels\n" + "".join(f"{n}.jpg,{label}\n" for n, label in enumerate(labels))
    assert read(table).classes == tuple(sorted(labels))


def test_a_name_typed_on_a_mac_is_the_same_class(read):
    assert read("picture,labels\na,caf\xe9\nb,cafe\u0301\n").classes == ("caf\xe9",)


def test_paths_groups_and_other_columns(read, tmp_path):
    dataset = read(f"picture,Group,site,cat\n{tmp_path}/a.jpg,g,north,1\nb.jpg,,007,0\n")
    assert [(e.path, e.group, e.columns) for e in dataset.entries] == [
        (tmp_path / "a.jpg", "g", {"site": "north"}),
        (dataset.root / "b.jpg", None, {"site": "007"}),
    ]
    assert dataset.notes == ("Read as 0/1 class columns: cat.",)


def test_a_table_of_pictures_needs_no_labels(read):
    assert pairs(read("picture\na.jpg\n", labelled=False)) == [("a.jpg", None)]


@pytest.mark.parametrize(
    ("content", "message"),
    [
        ("picture,labels\na,cat\n\nb,Cat\n", r"row 4: 'Cat'.*'cat' \(row 2\). Spell"),
        ("picture,labels\na,b\nc,caf\xe9\n".encode("cp1252"), "row 3: .*'CSV UTF-8'"),
        ("picture\tlabels\n".encode("utf-16"), "row 1: .*'CSV UTF-8'"),
        ('picture,labels\na,cat\nb,"cat, dog"\n', "row 3: .*one class or several"),
        ("picture,labels\na,cat,dog\n", "row 2: more cells"),
        ("picture;labels\na;cat;dog\n", "row 2: more cells.*';'"),
        ('picture,labels\na,"cat\nb,dog\n', "row 2: .*quotation marks"),
        ("picture,labels\n,cat\n", "row 2: no picture"),
        ("picture,labels\na,cat\na,\n", "rows 2 and 3: the rows disagree"),
        ("picture,labels,group\na,cat,1\na,dog,2\n", "rows 2 and 3: a is in two groups"),
        ("image,path,labels\na,b,cat\n", "'image' and 'path' could each be"),
        ("picture,species\na,cat\n", "no labels among the columns picture, species"),
        ("picture,cat\na,1\nb,0\nc,1\nd,1\ne,l\n", "row 6: 'l' in the column 'cat'"),
        ("picture,cat,dog\na,n/a,1\nb,0,1\nc,1,0\n", "row 2: 'n/a' in the column 'cat'"),
        ("picture,labels\na,cat\0\n", "row 2: .*control character"),
        ("a.jpg,cat\nb.jpg,dog\n", "Put a header"),
        ("", "Put a header"),
    ],
)
def test_what_is_ambiguous_is_refused_with_its_place_and_remedy(read, content, message):
    with pytest.raises(WhatwhereError, match=rf"labels\.csv.*{message}"):
        read(content)


WORDS = st.text("ab0é猫=\"'.-", min_size=1, max_size=4).filter(lambda word: word[0] != "'")
NAMES = st.text("ab ,;\t\"'é", max_size=5).map("p{}.jpg".format)


@quick
@given(
    st.dictionaries(NAMES, st.none() | st.frozensets(WORDS, max_size=3), min_size=1, max_size=6),
    st.sampled_from(",;\t"),
    st.sampled_from(["\n", "\r\n", "\r"]),
    st.sampled_from([csv.QUOTE_MINIMAL, csv.QUOTE_ALL]),
    st.sampled_from(["utf-8", "utf-8-sig"]),
    st.lists(st.sampled_from([[], ["", ""], ["Pictures"], ["Survey", "2024"]]), max_size=3),
    st.booleans(),
)
def test_whatever_a_csv_writer_saves_comes_back(
    read, table, delimiter, ending, quoting, encoding, title, row_a_label
):
    writer = csv.writer(
        text := io.StringIO(), delimiter=delimiter, lineterminator=ending, quoting=quoting
    )
    writer.writerows([*title, ["Image", "Label"]])
    for name, labels in table.items():
        cells = ["?"] if labels is None else sorted(labels) or [""]
        writer.writerows([name, cell] for cell in (cells if row_a_label else [";".join(cells)]))
    assert pairs(read(text.getvalue().encode(encoding))) == list(table.items())


SCRAPS = [b"picture", b"labels", b"group", b"a", b"A", b"1", b"?", b"\xff", b"\0", b"'=", b" "]


@quick
@given(
    st.sampled_from([b"", b"picture,labels,group\n", b"picture;a;b\n", b"file\t\tx\tx\n"]),
    st.lists(st.sampled_from(SCRAPS + [bytes([code]) for code in b',,;\t"\n\n\r']), max_size=25),
)
def test_any_bytes_give_pictures_or_a_message(read, header, scraps):
    try:
        entries = read(header + b"".join(scraps)).entries
    except WhatwhereError as error:
        assert "labels.csv" in str(error)
    else:
        assert len({entry.path for entry in entries}) == len(entries)
        assert all(label and label == label.strip() for e in entries for label in e.labels or ())


def test_a_group_is_one_in_any_letter_case(read):
    dataset = read("picture,labels,group\na.jpg,cat,North\nb.jpg,dog,north\nc.jpg,dog,\n")
    assert [entry.group for entry in dataset.entries] == ["North", "North", None]
