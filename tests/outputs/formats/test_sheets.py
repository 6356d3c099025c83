import csv
from pathlib import Path

from whatwhere.data.dataset import Entry
from whatwhere.data.tables import read_table
from whatwhere.outputs.tables import write_pictures_csv, write_sheet
from whatwhere.results import Result


def cells(path):
    with path.open(encoding="utf-8-sig", newline="") as file:
        return list(csv.reader(file))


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
    rows = [(entry, Result(entry.name, 9, 9, ("b",), {"b": 0.75})) for entry in entries]
    write_pictures_csv(path := tmp_path / "pictures.csv", rows)
    assert path.read_bytes().startswith(b"\xef\xbb\xbf")
    assert cells(path)[:2] == [
        ["picture", "labels", "predicted", "score", "objects", "group", "site", "Score (given)"],
        ["'=猫.jpg", "'=1+1;b", "b", "0.75", "0", "g", 'a,"b"\nc', "7"],
    ]
    again = read_table(path).entries
    assert [(e.name, e.labels, e.group) for e in again] == [
        (e.name, e.labels, e.group) for e in entries
    ]
