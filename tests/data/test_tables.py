import csv
import io

import openpyxl
import pytest
from hypothesis import given, settings
from hypothesis import strategies as st

from whatwhere.data import DataOptions
from whatwhere.data.tables import read_table
from whatwhere.errors import UsageError, WhatwhereError

quick = settings(derandomize=True, max_examples=200, deadline=None, database=None)
CLEAN = [("a/1.jpg", {"cat", "dog"}), ("a/2.jpg", {"dog"}), ("b.jpg", set()), ("c.jpg", None)]


@pytest.fixture(scope="module")
def read(tmp_path_factory):
    path = tmp_path_factory.mktemp("tables") / "labels.csv"

    def read(content, labelled=True, **options):
        path.write_bytes(content if isinstance(content, bytes) else content.encode())
        return read_table(path, DataOptions(**options), labelled=labelled)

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
    assert dataset.notes == (
        "Columns used: picture (pictures); cat (one class each); Group (groups). "
        "Passed over: site.",
    )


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
        ("picture,site\na,cat\n", "no labels among the columns picture, site"),
        ("picture,labels\na,cat\nb,#N/A\n", "row 3: #N/A is a formula's error"),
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


FOXES = [{"fox"}, {"owl"}, set(), {"fox"}]


def table(**columns):
    """Four pictures, with the given columns."""
    rows = zip(["0.jpg", "1.jpg", "2.jpg", "3.jpg"], *columns.values(), strict=True)
    return "\n".join(",".join(map(str, row)) for row in [["File", *columns], *rows])


KINDS, FOX, OWL = ["fox", "owl", "", "fox"], [1, 0, 0, 1], [0, 1, 0, 0]
DELETED, SITES = ["true", "false", "false", "false"], ["north", "north", "south", "south"]


@pytest.mark.parametrize(
    "columns",
    [
        {"DeleteFlag": DELETED, "Species": KINDS, "Count": [2, 1, 0, 1]},
        {"label": KINDS, "species": SITES, "night": OWL},
        {
            "fox": FOX,
            "owl": OWL,
            "is_valid": OWL,
            "Rater": FOX,
            "annotator": [1] * 4,
            "id": [0, 1, 2, 3],
        },
        {"fox": FOX, "owl": OWL, "camera site": SITES, "width": [640] * 4, "Notes": KINDS},
        {"fox": FOX, "owl": OWL, "weight": [3, 5, 4, 4], "when": ["2025-05-04"] * 4},
    ],
)
def test_a_table_with_one_plausible_reading_needs_no_option(read, columns):
    assert [entry.labels for entry in read(table(**columns)).entries] == FOXES


@pytest.mark.parametrize(
    ("columns", "advice", "options"),
    [
        (
            {"annotator": [1] * 4, "choice": KINDS},
            "--label-column choice",
            {"label_column": "CHOICE"},
        ),
        ({"site": OWL, "fox": FOX, "owl": OWL}, '"site,fox,owl"', {"class_column": "fox,owl"}),
        ({"night": OWL, "animal": KINDS}, "--label-column animal", {"label_column": "animal"}),
        ({"night": OWL, "Species": KINDS}, "--class-column night", {"label_column": "species"}),
        ({"class": SITES, "species": KINDS}, "--label-column class", {"label_column": "species"}),
        (
            {"fox": [3, 0, 0, 12], "owl": OWL},
            '--class-column "fox,owl"',
            {"class_column": "fox,owl"},
        ),
        ({"fox": [3, 0, 0, 1], "owl": OWL}, "--class-column owl", {"label_column": ["fox", "owl"]}),
        (
            {"first": ["fox", "", "", "fox"], "second": ["", "owl", "", "fox"]},
            "--label-column second",
            {"label_column": ["first", "second"]},
        ),
    ],
)
def test_two_plausible_readings_are_shown_and_an_option_settles_it(read, columns, advice, options):
    with pytest.raises(WhatwhereError, match=advice):
        read(table(**columns))
    assert [entry.labels for entry in read(table(**columns), **options).entries] == FOXES


def test_columns_may_have_any_name_if_the_user_gives_it(read):
    content = "Survey\nFoto,Art,Ort,Serie\na.jpg,Fuchs,Nord,7\n"
    options = {"picture_column": "foto", "label_column": "Art", "group_column": "Ort"}
    (entry,) = read(content, bursts="Serie", **options).entries
    assert (entry.name, entry.labels, entry.group, entry.burst) == ("a.jpg", {"Fuchs"}, "Nord", "7")
    with pytest.raises(UsageError, match=r"--group-column site: .*among Foto, Art"):
        read(content, **options | {"group_column": "site"})


