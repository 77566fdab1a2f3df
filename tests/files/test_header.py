import pytest

import stream_scale as ss
from tests.support.files import read

CLEAN = 'id,city,load_ms,income\n00123,"Paris, FR",12.5,60000\n00124,NA,-3,\n00125,Oslo,0.25,980\n'
COLUMNS = {
    "id": ["00123", "00124", "00125"],
    "city": ["Paris, FR", "NA", "Oslo"],
    "load_ms": [12.5, -3.0, 0.25],
    "income": [60000.0, None, 980.0],
}
SEMICOLONS = (
    "id;city;load_ms;income\n00123;Paris, FR;12,5;60.000\n00124;NA;-3;\n00125;Oslo;0,25;980"
)
SAVED_AS = {
    "clean": CLEAN,
    "byte-order mark": "\ufeff" + CLEAN,
    "CRLF": CLEAN.replace("\n", "\r\n"),
    "CR": CLEAN.replace("\n", "\r"),
    "no last line end": CLEAN.rstrip(),
    "title": "Load and income, 2026\n\n" + CLEAN,
    "title with empty cells": "Report,,,\n,,,\n" + CLEAN,
    "title that is a feature's name": "income\n" + CLEAN,
    "export details": "Exported by,ann\nRows,3\n\n" + CLEAN,
    "hint for Excel": "sep=;\n" + SEMICOLONS,
    "empty rows": CLEAN.replace("\n", "\n\n   \n,,,\n"),
    "empty last column": CLEAN.replace("\n", ",\n"),
    "delimiter after each row": CLEAN.replace("\n", ",\n").replace("income,", "income"),
    "spaces": CLEAN.replace(",", ", ").replace(",  ", ", "),
    "semicolons": SEMICOLONS,
    "title and semicolons": "Load, income\n" + SEMICOLONS,
    "tabs": SEMICOLONS.replace(";", "\t"),
    "bars": SEMICOLONS.replace(";", "|"),
    "money": CLEAN.replace("60000", '"$60,000"').replace("980", "$980"),
}


@pytest.mark.parametrize("features", [["load_ms", "income"], ["load_*", "inc*"], None])
@pytest.mark.parametrize("way", SAVED_AS)
def test_a_file_as_people_save_it_reads_as_the_clean_one(saved, way, features):
    content = read(saved(SAVED_AS[way]), features)
    assert content.columns == COLUMNS
    assert content.rejected == []


@pytest.mark.parametrize("features", [["load_ms", "income"], ["load_*", "inc*"]])
@pytest.mark.parametrize("names", ["LOAD_MS,Income", " load_ms , income ", "Load (ms),INCOME"])
def test_features_take_the_users_spelling(saved, names, features):
    assert read(saved(CLEAN.replace("load_ms,income", names)), features).columns == COLUMNS


def test_a_glob_keeps_its_own_letter_case(saved):
    assert read(saved("TEMP_1,x\n1,2\n"), ["Temp_*"]).columns == {"Temp_1": [1.0], "x": ["2"]}


def test_a_name_that_looks_like_a_glob(saved):
    assert read(saved("Title\nTemp [C],x\n1,2\n"), ["temp [c]"]).columns["temp [c]"] == [1]


def test_an_exact_match_leaves_other_cases_alone(saved, tmp_path):
    source, sink = saved("Age,age,X1,x2\n1,2,3,4\n"), tmp_path / "scaled.csv"
    scaler = ss.ColumnScaler(dict.fromkeys(["age", "x*"], ss.MinMaxScaler(bounds=(0, 8))))
    ss.transform(source, sink, ss.fit(source, scaler).freeze())
    assert sink.read_text() == "Age,age,X1,x2\n1,0.25,3,0.5\n"


def test_learned_features_are_found_in_another_case(saved):
    assert read(saved("AGE\n1\n"), ["*"], learned=["Age"]).columns == {"Age": [1.0]}


def test_group_names_above_the_header_are_skipped(saved):
    assert read(saved("who,who,how,how\n" + CLEAN), ["load_ms", "income"]).columns == COLUMNS


def test_a_value_that_equals_a_feature_name_is_not_the_header(saved):
    content = read(saved("kind,size\nsize,1\nspain,2\n"), ["size"])
    assert content.columns == {"kind": ["size", "spain"], "size": [1.0, 2.0]}


@pytest.mark.parametrize("features", [["x"], None])
@pytest.mark.parametrize(
    ("text", "columns"),
    [
        ("x\n1,5\n2,25\n", {"x": [1.5, 2.25]}),
        ('x\n1\n""\n\n \n2\n', {"x": [1.0, None, 2.0]}),
        (",x\n0,5\n1,6\n", {"": ["0", "1"], "x": [5.0, 6.0]}),
    ],
)
def test_narrow_files(saved, text, columns, features):
    assert read(saved(text), features).columns == columns


@pytest.mark.parametrize("header", ["0,1,2", "2010,2020,2025"])
def test_numbers_can_be_names(saved, header):
    assert read(saved(f"{header}\n5,3,9\n")).table.column_names == header.split(",")


def test_other_columns_may_share_a_name(saved):
    assert read(saved("a,a,a_2,x\np,q,r,1\n"), ["x"]).table.column_names == ["a", "a_3", "a_2", "x"]


def test_a_header_alone_gives_no_rows(saved):
    assert read(saved("id,x\n"), ["x"]).columns == {"id": [], "x": []}


def test_an_absent_feature_is_warned_of(saved, caplog):
    assert read(saved("x\n1\n"), ["x", "y"]).columns == {"x": [1.0]}
    assert "no column 'y'" in caplog.text


@pytest.mark.parametrize(
    ("text", "features", "message"),
    [
        ("", ["x"], "is empty"),
        ("a,b\n1,2\n", ["x"], "no column that matches 'x'; its columns are 'a', 'b'"),
        ("a^x\n1^2\n", ["x"], "--delimiter"),
        ("5.1,3.5,setosa\n4.9,3.0,setosa\n", None, "no header .* line 1"),
        ("Age,AGE\n1,2\n", ["age"], "2 columns named 'age'"),
        ("1,5,3\nx,y,z\n1,2,3\n", ["x"], "line 1: a row of numbers stands above the header"),
    ],
)
def test_a_file_without_a_usable_header_is_refused(saved, text, features, message):
    with pytest.raises(ss.DataError, match=message):
        read(saved(text), features)


def test_any_delimiter_can_be_named(saved):
    assert read(saved("a^x\n1^2\n"), ["x"], delimiter="^").columns == {"a": ["1"], "x": [2.0]}


@pytest.mark.parametrize("encoding", ["cp1252", "utf-16"])
def test_another_encoding_is_asked_for_and_then_read(saved, encoding):
    path = saved("größe,x\né,1\n", encoding=encoding)
    with pytest.raises(ss.DataError, match="--encoding"):
        read(path, ["x"])
    assert read(path, ["x"], encoding=encoding).columns == {"größe": ["é"], "x": [1.0]}


@pytest.mark.parametrize(
    "option", [{"delimiter": "ab"}, {"decimal": "dot"}, {"encoding": "hex"}, {"format": "xls"}]
)
def test_a_bad_option_is_named(saved, option):
    with pytest.raises(ss.ConfigError, match=f"--{next(iter(option))}"):
        read(saved(CLEAN), **option)
