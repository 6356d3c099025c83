import csv
from pathlib import Path

from staged_exports import boxed

from whatwhere.data.dataset import Entry
from whatwhere.data.tables import read_table
from whatwhere.outputs.records import Record
from whatwhere.outputs.reviewed import Reviewed
from whatwhere.outputs.tables import counts_table, objects_table, pictures_table, write_sheet
from whatwhere.results import Result


def cells(path):
    with path.open(encoding="utf-8-sig", newline="") as file:
        return list(csv.reader(file))


def unreviewed(entry, result):
    return Reviewed.of(Record(entry, "", result), None)


def test_formulas_stay_text_and_numbers_stay_numbers(tmp_path):
    write_sheet(tmp_path / "t.csv", ["=a"], [["=1+1", "@x", "+a", " -b", "\t=1", "-3.5", 0.123456]])
    row = ["'=1+1", "'@x", "'+a", "' -b", "'\t=1", "-3.5", "0.1235"]
    assert cells(tmp_path / "t.csv") == [["'=a"], row]


def test_pictures_csv_keeps_the_users_columns_and_reads_back_as_data(tmp_path):
    entries = [
        Entry("=猫.jpg", Path(), frozenset({"=1+1", "b"}), "g", {"site": 'a,"b"\nc', "Score": "7"}),
        Entry("none.jpg", Path(), frozenset()),
        Entry("unknown.jpg", Path(), None),
    ]
    rows = [unreviewed(entry, Result(entry.name, 9, 9, ("b",), {"b": 0.75})) for entry in entries]
    write_sheet(path := tmp_path / "pictures.csv", *pictures_table(rows))
    assert path.read_bytes().startswith(b"\xef\xbb\xbf")
    ours = ["picture", "labels", "predicted", "score", "objects", "group", "not_found"]
    assert cells(path)[:2] == [
        [*ours, "site", "Score (given)"],
        ["'=猫.jpg", "'=1+1;b", "b", "0.75", "0", "g", "'=1+1;b", 'a,"b"\nc', "7"],
    ]
    again = read_table(path).entries
    assert [(e.name, e.labels, e.group) for e in again] == [
        (e.name, e.labels, e.group) for e in entries
    ]


def test_every_object_is_listed_and_counted_whatever_its_score(tmp_path):
    objects = boxed("dog"), boxed("dog", (1, 2, 3, 4), 0.5), boxed("cat", (0, 0, 5, 1), 0.49)
    results = [Result("a.jpg", 61, 47, (), {}, objects), Result("b.jpg", 61, 47, (), {})]
    pictures = [unreviewed(Entry(result.picture, Path(), None), result) for result in results]
    write_sheet(tmp_path / "objects.csv", *objects_table(pictures))
    write_sheet(tmp_path / "counts.csv", *counts_table(pictures))
    assert (tmp_path / "objects.csv").read_text().split() == [
        "picture,label,score,x0,y0,x1,y1,area",
        "a.jpg,dog,0.9,5,7,30,20,325",
        "a.jpg,dog,0.5,1,2,3,4,4",
        "a.jpg,cat,0.49,0,0,5,1,5",
    ]
    counts = (tmp_path / "counts.csv").read_text().split()
    assert counts == ["picture,label,count,area", "a.jpg,cat,1,5", "a.jpg,dog,2,329"]


def test_a_label_without_an_object_is_listed_unless_its_burst_has_one():
    def picture(given, found=(), predicted=(), burst=None):
        entry = Entry("p", Path(), given and frozenset(given), burst=burst)
        return unreviewed(entry, Result("p", 61, 47, predicted, {}, tuple(map(boxed, found))))

    header, rows = pictures_table(
        [
            picture(["cat", "dog"], ["dog"]),
            picture(None, predicted=("cat",)),
            picture(["cat", "dog"], burst="b"),
            picture(["cat", "dog"], ["cat"], burst="b"),
        ]
    )
    assert [row[header.index("not_found")] for row in rows] == ["cat", "cat", "dog", "dog"]