def test_timelapse_keeps_the_folder_in_a_column_of_its_own(read):
    rows = ["s,1.JPG,a\\card,true,fox", "s,1.JPG,b\\card,false,", "s,2.JPG,,false,owl"]
    dataset = read("\n".join(["RootFolder,File,RelativePath,DeleteFlag,Species", *rows]))
    assert pairs(dataset) == [
        ("a/card/1.JPG", {"fox"}),
        ("b/card/1.JPG", None),
        ("2.JPG", {"owl"}),
    ]
    assert "Passed over: RootFolder, DeleteFlag." in dataset.notes[0]


@pytest.mark.parametrize(
    ("joined", "sign"),
    [
        *[(f"red fox{sign}owl", sign) for sign in (" ", "/", "+", "_", "|", ",", " and ")],
        ("red fox & owl", "&"),
        ("['red fox', 'owl']", ","),
        ('{"choices":["red fox","owl"]}', ","),
    ],
)
def test_labels_that_look_joined_stop_until_the_separator_is_named(read, joined, sign):
    content = f"picture\tlabels\na\tred fox\nb\towl\nc\t{joined}\n"
    with pytest.raises(WhatwhereError, match=r"row 4: .*one class or several") as stop:
        read(content)
    assert f'--label-separator "{sign}"' in str(stop.value)
    parted = {"red", "fox", "owl"} if sign == " " else {"red fox", "owl"}
    assert read(content, label_separator=sign).entries[2].labels == parted
    assert read(content, label_separator=";").entries[2].labels == {joined}


def test_a_name_with_a_class_in_it_is_one_class(read):
    names = ("fox", "red fox", "owl", "barn-owl", "tench, Tinca tinca", "n/a")
    rows = [f"{number}\t{name}" for number, name in enumerate(names)]
    assert read("\n".join(["picture\tlabels", *rows])).classes == tuple(sorted(names))


def test_a_name_finds_the_one_file_that_it_can_mean(tmp_path):
    files = ["Site/P0.JPG", "Site/p1.v2.png", "cafe\u0301.jpg", "two.jpg", "two.png"]
    (tmp_path / "Site").mkdir()
    for name in files:
        (tmp_path / name).touch()
    path, rows = tmp_path / "t.csv", "image_id,label\nSite/P0,a\nSITE/p1.v2,a\ncaf\xe9,a\ngone,a\n"
    path.write_text(rows, "utf-8")
    first, second, third, gone = read_table(path).entries
    assert all(
        e.path.samefile(tmp_path / n) for e, n in zip((first, second, third), files, strict=False)
    )
    assert (first.name, gone.name) == ("Site/P0.JPG", "gone")
    path.write_text(rows + "two,a\n", "utf-8")
    with pytest.raises(WhatwhereError, match=r"could be two\.jpg or two\.png"):
        read_table(path)


def test_kaggles_pictures_lie_in_a_folder_named_after_the_table(tmp_path):
    (tmp_path / "train_images").mkdir()
    (tmp_path / "train_images/a.jpg").touch()
    (tmp_path / "train.csv").write_text("id,label\na,cat\n")
    assert read_table(tmp_path / "train.csv").entries[0].path == tmp_path / "train_images/a.jpg"


@pytest.mark.slow
def test_one_picture_may_stand_on_very_many_rows(read):
    (entry,) = read("picture,labels,x\n" + "".join(f"a,cat,{n}\n" for n in range(20_000))).entries
    assert entry.columns["x"].split(";") == [str(n) for n in range(20_000)]


def workbook(path, **sheets):
    book = openpyxl.Workbook()
    book.remove(book.active)
    for name, rows in sheets.items():
        sheet = book.create_sheet(name)
        for row in rows:
            sheet.append(row)
    book.save(path)
    return book


def test_a_workbook_is_read_as_its_cells_show(tmp_path):
    rows = [["Survey"], [], ["File", "Label"], ["a.jpg", "fox"], ["b.jpg"], ["c.jpg"], [12, 7.0]]
    book = workbook(path := tmp_path / "t.xlsx", About=[["Images"]], Tags=[*rows, ["e.jpg", 7]])
    book["Tags"].merge_cells("B4:B5")
    book["Tags"]["B8"].number_format = "000"
    book.save(path)
    dataset = read_table(path)
    assert pairs(dataset) == [
        ("a.jpg", {"fox"}),
        ("b.jpg", {"fox"}),
        ("c.jpg", set()),
        ("12", {"7"}),
        ("e.jpg", {"007"}),
    ]
    assert dataset.notes[0] == "Read the sheet Tags, and passed over About."


def test_a_workbook_with_two_tables_or_with_damage_is_refused(tmp_path):
    rows = [["picture", "labels"], ["a.jpg", "fox"]]
    workbook(path := tmp_path / "t.xlsx", North=rows, South=rows)
    with pytest.raises(WhatwhereError, match="North, South could each be"):
        read_table(path)
    path.write_bytes(path.read_bytes()[:500])
    with pytest.raises(WhatwhereError, match="cannot be read as a workbook"):
        read_table(path)
